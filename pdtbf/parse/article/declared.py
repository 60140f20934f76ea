"""What a page declares about its article, in <meta> tags and in structured data."""

from collections.abc import Iterator
from functools import cached_property
from html import unescape
from typing import Any

from pdtbf.parse.automatic import Finding
from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.page import Page
from pdtbf.parse.structured import SYNTAX_NAMES, StructuredItem, json_ld_of, listed, page_items

_MAX_CHARS = 1000


def tidy(value: Any) -> str:
    """Many templates escape a value twice, or escape it for HTML inside JSON."""
    return " ".join(unescape(value[:_MAX_CHARS]).split()) if isinstance(value, str) else ""


def _is_of_type(item: StructuredItem, *endings: str) -> bool:
    return any(tidy(name).lower().endswith(endings) for name in listed(item.get("@type")))


def _is_article(item: StructuredItem) -> bool:
    return _is_of_type(item, "article", "posting", "report", "recipe", "howto")


class Declared:
    def __init__(self, page: Page, root: HtmlElement) -> None:
        self._metas: dict[str, str] = {}
        for meta in root.node.select("meta[content]"):
            name = meta.attr("property") or meta.attr("name") or meta.attr("http-equiv")
            if name and (content := meta.attr("content")):
                self._metas.setdefault(name.strip().lower(), content)
        self._items = list(json_ld_of(root))
        # Microdata costs as much as parsing does, so it is read only where it is needed.
        if root.node.select_one("[itemscope]") is not None and not any(map(_is_article, self._items)):
            self._items = page_items(page)
        title = root.node.select_one("title:not(svg title)")
        self.window_title = "" if title is None else tidy(title.text)

    def metas(self, *names: str) -> Iterator[Finding]:
        return (Finding(value, f"<meta> {name}") for name in names if (value := tidy(self._metas.get(name))))

    def meta(self, name: str) -> str:
        return tidy(self._metas.get(name))

    def properties(self, name: str) -> Iterator[Finding]:
        """Of the article, and then of the page."""
        for item in self._own_items:
            if item.get(name):
                yield Finding(item[name], f"{SYNTAX_NAMES[item['@source']]} {name}")

    def name_of(self, thing: Any) -> str:
        """Of a person or an organization, which may be given by reference."""
        if isinstance(thing, dict):
            known = self._by_id.get(tidy(thing.get("@id")), {})
            thing = next(iter(listed(thing.get("name") or known.get("name") or thing.get("value"))), None)
        return tidy(thing)

    @cached_property
    def site_names(self) -> list[str]:
        publishers = (each for found in self.properties("publisher") for each in listed(found.value))
        sites = (item for item in self._items if "WebSite" in listed(item.get("@type")))
        names = [self.meta("og:site_name"), self.meta("application-name"), *map(self.name_of, (*publishers, *sites))]
        return list(filter(None, dict.fromkeys(names)))[:10]

    @cached_property
    def _by_id(self) -> dict[str, StructuredItem]:
        return {tidy(item["@id"]): item for item in self._items if tidy(item.get("@id"))}

    @cached_property
    def _own_items(self) -> list[StructuredItem]:
        """Where a page describes several articles in one way, the others are teasers: the first is taken."""
        articles: dict[str, StructuredItem] = {}
        pages: dict[str, StructuredItem] = {}
        for top in self._items:
            source = top["@source"]
            for item in (top, top.get("mainEntity")) if source != "opengraph" else ():
                if not isinstance(item, dict):
                    continue
                if _is_article(item):
                    articles.setdefault(source, item | {"@source": source})
                elif _is_of_type(item, "page"):
                    pages.setdefault(source, item | {"@source": source})
        return [*articles.values(), *pages.values()]
