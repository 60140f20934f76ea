"""Dujiao-Next's public API. Each active SKU is a listing, at its base price. Errors come with status 200."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Extras, Fields, Shelf, brief, check_size, stock_of_count, stock_of_word
from pdtbf.catalog.connectors.replies import outcome_of_status
from pdtbf.catalog.listings import Listing, Scan, ScanError
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.terms import Kind, Outcome, Stock
from pdtbf.catalog.text import text_of_html

API = "/api/v1/public"
_UNLIMITED = -1
_STOCK_FIELDS = {
    "auto": ("auto_stock_available",),
    # A SKU's `manual_stock_total` is what remains: `manual_stock_sold` is not to be taken from it.
    "manual": ("manual_stock_total", "manual_stock_available"),
}


def is_at(client: Client, origin: str) -> bool:
    if not isinstance(_call(client, origin, "/config").values.get("data"), dict):
        return False
    page = _call(client, origin, "/products?page=1&page_size=1").values
    return isinstance(page.get("data"), list) and isinstance(page.get("pagination"), dict)


def read(client: Client, url: str) -> Scan:
    origin, shelf = origin_of(url), Shelf()
    config = _call(client, origin, "/config").part("data")
    currency, languages = config.currency("currency"), config.values.get("languages")
    locales = [*map(str, languages if isinstance(languages, list) else ()), "zh-CN", "en-US", "zh-TW"]
    categories = {
        category.integer("id"): _localised(category.value("name"), locales)
        for category in _call(client, origin, "/categories").optional.parts("data")
    }
    for slug, product in _products(client, origin):
        path = f"/products/{quote(slug, safe='', errors='replace')}"
        if "skus" not in product.values:
            product = Fields(product.values | _call(client, origin, path).part("data").values, product.where)
        whole = Listing(
            key=slug,
            name=_localised(product.values.get("title"), locales),
            url=origin + path,
            price=product.amount("price_amount"),
            currency=currency,
            description=text_of_html(_localised(product.values.get("description"), locales)),
            category=categories.get(product.optional.integer("category_id"), ""),
            auto_delivery={"auto": True, "manual": False}.get(product.optional.text("fulfillment_type")),
        )
        if not whole.name:
            raise product.wrong("title", "give it text in some language")
        for listing in _listings(product, whole, locales):
            shelf.add(listing, product, "skus")
    name = _localised(config.optional.part("brand").value("site_name") or config.values.get("site_name"), locales)
    token = digest_token(Kind.DUJIAO_NEXT, origin)
    return Scan(kind=Kind.DUJIAO_NEXT, token=token, name=name or host_of(origin), url=origin, listings=shelf.listings)


def _call(client: Client, origin: str, path: str) -> Fields:
    url = f"{origin}{API}{path}"
    envelope = Fields(client.json(url), f"the reply of {url}")
    if (status := envelope.integer("status_code")) is None:
        raise envelope.wrong("status_code", "this is no Dujiao-Next API", Outcome.API_CHANGED)
    if status:
        raise ScanError(outcome_of_status(status), f"{url} gave error {status}: {brief(envelope.values.get('msg'))}")
    return envelope


def _products(client: Client, origin: str) -> Iterator[tuple[str, Fields]]:
    """To the last page that is announced: a reseller's pages can be short, or empty, before the end."""
    found: dict[str, Fields] = {}
    page, first_totals = 0, None
    while first_totals is None or page < first_totals[1]:
        page += 1
        reply = _call(client, origin, f"/products?page={page}&page_size=100")
        items, paging = reply.array("data"), reply.part("pagination")
        totals = paging.count("total"), paging.count("total_page")
        first_totals = first_totals or totals
        check_size(max(totals))
        if totals != first_totals or paging.count("page") != page or len(found) + len(items) > totals[0]:
            raise ScanError(Outcome.FAILED, f"page {page} disagrees with the totals; it may have changed, so try again")
        for values in items:
            product = Fields(values, f"product {len(found) + 1}")
            if (slug := product.key("slug")) in found:
                raise product.wrong("slug", "it came before, so the paging slipped; try again", Outcome.FAILED)
            found[slug] = product
    return iter(found.items())


def _listings(product: Fields, whole: Listing, locales: list[str]) -> Iterator[Listing]:
    if not product.values.get("skus"):
        yield _stocked(whole, product.optional, product.optional)
    for sku in product.parts("skus"):
        if sku.optional.flag("is_active") is not False:
            label = _localised(sku.values.get("spec_values"), locales)
            key, name = f"{whole.key}:sku:{sku.count('id')}", f"{whole.name} {label}"
            listing = replace(whole, key=key, name=name, price=sku.amount("price_amount"))
            yield _stocked(listing, sku.optional, product.optional)


def _stocked(listing: Listing, item: Extras, product: Extras) -> Listing:
    count = item.quantity(*_STOCK_FIELDS.get(product.text("fulfillment_type"), ("",)))
    # 0 upstream is also what goods that are not resold have.
    count = count or item.quantity("upstream_stock") or count
    listing.stock = stock_of_word(item.text("stock_status")) or stock_of_count(count, unlimited=_UNLIMITED)
    if listing.stock == Stock.UNKNOWN:
        listing.stock = stock_of_word(product.text("stock_status")) or Stock.UNKNOWN
    if item.flag("is_sold_out") or product.flag("is_sold_out"):
        listing.stock = Stock.OUT_OF_STOCK
    is_hidden = item.flag("stock_quantity_hidden") or product.flag("stock_quantity_hidden")
    listing.stock_count = None if is_hidden else count
    return listing


def _localised(value: Any, locales: list[str], depth: int = 0) -> str:
    """Text, an object of text by locale, or an object of those by trait."""
    if not isinstance(value, dict):
        return value.strip() if isinstance(value, str) else ""
    for locale in locales:
        if isinstance(text := value.get(locale), str) and text.strip():
            return text.strip()
    return "" if depth > 1 else " ".join(filter(None, (_localised(v, locales, depth + 1) for v in value.values())))
