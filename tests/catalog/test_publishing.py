"""Rollbacks, approved crawls, consent, duplicates, and what an approval or a hiding means later."""

import httpx
import pytest

from pdtbf.catalog import clock
from pdtbf.catalog.connectors.trial import try_source
from pdtbf.catalog.db import tables
from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.demo import shops as demo
from pdtbf.catalog.demo.wares import products
from pdtbf.catalog.keys import Role
from pdtbf.catalog.platforms import identity, source_key
from pdtbf.catalog.publish import report
from pdtbf.catalog.publish.faults import current_faults
from pdtbf.catalog.terms import Kind
from tests.catalog import shops
from tests.catalog.rig import as_json, item
from tests.sites import Answer

slow = pytest.mark.slow


def approved(catalog, kind, url, **more):
    """An application as review leaves it."""
    row = {"submitted_url": url, "url": url, "kind": kind, "source_key": source_key(Kind(kind), url), "attempts": 0}
    row |= {"contact": "owner@shop.example", "note": "", "detail": "", "status": "approved"}
    row |= dict.fromkeys(("due_at", "created_at", "updated_at"), clock.now())
    with catalog.database.writing(Lock.INTAKES) as connection:
        connection.execute(tables.source_intakes.insert().values(row | more))


def faults(catalog):
    with catalog.database.reading() as connection:
        return current_faults(connection)


def act(catalog, key, action):
    [offer] = [row for row in catalog.rows("raw_products") if row.key == key]
    reply = catalog.post(f"/admin/offers/{offer.id}/{action}", role=Role.ADMIN)
    assert reply.is_success, reply.text


@slow
def test_a_rollback_mails_the_operator_once_and_so_does_the_recovery(either, serve):
    good = as_json({"shop": {"name": "Quiet Fox"}, "items": [item("a")]})
    site = serve({"/feed": good})
    approved(either, "merchant_json", site.url("/feed"))
    either.publish()
    site.pages["/feed"] = Answer("", 503)
    either.publish(succeeds=False)
    [first] = faults(either)
    assert (first.shop_name, first.review_id, first.shop_token) == ("Quiet Fox", "1", either.rows("shops")[0].token)

    either.add_source("merchant_json", url=site.url("/new"), shop="Newcomer")
    site.pages["/feed"] = Answer("", 404)
    either.publish(succeeds=False)
    new, old = faults(either)
    assert (old.since, old.outcome) == (first.since, "not_found")
    assert (new.shop_name, new.review_id, new.shop_token) == ("Newcomer", None, None)

    site.pages |= {"/feed": good, "/new": as_json([])}
    either.publish()
    either.publish()
    rollback, recovery = either.mail_to(None)
    assert all(text in rollback.body for text in ("Quiet Fox", "status 503", "pdtbf catalog disable 1"))
    assert ("works again" in recovery.subject, "Quiet Fox" in recovery.body, faults(either)) == (True, True, [])


@slow
def test_consent_reaches_the_publisher_for_that_source_alone(either, serve):
    shop = shops.Dujiao(shops.dujiao_product("a"))
    shop.trouble |= {"/robots.txt": "User-agent: *\nDisallow: /api/", "/api/feed": as_json([item("b")])}
    site = serve(shop)
    approved(either, "other", site.url("/"), ignores_robots=True)
    either.publish()
    assert (either.lowest(), either.rows("shops")[0].kind) == ("128.00", "dujiao_next")
    approved(either, "merchant_json", site.url("/api/feed"))
    either.publish(succeeds=False)
    assert ([each.review_id for each in faults(either)], "/api/feed" in site.paths) == (["2"], False)


@slow
def test_the_applicant_is_told_which_line_forbids_the_api(either, serve):
    shop = shops.Dujiao(shops.dujiao_product("a"))
    shop.trouble["/robots.txt"] = "User-agent: *\nDisallow: /api/"
    either.apply(serve(shop).url("/"))
    either.detect()
    [mail], [intake] = either.mail_to(), either.rows("source_intakes")
    assert ('"Disallow: /api/"' in mail.body, '"Disallow: /api/"' in intake.detail) == (True, True)


@pytest.mark.parametrize(
    ("spelling", "is_same"),
    [
        *((f"https://fox.example/feed.json?a=1&b=2{end}", True) for end in ("&", "&utm_source=x", "&a=1")),
        ("https://www.fox.example./feed.json/?b=2&a=%31", True),
        ("https://fox.example//%66eed.json?a=1&b=2", True),
        ("https://fox.example/feed.json?a=2&b=1", False),
        ("https://fox.example/Feed.json?a=1&b=2", False),
        ("https://de.fox.example/feed.json?a=1&b=2", False),
    ],
)
def test_spellings_of_a_feeds_address(spelling, is_same):
    feed = identity(Kind.MERCHANT_JSON, "https://fox.example/feed.json?a=1&b=2")
    assert (identity(Kind.MERCHANT_JSON, spelling) == feed) == is_same


def test_spellings_of_a_shops_address():
    assert identity(Kind.LDXP, "https://ldxp.cn./shop/Ab/?x") == identity(Kind.LDXP, "https://pay.ldxp.cn/shop/aB")
    assert identity(Kind.OTHER, "https://www.a.example/shop") == identity(Kind.CRAWL, "https://a.example/")


@slow
@pytest.mark.parametrize("is_configured", [False, True])
def test_a_respelled_address_is_a_duplicate(either, serve, is_configured):
    site = serve(lambda hit: as_json([item("a")]) if "feed" in hit.path else None)
    if is_configured:
        either.add_source("merchant_json", url=site.url("/feed"))
    else:
        approved(either, "merchant_json", site.url("/feed"))
    either.publish()
    for spelling in ("/feed?", "/feed/", "/feed?utm_source=mail"):
        either.apply(site.url(spelling))
    either.detect()
    assert either.statuses()[-3:] == ["duplicate"] * 3


@slow
def test_a_duplicate_that_was_approved_is_published_once(either, serve):
    site = serve(lambda hit: as_json([item("b" if "other" in hit.path else "a")]) if "feed" in hit.path else None)
    for spelling in ("/feed", "/feed?", "/feed?v=2", "/feed?shop=other"):
        approved(either, "merchant_json", site.url(spelling))
    warnings = report.warnings(either.publish())
    assert ([each["key"] for each in either.offers()], sum("it repeats" in each for each in warnings)) == (
        ["a", "b"],
        2,
    )


@slow
@pytest.mark.parametrize(
    "cartridge",
    [{"name": "Ink cartridge, fits the Inkwell Pro"}, {"name": "Ink cartridge", "description": "Fits the Inkwell Pro"}],
    ids=["title", "description"],
)
def test_an_offer_that_was_shown_again_and_becomes_a_cartridge_waits_for_review(either, cartridge):
    either.feed("fox", item("a"), item("b", price="12.00"))
    either.publish()
    act(either, "a", "hide")
    act(either, "a", "approve")
    either.feed("fox", item("a", price="2.00", **cartridge), item("b", price="12.00"))
    for _ in range(2):
        either.publish()
        assert either.lowest() == "12.00"
    offer = either.rows("offers")[0]
    assert (bool(offer.doubt), offer.approved_as) == (True, None)


@slow
def test_an_approval_outlasts_a_new_price_and_not_new_words(either):
    def lowest_with(name, price):
        either.feed("fox", item("a", name, price, description="The Inkwell Pro"))
        either.publish()
        return either.lowest()

    assert lowest_with("Our pen", "10.00") is None
    act(either, "a", "approve")
    assert [lowest_with("Our pen", "9.00"), lowest_with("Cartridge", "2.00")] == ["9.00", None]


@slow
@pytest.mark.parametrize("is_format_1", [False, True])
def test_the_history_without_a_hidden_offer_gives_the_next_cheapest(either, is_format_1):
    def history():
        return [point["lowest_price"] for point in either.get("/products/inkwell-pro/history")["items"]]

    never = [item("t", "Inkwell Pro trial", "3"), item("s", price="4", stock=0)]
    for prices in (
        {"b": 20},
        {"a": 2, "b": 20, "c": 30},
        {"a": 2, "b": 18, "c": 30},
        {"a": 1, "c": 30},
        {"a": 1},
        {"c": 25},
    ):
        either.feed("fox", *never, *(item(key, price=price) for key, price in prices.items()))
        either.publish()
    if is_format_1:
        with either.database.writing(Lock.OFFERS) as connection:
            connection.execute(tables.offer_history.update().values(sets_a_price=None))
    act(either, "a", "hide")
    assert history() == ["20.00", "18.00", "30.00", None, "25.00"]
    act(either, "a", "approve")
    assert history() == ["20.00", "2.00", "1.00", "25.00"]


@slow
def test_no_stale_offer_stands_in_for_a_hidden_one(either, serve, pass_time):
    shop = shops.Ldxp(shops.ldxp_goods("b", 20))
    either.add_source("ldxp", url=serve(shop).url("/shop/HERON7"))
    either.feed("fox", item("a", price="2"), item("c", price="30"), item("e", price="1", currency="EUR"))
    either.publish()
    shop.trouble["/shopApi"] = Answer("", 503)
    pass_time(hours=73)
    either.publish()
    act(either, "a", "hide")
    points = [(each["currency"], each["lowest_price"]) for each in either.get("/products/inkwell-pro/history")["items"]]
    assert points == [("CNY", "20.00"), ("EUR", "1.00"), ("CNY", "30.00")]


@slow
def test_the_demos_links_lead_to_pages_and_its_plain_shop_is_published_by_a_crawl(either):
    servers = [demo.ShopServer(shop) for shop in (*demo.LISTED, demo.UNLISTED_WITH_NO_FEED)]
    try:
        either.configure(
            products=products(), sources=[{"kind": each.shop.kind, "url": each.url} for each in servers[:-1]]
        )
        approved(either, "other", servers[-1].url)
        preview = try_source(either.settings, Kind.OTHER, servers[-1].url)
        crawled = either.publish().readings[-1]
        wares = demo.wares("Plain Badger", 0.95, 0)
        assert {(each.name, each.price, each.stock == "in_stock") for each in preview.listings} == {
            (each.title, each.price, each.stock > 0) for each in wares
        }
        assert (crawled.public_count, either.statuses()) == (len(wares), ["published"])
        offers = either.rows("offers")
        assert [offer.doubt for offer in offers if offer.doubt] == ["several_products"]
        with httpx.Client(trust_env=False, verify=False) as http:
            for offer in {offer.shop_id: offer for offer in offers}.values():
                assert f"<h1>{offer.title}</h1>" in http.get(offer.url).text
            assert {http.get(shop.url).status_code for shop in either.rows("shops")} == {200}
    finally:
        for server in servers:
            server.shutdown()
            server.server_close()
