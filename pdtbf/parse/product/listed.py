"""The URLs of the products in a page's scripts. Many listings have no links until a browser draws them from these."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.json_values import read_literal
from pdtbf.parse.page import Page
from pdtbf.parse.product.state import script_texts

_TOKEN = re.compile(
    r"""[{}]|(?<=[{,\s"'])(?:(?:product_?|pdp_?|canonical_?)?(?:url|href|link)|permalink)["']?\s?:\s?"""
    r"""(?P<url>"(?:https?:|\\?/|\\u002f)[^"\s]{1,2000}+"|'(?:https?:|/)[^'\s]{1,2000}+')"""
    r"""|(?:(?P<name>name|title)|(?P<price>price\w{0,10}|offers))["']?\s?:""",
    re.I,
)
_PICTURE = re.compile(r"\.(?:jpe?g|png|webp|avif|gif|svg)\b", re.I)


@dataclass(slots=True)
class _Object:
    url: str = ""
    has_name: bool = False
    has_price: bool = False


def listed_products(page: Page) -> list[str]:
    if not isinstance(root := page.root, HtmlElement):
        return []
    written = dict.fromkeys(url for text in script_texts(root.node.select("script:not([src])")) for url in _urls(text))
    urls = (url for each in written for url in read_literal(f"[{each}]") or ())
    return [url for url in urls if isinstance(url, str) and not _PICTURE.search(url)]


def _urls(script: str) -> Iterator[str]:
    """Of each object with a name and a price, as literals. One pass, in which braces in strings count too."""
    opened = [_Object()]
    for token in _TOKEN.finditer(script):
        inner = opened[-1]
        if token[0] == "{":
            opened.append(_Object())
        elif token[0] != "}":
            inner.url = inner.url or token["url"] or ""
            inner.has_name |= bool(token["name"])
            inner.has_price |= bool(token["price"])
        elif len(opened) > 1 and opened.pop().url and inner.has_name and inner.has_price:
            yield inner.url
