"""A page's JSON-LD, microdata and Open Graph, all in the shape of compact JSON-LD.

Needs the `structured` extra. Nothing is fetched: a `@context` is dropped, never resolved.
"""

import re
from collections.abc import Iterator, Set
from contextlib import suppress
from typing import Any

import lxml.html
from ada_url import join_url
from extruct.w3cmicrodata import MicrodataExtractor
from lxml import etree

from pdtbf.parse.json_values import read_json

Item = dict[str, Any]

_SCHEMA_ORG = re.compile(r"\A(?:https?://(?:www\.)?schema\.org/|schema:)", re.I)
_OPEN_GRAPH = re.compile(r"og:(?=[^@])|(?=(?:article|book|music|product|profile|video):)")
# Without huge_tree, libxml2 gives up at 256 levels or 10 MB of text.
_PARSER = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True, no_network=True)


def extract_items(html: str | bytes, url: str) -> list[Item]:
    """The top-level items: JSON-LD, then microdata, then Open Graph. Bytes must be UTF-8."""
    root = etree.fromstring(html.encode(errors="replace") if isinstance(html, str) else html or b" ", _PARSER)
    if root is None:
        return []
    return [*_json_ld(root), *_microdata(root, url), *_open_graph(root)]


def json_ld_items(data: Any) -> list[Item]:
    """The top-level items of one JSON-LD document."""
    try:
        return [item | {"@source": "json-ld"} for item in _ungraphed(_compact(data))]
    except RecursionError:
        return []


def type_name(written: str) -> str:
    return _SCHEMA_ORG.sub("", written.strip())


def of_types(items: list[Item], names: Set[str]) -> list[Item]:
    """The items, at any depth and in the page's order, with one of these types. `names` are in lower case."""
    found = []
    for top in items:
        stack: list[Any] = [top]
        while stack:
            value = stack.pop()
            if isinstance(value, list):
                stack += reversed(value)
            elif isinstance(value, dict):
                if any(isinstance(name, str) and name.lower() in names for name in _listed(value.get("@type"))):
                    found.append(value | {"@source": top.get("@source")})
                stack += reversed(value.values())
    return found


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _one_or_all(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values


def _types(value: Any) -> Any:
    return _one_or_all([type_name(name) if isinstance(name, str) else name for name in _listed(value)])


def _json_ld(root: Any) -> Iterator[Item]:
    # extruct's own reader gives up on the whole page at one block that it cannot mend.
    for script in root.iter("script"):
        if script.get("type", "").partition(";")[0].strip().lower() == "application/ld+json":
            yield from json_ld_items(read_json(script.text or ""))


def _compact(value: Any) -> Any:
    if isinstance(value, list):
        return [_compact(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "@value" in value:
        return value["@value"]
    return {
        type_name(name): _types(each) if name == "@type" else _compact(each)
        for name, each in value.items()
        if name != "@context"
    }


def _ungraphed(value: Any) -> Iterator[Item]:
    if isinstance(value, list):
        for each in value:
            yield from _ungraphed(each)
    elif isinstance(value, dict):
        graph = value.pop("@graph", None)
        if value.keys() - {"@id"}:
            yield value
        yield from _ungraphed(graph)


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
    item = {"@type": _types(value["type"])} if "type" in value else {}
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
    properties = {name: _one_or_all(list(dict.fromkeys(each))) for name, each in values.items()}
    return [{"@type": "OpenGraph", **properties, "@source": "opengraph"}] if properties else []
