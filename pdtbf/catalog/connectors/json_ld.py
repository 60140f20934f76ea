"""The Schema.org products in one page's JSON-LD."""

from datetime import date

from pdtbf.base.urls import normalize, origin_of
from pdtbf.catalog.connectors.fields import as_amount
from pdtbf.catalog.listings import SECOND_HAND, Listing, ScanError
from pdtbf.catalog.money import currencies
from pdtbf.catalog.terms import Outcome, Stock
from pdtbf.catalog.text import text_of_html, unescaped
from pdtbf.parse.html_tree import parse_html
from pdtbf.parse.offers import PRODUCT_TYPES, OfferReader, comparable, term_of, text_of
from pdtbf.parse.page import RuleError
from pdtbf.parse.structured import StructuredItem, json_ld_of, of_types

_KEYS = ("sku", "productID", "mpn", "gtin", "gtin8", "gtin12", "gtin13", "gtin14")


def read_products(page: bytes, url: str) -> list[Listing | None]:
    """None stands for a product with no name, no valid price, or not exactly one ISO currency."""
    items = list(json_ld_of(parse_html(page.decode(errors="replace"))))
    reader = OfferReader(items, as_amount, date.today())
    try:
        return [_listing(each, reader, url) for each in of_types(items, PRODUCT_TYPES) if _is_sold(each, reader)]
    except RuleError as error:
        raise ScanError(Outcome.PARSE_ERROR, str(error)) from error


def _is_sold(product: StructuredItem, reader: OfferReader) -> bool:
    """A group or a model is only a heading, unless it has offers and its variants have none."""
    if term_of(product.get("@type")) not in ("productgroup", "productmodel"):
        return True
    return "offers" in product and not any("offers" in each for each in reader.nodes(product.get("hasVariant")))


def _listing(product: StructuredItem, reader: OfferReader, page_url: str) -> Listing | None:
    name = unescaped(text_of(product.get("name")))
    offers = [offer for offer in reader.offers_of(product) if offer.price is not None]
    codes = {offer.currency for offer in offers if offer.is_firm} or {offer.currency for offer in offers}
    if not name or len(codes) != 1 or not codes <= currencies():
        return None
    best = comparable([each for each in offers if each.currency in codes])
    # Limited or online-only stock is unknown stock here, so a cheaper such offer would cost the product its price.
    offer = min(best, key=lambda each: each.availability != "instock")
    assert offer.price is not None
    unless_sold_out = Stock.IN_STOCK if offer.availability == "instock" else Stock.UNKNOWN
    url = normalize(text_of(product.get("url")), page_url) or page_url
    url = url if origin_of(url) == origin_of(page_url) else page_url
    category = unescaped(text_of(product.get("category")))
    return Listing(
        key=next((f"{each}:{value}" for each in _KEYS if (value := text_of(product.get(each)))), f"url:{url}"),
        name=name,
        url=url,
        page=page_url,
        price=offer.price,
        currency=offer.currency,
        stock=Stock.OUT_OF_STOCK if offer.is_sold_out else unless_sold_out,
        description=text_of_html(text_of(product.get("description"))),
        category=", ".join(filter(None, ("" if offer.is_new else SECOND_HAND, category))),
    )
