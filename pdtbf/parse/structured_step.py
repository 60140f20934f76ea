"""How a `structured` rule selects: items by their type, then fields as a `json` rule does."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from pdtbf.errors import ConfigError, KeyPath
from pdtbf.parse.element import Element
from pdtbf.parse.json_ld import Item, json_ld_items, of_types, type_name
from pdtbf.parse.media import Kind
from pdtbf.parse.page import Page
from pdtbf.parse.steps import JsonStep
from pdtbf.parse.structured import extract_items

_TYPE = re.compile(r"\w+|https?://\S+")
# A task's rules run one after another on a page, and share its items.
_page_items = lru_cache(maxsize=1)(extract_items)


class StructuredStep(JsonStep):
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
    html: str
    base: str


def located(value: Any, page: Page) -> Any:
    """An earlier rule's match, with the URL that its links are relative to."""
    return _Part(_html(value), page.base) if isinstance(value, Element | str) else value


def _html(value: Element | str) -> str:
    return value if isinstance(value, str) else value.html()


def _items_in(value: Any) -> list[Item]:
    if isinstance(value, Page):
        if value.kind in (Kind.HTML, Kind.XML):
            # From the source: on the fast path, the page's tree holds only what its selectors can match.
            return _page_items(value.utf8, value.url)
        return json_ld_items(value.json)
    if isinstance(value, _Part):
        return extract_items(*value)
    if isinstance(value, Element | str):
        return extract_items(_html(value), "")
    return [value] if isinstance(value, dict) and "@source" in value else json_ld_items(value)
