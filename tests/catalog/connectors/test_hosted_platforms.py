"""16688 and LDXP."""

from decimal import Decimal

import pytest

from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.platforms import LDXP_ORIGIN, hosted_token, platform_origin
from pdtbf.catalog.terms import Kind
from tests.catalog.rig import as_json
from tests.catalog.shops import Ldxp, Platform16688, goods_16688, ldxp_goods, refusal


def test_16688_resolves_an_alias_and_reads_each_kind_of_stock(read, serve):
    site = serve(
        Platform16688(
            goods_16688("G1", description="<p>质保7天</p>"),
            goods_16688("G2", price="9.90", stock_available_quantity=-1),
            goods_16688("G3", stock_available_status="out"),
            goods_16688("G4", stock_available_quantity=0),
        )
    )
    scan = read("16688", site.url("/shop/OTTER"))
    assert (scan.token, scan.url, scan.listings[0].description) == (
        "16688-S343514",
        site.url("/shop/S343514"),
        "质保7天",
    )
    assert [(each.key, each.price, each.stock, each.stock_count) for each in scan.listings] == [
        ("16688:G1", 42.5, "in_stock", 15),
        ("16688:G2", Decimal("9.9"), "in_stock", None),
        ("16688:G3", 42.5, "out_of_stock", None),
        ("16688:G4", 42.5, "out_of_stock", None),
    ]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refusal("店铺已打烊"), "the shop is closed"),
        (refusal("该商户已封禁"), "the shop is banned"),
        (refusal("系统错误"), "error 0: '系统错误'"),
        (as_json({"code": 1, "data": None}), "'data.list' is missing"),
        (as_json({"code": 1, "data": {"list": [goods_16688("G1")] * 2}}), "earlier item"),
        (as_json({"code": 1, "data": {"list": [goods_16688("G1")], "total": 2}}), "only 1 came"),
    ],
)
def test_16688_errors_sent_as_200(read, serve, answer, cause):
    platform = Platform16688()
    platform.trouble["goods/list"] = answer
    with pytest.raises(ScanError, match=cause):
        read("16688", serve(platform).url("/shop/OTTER"))


def test_an_alias_and_its_number_are_one_shop(catalog, serve):
    site = serve(Platform16688(goods_16688("G1")))
    for code in ("OTTER", "S343514"):
        catalog.add_source("16688", url=site.url(f"/shop/{code}"))
    catalog.publish()
    assert (catalog.count("shops"), catalog.count("offers")) == (1, 1)


@pytest.mark.parametrize("needs_category", [False, True])
def test_ldxp_reads_short_pages_and_every_type_of_goods(read, serve, needs_category):
    platform = Ldxp(
        ldxp_goods("a", link="javascript:alert(1)"),
        ldxp_goods("band", extend={"stock_count": 12, "show_stock_type": 0}),
        ldxp_goods("delisted", status=0),
        ldxp_goods("sold", extend={"stock_count": 0}),
        ldxp_goods("unknown", extend=[]),
        ldxp_goods("right", goods_type="equity"),
    )
    platform.needs_category = needs_category
    site = serve(platform)
    scan = read("ldxp", site.url("/shop/heron7"))
    assert (scan.token, scan.name, scan.outcome, scan.is_partial) == ("HERON7", "Paper Heron", "success", False)
    assert (scan.listings[0].url, scan.listings[0].price) == (site.url("/item/a"), 138.5)
    assert [(each.key, each.stock, each.stock_count) for each in scan.listings] == [
        ("a", "in_stock", 12),
        ("band", "in_stock", None),
        ("sold", "out_of_stock", None),
        ("unknown", "unknown", None),
        ("right", "in_stock", 12),
    ]


def test_a_closed_or_banned_ldxp_shop_offers_nothing_and_an_unknown_one_fails(read, serve):
    site = serve(platform := Ldxp(ldxp_goods("a")))
    assert read("ldxp", site.url("/shop/HERON7")).listings
    platform.custom_status = 0
    closed = read("ldxp", site.url("/shop/HERON7"))
    with pytest.raises(ScanError, match="no such shop"):
        read("ldxp", site.url("/shop/OTHER"))
    platform.trouble["info"] = refusal("店铺已被封禁")
    banned = read("ldxp", site.url("/shop/HERON7"))
    assert (closed.outcome, closed.listings) == (banned.outcome, banned.listings) == ("closed", [])


def test_goods_that_a_repeating_page_hides_keep_their_last_price_and_go_stale(either, serve, pass_time):
    site = serve(platform := Ldxp(*(ldxp_goods(key, 5) for key in "abc")))
    either.add_source("ldxp", url=site.url("/shop/HERON7"))
    either.publish()
    platform.goods, platform.repeats_first_page = [ldxp_goods(key, 7) for key in "abc"], True
    pass_time(hours=50)
    assert (either.publish().history_rows, either.lowest()) == (2, "5.00")
    pass_time(hours=50)
    assert [(each["key"], each["stale"]) for each in either.offers()] == [("a", False), ("b", False), ("c", True)]
    assert either.lowest() == "7.00"


def test_origins_and_tokens():
    assert platform_origin("https://16688.com.cn/shop/A") == "https://www.16688.com.cn"
    assert platform_origin("https://www.wzyp.cn/shop/A") == LDXP_ORIGIN
    assert hosted_token(Kind.LDXP, LDXP_ORIGIN, "HERON7") == "HERON7"
    assert hosted_token(Kind.LDXP, "https://twin.example", "HERON7") == "ldxp-twin.example:HERON7"


def test_a_partial_scan_still_delists_what_it_saw_delisted(catalog, serve):
    site = serve(platform := Ldxp(*map(ldxp_goods, "abc")))
    catalog.add_source("ldxp", url=site.url("/shop/HERON7"))
    catalog.publish()
    platform.goods[0]["status"], platform.repeats_first_page = 0, True
    catalog.publish()
    assert [each["key"] for each in catalog.offers()] == ["b", "c"]


def test_a_ban_on_us_keeps_the_offers_and_a_ban_on_the_shop_ends_them(catalog, serve):
    site = serve(platform := Ldxp(ldxp_goods("a")))
    catalog.add_source("ldxp", url=site.url("/shop/heron7"))
    catalog.publish()
    for message, outcome, offers in (("您的IP已被封禁", "blocked", 1), ("店铺已封禁", "closed", 0)):
        platform.trouble["info"] = refusal(message)
        catalog.publish(rescan=True)
        assert (catalog.rows("scan_runs")[-1].outcome, len(catalog.offers())) == (outcome, offers)
    assert catalog.count("shops") == 1
