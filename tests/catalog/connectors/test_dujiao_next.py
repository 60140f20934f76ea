import pytest

from pdtbf.catalog.listings import ScanError
from tests.catalog.rig import as_json
from tests.catalog.shops import Dujiao, dujiao_product


def sku(number, **more):
    stock = {"manual_stock_total": 9, "manual_stock_sold": 40, "auto_stock_available": 0, "upstream_stock": 0}
    return {"id": number, "spec_values": {"zh-CN": "月卡"}, "price_amount": "99.00", "is_active": True, **stock, **more}


def test_skus_and_every_way_to_tell_stock(read, serve):
    skus = [sku(1), sku(2, is_active=False), sku(3, manual_stock_total=-1), sku(4, manual_stock_total=0)]
    shop = Dujiao(
        dujiao_product("a", skus=[*skus, sku(5, manual_stock_total=0, upstream_stock=3)], promotion_price_amount="1"),
        dujiao_product("hidden", stock_quantity_hidden=True, skus=[sku(6, manual_stock_total=1)]),
        dujiao_product("auto", fulfillment_type="auto"),
        dujiao_product("endless", fulfillment_type="auto", auto_stock_available=-1, stock_status="unlimited"),
        dujiao_product("sold", is_sold_out=True),
    )
    site = serve(shop)
    scan = read("dujiao_next", site.origin)
    assert [(each.key, each.price, each.stock, each.stock_count) for each in scan.listings] == [
        ("a:sku:1", 99, "in_stock", 9),
        ("a:sku:3", 99, "in_stock", None),
        ("a:sku:4", 99, "out_of_stock", None),
        ("a:sku:5", 99, "in_stock", 3),
        ("hidden:sku:6", 99, "in_stock", None),
        ("auto", 128, "out_of_stock", None),
        ("endless", 128, "in_stock", None),
        ("sold", 128, "out_of_stock", None),
    ]
    first = scan.listings[0]
    assert (scan.name, first.name, first.category) == ("Lantern Keys", "Inkwell Pro 月卡", "Software plans")
    assert (first.url, first.currency) == (site.url("/products/a"), "CNY")


def test_a_short_or_empty_page_is_not_the_end(read, serve):
    shop = Dujiao(dujiao_product("a"), None, None, None, dujiao_product("b"))
    assert [each.key for each in read("dujiao_next", serve(shop).origin).listings] == ["a", "b"]


def test_an_empty_shop(read, serve):
    assert read("dujiao_next", serve(Dujiao()).origin).outcome == "empty_shop"


@pytest.mark.parametrize(
    ("piece", "reply", "cause"),
    [
        ("page=2", {"status_code": 500, "msg": "try later", "data": []}, "error 500: 'try later'"),
        ("/products/b", {"status_code": 404, "msg": "no such product", "data": {}}, "error 404"),
        ("page=2", {"data": [], "pagination": {"page": 2, "total": 4, "total_page": 2}}, "disagrees"),
        ("page=2", {"data": [dujiao_product("a")], "pagination": {"page": 2, "total": 3, "total_page": 2}}, "slipped"),
        ("/config", {"data": {"currency": "GOLD"}}, "'data.currency' is 'GOLD'"),
    ],
)
def test_errors_sent_as_200_and_slipped_paging_fail_the_source(read, serve, piece, reply, cause):
    shop = Dujiao(*map(dujiao_product, "abc"))
    shop.trouble[piece] = as_json({"status_code": 0} | reply)
    with pytest.raises(ScanError, match=cause):
        read("dujiao_next", serve(shop).origin)
