"""Finding one's way through the pages, and sending a correction."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from urllib.parse import urljoin

import pytest
from selectolax.lexbor import LexborHTMLParser

from pdtbf.catalog import clock
from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.db.tables import offers
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish.summaries import summarise
from pdtbf.catalog.web import pages
from tests.catalog.rig import item
from tests.catalog.web.test_public import stock_up, texts

GOOD = {"shop_url": "https://shop.example/", "contact": "owner@shop.example"}


def follow(catalog, reply, selector):
    link = LexborHTMLParser(reply.text).css_first(selector).attributes["href"]
    return catalog.http.get(urljoin(str(reply.url), link), follow_redirects=True)


def send(catalog, reply, **typed):
    form = LexborHTMLParser(reply.text).css_first("main form")
    hidden = {each.attributes["name"]: each.attributes["value"] for each in form.css("[type=hidden]")}
    return catalog.http.post(form.attributes["action"], data=hidden | typed, follow_redirects=True)


def test_every_way_back_keeps_the_search_the_filters_and_the_page(catalog, monkeypatch):
    monkeypatch.setattr(pages, "PRODUCTS_PER_PAGE", 1)
    monkeypatch.setattr(pages, "GROUPS_PER_PAGE", 1)
    many = (item(str(n), "Inkwell Pro & gift", "30") for n in range(11))
    catalog.feed("fox", item("o", "Orbit Max gift", "5"), item("a"), *many)
    catalog.publish()
    listed = catalog.http.get("/?q=%26+gifts&in_stock=true&sort=price&page=2")
    product = follow(catalog, follow(catalog, listed, ".tile"), "[rel=next]")
    same_item, shop = follow(catalog, product, ".more a"), follow(catalog, product, "a.name")
    form = follow(catalog, shop, ".offer [rel=nofollow]")
    for page in (
        product,
        same_item,
        shop,
        follow(catalog, shop, ".offer .meta a"),
        form,
        send(catalog, form, message="No"),
    ):
        assert follow(catalog, page, "main a").url.query == listed.url.query
    assert follow(catalog, same_item, "main a + a").url.params == product.url.params
    assert follow(catalog, catalog.http.get("/apply?back=//else.example/%26brand%3D%2500"), "nav a").url.path == "/"


def test_sorting_by_price_leads_with_the_main_currency_and_sorts_every_group(either):
    prices = {"a": ("9", "AUD"), "b": ("30", "USD"), "c": ("4", "AUD"), "d": ("20", "USD"), "e": ("1", "EUR")}
    either.configure(products=[{"slug": slug, "name": f"Ware {slug}"} for slug in prices])
    listed = [item(slug, f"Ware {slug}", price, currency=code) for slug, (price, code) in prices.items()]
    for name, price, more in (
        ("dear", "50", {}),
        ("abroad", "2", {"currency": "AUD", "stock": 0}),
        ("ask", "0", {}),
        ("big trial", "8", {}),
        ("small trial", "3", {}),
        ("also gone", "7", {"stock": 0}),
        ("gone", "6", {"stock": 0}),
    ):
        listed.append(item(name, f"Ware d {name}", price, **{"currency": "USD"} | more))
    either.feed("fox", *listed)
    either.publish()
    assert texts(either.http.get("/?sort=price"), ".from") == [
        "20.00 USD",
        "30.00 USD",
        "4.00 AUD",
        "9.00 AUD",
        "1.00 EUR",
    ]
    costs = ["20.00 USD", "50.00 USD", "3.00 USD", "8.00 USD", "No price", "6.00 USD", "7.00 USD", "2.00 AUD"]
    assert texts(either.http.get("/products/d"), ".cost") == costs


def test_a_group_has_its_lowest_price_in_a_currency_that_its_best_offers_are_not_in(either):
    either.feed("fox", *(item(str(n), price=str(20 - n)) for n in range(12)))
    either.feed("owl", *(item(price, price=price, currency="USD") for price in "75"), item("x", price="1", stock=0))
    either.publish()
    [group] = either.get("/products/inkwell-pro/groups")["items"]
    assert [tuple(each.values()) for each in group["prices"]] == [("CNY", "9.00"), ("USD", "5.00")]
    assert (group["offer_count"], group["shop_count"], len(group["offers"])) == (15, 2, 10)


def test_a_group_that_goes_stale_moves_down_and_loses_its_price_with_no_publish(either, pass_time):
    either.feed("fox", item("old", "Inkwell Pro old", "5"), item("a"))
    either.publish()
    with either.database.writing(Lock.OFFERS) as connection:
        connection.execute(
            offers.update().where(offers.c.id == 1).values(observed_at=clock.now() - timedelta(hours=70))
        )
        summarise(connection, 1)

    def groups():
        return [(each["title"], each["lowest_price"]) for each in either.get("/products/inkwell-pro/groups")["items"]]

    assert groups() == [("Inkwell Pro old", "5.00"), ("Inkwell Pro", "10.00")]
    pass_time(hours=3)
    assert groups() == [("Inkwell Pro", "10.00"), ("Inkwell Pro old", None)]


def test_a_price_of_0_is_shown_nowhere(catalog):
    catalog.feed("fox", item("a", price="0"))
    catalog.publish()
    for path in ("/", "/products/inkwell-pro", f"/shops/{catalog.offers()[0]['shop_token']}", "/report?offer=1"):
        page = catalog.http.get(path)
        assert ("Inkwell Pro" in page.text, texts(page, ".money, .warn")) == (True, []), path


def test_a_bad_parameter_or_page_number_gets_the_ordinary_page(either):
    stock_up(either)
    queries = ("page=0", "page=x", "page=9", f"page={'9' * 5000}", "sort=luck&in_stock=maybe", "offer=x&snapshot=%00")
    for path in ("/", "/products/inkwell-pro", f"/shops/{either.offers()[0]['shop_token']}", "/report"):
        ordinary = texts(either.http.get(path), "h1, .money")
        for query in queries:
            reply = either.http.get(f"{path}?{query}", follow_redirects=True)
            assert (reply.status_code, texts(reply, "h1, .money")) == (200, ordinary), (path, query)
    assert texts(either.http.get("/?brand=Gone"), "[name=brand] [selected]") == ["Gone"]
    assert texts(either.http.get("/thanks/nothing"), "h1") == ["Not Found"]


def test_refused_forms_do_not_use_up_the_hourly_limit(catalog):
    catalog.configure(site={"forms_per_hour": 1})
    for _ in range(2):
        assert catalog.http.post("/apply", data=GOOD | {"contact": "me"}).status_code == 422
        assert catalog.post("/reports", {"message": " "}).status_code == 422
    assert [catalog.http.post("/apply", data=GOOD).status_code for _ in range(2)] == [303, 429]


def test_an_applicant_sees_what_they_typed_and_what_to_do_about_a_mistake(catalog):
    page = catalog.http.post("/apply", data=GOOD | {"contact": "ow+ner@shpo.example"}, follow_redirects=True)
    assert texts(page, ".quote strong") == [GOOD["shop_url"], "ow+ner@shpo.example"]
    assert ("shpo" in str(page.url), texts(page, ".advice a")) == (False, ["apply again"] * 2)
    catalog.http.post("/apply", data=GOOD | {"note": "I mistyped it."})
    assert "owner@shop.example. I mistyped it." in catalog.rows("source_intakes")[0].note


@pytest.mark.parametrize("meanwhile", ["delisted", "hidden", "doubted"])
def test_a_correction_sent_twice_is_one_row_with_the_offer_and_the_price_that_was_seen(either, meanwhile):
    either.feed("fox", item("a", price="10.50"))
    either.publish()
    product = either.http.get("/products/inkwell-pro")
    either.feed("fox", item("a", "Inkwell Pro + Orbit Max" if meanwhile == "doubted" else "Inkwell Pro", "99"))
    either.publish()
    if meanwhile == "delisted":
        either.feed("fox")
        either.publish()
    elif meanwhile == "hidden":
        either.post("/admin/offers/1/hide", role=Role.ADMIN)
    form = follow(either, product, ".offer [rel=nofollow]")
    assert texts(form, ".quote .money") == (["10.50 CNY"] if meanwhile == "delisted" else [])
    refused = send(either, form, message="Too low", contact="me")
    with ThreadPoolExecutor(2) as pool:
        taps = list(pool.map(lambda _: send(either, refused, message="Too low"), range(2)))
    assert [texts(tap, "h1") for tap in taps] == [["Thank you"]] * 2
    [row] = either.rows("reports")
    assert (row.offer_id, row.seen_title, row.seen_price, row.seen_currency) == (
        1,
        "Inkwell Pro",
        Decimal("10.5"),
        "CNY",
    )
    either.post("/admin/reports/1/resolve", role=Role.ADMIN)
    either.post("/reports", {"message": "Too low", "offer_id": 1, "snapshot_id": 1})
    assert [each.seen_price for each in either.rows("reports")] == [Decimal("10.5")] * 2


def test_the_api_page_has_every_public_route_and_needs_nothing_from_elsewhere(catalog):
    page, paths = (
        follow(catalog, catalog.http.get("/"), "footer a + a"),
        catalog.http.get("/openapi.json").json()["paths"],
    )
    routes = {f"{method.upper()} {path}": each for path in paths for method, each in paths[path].items()}
    public = [name for name, each in routes.items() if "/admin/" not in name and "/internal/" not in name]
    assert (texts(page, ".route h3 code"), len(public)) == (public, 10)
    tree = LexborHTMLParser(page.text)
    for link in (each.attributes["href"] for each in tree.css("[href]")):
        assert tree.css_first(link) if link.startswith("#") else link.startswith("/") and "//" not in link
    assert [each.attributes.get("src") for each in tree.css("script, [src]")] == ["/static/icon.svg"]
    for name in public:
        method, path = name.split()
        if method == "GET":
            is_missing = catalog.http.get(path.format(slug="x", token="x", offer_id=1)).status_code == 404
            assert ("404" in routes[name]["responses"]) == is_missing, name
        assert ("429" in routes[name]["responses"]) == (method == "POST"), name
    assert {"404", "429"} <= routes["POST /api/v1/admin/reports/{report_id}/resolve"]["responses"].keys()


@pytest.mark.slow
def test_on_a_phone_filter_and_next_land_on_the_results(catalog, browser):
    catalog.feed("fox", *(item(str(n), f"Inkwell Pro no. {n}") for n in range(45)))
    catalog.publish()
    tab = browser.new_page(viewport={"width": 375, "height": 600})
    tab.goto(f"{catalog.url}/?q=inkwells")
    tab.locator(".tile").click()
    for role, name in (("button", "Filter"), ("link", "Next")):
        with tab.expect_navigation():
            tab.get_by_role(role, name=name).click()
        assert 0 < tab.locator(".offer").first.bounding_box()["y"] < 300
    assert tab.locator("a.name").first.evaluate("link => getComputedStyle(link).textDecorationLine") == "underline"
    tab.locator("main").get_by_role("link", name="Products").click()
    assert tab.get_by_label("Search products").input_value() == "inkwells"
    tab.goto(f"{catalog.url}/api")
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
