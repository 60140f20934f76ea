"""One reply, decoded and parsed no further than the rules ask, and no part of it twice."""

from typing import Any

from pdtbf.parse.charsets import to_utf8
from pdtbf.parse.document import Document
from pdtbf.parse.element import CODE_TAGS, Element
from pdtbf.parse.json_values import as_string, read_json
from pdtbf.parse.media import Kind, read_content_type, sniff
from pdtbf.urls import normalize

_UNREAD: Any = object()


class Page:
    __slots__ = ("_base", "_json", "_markup", "_root", "_text", "answers", "body", "encoding", "kind", "url", "utf8")

    def __init__(self, document: Document, forced_encoding: str | None = None) -> None:
        self.url = document.url
        self.body = document.body
        kind, label = read_content_type(document.content_type)
        self.kind = sniff(self.body) if kind is Kind.UNLABELLED else kind
        self.utf8, self.encoding = to_utf8(
            b"" if self.kind is Kind.BINARY else self.body, self.kind, forced_encoding or label, self.url
        )
        self._root: Element | None = _UNREAD
        self._json: Any = _UNREAD
        self._text: str | None = None
        self._base: str | None = None
        self._markup = self.utf8
        # What the fast path has already selected, by a field's picker or a follow entry.
        self.answers: dict[object, list[Any]] = {}

    def take_shortcut(self, answers: dict[object, list[Any]], base_href: str | None, excerpt: bytes) -> None:
        """From now on the tree is that of `excerpt`, which holds all that the other selectors can match."""
        self.answers = answers
        self._base = self._base_from(base_href)
        self._markup = excerpt

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = self.utf8.decode(errors="replace")
        return self._text

    @property
    def json(self) -> Any:
        if self._json is _UNREAD:
            self._json = read_json(self.utf8)
        return self._json

    @property
    def root(self) -> Element | None:
        """None unless the reply is HTML or XML."""
        if self._root is _UNREAD:
            if self.kind is Kind.HTML:
                from pdtbf.parse.html_tree import parse_html

                self._root = parse_html(self._markup)
            elif self.kind is Kind.XML:
                from pdtbf.parse.xml_tree import parse_xml

                self._root = parse_xml(self.utf8)
            else:
                self._root = None
        return self._root

    def attributes_of(self, tag: str, needle: bytes) -> list[dict[str, Any]]:
        """Of each `tag` element. No tree is built for this alone unless the source holds `needle`."""
        if self._root is _UNREAD and needle not in self.utf8.lower():
            return []
        root: Any = self.root
        if root is None:
            return []
        if self.kind is Kind.HTML:
            return [node.attributes for node in root.tree.parser.tags(tag)]
        return [dict(element.items()) for element in root.element.iter(tag)]

    @property
    def base(self) -> str:
        """What the page's links are relative to."""
        if self._base is None:
            hrefs = [base["href"] for base in self.attributes_of("base", b"<base") if "href" in base]
            self._base = self._base_from((hrefs[0] or "") if hrefs else None)
        return self._base

    def _base_from(self, href: str | None) -> str:
        return (href is not None and normalize(href, self.url)) or self.url


# Rules of different types can be chained, so each type takes any other's match in one of these three forms.


def markup_of(value: Any) -> Element | None:
    if isinstance(value, Page):
        return value.root
    if isinstance(value, str):
        from pdtbf.parse.html_tree import parse_fragment

        return parse_fragment(value)
    return value if isinstance(value, Element) else None


def source_of(value: Any) -> str:
    if isinstance(value, Page):
        return value.text
    if isinstance(value, Element):
        return value.text() if value.tag in CODE_TAGS else value.html()
    return as_string(value)


def json_of(value: Any) -> Any:
    if isinstance(value, Page):
        return value.json
    if isinstance(value, str):
        return read_json(value)
    return read_json(value.text()) if isinstance(value, Element) else value
