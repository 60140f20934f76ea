"""CSS selectors, with Scrapy's `::text` and `::attr(name)`."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from pdtbf.parse.element import Element
from pdtbf.parse.html_tree import HtmlElement

if TYPE_CHECKING:
    from pdtbf.parse.xpath import XPath

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_STRUCTURE = re.compile(rf"{_STRING}|\\.|[()\[\],]")
_PSEUDO = re.compile(r"""(\s*)::(?:(text)|attr\(\s*["']?([^\s"'()]+)["']?\s*\))$""")
_EXTENSION = re.compile(rf"{_STRING}|\\.|(:scope\b)|:contains\(\s*({_STRING}|[^()]*?)\s*\)")
# lexbor tries only the parent for `:is(a) b`, but every ancestor for `*:is(a) b`.
_BARE_PSEUDO = re.compile(rf"{_STRING}|\\.|(?<![^\s>+~,(])(:)")
_SIBLING = re.compile(r":scope\s*[+~]")
# lexbor has no :scope, so the scope wears this attribute for the length of a query.
_SCOPE_MARK = "pdtbf-scope"


class Css:
    """Raises ValueError for a selector that is not valid.

    A selector looks inside its scope, as `querySelectorAll` does. With `::text` or `::attr()` it falls back
    on the scope itself, and with `or_self` it always includes it, as Scrapy does.
    """

    def __init__(self, source: str, or_self: bool = False) -> None:
        by_ending: dict[tuple[str | None, str | None], list[str]] = {}
        for part in _split_list(source):
            pseudo = _PSEUDO.search(part)
            ending: tuple[str | None, str | None] = (None, None)
            if pseudo:
                part = part[: pseudo.start()]
                deep = bool(pseudo[1]) and not part.endswith((">", "+", "~"))
                ending = (pseudo[2] and ("deep" if deep else "own"), pseudo[3])
                if pseudo[1] and not (deep and pseudo[2]):
                    part += " *"
            elif not part:
                raise ValueError(f"{source!r} is not a valid CSS selector: part of it is empty")
            by_ending.setdefault(ending, []).append(
                f":scope {part}".strip() if part[:1] in ("", ">", "+", "~") else part
            )
        self._queries = [_Query(parts, *ending, or_self) for ending, parts in by_ending.items()]
        self.gives_text_nodes = all(query.text for query in self._queries)
        probe = LexborHTMLParser("")
        try:
            for query in self._queries:
                probe.css_first(query.lexbor)
        except SelectolaxError as exc:
            hint = "; for XPath, use `xpath`" if source.lstrip().startswith(("/", "./", "(")) else ""
            raise ValueError(f"{source!r} is not a valid CSS selector{hint}") from exc

    def adopt(self, scope: Element) -> Element:
        if isinstance(scope, HtmlElement):
            return scope
        from pdtbf.parse.xml_tree import XmlElement

        assert isinstance(scope, XmlElement)
        if scope.tree is None:
            return scope
        return HtmlElement(scope.tree.mirror.node_of(scope.element), scope.tree, scope.is_page)

    def select(self, scope: Element, first: bool = False) -> list[Any]:
        """With `first`, matches after the first may be left out."""
        scope = self.adopt(scope)
        found: list[Any] = []
        for query in self._queries:
            found += query.select(scope, first)
        return found

    def links(self, scope: Element) -> list[str]:
        query = self._queries[0]
        if isinstance(scope, HtmlElement) and len(self._queries) == 1 and not query.text:
            name = query.attribute or "href"
            nodes = query.nodes(scope, False)
            hrefs: list[Any] = [node.attrs.get(name) for node in nodes]
            if None not in hrefs:
                return hrefs
            if query.attribute:
                return [href for href in hrefs if href is not None]
            return [
                link
                for node, href in zip(nodes, hrefs, strict=True)
                for link in (HtmlElement(node, scope.tree).links() if href is None else (href,))
            ]
        return [link for item in self.select(scope) for link in ((item,) if isinstance(item, str) else item.links())]


class _Query:
    """The selectors of a list that end alike, and so run as one query, in document order."""

    def __init__(self, parts: list[str], text: str | None, attribute: str | None, or_self: bool) -> None:
        self.text = text
        self.attribute = attribute
        self._source = ", ".join(parts)
        plain = _EXTENSION.sub(_for_lexbor, self._source)
        self.lexbor = _BARE_PSEUDO.sub(lambda token: "*:" if token[1] else token[0], plain)
        self._is_list = len(parts) > 1
        self._only_self = self._source == ":scope"
        self._scoped = _SCOPE_MARK in self.lexbor
        self._siblings = bool(_SIBLING.search(self._source))
        self._or_self = or_self

    def select(self, scope: Element, first: bool) -> list[Any]:
        elements: list[Element]
        if isinstance(scope, HtmlElement):
            nodes = self.nodes(scope, first and not self.text)
            if self.attribute:
                name = self.attribute
                values = [node.attrs.sget(name) for node in nodes if name in node.attrs]
                return self.select(scope, False) if first and nodes and not values else values
            elements = [HtmlElement(node, scope.tree) for node in nodes]
        else:
            elements = [scope] if self._only_self else self._for_xml.select(scope)
            if self.attribute:
                found = (element.attributes().get(self.attribute) for element in elements)
                return [value for value in found if value is not None]
        if self.text == "own":
            return [child for element in elements for child in element.children() if isinstance(child, str)]
        return _text_nodes(elements) if self.text else elements

    def nodes(self, scope: HtmlElement, first: bool) -> list[LexborNode]:
        node = scope.node
        if self._only_self:
            return [node]
        if self._scoped:
            node.attrs[_SCOPE_MARK] = ""
            try:
                found = ((self._siblings and node.parent) or node).css(self.lexbor)
            finally:
                del node.attrs[_SCOPE_MARK]
        else:
            if first:
                match = node.css_first(self.lexbor)
                if match is None:
                    return []
                if match.mem_id != node.mem_id:
                    return [match]
            found = node.css(self.lexbor)
        if self._is_list:  # lexbor reports a node once for each selector that it matches.
            found = list({match.mem_id: match for match in found}.values())
        if found and not (scope.is_page or self._or_self or self._scoped) and found[0].mem_id == node.mem_id:
            return found if len(found) == 1 and (self.text or self.attribute) else found[1:]
        return found

    @cached_property
    def _for_xml(self) -> "XPath":
        # Imported here because only a reply can tell that CSS rules will meet XML.
        from cssselect import GenericTranslator

        from pdtbf.parse.xpath import XPath

        prefix = "descendant-or-self::" if self._scoped else ".//"
        return XPath(GenericTranslator().css_to_xpath(self._source, prefix=prefix))


def _text_nodes(elements: list[Element]) -> list[str]:
    """Each text node under any of the elements, once even where they nest."""
    texts: list[str] = []
    seen: set[object] = set()
    for element in elements:
        if element.identity not in seen:
            for item, _ in element.walk():
                if isinstance(item, str):
                    texts.append(item)
                else:
                    seen.add(item.identity)
    return texts


def _for_lexbor(token: re.Match[str]) -> str:
    if token[1]:
        return f"[{_SCOPE_MARK}]"
    if token[2] is None:
        return token[0]
    # lexbor's own looks only at an element's direct text.
    quoted = token[2] if token[2].startswith(('"', "'")) else f'"{token[2]}"'
    contains = f":lexbor-contains({quoted})"
    return f":is({contains}, :has({contains}))"


def _split_list(source: str) -> list[str]:
    parts: list[str] = []
    depth = start = 0
    for token in _STRUCTURE.finditer(source):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if token[0] == "," and depth == 0:
            parts.append(source[start : token.start()].strip())
            start = token.end()
    if depth:
        raise ValueError(f"{source!r} is not a valid CSS selector: its brackets do not pair up")
    return [*parts, source[start:].strip()]
