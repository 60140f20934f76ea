"""A shop on the 16688 platform. Its address may hold an alias, so its number is asked for every time."""

from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Fields, Shelf, stock_of_count
from pdtbf.catalog.connectors.shop_api import call
from pdtbf.catalog.listings import Listing, Scan
from pdtbf.catalog.platforms import SHOP_CODE, hosted_token, platform_origin, shop_code
from pdtbf.catalog.terms import Kind, Outcome, Stock
from pdtbf.catalog.text import text_of_html

_NOT_COUNTED = -1


def read(client: Client, url: str) -> Scan:
    origin, shelf = platform_origin(url), Shelf()
    shop = call(client, origin, "shop/detail", shop_no=shop_code(url)).part("data")
    if not SHOP_CODE.fullmatch(number := shop.text("shop_no")):
        raise shop.wrong("shop_no", "expected a shop's number", Outcome.API_CHANGED)
    goods = call(client, origin, "goods/list", shop_no=number, sort="default").part("data")
    items = goods.array("list")
    if (goods.optional.integer("total") or 0) > len(items):
        raise goods.wrong("total", f"only {len(items):,} came, so the API may now have pages", Outcome.API_CHANGED)
    for position, values in enumerate(items, 1):
        item = Fields(values, f"item {position}")
        shelf.add(_listing(item, origin), item, "goods_no")
    return Scan(
        kind=Kind.SHOP_16688,
        token=hosted_token(Kind.SHOP_16688, origin, number),
        name=shop.optional.text("name") or number,
        url=f"{origin}/shop/{number}",
        listings=shelf.listings,
    )


def _listing(item: Fields, origin: str) -> Listing:
    number, extras = item.key("goods_no"), item.optional
    count, band = extras.quantity("stock_available_quantity"), extras.text("stock_available_status")
    stock = Stock.OUT_OF_STOCK if band == "out" else stock_of_count(count, unlimited=_NOT_COUNTED)
    if stock == Stock.UNKNOWN and band in ("low", "normal", "high"):
        stock = Stock.IN_STOCK
    # `delivery_method` is left unread: its other clients disagree on what it means.
    return Listing(
        key=f"16688:{number}",
        name=item.required("name"),
        url=f"{origin}/goods/{number}",
        price=item.amount("price"),
        currency="CNY",
        stock=stock,
        stock_count=count,
        description=text_of_html(extras.text("description")),
    )
