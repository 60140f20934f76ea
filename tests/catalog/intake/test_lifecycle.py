"""An application's way from the form to the catalog, and the ways that it can end."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pdtbf.catalog.db import tables
from pdtbf.catalog.db.engines import DatabaseError, Lock
from pdtbf.catalog.intake import leases
from pdtbf.catalog.intake.leases import MAX_ATTEMPTS
from pdtbf.catalog.intake.workers import run_intake_worker
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish import report
from pdtbf.catalog.review.entries import Decision
from pdtbf.catalog.review.sources import decide
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.catalog.shops import Ldxp, Platform16688, goods_16688, ldxp_goods


def claim(catalog):
    return catalog.post("/internal/detections/claim", role=Role.DETECTOR).json()


def result(catalog, lent, **changes):
    body = {"lease": lent["lease"], "status": "pending_review", "kind": "other", "url": lent["url"], **changes}
    return catalog.post(f"/internal/detections/{lent['id']}/result", body, Role.DETECTOR).status_code


def scan(catalog):
    run_intake_worker(catalog.settings, catalog.errand(Role.INTAKE_WORKER))
    return catalog.statuses()


def applied(catalog, site, path="/"):
    catalog.apply(site.url(path))
    catalog.detect()


def test_each_application_is_lent_to_one_detector(either):
    for n in range(6):
        either.apply(f"https://shop.example/{n}")
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda _: claim(either), range(8)))
    assert sorted(each["id"] for each in claims if each) == [1, 2, 3, 4, 5, 6]
    assert set(claims[0]) == {"id", "lease", "url"}


def test_a_lease_runs_out_and_only_the_latest_may_report(either, pass_time):
    either.apply("https://shop.example/")
    first = claim(either)
    pass_time(minutes=6)
    second = claim(either)
    assert result(either, first) == 409
    assert [result(either, second, **bad) for bad in ({"url": "https://else.example/"}, {"kind": "crawl"})] == [422] * 2
    assert (result(either, second), result(either, second), either.statuses()) == (204, 409, ["pending_review"])


def test_an_application_that_kills_every_detector_fails(catalog, pass_time):
    catalog.apply("https://shop.example/")
    for _ in range(MAX_ATTEMPTS):
        assert claim(catalog)
        pass_time(minutes=6)
    assert (claim(catalog), catalog.statuses()) == (None, ["validation_failed"])


def test_a_bad_feed_is_explained_and_may_be_sent_again(catalog, serve):
    site = serve({"/": as_json([item("a", currency="GOLD")])})
    applied(catalog, site)
    assert "In item 1, field 'currency' is wrong" in catalog.mail_to()[0].body
    site.pages["/"] = as_json([item("a")])
    applied(catalog, site)
    assert catalog.statuses() == ["validation_failed", "pending_review"]


def test_published_once_then_disabled_then_back(either, serve):
    applied(either, serve({"/": as_json([item("a")])}))
    assert (either.publish().readings, len(either.mail_to(None))) == ([], 1)
    either.decide(1, "approve")
    for _ in range(2):
        either.publish()
    assert ([mail.subject for mail in either.mail_to()], either.lowest()) == (
        ["Price catalog: Your shop is listed"],
        "10.00",
    )
    assert either.post("/admin/sources/1/reject", role=Role.ADMIN).status_code == 409
    for decision, status in (("re-review", "needs_re_review"), ("disable", "disabled")):
        assert either.decide(1, decision) == status
        either.publish()
        assert (either.offers(), either.count("offers")) == ([], 1)
    either.decide(1, "approve")
    either.publish()
    assert either.lowest() == "10.00"


def test_a_source_disabled_while_it_is_read_is_left_out(either, serve):
    site = serve({"/": as_json([item("a")])})
    applied(either, site)
    either.decide(1, "approve")
    site.pages["/"] = lambda hit: either.decide(1, "disable") and as_json([item("a")])
    assert "disabled during this publish" in report.warnings(either.publish())[0]
    assert (either.offers(), either.statuses()) == ([], ["disabled"])


def test_a_decision_and_its_mail_are_one_transaction(either, serve):
    applied(either, serve({"/": "<p>Welcome"}))
    with either.database.writing(Lock.SCHEMA) as connection:
        tables.notification_outbox.drop(connection)
    with pytest.raises(DatabaseError):
        decide(either.database, either.settings, "1", Decision.REJECT)
    assert either.statuses() == ["pending_review"]


def test_other_kinds_stay_manual_and_a_rejection_gives_its_reason(catalog, serve):
    applied(catalog, serve({"/": "<p>Welcome"}))
    assert (catalog.decide(1, "approve"), catalog.publish().readings) == ("manual", [])
    assert catalog.decide(1, "reject", reason="No prices.") == "rejected"
    assert ["by hand" in catalog.mail_to()[0].body, "No prices." in catalog.mail_to()[1].body] == [True, True]


def test_an_alias_is_resolved_at_detection_and_again_at_publication(catalog, serve):
    site = serve(platform := Platform16688(goods_16688("G1")))
    catalog.configure(fetch={"origins_16688": [site.origin]})
    for code in ("OTTER", "S343514"):
        applied(catalog, site, f"/shop/{code}")
    assert (catalog.statuses(), catalog.rows("source_intakes")[0].url) == (
        ["pending_review", "duplicate"],
        site.url("/shop/S343514"),
    )
    catalog.decide(1, "approve")
    catalog.publish()
    assert [(each["shop_token"], each["key"]) for each in catalog.offers()] == [("16688-S343514", "16688:G1")]
    platform.trouble = {
        "detail": as_json({"code": 1, "data": {"shop_no": "S9"}}),
        "list": as_json({"code": 1, "data": {"list": []}}),
    }
    assert "now answers as another" in report.failure(catalog.publish(succeeds=False))


def test_an_ldxp_shop_goes_through_the_intake_worker(either, serve, pass_time):
    site = serve(platform := Ldxp(ldxp_goods("a")))
    either.configure(fetch={"ldxp_origins": [site.origin], "retries": 0})
    for number, code in enumerate(("HERON7", "NOBODY", "heron7"), 1):
        applied(either, site, f"/shop/{code}")
        assert number == 3 or either.decide(number, "approve") == "queued"
    platform.trouble["goodsList"] = CHALLENGE
    assert (scan(either), either.publish().readings) == (["queued", "validation_failed", "duplicate"], [])
    platform.trouble.clear()
    assert scan(either)[0] == "queued"
    pass_time(hours=25)
    assert (scan(either)[0], either.count("offers")) == ("approved", 0)
    platform.trouble["goodsList"] = CHALLENGE
    either.publish()
    assert (either.lowest(), either.statuses()[0]) == ("138.50", "published")


def test_a_shop_that_can_never_be_scanned_goes_back_to_a_person(catalog, serve, pass_time):
    site = serve(lambda hit: CHALLENGE)
    catalog.configure(fetch={"ldxp_origins": [site.origin]})
    applied(catalog, site, "/shop/A")
    catalog.decide(1, "approve")
    for _ in range(MAX_ATTEMPTS):
        scan(catalog)
        pass_time(hours=25)
    assert catalog.statuses() == ["needs_re_review"]


def test_one_shop_cannot_be_approved_twice_and_a_configured_twin_is_pointed_out(catalog, serve):
    site = serve({"/": as_json([item("a")])})
    applied(catalog, site)
    catalog.decide(1, "reject")
    applied(catalog, site)
    assert "Application 1, for the same site, is rejected" in catalog.rows("source_intakes")[1].detail
    catalog.decide(2, "approve")
    assert "same shop as 2" in catalog.post("/admin/sources/1/approve", role=Role.ADMIN).text
    catalog.add_source("merchant_json", url=site.url("/"))
    publication = catalog.publish()
    assert ("Source 2 is the same shop as" in report.warnings(publication)[0], publication.totals) == (True, (1, 1, 1))


def test_a_failed_or_manual_application_can_be_detected_again(either, serve):
    site = serve({})
    applied(either, site)
    for page, status in (("<p>Soon", "manual"), (as_json([item("a")]), "approved")):
        site.pages["/"] = page
        assert either.decide(1, "redetect") == "submitted"
        either.detect()
        assert either.decide(1, "approve") == status


def test_mail_that_no_person_has_seen_is_capped(catalog, serve, monkeypatch):
    monkeypatch.setattr(leases, "MAX_FAILURE_MAILS_A_DAY", 2)
    site = serve({})
    for n in range(3):
        applied(catalog, site, f"/{n}")
    assert (catalog.statuses(), len(catalog.mail_to())) == (["validation_failed"] * 3, 2)
