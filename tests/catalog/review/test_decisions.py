"""A decision is confirmed, keeps the operator's place, and is harmless when repeated."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish.summaries import summarise
from pdtbf.catalog.ranking import read_ranking
from pdtbf.catalog.review import wording
from pdtbf.catalog.search.index import search_terms
from pdtbf.catalog.terms import Doubt
from pdtbf.catalog.web import admin_lists
from tests.catalog.review.desk import admin_page, applied, entry
from tests.catalog.rig import CHALLENGE, as_json, item

pytestmark = pytest.mark.slow


def feed(serve):
    return serve({"/": as_json({"shop": {"name": "Maple"}, "items": [item("a")]})})


def published(catalog, site):
    applied(catalog, site)
    catalog.decide(1, "approve")
    catalog.publish()
    return site


def found(catalog, query):
    return [each["key"] for each in catalog.get(f"/admin/offers?{query}", Role.ADMIN)["items"]]


def test_approve_clicked_twice_is_done_once(either, serve):
    applied(either, feed(serve))
    page = admin_page(either)
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(page.press, ["Approve"] * 2))
    assert sorted(each.said.partition(".")[0] for each in answers) == [
        "Maple is already approved",
        "Maple is now approved",
    ]
    either.publish()
    assert "is already published" in either.command("approve", 1)
    assert (either.decide(1, "approve"), len(entry(either)["history"]), len(either.mail_to())) == ("published", 1, 1)


@pytest.mark.parametrize("button", ["Reject", "Redetect"])
def test_any_other_decision_is_done_once_too(catalog, serve, button):
    applied(catalog, feed(serve))
    page = admin_page(catalog)
    page.press(button)
    catalog.detect()
    again = page.press(button)
    assert (again.warns, "already" in again.said, len(entry(catalog)["history"])) == (False, True, 1)
    assert len(catalog.mail_to()) == (button == "Reject")


def test_a_stale_tab_cannot_approve_what_another_rejected(either, serve):
    applied(either, feed(serve))
    stale = admin_page(either)
    admin_page(either).press("Reject", reason="Fakes.")
    page = stale.press("Approve")
    assert page.warns and "Nothing was done" in page.said and "Rejected just now: Fakes." in page.said
    assert either.post("/admin/sources/1/approve", {"seen": 0}, Role.ADMIN).status_code == 409
    assert either.statuses() == ["rejected"]
    assert not admin_page(either, "tab=sources").press("Approve").warns
    assert either.statuses() == ["approved"]


def test_a_reason_joins_the_list_of_decisions_and_the_findings_stay(either, serve):
    published(either, feed(serve))
    findings = entry(either)["detail"]
    admin_page(either, "tab=sources").press("Disable", reason="Wrong prices").press("Approve")
    now = entry(either)
    assert now["detail"] == findings == "1 listing, such as: Inkwell Pro"
    assert [(each["decision"], each["reason"]) for each in now["history"]] == [
        ("approve", ""),
        ("disable", "Wrong prices"),
        ("approve", ""),
    ]
    for shown in (admin_page(either, "tab=sources").text, either.command("review", "--all")):
        assert findings in shown and "Wrong prices" in shown


@pytest.mark.parametrize("spelling", ["/", "/?utm_source=x"])
def test_disabling_a_shop_that_is_also_in_sources_says_how_to_remove_it(either, serve, spelling):
    site = serve(lambda hit: as_json([item("a")]) if hit.path.partition("?")[0] == "/" else None)
    published(either, site)
    either.add_source("merchant_json", url=site.url(spelling), shop="Mine")
    # The server has not read the new config, and hears of it from the publish. The command reads it.
    assert "its offers stay public" in either.command("disable", 1)
    either.decide(1, "approve")
    either.publish()
    page = admin_page(either, "tab=sources").press("Disable")
    assert page.warns and "delete that entry from sources" in page.said and "stay public" in page.cards[0]
    assert entry(either)["also_configured"] == either.get("/admin/configured-sources", Role.ADMIN)[0]["source"]
    assert "1 raw · 1 classified · 1 public" in admin_page(either, "tab=configured").cards[0]
    either.configure(sources=[])
    either.publish()
    assert (entry(either)["also_configured"], either.offers()) == (None, [])


def test_review_needs_none_of_the_secrets_in_sources(catalog):
    catalog.feed("fox", item("a"))
    catalog.publish()
    config = catalog.folder / "catalog.yaml"
    config.write_text(config.read_text().replace("file: fox.json", "url: https://fox.example/?key=${UNSET_KEY}"))
    assert "config merchant_json fox.json  fox" in catalog.command("review", "--all")


def test_after_a_rollback_the_shop_is_named_and_can_be_disabled_there(either, serve):
    published(either, feed(serve)).pages["/"] = CHALLENGE
    either.add_source("merchant_json", url=serve({}).url("/gone"), shop="Mine")
    either.publish(succeeds=False)
    page = admin_page(either, "tab=sources")
    assert "Maple could not be read" in page.text and "delete merchant_json" in page.text
    assert "challenge" in page.cards[0] and entry(either)["fault"]["outcome"] == "challenge_required"
    assert "1      Maple made the last publish roll back" in either.command("review")
    assert "roll back" in admin_page(either, "tab=configured").cards[0]
    assert "It is now disabled, so the next publish leaves it out" in admin_page(either).press("Disable").text
    either.configure(sources=[])
    either.publish()
    assert "rolled back" not in admin_page(either).text


def test_a_disabled_shops_new_application_is_in_the_queue(either, serve):
    site = published(either, feed(serve))
    either.decide(1, "disable")
    applied(either, site, contact="new@shop.example")
    [card] = admin_page(either).cards
    assert "new@shop.example" in card and "Application 1, for the same site, is disabled" in card
    either.decide(2, "approve")
    assert "same shop as 2" in admin_page(either, "tab=sources&q=1").press("Approve").said


def test_a_sources_approval_is_undone(either, serve):
    applied(either, feed(serve))
    approved = admin_page(either).press("Approve")
    assert ["now pending_review" in approved.press("Undo").said, approved.press("Undo").warns] == [True, False]
    assert (either.publish().readings, len(entry(either)["history"])) == ([], 2)


def test_any_offer_is_found_and_hidden(either):
    either.feed("fox", item("a", "Inkwell Pro Café T-Shirt"), item("b", "Inkwell Pro 直充", "1"), item("gone"))
    either.feed("owl", item("c", "Orbit Max"), item("d", "Gift card", description="For Orbit Max"))
    either.publish()
    either.feed("fox", item("a", "Inkwell Pro Café T-Shirt"), item("b", "Inkwell Pro 直充", "1"))
    either.publish()
    searches = {"q=CAFE+tshirt": "a", "q=直充": "b", "q=owl+orbit": "cd", "q=o2": "b", "q=%25": "", "state=all": "bacd"}
    assert {query: "".join(found(either, query)) for query in searches} == searches
    assert (found(either, ""), found(either, "state=delisted")) == (["d"], ["gone"])
    page = admin_page(either, "tab=all_offers&q=fox")
    hidden = page.press("Hide")
    assert ("is now hidden" in hidden.said, "is already hidden" in page.press("Hide").said) == (True, True)
    assert (either.lowest(), found(either, "hidden=true")) == ("10.00", ["b"])
    assert "o2     hidden" in either.command("review", "--offers", "直充")
    hidden.press("Undo")
    assert (either.lowest(), found(either, "state=approved")) == ("1.00", [])


def test_an_offers_approval_is_undone_at_once_and_can_be_given_again(either):
    either.feed("fox", item("a", "Gift card", description="For Inkwell Pro"))
    either.publish()
    for undo in (
        lambda: admin_page(either, "tab=all_offers&state=approved").press("Undo approval").said,
        lambda: either.command("review", "--undo", "o1"),
    ):
        assert "The next publish shows it" in admin_page(either, "tab=offers").press("Approve").said
        either.publish()
        assert either.lowest() == "10.00"
        assert ("is now in doubt" in undo(), either.lowest()) == (True, None)
    either.publish()
    assert (either.lowest(), found(either, "")) == (None, ["a"])


def test_undoing_an_approval_takes_its_prices_out_of_the_history_and_no_others(either):
    def sell(title, price):
        either.feed("fox", item("a", title, price), item("b", price="200"), item("c", "Ink for Inkwell Pro", "3"))
        either.publish()

    def decide(offer_id, decision):
        assert either.post(f"/admin/offers/{offer_id}/{decision}", role=Role.ADMIN).is_success

    def history():
        return [each["lowest_price"] for each in either.get("/products/inkwell-pro/history")["items"]]

    sell("Inkwell Pro", "150")
    sell("Nib, fits Inkwell Pro", "2")
    decide(1, "approve")
    decide(3, "approve")
    sell("Nib, fits Inkwell Pro", "2")
    sell("NIB: fits Inkwell Pro", "1")
    assert history() == ["150.00", "200.00", "2.00", "1.00"]
    decide(1, "undo")
    assert history() == ["150.00", "200.00", "3.00"]
    decide(3, "undo")
    assert history() == ["150.00", "200.00"]
    decide(1, "approve")
    sell("NIB: fits Inkwell Pro", "1")
    assert history() == ["150.00", "200.00", "1.00"]
    decide(1, "undo")
    sell("Inkwell Pro", "160")
    assert history() == ["150.00", "200.00", "160.00"]


def test_a_command_decides_on_every_id_and_tells_each_failure(catalog, serve):
    sites = [feed(serve) for _ in range(3)]
    for site in sites:
        applied(catalog, site)
    sites[0].pages["/"] = CHALLENGE
    catalog.apply(feed(serve).url("/"))
    said = catalog.command("approve", 1, 4, "o9", 2, 3, status=1)
    assert catalog.statuses() == ["pending_review", "approved", "approved", "submitted"]
    assert all(each in said for each in ("challenge", "submitted", "no offer 9"))


@pytest.mark.parametrize("meanwhile", ["hidden", "retitled"])
def test_a_stale_tab_cannot_approve_an_offer_that_has_changed(catalog, meanwhile):
    catalog.feed("fox", item("a", "Gift card", description="For Inkwell Pro"))
    catalog.publish()
    stale = admin_page(catalog, "tab=offers")
    if meanwhile == "hidden":
        stale.press("Hide")
    else:
        catalog.feed("fox", item("a", "Sticker", description="For Inkwell Pro"))
        catalog.publish()
    assert stale.press("Approve").warns
    catalog.publish()
    assert catalog.offers() == []


def test_every_doubt_is_explained():
    assert wording.DOUBTS.keys() == set(Doubt)


def test_a_correction_shows_what_was_seen_and_is_kept_when_done(either):
    for price in ("10", "12"):
        either.feed("fox", item("a", price=price))
        either.publish()
        if price == "10":
            either.post("/reports", {"message": "Too cheap", "offer_id": 1})
    either.feed("fox", item("b"))
    either.publish()
    page = admin_page(either, "tab=corrections")
    assert all(each in page.cards[0] for each in ("They sawInkwell Pro, 10.00", "12.00", "delisted", "Shopfox"))
    assert ["now done" in page.press("Done").said, "already done" in page.press("Done").said] == [True, True]
    assert either.get("/admin/reports?resolved=true", Role.ADMIN)["items"][0]["seen"]["price"] == "10.00"
    assert "r1     done" in either.command("review", "--all")
    admin_page(either, "tab=finished").press("Reopen")
    assert "now done" in either.command("review", "--done", "r1")


def test_a_decision_leads_back_to_its_search_page_and_row(catalog, monkeypatch):
    monkeypatch.setattr(admin_lists, "ROWS_PER_PAGE", 2)
    catalog.feed("fox", *(item(str(n), f"Inkwell Pro {n}", price=f"{n}") for n in range(1, 6)))
    catalog.publish()
    page = admin_page(catalog, "tab=all_offers&q=fox&state=public&page=2").press("Hide", 1)
    assert (page.url.params["q"], page.url.params["page"], page.url.fragment) == ("fox", "2", "said")
    assert page.text.index("Inkwell Pro 3") < page.text.index("Pro 4” is now hidden") < page.text.index("Inkwell Pro 5")
    assert "Page 2 of 2" in admin_page(catalog, "tab=all_offers&state=public&page=3").text
    assert admin_page(catalog, "tab=x&page=-1&state=y&said=z").text == admin_page(catalog).text


def test_a_duplicate_of_a_configured_source_asks_for_nothing(catalog, serve):
    site = serve({"/feed": as_json([item("a")])})
    catalog.add_source("merchant_json", url=site.url("/feed"))
    catalog.publish()
    applied(catalog, site, "/feed")
    [card] = admin_page(catalog, "tab=sources").cards
    assert ("already has this shop" in card, "delete that entry" in card) == (True, False)


def test_an_id_finds_that_offer_alone(catalog):
    catalog.feed("fox", item("a"), item("b", "Inkwell Pro 1"))
    catalog.publish()
    assert (found(catalog, "q=o1"), found(catalog, "q=pro+1")) == (["a"], ["b"])


def test_hiding_and_showing_one_offer_leave_what_a_whole_summary_would(either):
    long = "x" * 50
    ends = ["T-Shirt well", "TS Hirt", "tshirt Café", "cafe 电热水壶", "水壶 1.5", f"{long} a", f"{long}y a 15", "", ""]
    ends += ["A.P.C. 1,000 ml", "ap c 1000"]
    either.feed("fox", *(item(str(n), f"Inkwell Pro {end}", str(n // 2 + 1)) for n, end in enumerate(ends)))
    either.publish()

    def summaries(connection):
        ranked = [each.id for each in read_ranking(connection, either.rows("offers")[0].product_id).offers]
        return (
            sorted(connection.execute(search_terms.select())),
            ranked,
            either.rows("price_steps"),
            either.rows("products"),
        )

    for action in ("hide", "approve"):
        for offer in either.rows("offers"):
            assert either.post(f"/admin/offers/{offer.id}/{action}", role=Role.ADMIN).is_success
            with either.database.reading() as connection:
                quick = summaries(connection)
            with either.database.writing(Lock.OFFERS) as connection:
                summarise(connection, 1)
            with either.database.reading() as connection:
                assert quick == summaries(connection), (action, offer.title)
