"""Turns the raw values that a field selected into its value: remove, regex, json, then as."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.files import FileRef
from pdtbf.base.urls import normalize
from pdtbf.config.patterns import compile_regex
from pdtbf.config.schema import FieldRule, Rule
from pdtbf.parse.charsets import encode_query
from pdtbf.parse.dates import DateReader
from pdtbf.parse.element import CODE_TAGS, Element, Pruned
from pdtbf.parse.images import IMAGE_TAGS, first_image, largest_in, real_image
from pdtbf.parse.json_values import as_string, compile_query
from pdtbf.parse.markdown import markdown_of
from pdtbf.parse.page import Page, json_of, markup_of
from pdtbf.parse.reading import load_number_reader
from pdtbf.parse.steps import compile_selector, matched_text
from pdtbf.parse.tables import pairs_of, table_of

_NAMES_ATTRIBUTE = re.compile(r"::attr\(|@[\w:-]+\W*$")
_NAMES_SCRIPT = re.compile(r"\bscript\b")
_NAMES_SRCSET = re.compile(r"src-?set\W*$")
_LOOKS_LIKE_URL = re.compile(r"(?:https?:)?/.*|\S+\.[A-Za-z]\w{1,4}(?:\?\S*)?", re.I)
_URL_ATTRIBUTES = {"meta": "content", "object": "data"}
_OF_STRUCTURE: dict[str | None, Callable[[Element], Any]] = {"table": table_of, "pairs": pairs_of}
_YES = "true yes y on 1 ja oui sí sì si sim tak ano áno igen evet kyllä да так 是 有 はい あり ✓ ✔ ✅"
_NO = "false no n off 0 nein non não nee nej nei nie ne nem hayır ei нет ні 否 无 無 いいえ なし ✗ ✘ ❌"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def is_empty(value: Any) -> bool:
    return value is None or value == "" or value == []


class Field:
    def __init__(self, spec: FieldRule, rule: Rule, key: KeyPath) -> None:
        numeric = spec.as_ in ("int", "float", "price")
        if spec.decimal and not numeric:
            raise ConfigError("`decimal` needs `as: price`, `as: float` or `as: int`", (*key, "decimal"))
        if (spec.languages or spec.order) and spec.as_ != "date":
            raise ConfigError("this needs `as: date`", (*key, "order" if spec.order else "languages"))
        if spec.join is not None and not spec.all:
            raise ConfigError("`join` needs `all: true`", (*key, "join"))
        if spec.join is not None and spec.as_ == "file":
            raise ConfigError("`as: file` keeps each file's path apart; remove `join` to get a list", (*key, "join"))
        if spec.as_ in _OF_STRUCTURE and spec.regex is not None:
            raise ConfigError(f"`as: {spec.as_}` reads markup, so it does not go with `regex`", (*key, "regex"))
        self._dates = DateReader(spec.languages, spec.order, key) if spec.as_ == "date" else None
        self._join = spec.join
        self._source: Callable[[list[Any], Page], list[Any]] | None = None
        language = "xpath" if rule.type == "xpath" else "css"
        self._remove = None if spec.remove is None else compile_selector(language, spec.remove, (*key, "remove"))
        self._regex = None if spec.regex is None else compile_regex(spec.regex, (*key, "regex"))
        self._json = None if spec.json is None else compile_query(spec.json, (*key, "json"))
        self._number = spec.as_ if numeric else None
        if numeric:
            load_number_reader()  # Before the workers are forked.
        self._decimal = spec.decimal
        self._as = spec.as_
        self._is_link = spec.as_ in ("url", "file")
        self._is_srcset = self._is_link and not spec.regex and bool(_NAMES_SRCSET.search(f"{spec.select}"))
        self._all = spec.all
        self._default = spec.default
        self._from_json = rule.type in ("json", "structured")
        # What a selector gives as a string is already text; a string from JSON or page source may be HTML.
        self._strings_are_markup = rule.type in ("json", "structured", "regular")
        self._keeps_json = (self._from_json and not self._regex and not self._remove) or bool(self._json)
        # In code, line ends matter to a regex, and spaces inside strings to JSON.
        self.verbatim = bool(
            self._json or self._strings_are_markup or _NAMES_SCRIPT.search(f"{rule.pattern} {spec.select}")
        )
        # A program wrote these, whatever the page's language.
        self._from_machine = bool(
            self._keeps_json
            or _NAMES_SCRIPT.search(f"{rule.pattern} {spec.select}")
            or (_NAMES_ATTRIBUTE.search(f"{spec.select}") and not self._regex)
        )
        self._plain = not (self._remove or self._regex or self._json or self._as or self._all)
        self.required = spec.required
        # Whether raw values after the first are of no use.
        self.first_only = not (self._all or self._regex or self._json)

    def take_from(self, source: Callable[[list[Any], Page], list[Any]]) -> None:
        """For raw values that need the page. `source` is given what was picked."""
        self._source = source

    def value(self, raws: list[Any], page: Page) -> Any:
        value: Any = None
        if self._source is not None:
            raws = self._source(raws, page)
        if self._plain:
            if raws:
                value = raws[0]
                if isinstance(value, Element):
                    value = page.reading.line(value)
                elif isinstance(value, str) and not self._from_json:
                    value = " ".join(value.split())
        else:
            value = self._values(raws, page)
        return self._default if self._default is not None and is_empty(value) else value

    def _values(self, raws: list[Any], page: Page) -> Any:
        items = (item for raw in raws for item in self._refine(raw, page))
        if not self._all:
            return self._convert(next(items, None), page)
        values = [value for item in items if (value := self._convert(item, page)) is not None]
        if self._join is None:
            return values
        return self._join.join(as_string(value) for value in values if value != "") or None

    def _refine(self, raw: Any, page: Page) -> Iterator[Any]:
        """What is left of one raw value after remove, regex and json: nothing, or any number of values."""
        if self._from_json and isinstance(raw, list) and not self._json and (self._all or self._regex):
            for item in raw:
                if item is not None:
                    yield from self._refine(item, page)
            return
        if self._strings_are_markup and isinstance(raw, str):
            whole_text = self._as == "text" and not self._regex and not self._json
            raw = markup_of(raw) if self._remove or whole_text else raw
        if isinstance(raw, Element):
            raw = self._render(raw, page)
        elif (self._regex or self._number) and isinstance(raw, str) and not self.verbatim:
            raw = " ".join(raw.split())
        for item in map(matched_text, self._regex.finditer(as_string(raw))) if self._regex else (raw,):
            if self._json and item is not None:
                data = json_of(item)
                item = None if data is None else self._json(data)
            if self._all and isinstance(item, list):
                yield from item
            elif item is not None:
                yield item

    def _render(self, element: Element, page: Page) -> Any:
        if self._remove:
            removed = {item.identity for item in self._remove.select(element) if isinstance(item, Element)}
            element = Pruned(element, removed) if removed else element
        reading = page.reading
        if self._json:
            return element.text()
        if self._as == "html":
            return element.html()
        if self._as == "text":
            return reading.lines(element)
        if self._as in _OF_STRUCTURE:
            return element
        if self._as == "markdown" and not self._regex:
            return element.html()
        if self._dates and not self._regex and (written := _written_date(element)):
            return written
        if self._is_link and not self._regex and (href := self._href_of(element, page)) is not None:
            return href
        if element.tag in CODE_TAGS or (self.verbatim and (self._regex or not self._number)):
            return reading.source_lines(element)
        if self._number:
            figures = reading.figures(element, self._number == "price", self._regex is None)
            return " ".join(figures.split()) if self._regex else figures
        return reading.line(element)

    def _href_of(self, element: Element, page: Page) -> str | None:
        """None if its text is to be taken for the URL."""
        if not page.reading.finds_images:
            return next(iter(element.links()), None)
        tag = element.tag
        if tag in IMAGE_TAGS or (tag == "source" and element.attribute("src") is None):
            return real_image(element) or ""
        if links := element.links():
            return links[0]
        if own := element.attribute(_URL_ATTRIBUTES.get(tag, "data-src")):
            return own
        if tag in ("video", "audio") and (sources := element.find_all("source", "src")):
            return sources[0].attribute("src")
        if _LOOKS_LIKE_URL.fullmatch(page.reading.line(element)):
            return None
        # Words such as "No manual" must not start a download.
        return first_image(element) or ("" if self._as == "file" else None)

    def _convert(self, value: Any, page: Page) -> Any:
        if self._as == "bool":
            return self._truth_of(value)
        if self._as and isinstance(value, list):
            return [self._convert(item, page) for item in value]
        if self._number:
            return page.reading.number(value, self._number, self._decimal, page.language, self._from_machine)
        if self._dates:
            return self._dates.read(value, page.language())
        if self._as in _OF_STRUCTURE:
            return None if (element := markup_of(value)) is None else _OF_STRUCTURE[self._as](element)
        if self._is_link:
            return self._link_of(value, page)
        if not isinstance(value, str):
            return value
        if self._as == "markdown":
            return markdown_of(value, page.base)
        if self._as == "text" and self._json and (element := markup_of(value)):
            return page.reading.lines(element)
        return value if self._as or self._keeps_json else " ".join(value.split())

    def _link_of(self, value: Any, page: Page) -> str | None:
        if isinstance(value, dict):  # Such as schema.org's ImageObject.
            value = value.get("contentUrl") or value.get("url") or value.get("src")
        if not isinstance(value, str):
            return None
        url = _absolute(largest_in(value) if self._is_srcset and page.reading.finds_images else value, page)
        if url is None or self._as == "url":
            return url
        return None if value.lstrip().startswith("#") else FileRef(url.partition("#")[0])

    def _truth_of(self, value: Any) -> bool | None:
        """In markup, and with a regex, to be there is to be true. JSON has to say so."""
        is_presence = not self._keeps_json
        if isinstance(value, str):
            return _TRUTHS.get(value.strip().lower(), is_presence or None)
        return None if value is None and not is_presence else bool(value)


def _written_date(element: Element) -> str | None:
    """As it is given to machines."""
    times = element.find_all("time", "datetime")
    return times[0].attribute("datetime") if len(times) == 1 else element.attribute("content")


def _absolute(href: str, page: Page) -> str | None:
    if not href.strip():
        return None
    url = normalize(encode_query(href, page.encoding), page.base)
    if url is None or "#" not in href:
        return url
    # A stored link keeps its fragment, though a request does not.
    return f"{url}#{href.partition('#')[2].strip()}"
