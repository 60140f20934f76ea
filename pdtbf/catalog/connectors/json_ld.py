"""The Schema.org products in one page's JSON-LD."""

import html
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from pdtbf.catalog.connectors.fields import as_amount
from pdtbf.catalog.listings import Listing
from pdtbf.catalog.money import currencies
from pdtbf.catalog.terms import Stock
from pdtbf.catalog.text import text_of_html
from pdtbf.parse.structured import Item, extract_items, of_types, type_name
from pdtbf.urls import normalize, origin_of

_KEYS = ("sku", "productID", "mpn", "gtin", "gtin8", "gtin12", "gtin13", "gtin14")
_STOCK = {"InStock": Stock.IN_STOCK} | dict.fromkeys(("OutOfStock", "SoldOut", "Discontinued"), Stock.OUT_OF_STOCK)
# Prices that are shown for comparison, and that nobody pays.
_NOT_PAID = ("ListPrice", "StrikethroughPrice", "MSRP", "SRP")
_MAX_DEPTH = 3


def read_products(page: bytes, url: str) -> list[Listing | None]:
    """None stands for a product with no name, no valid price, or not exactly one ISO currency."""
    items = [item for item in extract_items(page, url) if item["@source"] == "json-ld"]
    graph = _Graph(items)
    return [_listing(product, graph, url) for product in of_types(items, {"product"})]


class _Graph:
    """Follows `@id` references."""

    def __init__(self, items: list[Item]) -> None:
        self._by_id: dict[str, Item] = {}
        stack: list[Any] = list(items)
        while stack:
            value = stack.pop()
            if isinstance(value, dict) and isinstance(value.get("@id"), str):
                self._by_id.setdefault(value["@id"], {}).update(value)
            stack += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()

    def nodes(self, value: Any) -> Iterator[Item]:
        for each in value if isinstance(value, list) else [value]:
            node = {"@id": each} if isinstance(each, str) else each
            if isinstance(node, dict):
                yield self._by_id.get(str(node.get("@id")), {}) | node


def _listing(product: Item, graph: _Graph, page_url: str) -> Listing | None:
    name, offers = html.unescape(_text(product.get("name"))), list(_offers(product, graph, {}))
    codes = {currency for _, currency, _ in offers}
    if not name or len(codes) != 1 or not codes <= currencies():
        return None
    price, currency, stock = min(offers, key=lambda offer: (offer[0], offer[2] != Stock.IN_STOCK))
    url = normalize(_text(product.get("url")), page_url) or page_url
    url = url if origin_of(url) == origin_of(page_url) else page_url
    return Listing(
        key=next((f"{each}:{value}" for each in _KEYS if (value := _text(product.get(each)))), f"url:{url}"),
        name=name,
        url=url,
        price=price,
        currency=currency,
        stock=stock,
        description=text_of_html(_text(product.get("description"))),
        category=html.unescape(_text(product.get("category"))),
    )


def _offers(owner: Item, graph: _Graph, inherited: Item) -> Iterator[tuple[Decimal, str, Stock]]:
    """An AggregateOffer's own offers count too, and take from it what they do not say."""
    for node in graph.nodes(owner.get("offers")):
        offer = inherited | node
        stock = _STOCK.get(type_name(_text(offer.get("availability"))), Stock.UNKNOWN)
        own = as_amount(offer.get("price", offer.get("lowPrice")))
        for terms in [offer] if own is not None else graph.nodes(offer.get("priceSpecification")):
            price = as_amount(terms.get("price")) if own is None else own
            if price is not None and type_name(_text(terms.get("priceType"))) not in _NOT_PAID:
                yield price, _text(terms.get("priceCurrency") or offer.get("priceCurrency")).upper(), stock
        if not inherited:
            handed_on = {name: offer.get(name) for name in ("priceCurrency", "availability")}
            yield from _offers(node, graph, handed_on)


def _text(value: Any, depth: int = 0) -> str:
    if depth < _MAX_DEPTH and isinstance(value, list):
        return ", ".join(filter(None, (_text(each, depth + 1) for each in value)))
    if depth < _MAX_DEPTH and isinstance(value, dict):
        return _text(value.get("name") or value.get("@id"), depth + 1)
    return str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else ""
