"""The `structured` rule: a page's JSON-LD, microdata and Open Graph, all in the shape of compact JSON-LD.

Nothing is fetched: a `@context` is dropped, never resolved.
"""

import re
from collections.abc import Hashable, Iterator, Set
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from ada_url import join_url

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.parse.charsets import Kind
from pdtbf.parse.css import Css
from pdtbf.parse.element import Element
from pdtbf.parse.json_values import read_literal
from pdtbf.parse.page import Page, markup_of
from pdtbf.parse.reading import AS_SHOWN, Reading
from pdtbf.parse.steps import JsonStep

StructuredItem = dict[str, Any]

# By an item's `@source`.
SYNTAX_NAMES = {"json-ld": "JSON-LD", "microdata": "microdata", "opengraph": "Open Graph"}
MAX_ITEM_DEPTH = 64
# With `itemref`, or two names for one property, a small page can stand for a huge one. Reading a character costs 1.
MAX_MICRODATA_COST = 32_000_000
_COST_OF_NODE = 32
_SCHEMA_ORG = re.compile(r"\A(?:https?://(?:www\.)?schema\.org/|schema:)", re.I)
_SCRIPTS = Css("script[type]")
_TYPE = re.compile(r"\w+|https?://\S+")
_METAS = Css("meta[content]")
_MARKED = Css("[itemscope], [itemprop]")
_WITH_ID = Css("[id]")
_OPEN_GRAPH = re.compile(r"og:(?=[^@])|(?=(?:article|book|music|product|profile|video):)")
_URL_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "object": "data"} | dict.fromkeys(
    ("audio", "embed", "iframe", "img", "source", "track", "video"), "src"
)
_TEXT_ATTRIBUTES = {"meta": "content", "data": "value", "meter": "value"}


def self_and_matches(root: Element, css: Css) -> list[Element]:
    """`root`, whether it matches or not, then the matches inside it. An earlier rule may have picked the very item."""
    found = css.select(root)
    return found if found and found[0].identity == root.identity else [root, *found]


def json_ld_items(data: Any) -> list[StructuredItem]:
    """The top-level items of one JSON-LD document."""
    try:
        return [item | {"@source": "json-ld"} for item in _ungraphed(_compact(data))]
    except RecursionError:
        return []


def type_name(written: str) -> str:
    return _SCHEMA_ORG.sub("", written.strip())


def of_types(items: list[StructuredItem], names: Set[str]) -> list[StructuredItem]:
    """The items, at any depth and in the page's order, with one of these types. `names` are in lower case."""
    found = []
    for top in items:
        stack: list[Any] = [top]
        while stack:
            value = stack.pop()
            if isinstance(value, list):
                stack += reversed(value)
            elif isinstance(value, dict):
                if any(isinstance(name, str) and name.lower() in names for name in listed(value.get("@type"))):
                    found.append(value | {"@source": top.get("@source")})
                stack += reversed(value.values())
    return found


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def type_names(value: Any) -> Any:
    return one_or_all([type_name(name) if isinstance(name, str) else name for name in listed(value)])


def json_ld_of(root: Element) -> Iterator[StructuredItem]:
    for script in self_and_matches(root, _SCRIPTS):
        media_type = script.attributes().get("type", "").partition(";")[0].strip().lower()
        if script.tag == "script" and media_type == "application/ld+json":
            yield from json_ld_items(read_literal(script.text()))


def _compact(value: Any) -> Any:
    if isinstance(value, list):
        return [_compact(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "@value" in value:
        return value["@value"]
    return {
        type_name(name): type_names(each) if name == "@type" else _compact(each)
        for name, each in value.items()
        if name != "@context"
    }


def _ungraphed(value: Any) -> Iterator[StructuredItem]:
    if isinstance(value, list):
        for each in value:
            yield from _ungraphed(each)
    elif isinstance(value, dict):
        graph = value.pop("@graph", None)
        if value.keys() - {"@id"}:
            yield value
        yield from _ungraphed(graph)


def extract_items(
    root: Element | None, base: str, reading: Reading = AS_SHOWN, unread: Set[str] = frozenset()
) -> list[StructuredItem]:
    """The top-level items in `root`, itself included: JSON-LD, then microdata, then Open Graph.

    Microdata is costly, so a caller may name properties and types that it has no use for, in lower case, as `unread`.
    """
    if root is None:
        return []
    return [*json_ld_of(root), *_Microdata(root, base, reading).items(unread), *_open_graph(root)]


class _TooCostly(Exception):
    pass


class _Microdata:
    """Reads each item once, so references cannot loop: a second claim on an item gets None."""

    def __init__(self, root: Element, base: str, reading: Reading) -> None:
        self._root = root
        self._base = base
        self._read: set[Hashable] = set()
        self._texts = reading.item_texts()
        # For each element met on the way up from a property: the item that its children belong to.
        self._owners: dict[Hashable, Hashable] = {}
        # By item, or by element that an `itemref` names: the properties inside it, but not those of inner items.
        self._inside: dict[Hashable, list[Element]] = {}
        self._bare_values: dict[Hashable, Any] = {}
        self._cost = 0

    def items(self, unread: Set[str]) -> Iterator[StructuredItem]:
        marked = self_and_matches(self._root, _MARKED)
        scopes = [each for each in marked if each.attribute("itemscope") is not None]
        self._inside = {each.identity: [] for each in scopes}
        if unread:
            types = {each.identity: (each.attribute("itemtype") or "").rpartition("/")[2] for each in scopes}
            self._read = {identity for identity, name in types.items() if name.lower() in unread}
        for element in marked[1:] if scopes else ():
            if (name := element.attribute("itemprop")) is not None:
                owner = self._owner(element.parent())
                if owner in self._read or (owner is not None and name.lower() in unread):
                    self._read.add(element.identity)
                else:
                    self._inside.setdefault(owner, []).append(element)
        with suppress(_TooCostly):
            for element in scopes:
                # The value of one with no properties is all its text, and it may be the whole page.
                if unread and not self._inside[element.identity]:
                    self._bare_values.setdefault(element.identity, "")
                if item := self._item(element, 0):
                    yield item | {"@source": "microdata"}

    def _owner(self, element: Element | None) -> Hashable:
        """The nearest item at or above the element. No element is passed twice."""
        passed = []
        while element and element.identity not in self._owners and element.attribute("itemscope") is None:
            passed.append(element.identity)
            element = element.parent()
        owner = element and self._owners.get(element.identity, element.identity)
        self._owners.update(dict.fromkeys(passed, owner))
        return owner

    def _spend(self, cost: int) -> None:
        self._cost += cost
        if self._cost > MAX_MICRODATA_COST:
            raise _TooCostly

    def _attributes(self, element: Element) -> dict[str, str]:
        attributes = element.attributes()
        self._spend(_COST_OF_NODE + len(attributes) + sum(map(len, attributes.values())))
        return attributes

    def _item(self, scope: Element, depth: int) -> StructuredItem | None:
        # One that is too deep stays unread, and so comes later as a top-level item.
        if scope.identity in self._read or depth == MAX_ITEM_DEPTH:
            return None
        self._read.add(scope.identity)
        own = self._attributes(scope)
        item: StructuredItem = {}
        if types := own.get("itemtype", "").split():
            item["@type"] = type_names(types)
            if own.get("itemid"):
                item["@id"] = own["itemid"].strip()
        values: dict[str, list[Any]] = {}
        properties = list(self._properties(scope, own.get("itemref", "").split()))
        # From the last, so that the text of a property is known before that of one around it.
        plain = [self._property(each, depth) if _is_plain(each) else None for each in reversed(properties)]
        for element, read in zip(properties, reversed(plain), strict=True):
            names, value = read or self._property(element, depth)
            for name in names:
                values.setdefault(type_name(name), []).append(value)
        if not values:
            return item | {"value": self._bare_value(scope)}
        return item | {name: one_or_all(each) for name, each in values.items()}

    def _bare_value(self, scope: Element) -> Any:
        """Of an item with no properties. Those inside it are read first, and once."""
        if scope.identity not in self._bare_values:
            for each in reversed(self_and_matches(scope, _MARKED)):
                if each.identity not in self._bare_values and self._inside.get(each.identity) == []:
                    self._bare_values[each.identity] = self._value(each, self._attributes(each))
        return self._bare_values.get(scope.identity, "")

    def _property(self, element: Element, depth: int) -> tuple[list[str], Any]:
        before = self._cost
        attributes = self._attributes(element)
        value = self._item(element, depth + 1) if "itemscope" in attributes else self._value(element, attributes)
        names = attributes["itemprop"].split()
        self._spend((self._cost - before) * len(names[1:]))
        return names, value

    def _properties(self, scope: Element, references: list[str]) -> Iterator[Element]:
        yield from self._properties_inside(scope)
        for name in references:
            if (element := self._by_id.get(name)) is not None:
                attributes = self._attributes(element)
                if "itemprop" in attributes:
                    yield element
                if not attributes.keys() >= {"itemprop", "itemscope"}:
                    yield from self._properties_inside(element)

    def _properties_inside(self, element: Element) -> list[Element]:
        # Kept, because any number of references may name one large element.
        if element.identity not in self._inside:
            marked, owner = self_and_matches(element, _MARKED)[1:], self._owner(element)
            self._spend(_COST_OF_NODE * len(marked))
            self._inside[element.identity] = [
                each
                for each in marked
                if each.attribute("itemprop") is not None and self._owner(each.parent()) == owner
            ]
        self._spend(_COST_OF_NODE * len(self._inside[element.identity]))
        return self._inside[element.identity]

    @cached_property
    def _by_id(self) -> dict[str | None, Element]:
        return {each.attributes().get("id"): each for each in reversed(self_and_matches(self._root, _WITH_ID))}

    def _value(self, element: Element, attributes: dict[str, str]) -> Any:
        tag = element.tag
        if tag in _URL_ATTRIBUTES:
            self._spend(len(self._base))
            return _joined(self._base, attributes.get(_URL_ATTRIBUTES[tag], "").strip(" \t\n\f\r"))
        if tag in _TEXT_ATTRIBUTES:
            return attributes.get(_TEXT_ATTRIBUTES[tag], "")
        if tag == "time" and "datetime" in attributes:
            return attributes["datetime"]
        if attributes.get("content"):  # Not in the standard, but in schema.org's examples.
            return attributes["content"]
        if attributes.get("itemprop", "").endswith(("-input", "-output")):  # A form control of an Action.
            control = {"valueRequired": "required" in attributes, "valueName": attributes.get("name")}
            return {name: value for name, value in control.items() if value}
        text, nodes = self._texts.of(element, attributes.get("itemprop", "").lower().endswith("price"))
        self._spend(len(text) + _COST_OF_NODE * nodes)
        return text


def _is_plain(element: Element) -> bool:
    return element.attribute("itemscope") is None


def _joined(base: str, href: str) -> str:
    try:
        return join_url(base, href) if href.strip() else href
    except ValueError:
        return href


def _open_graph(root: Element) -> list[StructuredItem]:
    # Wherever they are, and under `name` too: a stray tag ends <head> early.
    values: dict[str, list[str]] = {}
    for meta in (each.attributes() for each in self_and_matches(root, _METAS) if each.tag == "meta"):
        name = (meta.get("property") or meta.get("name") or "").strip().lower()
        if (prefix := _OPEN_GRAPH.match(name)) and "content" in meta:
            values.setdefault(name[prefix.end() :], []).append(meta["content"].strip())
    properties = {name: one_or_all(list(dict.fromkeys(each))) for name, each in values.items()}
    return [{"@type": "OpenGraph", **properties, "@source": "opengraph"}] if properties else []


class StructuredStep(JsonStep):
    """Selects items by their type, and then their fields as a `json` rule does."""

    def __init__(self, pattern: str | None, key: KeyPath) -> None:
        super().__init__(None, key)
        names = [] if pattern is None else [type_name(name) for name in pattern.split(",")]
        if not all(map(_TYPE.fullmatch, names)):
            raise ConfigError(
                f"{pattern!r} is not a schema.org type; write one such as Product, or several with commas between",
                key,
            )
        self._names = {name.lower() for name in names}

    def matches(self, value: Any) -> list[Any]:
        items = _items_in(value)
        return of_types(items, self._names) if self._names else [dict(item) for item in items]


class _Part(NamedTuple):
    markup: Element | str
    page: Page


def located(value: Any, page: Page) -> Any:
    """An earlier rule's match, with the page that its links are relative to."""
    return _Part(value, page) if isinstance(value, Element | str) else value


# A task's rules run one after another on a page, and share its items.
@lru_cache(maxsize=1)
def page_items(page: Page) -> list[StructuredItem]:
    return (
        extract_items(page.root, page.base, page.reading)
        if page.kind in (Kind.HTML, Kind.XML)
        else json_ld_items(page.json)
    )


def _items_in(value: Any) -> list[StructuredItem]:
    if isinstance(value, Page):
        return page_items(value)
    if isinstance(value, _Part):
        return extract_items(markup_of(value.markup), value.page.base, value.page.reading)
    if isinstance(value, Element | str):
        return extract_items(markup_of(value), "")
    return [value] if isinstance(value, dict) and "@source" in value else json_ld_items(value)
