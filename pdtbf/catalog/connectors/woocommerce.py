"""WooCommerce's Store API. Each variation is a listing of its own."""

from decimal import Decimal

from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Extras, Fields, Shelf, as_amount, brief, check_size
from pdtbf.catalog.connectors.replies import json_of
from pdtbf.catalog.listings import Listing, PageError, Scan, ScanError
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.terms import Kind, Outcome, Stock
from pdtbf.catalog.text import text_of_html, unescaped

PRODUCTS = "/wp-json/wc/store/v1/products"
_MAX_MINOR_UNIT = 18


def is_at(client: Client, origin: str) -> bool:
    items = client.json(f"{origin}{PRODUCTS}?per_page=1")
    is_listed = isinstance(items, list) and bool(items)
    return is_listed and all(isinstance(item, dict) and item.keys() >= {"id", "name", "prices"} for item in items)


def read(client: Client, url: str) -> Scan:
    origin, shelf = origin_of(url), Shelf()
    # Unless asked, the API also lists what the shop has hidden from its catalog.
    products = _all_pages(client, origin, "&catalog_visibility=catalog")
    has_variations = any(product.values.get("variations") for product in products.values())
    variations = _all_pages(client, origin, "&type=variation") if has_variations else {}
    for product_id, product in products.items():
        whole = _listing(product, f"woocommerce:{product_id}")
        # WordPress lets a product be published with no title.
        whole.name = whole.name or f"Product {product_id}"
        parts = [
            _variation(client, origin, variations, product_id, whole, each)
            for each in product.optional.parts("variations")
        ]
        # With one missing, the parent's price is the only one that covers them all.
        for listing in filter(None, parts if parts and all(parts) else [whole]):
            shelf.add(listing, product, "variations")
    token = digest_token(Kind.WOOCOMMERCE, origin)
    return Scan(kind=Kind.WOOCOMMERCE, token=token, name=host_of(origin), url=origin, listings=shelf.listings)


def _all_pages(client: Client, origin: str, narrowing: str) -> dict[int, Fields]:
    found: dict[int, Fields] = {}
    page, first_totals = 0, None
    while True:
        page += 1
        url = f"{origin}{PRODUCTS}?page={page}&per_page=100&orderby=id&order=asc{narrowing}"
        reply = client.get(url, accept="application/json")
        items = json_of(reply, url)
        if not isinstance(items, list):
            raise ScanError(Outcome.API_CHANGED, f"{url} gave {brief(items)}, not an array of products")
        headers = Fields(reply.headers, f"the headers of {url}")
        totals = headers.count("x-wp-total"), headers.count("x-wp-totalpages")
        first_totals = first_totals or totals
        check_size(totals[0])
        for values in items:
            item = Fields(values, f"item {len(found) + 1} of {PRODUCTS}?{narrowing[1:]}")
            item.key("id")
            found[item.count("id")] = item
        is_last = page >= totals[1] or not items
        if totals != first_totals or (is_last and len(found) != totals[0]):
            problem = f"it announced {first_totals[0]:,} products and gave {len(found):,} in {page} pages"
            raise ScanError(Outcome.FAILED, f"{problem}; it may have changed meanwhile, so try again")
        if is_last:
            return found


def _variation(
    client: Client, origin: str, listed: dict[int, Fields], parent_id: int, whole: Listing, named: Extras
) -> Listing | None:
    if (variation_id := named.integer("id")) is None:
        return None
    item = listed.get(variation_id)
    if item is None:
        try:
            item = Fields(client.json(f"{origin}{PRODUCTS}/{variation_id}"), f"variation {variation_id}")
        except PageError:
            return None
    if item.optional.integer("parent") != parent_id:
        return None
    listing = _listing(item, f"woocommerce:{parent_id}:variation:{variation_id}")
    label = ", ".join(filter(None, (unescaped(each.text("value")) for each in named.parts("attributes"))))
    listing.name = f"{whole.name} – {label}" if label else whole.name
    listing.description = f"{listing.description} {whole.description}"
    listing.category = whole.category
    return listing


def _listing(item: Fields, key: str) -> Listing:
    prices, extras = item.part("prices"), item.optional
    return Listing(
        key=key,
        name=unescaped(extras.text("name")),
        url=extras.text("permalink"),
        price=_price(prices),
        currency=prices.currency("currency_code"),
        stock=_stock(extras),
        stock_count=extras.quantity("low_stock_remaining"),
        description=text_of_html(extras.text("short_description", "description")),
        category=", ".join(filter(None, (unescaped(each.text("name")) for each in extras.parts("categories")))),
    )


def _price(prices: Fields) -> Decimal | None:
    if (minor_units := prices.integer("price")) is None:
        return None
    if (places := prices.count("currency_minor_unit")) > _MAX_MINOR_UNIT:
        raise prices.wrong("currency_minor_unit", f"use at most {_MAX_MINOR_UNIT}")
    if (amount := as_amount(Decimal(minor_units).scaleb(-places))) is None:
        raise prices.wrong("price", "use a price that a person could pay")
    return amount


def _stock(item: Extras) -> Stock:
    if item.flag("is_purchasable") is False:
        return Stock.UNAVAILABLE
    is_in_stock = item.flag("is_in_stock")
    if is_in_stock is False:
        return Stock.OUT_OF_STOCK
    # WooCommerce calls what is on back order "in stock" too.
    return Stock.IN_STOCK if is_in_stock and not item.flag("is_on_backorder") else Stock.UNKNOWN
