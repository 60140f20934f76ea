"""What goes into the rules and what comes out. A reply is parsed no further than they ask, and only once."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from frostwork import encoding as whatwg

from pdtbf.base.errors import PdtbfError
from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN, Links, Options
from pdtbf.base.urls import normalize, without_route
from pdtbf.parse.charsets import UTF8, Kind, find_encoding, read_content_type
from pdtbf.parse.element import CODE_TAGS, Element
from pdtbf.parse.html_tree import parse_fragment
from pdtbf.parse.json_values import as_string, check_literal_reader, read_literal
from pdtbf.parse.reading import AS_SHOWN, Reading
from pdtbf.parse.settled import Unsettled

Record = dict[str, Any]

# The crawler adds these to records itself.
RESERVED_FIELDS = frozenset({"_id", "_url", "_request_url", "_task", "_fetched_at"})

_LANGUAGE = re.compile(rb"""<html\b[^>]*?[\s:]lang\s*=\s*["']?([a-z]{2,3}(?:[-_][a-z\d]+)?)""", re.I)
_LANGUAGE_BYTES = 8192


class RuleError(PdtbfError):
    """A rule or a user's module failed on one page."""


@dataclass(slots=True)
class Document:
    # After redirects, and normalized.
    url: str
    body: bytes
    content_type: str = ""
    options: Options = PLAIN
    status: int = 200
    # As in Reply.
    headers: dict[str, str] = field(default_factory=dict)
    reading: Reading = AS_SHOWN


@dataclass(slots=True)
class Extraction:
    records: list[Record] = field(default_factory=list)
    links: list[Links] = field(default_factory=list)
    # Task, URL (or the href, if it makes none) and reason.
    skipped: list[tuple[str, str, Reason]] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    # Where a meta refresh redirects. Such a page gives nothing else.
    refresh: str | None = None
    # With `scope.canonical`: the other URL that the page calls its own.
    canonical: str | None = None
    # A later reply may name a next page in a header, though its body and so its ETag stay the same.
    is_open_ended: bool = False
    # Why the reply is a fault and not an empty page, if it is.
    unreadable: str | None = None
    # A kind of gap that the page is a sign of.
    sign: str | None = None
    # With a SettledLinks: the fingerprints of the links that it kept out of `links`, and what it may learn.
    settled: list[bytes] = field(default_factory=list)
    unsettled: list[Unsettled] = field(default_factory=list)
    # With a pipeline: the records as the rules made them.
    unpiped: list[Record] | None = None
    # With KeyKeepingRules: for each record, the fields that its id is made from.
    identities: list[Record] | None = None

    def count(self, name: str, times: int = 1) -> None:
        self.counts[name] = self.counts.get(name, 0) + times


class Page:
    def __init__(self, document: Document, forced_encoding: str | None = None, *, needs_tree: bool = False) -> None:
        """`needs_tree` says that the rules will ask for `root` in any case."""
        self.url = document.url
        self.body = document.body
        self.status = document.status
        self.headers = document.headers
        kind, label = read_content_type(document.content_type)
        self.reading = document.reading
        self.kind = self.reading.kind(kind, self.body)
        self._content, self.encoding = find_encoding(
            b"" if self.kind is Kind.BINARY else self.body, self.kind, forced_encoding or label, self.url
        )
        self._needs_tree = needs_tree

    @cached_property
    def text(self) -> str:
        return whatwg.decode(self._content, self.encoding)

    @cached_property
    def json(self) -> Any:
        return read_literal(self._content if self.encoding == UTF8 else self.text)

    @cached_property
    def root(self) -> Element | None:
        """None unless the reply is HTML or XML."""
        if self.kind is Kind.XML:
            from pdtbf.parse.xml_tree import parse_xml

            return parse_xml(self.text.encode())
        return parse_fragment(self.text) if self.kind is Kind.HTML else None

    def header(self, name: str) -> str | None:
        if (value := self.headers.get(name.lower())) is None:
            return None
        try:
            return value.encode("latin-1").decode()
        except UnicodeError:
            return value

    def language(self) -> str:
        """The `lang` of its <html> in lower case, or "". It takes no tree."""
        return self._language

    @cached_property
    def _language(self) -> str:
        found = _LANGUAGE.search(self._content, 0, _LANGUAGE_BYTES) if self.kind is not Kind.JSON else None
        return found[1].decode().lower().replace("_", "-") if found else ""

    def elements(self, tag: str, attribute: str, needle: bytes) -> list[Element]:
        """Those that have the attribute. No tree is built for this alone unless the source holds `needle`."""
        if not self._needs_tree and "root" not in vars(self):
            source = self._content if self.encoding == UTF8 else self.text.encode()
            if needle not in source.lower():
                return []
        return [] if (root := self.root) is None else root.find_all(tag, attribute)

    @cached_property
    def base(self) -> str:
        """What the page's links are relative to."""
        bases = self.elements("base", "href", b"<base")
        return (normalize(bases[0].attributes()["href"], self.url) if bases else None) or without_route(self.url)


# Rules of different types can be chained, so each type takes any other's match in one of these three forms.


def markup_of(value: Any) -> Element | None:
    if isinstance(value, Page):
        return value.root
    if isinstance(value, str):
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
        if value.json is None and value.kind in (Kind.JSON, Kind.TEXT):
            check_literal_reader(value.text)
        return value.json
    if not isinstance(value, str | Element):
        return value
    source = value if isinstance(value, str) else value.text()
    if (data := read_literal(source)) is None:
        check_literal_reader(source)
    return data
