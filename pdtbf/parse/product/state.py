"""The product in a page's scripts: a shop platform's state, or what the page tells its analytics.

An object counts only if it bears the product's name, so no platform has to be known.
"""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pdtbf.parse.json_values import read_literal
from pdtbf.parse.product.view import Node, likeness, words_of

_MAX_MENTIONS_IN_SCRIPT, _MAX_MENTIONS = 10, 30
_MAX_OBJECT_CHARS = 60_000
_SAME = 0.75
# A pattern that begins with a fixed text is searched for many times faster.
_NAMED = [
    re.compile(key + r"""["']?\s?:\s?\[?("(?:[^"\\]++|\\.)++"|'(?:[^'\\]++|\\.)++')""") for key in ("ame", "itle")
]
_BRACE = re.compile(r"[{}]")
_JSON = json.JSONDecoder(strict=False)
_HOLDERS = "script:not([src], [type*=ld]), [data-product^='{'], [data-product-json], [data-json^='{']"
_ATTRIBUTES = ("data-product", "data-product-json", "data-json")
# In lower case and without punctuation or a leading `product` or `item`. The first of each list is the best.
PRICE_KEYS = (
    "finalprice",
    "saleprice",
    "salesprice",
    "sellingprice",
    "currentprice",
    "specialprice",
    "priceamount",
    "price",
    "prices",
    "pricerange",
)
SKU_KEYS = ("sku", "skucode", "articlenumber", "reference", "number", "partnumber", "code")
STOCK_KEYS = ("available", "instock", "isinstock", "isavailable", "availableforsale", "availability", "stockstatus")
_INNER_KEYS = (
    *PRICE_KEYS,
    *("current", "final", "sale", "minvariantprice", "minimumprice", "value", "amount", "centamount", "raw", "gross"),
)
# Its value is somewhere else in the script.
_VARIABLE = re.compile(r":\s*(?!true\b|false\b)[A-Za-z_$][\w$.]*+(?=\s*[,}])")


class State:
    def __init__(self, root: Node, names: list[str]) -> None:
        wanted = [each for each in map(words_of, names) if each]
        texts = script_texts(root.select(_HOLDERS))
        places = ((text, *each) for text in texts for each in islice(_mentions(text, wanted), _MAX_MENTIONS_IN_SCRIPT))
        best_first = sorted(islice(places, _MAX_MENTIONS), key=lambda place: -place[2])
        named = [(_plain(found), fit) for text, at, fit in best_first if (found := _object_around(text, at))]
        # A name that is only like the product's is a variant's if it has the same price, and else a neighbour's.
        prices = {_price_text(each) for each, fit in named if fit == named[0][1]} - {""}
        self._objects = [each for each, _ in named if not prices or _price_text(each) in ("", *prices)]

    def values(self, keys: tuple[str, ...]) -> Iterator[Any]:
        """From each object, or else from its variants if they agree."""
        for each in self._objects:
            value = _value(each, keys)
            if value is None:
                theirs = (_value(variant, keys) for variant in _variants(each))
                distinct = {str(found): found for found in theirs if found is not None}
                value = distinct.popitem()[1] if len(distinct) == 1 else None
            if value is not None:
                yield value

    def prices(self) -> Iterator[tuple[Any, bool]]:
        """Each with whether it is known to be in cents, as in Shopify's products."""
        for each in self._objects:
            variants = _variants(each)
            for_sale = [variant for variant in variants if _value(variant, STOCK_KEYS) is not False] or variants
            for owner in [*for_sale[:1], each]:
                if (price := _value(owner, PRICE_KEYS)) is not None:
                    yield price, isinstance(price, int) and ("handle" in each or "publictitle" in each)


def _price_text(data: dict[str, Any]) -> str:
    """Alike for 24.5, "24.50" and 2450."""
    return re.sub(r"\D", "", str(_value(data, PRICE_KEYS) or "")).rstrip("0")


def script_texts(holders: list[Node]) -> Iterator[str]:
    """Those that speak of a price."""
    for node in holders:
        text = node.text if node.tag == "script" else next(filter(None, map(node.attr, _ATTRIBUTES)), "")
        if "rice" in text:
            yield text
            # Data that is streamed into the page, or given to JSON.parse, is written inside a string.
            if 'rice\\":' in text:
                yield "\\".join(part.replace('\\"', '"') for part in text.split("\\\\"))


def _mentions(text: str, wanted: list[frozenset[str]]) -> Iterator[tuple[int, float]]:
    """Where a name or a title is like the product's, and how like."""
    # A word that any escaping leaves alone spares the decoding of most names.
    plain = [word for each in wanted for word in each if word.isascii()]
    clue = re.compile("|".join(plain), re.I) if plain else None
    for match in (match for pattern in _NAMED for match in pattern.finditer(text)):
        if len(match[1]) < 1000 and (clue is None or clue.search(match[1])):
            name = read_literal(f"[{match[1]}]") if "\\" in match[1] else [match[1]]
            own = words_of(str(name[0])) if name else frozenset()
            if (fit := max((likeness(own, each) for each in wanted), default=0)) >= _SAME:
                yield match.start(), fit


def _object_around(text: str, position: int) -> dict[str, Any] | None:
    """Braces inside strings are taken to be balanced. If they are not, the result does not parse."""
    before = text[max(0, position - _MAX_OBJECT_CHARS) : position][::-1]
    if (back := _unbalanced(before, "{")) is None:
        return None
    source = text[position - back - 1 : position + _MAX_OBJECT_CHARS]
    try:
        found = _JSON.raw_decode(source)[0]
    except (ValueError, RecursionError):
        end = _unbalanced(source[1:], "}")
        found = None if end is None else read_literal(_VARIABLE.sub(":null", source[: end + 2]))
    return found if isinstance(found, dict) else None


def _unbalanced(text: str, brace: str) -> int | None:
    depth = 0
    for match in _BRACE.finditer(text):
        depth += -1 if match[0] == brace else 1
        if depth < 0:
            return match.start()
    return None


def _plain(data: dict[str, Any]) -> dict[str, Any]:
    return {
        re.sub(r"\A(?:product|item)(?=.)", "", re.sub(r"[\W_]", "", key.lower())): value for key, value in data.items()
    }


def _variants(data: dict[str, Any]) -> list[dict[str, Any]]:
    variants = data.get("variants")
    # GraphQL wraps a list, and may wrap each of its entries.
    if isinstance(variants, dict):
        variants = variants.get("edges") or variants.get("nodes")
    entries = [each for each in variants[:100] if isinstance(each, dict)] if isinstance(variants, list) else []
    return [_plain(each["node"] if isinstance(each.get("node"), dict) else each) for each in entries]


def _value(data: dict[str, Any], keys: tuple[str, ...], depth: int = 0) -> Any:
    for key in keys:
        value = data.get(key)
        if isinstance(value, list) and len(value) == 1:
            [value] = value
        if isinstance(value, dict):
            value = _value(_plain(value), (*_INNER_KEYS, "name"), depth + 1) if depth < 3 else None
        if key == "centamount" and type(value) is int and abs(value) < 10**15:
            value /= 10 ** (digits if (digits := data.get("fractiondigits")) in (0, 3) else 2)
        if isinstance(value, bool) or (value and isinstance(value, str | int | float)):
            return value
    return None
