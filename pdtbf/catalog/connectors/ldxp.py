"""A shop on the LDXP platform."""

import itertools

from pdtbf.catalog.addresses import safe_link
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Fields, Shelf, brief, check_size, stock_of_count
from pdtbf.catalog.connectors.shop_api import call
from pdtbf.catalog.listings import Listing, Scan, ScanError
from pdtbf.catalog.platforms import hosted_token, platform_origin, shop_code
from pdtbf.catalog.terms import Kind, Outcome
from pdtbf.catalog.text import text_of_html

DELAY_S = 2
_GOODS_TYPES = ("card", "article", "resource", "equity")


def read(client: Client, url: str) -> Scan:
    origin, code = platform_origin(url), shop_code(url) or ""
    client.begin_source(DELAY_S)
    try:
        shop = call(client, origin, "Shop/info", token=code, category_key="").part("data")
    except ScanError as error:
        if error.outcome != Outcome.CLOSED:
            raise
        return _scan(origin, code, code, [], Outcome.CLOSED, f"{error}.")
    token = shop.text("token") or code
    if not shop.values or token.lower() != code.lower():
        raise shop.wrong("token", f"expected {code!r}", Outcome.API_CHANGED)
    name = shop.optional.text("nickname") or token
    # A closed shop goes on listing its goods.
    if shop.optional.integer("custom_status") not in (None, 1):
        notice = brief(shop.optional.text("custom_status_msg") or "no reason given")
        return _scan(origin, token, name, [], Outcome.CLOSED, f"the shop is closed: {notice}.")
    goods = _Goods(client, origin, token)
    missing = sum(map(goods.read_type, _GOODS_TYPES))
    scan = _scan(origin, token, name, goods.shelf.listings, Outcome.SUCCESS, "")
    if missing:
        scan.outcome, scan.is_partial, scan.delisted = Outcome.PARTIAL_SUCCESS, True, goods.delisted
        scan.note = f"{missing:,} of its goods never came; those known before keep their last price."
    return scan


def _scan(origin: str, token: str, name: str, listings: list[Listing], outcome: Outcome, note: str) -> Scan:
    shop_token, url = hosted_token(Kind.LDXP, origin, token), f"{origin}/shop/{token}"
    return Scan(kind=Kind.LDXP, token=shop_token, name=name, url=url, listings=listings, outcome=outcome, note=note)


class _Goods:
    def __init__(self, client: Client, origin: str, token: str) -> None:
        self._client = client
        self._origin = origin
        self._token = token
        self.shelf = Shelf()
        self.delisted: set[str] = set()

    def read_type(self, goods_type: str) -> int:
        """Returns how many were announced and never came."""
        came, announced = self._read(goods_type, category_id=0)
        if not came:
            query = {"token": self._token, "goods_type": goods_type, "category_key": ""}
            categories = call(self._client, self._origin, "Shop/categoryList", **query).parts("data")
            counts = [
                self._read(goods_type, each.count("id"))
                for each in categories
                if each.optional.integer("goods_count") != 0
            ]
            came, announced = sum(each[0] for each in counts), max(announced, sum(each[1] for each in counts))
        return max(announced - came, 0)

    def _read(self, goods_type: str, category_id: int) -> tuple[int, int]:
        """How many came, and how many were announced. A short page is not the end: the largest size is unknown."""
        seen: set[str] = set()
        query = {"token": self._token, "goods_type": goods_type, "category_id": category_id, "keywords": ""}
        for page in itertools.count(1):
            data = call(self._client, self._origin, "Shop/goodsList", **query, current=page, pageSize=100).part("data")
            before, items, total = len(seen), data.array("list"), data.count("total")
            for values in items:
                item = Fields(values, f"{goods_type} {len(seen) + 1}")
                seen.add(key := item.key("goods_key"))
                if item.optional.integer("status") in (None, 1):
                    self.shelf.put(self._listing(item, key))
                else:
                    self.delisted.add(key)
            check_size(len(seen))
            if len(seen) >= total or len(seen) == before:
                break
        return len(seen), total

    def _listing(self, item: Fields, key: str) -> Listing:
        extras, extend = item.optional, item.optional.part("extend")
        count = extend.quantity("stock_count")
        return Listing(
            key=key,
            name=item.required("name"),
            url=safe_link(extras.text("link"), self._client.settings.allow_private) or f"{self._origin}/item/{key}",
            price=item.amount("price"),
            currency="CNY",
            stock=stock_of_count(count),
            # The count is sent even where the shop has chosen not to show it.
            stock_count=None if extend.integer("show_stock_type") == 0 else count,
            description=text_of_html(extras.text("description")),
            category=extras.part("category").text("name"),
        )
