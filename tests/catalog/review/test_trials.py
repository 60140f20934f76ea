"""What is approved can be published."""

import json
import threading

import pytest

from pdtbf.catalog.intake.workers import run_detector
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish import report
from pdtbf.catalog.review import previews, trials
from pdtbf.catalog.web.envelope import MAX_BODY_BYTES
from tests.catalog.review.desk import admin_page, applied, entry
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.catalog.shops import Dujiao, WooCommerce, dujiao_product, woo_product
from tests.commands import wait_until
from tests.sites import Answer

pytestmark = pytest.mark.slow

PLAIN_SHOP = {
    "/": "<a href=/pen>Pen</a> <a href=/mug>Mug</a>",
    **{
        path: f"<meta property=og:type content=product><meta property=og:title content='{name}'><h1>{name}</h1>"
        f"<meta property=product:price:amount content={price}><meta property=product:price:currency content=USD>"
        "<meta property=product:availability content='in stock'>"
        for path, name, price in (("/mug", "Mug", "4.00"), ("/pen", "Inkwell Pro", "21.50"))
    },
}


def unreadable_shop(serve):
    """It passes detection, which does not ask for variations."""
    shop = WooCommerce(woo_product(1, type="variable", variations=[{"id": 2}]), woo_product(2, parent=1))
    shop.trouble["variation"] = CHALLENGE
    return shop, serve(shop)


def claim(catalog):
    return catalog.post("/internal/trials/claim", role=Role.DETECTOR).json()


def answer(catalog, lent, **found):
    body = {"lease": lent["lease"], "outcome": "success", "read_as": lent["kind"], **found}
    return catalog.post(f"/internal/trials/{lent['id']}/result", body, Role.DETECTOR).status_code


@pytest.mark.parametrize("tried_by", ["detector", "publisher"])
def test_a_shop_that_passes_detection_and_cannot_be_read_holds_up_no_publish(either, serve, tried_by):
    either.feed("fox", item("a", price="30", currency="USD"))
    shop, site = unreadable_shop(serve)
    applied(either, site)
    assert "It is being tried" in admin_page(either).press("Approve").said
    assert "on trial" in admin_page(either).cards[0]
    if tried_by == "detector":
        either.detect()
    said = report.warnings(either.publish())
    assert (either.statuses(), either.lowest()) == (["needs_re_review"], "30.00")
    assert ("failed its trial" in str(said)) == (tried_by == "publisher")
    [card] = admin_page(either).cards
    assert "challenge" in card and "Approval withdrawn by its trial" in card
    assert [mail.subject.partition(": ")[2] for mail in either.mail_to(None)][1:] == ["A shop needs another review"]

    shop.trouble.clear()
    either.decide(1, "approve")
    if tried_by == "detector":
        either.detect()
    either.publish()
    assert (either.statuses(), either.lowest(), entry(either)["trial"]["state"]) == (["published"], "18.50", "passed")


def test_the_command_tries_each_source_itself_and_approves_only_those_that_pass(either, serve):
    applied(either, unreadable_shop(serve)[1])
    applied(either, serve({"/": as_json([item("a")])}))
    said = either.command("approve", 1, 2, status=1)
    assert "failed its trial, so it is not approved" in said and "inkwell-pro: Inkwell Pro" in said
    assert (either.statuses(), entry(either)["history"], claim(either)) == (["pending_review", "approved"], [], None)
    assert "Trial failed" in either.command("review")
    assert not any(either.published_tables().values())


def test_with_a_detector_standing_by_the_reply_has_the_result(catalog, serve):
    applied(catalog, unreadable_shop(serve)[1])
    errand = catalog.errand(Role.DETECTOR)._replace(once=False)
    (detector := threading.Thread(target=run_detector, args=(catalog.settings, errand))).start()
    try:
        catalog.apply(serve({"/": as_json([item("a")])}).url("/"))
        wait_until(lambda: catalog.statuses() == ["pending_review"] * 2)
        page = admin_page(catalog).press("Approve")
        assert page.warns and "failed its trial, so it is not approved" in page.said
        assert "Its trial found 1 listing, 1 of them for your products" in page.press("Approve", 1).said
    finally:
        errand.stop.set()
        detector.join()


def test_a_shop_of_kind_other_is_previewed_and_then_crawled(either, serve):
    site = applied(either, serve(PLAIN_SHOP))
    hits = len(site.hits)
    admin_page(either).press("Preview")
    assert len(site.hits) == hits
    either.detect()
    page = admin_page(either)
    assert "Inkwell Pro Taken for inkwell-pro · in stock 21.50 USD Mug None of your products" in page.cards[0]
    assert (either.statuses(), any(either.published_tables().values())) == (["pending_review"], False)
    assert "Its trial found 2 listings, 1 of them" in page.press("Approve for a crawl").said
    assert claim(either) is None
    either.publish()
    assert (either.lowest(), either.statuses()) == ("21.50", ["published"])
    assert [either.decide(1, each) for each in ("disable", "approve")] == ["disabled", "approved"]


def test_a_manual_shop_can_be_crawled_later_but_not_if_it_has_no_products(catalog, serve):
    applied(catalog, serve(PLAIN_SHOP))
    applied(catalog, serve({"/": "<p>Welcome"}))
    assert catalog.command("approve", 1, 2).count("is now manual") == 2
    assert "21.50 USD  in_stock  inkwell-pro: Inkwell Pro" in catalog.command("review", "--try", 1)
    assert "leads to no product" in catalog.command("approve", "--crawl", 1, 2, status=1)
    assert catalog.statuses() == ["approved", "manual"]


def test_a_preview_stands_for_a_trial_only_while_it_is_recent(catalog, serve, pass_time):
    applied(catalog, serve({"/": as_json([item("a")])}))
    catalog.decide(1, "try")
    catalog.detect()
    pass_time(minutes=61)
    catalog.decide(1, "approve")
    assert claim(catalog)["review_id"] == "1"


def test_the_owners_consent_uncovers_the_api_that_robots_txt_forbids(either, serve):
    shop = Dujiao(dujiao_product("a"))
    shop.trouble["/robots.txt"] = Answer("User-agent: *\nDisallow: /api/\n", headers={"Content-Type": "text/plain"})
    site = applied(either, serve(shop))
    page = admin_page(either)
    assert "Disallow: /api/" in page.cards[0]
    page.press("Approve for a crawl")
    either.detect()
    assert (either.statuses(), [path for path in site.paths if "/api/" in path]) == (["needs_re_review"], [])

    admin_page(either).press("Approve for a crawl", ignore_robots="true", reason="Agreed by mail")
    either.detect()
    either.publish()
    assert (entry(either)["kind"], either.lowest()) == ("dujiao_next", "128.00")
    page = admin_page(either, "tab=sources")
    assert "with the owner's consent to ignore robots.txt just nowAgreed by mail" in page.cards[0]

    page.press("Undo approval")
    assert "robots.txt" in either.command("approve", 1, status=1)
    assert "is now approved" in either.command("approve", 1, "--ignore-robots")


def test_a_trial_is_lent_once_and_a_late_or_unwanted_result_is_refused(either, serve, pass_time):
    applied(either, serve({"/": as_json([item("a")])}))
    either.decide(1, "approve")
    first = claim(either)
    assert (claim(either), set(first["settings"])) == (None, {"fetch", "products"})
    pass_time(hours=2)
    second = claim(either)
    assert answer(either, first) == 409
    either.decide(1, "undo")
    assert (answer(either, second), entry(either)["trial"]) == (409, None)
    either.decide(1, "approve")
    for _ in range(trials.MAX_ATTEMPTS):
        assert claim(either)
        pass_time(hours=2)
    assert (claim(either), either.statuses()) == (None, ["needs_re_review"])


def test_the_largest_preview_fits_in_a_request(catalog, serve):
    wide, link = "Inkwell Pro " + "\U0001f58b" * 600, "https://shop.example/".ljust(previews.MAX_LINK_CHARS, "x")
    applied(catalog, serve({"/": as_json([item(str(n), wide, url=link) for n in range(50)])}))
    catalog.decide(1, "try")
    catalog.detect()
    found = entry(catalog)["trial"]["preview"]
    assert (found["raw_count"], len(found["offers"])) == (50, previews.MAX_OFFERS)
    assert len(json.dumps(found | {"detail": "\U0001f58b" * previews.MAX_DETAIL_CHARS})) < MAX_BODY_BYTES
