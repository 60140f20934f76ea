"""A page's JSON-LD, microdata and Open Graph, all in the shape of compact JSON-LD.

Needs the `structured` extra.
"""

import re
from contextlib import suppress
from typing import Any

from ada_url import join_url
from extruct.w3cmicrodata import MicrodataExtractor

from pdtbf.parse.json_ld import Item, json_ld_of, one_or_all, parse_page, type_name, type_names

_OPEN_GRAPH = re.compile(r"og:(?=[^@])|(?=(?:article|book|music|product|profile|video):)")


def extract_items(html: str | bytes, url: str) -> list[Item]:
    """The top-level items: JSON-LD, then microdata, then Open Graph. Bytes must be UTF-8."""
    root = parse_page(html)
    if root is None:
        return []
    return [*json_ld_of(root), *_microdata(root, url), *_open_graph(root)]


def _microdata(root: Any, url: str) -> list[Item]:
    if not root.xpath("boolean(//*[@itemscope])"):
        return []
    base = next((_joined(url, href) for href in root.xpath("//base/@href")), url)
    for element in root.xpath("//*[@itemprop]"):
        # lxml refuses to set a value with a control character; that one stays as it was.
        with suppress(ValueError):
            # Resolved here as a browser would: in extruct, one malformed URL would lose every item.
            for name in ("href", "src", "data"):
                if element.get(name, "").strip():
                    element.set(name, _joined(base, element.get(name)))
            if element.tag == "time" and element.get("datetime") is None:
                element.set("datetime", element.get("content") or element.text_content().strip())
    try:
        found = MicrodataExtractor().extract_items(root, "")
        return [_from_microdata(item) | {"@source": "microdata"} for item in found]
    except (RecursionError, ValueError):
        return []


def _joined(base: str, href: str) -> str:
    try:
        return join_url(base, href)
    except ValueError:
        return href


def _from_microdata(value: Any) -> Any:
    if isinstance(value, list):
        return [_from_microdata(each) for each in value]
    if not isinstance(value, dict) or not value.keys() & {"properties", "value"}:
        return value
    item = {"@type": type_names(value["type"])} if "type" in value else {}
    if "id" in value:
        item["@id"] = value["id"]
    if "value" in value:
        item["value"] = value["value"]
    return item | {type_name(name): _from_microdata(each) for name, each in value.get("properties", {}).items()}


def _open_graph(root: Any) -> list[Item]:
    # Wherever they are, and under `name` too: a stray tag ends <head> early, and extruct looks no further.
    values: dict[str, list[str]] = {}
    for meta in root.iter("meta"):
        name = (meta.get("property") or meta.get("name") or "").strip().lower()
        if (prefix := _OPEN_GRAPH.match(name)) and meta.get("content") is not None:
            values.setdefault(name[prefix.end() :], []).append(meta.get("content").strip())
    properties = {name: one_or_all(list(dict.fromkeys(each))) for name, each in values.items()}
    return [{"@type": "OpenGraph", **properties, "@source": "opengraph"}] if properties else []
