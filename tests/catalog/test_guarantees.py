"""The numbered guarantees of docs/catalog-guarantees.md, each on SQLite and on PostgreSQL."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from pdtbf.catalog import clock
from pdtbf.catalog.db import tables
from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.intake.discovery import discover
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish import report
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.catalog.shops import Dujiao, Ldxp, Platform16688, dujiao_product, goods_16688, ldxp_goods, refusal
from tests.commands import wait_until
from tests.sites import Answer


def add_intake(catalog, url, status, kind="merchant_json"):
    times = dict.fromkeys(("due_at", "created_at", "updated_at"), clock.now())
    values = {"submitted_url": url, "url": url, "contact": "a@shop.example", "note": "", "detail": "", "attempts": 0}
    with catalog.database.writing(Lock.INTAKES) as connection:
        connection.execute(tables.source_intakes.insert().values(status=status, kind=kind, **values, **times))


def test_1_import_is_idempotent_by_shop_token_and_product_key(either):
    either.feed("fox", item("7"), item("8", "Umbrella"))
    either.feed("owl", item("7", price="12"))
    either.publish()
    first = [(row.id, row.shop_id, row.key) for row in either.rows("raw_products")]
    either.publish()
    assert [(row.id, row.shop_id, row.key) for row in either.rows("raw_products")] == first
    assert (len(first), either.count("shops"), either.count("offers")) == (3, 2, 2)
    assert [(each["shop_name"], each["price"]) for each in either.offers()] == [("fox", "10.00"), ("owl", "12.00")]


def test_1_equal_names_and_numbers_on_two_platforms_stay_apart(either, serve):
    either.add_source("16688", url=serve(Platform16688(goods_16688("G1"))).url("/shop/S343514"))
    for token in ("S343514", "16688-S343514"):
        either.add_source("ldxp", url=serve(Ldxp(ldxp_goods("16688:G1"), token=token)).url(f"/shop/{token}"))
    either.publish()
    found = sorted((offer["shop_token"], offer["price"]) for offer in either.offers())
    assert found == [("16688-S343514", "42.50"), ("S343514", "138.50"), ("ldxp-16688-S343514", "138.50")]


def test_2_offers_are_updated_in_place_and_belong_to_one_snapshot(either):
    either.feed("fox", item("a"))
    either.feed("owl", item("a", price="12"))
    either.publish()
    ids = [row.id for row in either.rows("offers")]
    either.feed("fox", item("a", price="9.5"))
    snapshot = either.publish().snapshot_id
    found = [(row.id, row.price, row.snapshot_id) for row in either.rows("offers")]
    assert found == [(ids[0], 9.5, snapshot), (ids[1], 12, snapshot)]


@pytest.mark.parametrize("failure", [Answer("down", 500), as_json([{"id": "x"}]), as_json({}), CHALLENGE])
def test_3_one_failing_source_rolls_all_back_and_is_named(either, serve, failure):
    site = serve({"/feed": as_json([item("b")])})
    either.feed("fox", item("a"))
    either.add_source("merchant_json", url=site.url("/feed"))
    either.publish()
    before = either.published_tables()
    either.feed("fox", item("a", price="1"))
    site.pages["/feed"] = failure
    assert f"merchant_json {site.url('/feed')} failed" in report.failure(either.publish(succeeds=False))
    assert either.published_tables() == before
    assert [(row.snapshot_id, bool(row.detail)) for row in either.rows("scan_runs")[2:]] == [
        (None, False),
        (None, True),
    ]


def test_3_a_failure_in_the_last_statement_rolls_all_back(either):
    either.feed("fox", item("a"))
    either.publish()
    before = either.published_tables()
    either.feed("fox", item("a", price="1"), item("b"))
    with either.database.writing(Lock.SCHEMA) as connection:
        tables.scan_runs.drop(connection)
    assert "Cannot use the database" in either.command("publish", status=1)
    assert either.published_tables() == before


def test_3_two_publishers_never_interleave(either, serve):
    release, prices = threading.Event(), iter(["1", "2"])

    def slow_feed(hit):
        price = next(prices)
        release.wait(60)
        return as_json([item("a", price=price)])

    site = serve({"/feed": slow_feed})
    either.add_source("merchant_json", url=site.url("/feed"))
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(either.publish)
        wait_until(lambda: site.paths)
        second = either.project.start("catalog", "publish")
        wait_until(lambda: "Another publisher is at work" in second.said)
        assert site.paths == ["/feed"]
        release.set()
        first.result()
    second.finish()
    assert [(row.snapshot_id, row.price) for row in either.rows("offer_history")] == [(1, 1), (2, 2)]


def test_4_discovery_and_approval_change_review_data_only(either, serve):
    found, applied = serve(Dujiao(dujiao_product("a"))), serve({"/feed": as_json([item("b")])})
    (either.folder / "seeds.txt").write_text(found.origin)
    either.configure(discovery={"seed_lists": ["seeds.txt"]})
    assert discover(either.settings, either.database).added == 1
    either.apply(applied.url("/feed"))
    either.detect()
    assert (either.decide("c1", "approve"), either.decide("1", "approve")) == ("approved", "approved")
    assert not any(either.published_tables().values())
    either.publish()
    assert (either.count("shops"), either.count("offers")) == (2, 2)


def test_5_approved_and_published_sources_are_both_refreshed_and_none_is_dropped(either, serve):
    site = serve({f"/{name}": as_json([item(name)]) for name in ("approved", "published", "disabled", "rejected")})
    for path in site.pages:
        add_intake(either, site.url(path), path[1:])
    either.publish()
    assert sorted(offer["key"] for offer in either.offers()) == ["approved", "published"]
    site.pages |= {path: as_json([item(path[1:], price="3")]) for path in site.pages}
    either.publish()
    assert [offer["price"] for offer in either.offers()] == ["3.00", "3.00"]
    del site.pages["/published"]
    assert "pdtbf catalog disable 2" in report.failure(either.publish(succeeds=False))
    assert (len(either.offers()), either.statuses()[:2]) == (2, ["published", "published"])


def test_6_counts_are_kept_apart_and_only_a_public_offer_publishes_a_source(either, serve):
    unknown, doubtful = item("u", "Umbrella"), item("d", "Inkwell Pro + Orbit Max")
    site = serve({"/a": as_json([unknown, doubtful, item("p")]), "/b": as_json([unknown, doubtful]), "/c": as_json([])})
    for path in site.pages:
        add_intake(either, site.url(path), "approved")
    assert report.counts(either.publish())[2].split()[:3] == ["3", "2", "1"]
    counts = [(row.raw_count, row.classified_count, row.public_count) for row in either.rows("scan_runs")]
    assert counts == [(3, 2, 1), (2, 1, 0), (0, 0, 0)]
    assert either.statuses() == ["published", "approved", "approved"]


def test_7_the_public_reads_only_the_latest_published_snapshot(either, monkeypatch):
    frozen = clock.now()
    monkeypatch.setattr(clock, "now", lambda: frozen)
    either.feed("fox", item("a"), item("gone"))
    either.publish()
    either.feed("fox", item("a", price="5"), item("new", price="4"))
    paths = ("/products", "/products/inkwell-pro/offers", "/products/inkwell-pro/groups", "/snapshot")

    def read():
        return [*map(either.get, paths), *(either.http.get(page).text for page in ("/", "/products/inkwell-pro"))]

    before, during = read(), []

    def read_the_draft(connection, cursor, statement, *rest):
        if statement.startswith("DELETE FROM scan_runs"):
            during.extend(read())

    event.listen(either.database.engine, "before_cursor_execute", read_the_draft)
    either.publish()
    assert during == before
    assert [offer["key"] for offer in either.offers()] == ["new", "a"]


def test_7_a_publish_between_two_queries_of_one_request_is_not_seen(either):
    either.feed("fox", item("a"))
    either.publish()
    before = either.get("/products/inkwell-pro/groups")
    either.feed("fox", item("a", price="5"), item("b"))
    interrupted = []

    def publish_meanwhile(connection, cursor, statement, *rest):
        if "FROM products" in statement and not interrupted:
            interrupted.append(True)
            either.publish()

    event.listen(either.database.engine, "before_cursor_execute", publish_meanwhile)
    assert either.get("/products/inkwell-pro/groups") == before
    assert either.lowest() == "5.00"


def test_8_identity_is_apart_from_delivery_form_and_comparability(either):
    forms = [{"name": "trial", "match": ["试用"], "comparable": False}, {"name": "key", "match": ["key"]}]
    either.configure(delivery_forms=forms)
    either.feed("fox", item("a"), item("k", "Inkwell Pro key", "8"), item("t", "ＩＮＫＷＥＬＬ Pro key 试用", "1"))
    either.publish()
    found = [(offer["key"], offer["delivery_form"], offer["comparable"]) for offer in either.offers()]
    assert found == [("k", "key", True), ("a", None, True), ("t", "trial", False)]
    assert either.lowest() == "8.00"


def test_9_the_same_item_in_several_shops_is_one_group(either):
    either.feed("fox", item("a", "Inkwell Pro, 1 month", description="Sent by mail."), item("b", "Inkwell Pro 1 year"))
    either.feed(
        "owl",
        item("x", "【INKWELL  Ｐｒｏ】1 Month 🔥", "9", description="sent by MAIL"),
        item("y", "Inkwell Pro, 1 month", "11", description="Shared account."),
    )
    either.publish()
    groups = either.get("/products/inkwell-pro/groups")["items"]
    assert [[offer["key"] for offer in group["offers"]] for group in groups] == [["x", "a"], ["b"], ["y"]]
    assert (groups[0]["shop_count"], groups[0]["lowest_price"]) == (2, "9.00")


def test_10_every_changed_observation_is_appended_to_the_history(either):
    steps = [[item("a")], [item("a", price=10)], [item("a", price="9")], [item("a", price="9", stock=0)], [], []]
    for items in [*steps, steps[3]]:
        either.feed("fox", *items)
        either.publish()
    assert [(row.snapshot_id, row.price, row.stock, row.listed) for row in either.rows("offer_history")] == [
        (1, 10, "in_stock", True),
        (3, 9, "in_stock", True),
        (4, 9, "out_of_stock", True),
        (5, 9, "out_of_stock", False),
        (7, 9, "out_of_stock", True),
    ]


@pytest.mark.parametrize("failure", [CHALLENGE, Answer("", 429), refusal("系统繁忙")])
def test_11_a_failed_scan_never_deletes_the_last_successful_data(either, serve, pass_time, failure):
    site = serve(platform := Ldxp(ldxp_goods("a")))
    either.add_source("ldxp", url=site.url("/shop/HERON7"))
    either.publish()
    before = either.offers()
    platform.trouble["goodsList"] = failure
    assert "kept the scan of" in report.warnings(either.publish())[0]
    assert either.offers() == before
    platform.trouble, platform.goods, asked = {}, [ldxp_goods("a", 99)], len(site.hits)
    either.publish()
    assert (either.offers(), len(site.hits)) == (before, asked)
    pass_time(hours=25)
    either.publish()
    assert either.lowest() == "99.00"


def test_12_a_stale_offer_is_shown_marked_and_out_of_every_minimum(either, pass_time):
    either.feed("fox", item("a"))
    either.publish()
    pass_time(hours=71)
    assert (either.lowest(), either.offers()[0]["stale"]) == ("10.00", False)
    pass_time(hours=2)
    [offer], [group] = either.offers(), either.get("/products/inkwell-pro/groups")["items"]
    product = either.get("/products")["items"][0]
    assert (offer["price"], offer["stale"], product["offer_count"]) == ("10.00", True, 1)
    assert either.lowest() is product["lowest_price"] is group["lowest_price"] is None
    either.publish()
    assert either.lowest() == "10.00"


def test_13_hidden_and_unapproved_offers_stay_for_audit(either):
    either.feed("fox", item("hidden", price="1"), item("unapproved", "Gift", "2", description="Inkwell Pro"), item("a"))
    either.feed("owl", item("departed", price="3"))
    either.publish()
    either.post("/admin/offers/1/hide", role=Role.ADMIN)
    assert either.lowest() == "3.00"
    either.configure(sources=either.config["sources"][:1])
    assert "owl is no longer a source" in report.warnings(either.publish())[0]
    assert ([offer["key"] for offer in either.offers()], either.lowest()) == (["a"], "10.00")
    assert [row.price for row in either.rows("offers")] == [1, 2, 10, 3]
    assert {row.offer_id for row in either.rows("offer_history")} == {1, 2, 3, 4}
