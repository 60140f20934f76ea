"""The public routes and pages."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from selectolax.lexbor import LexborHTMLParser

from pdtbf.catalog.db import tables
from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.models import PricePoint
from pdtbf.catalog.web.chart import charts
from tests.catalog.rig import PRODUCTS, item


def stock_up(catalog):
    catalog.configure(products=[*PRODUCTS, {"slug": "abacus", "name": "Abacus 算盘"}])
    catalog.feed("fox", item("a", price="100"), item("b", price="9", stock=0), item("o", "Orbit Max", "20"))
    catalog.feed("owl", item("a", price="99.9"), item("u", price="15", currency="USD"), item("n", price=None))
    catalog.publish()


def texts(reply, selector):
    return [" ".join(node.text().split()) for node in LexborHTMLParser(reply.text).css(selector)]


def test_products_have_decimal_prices_and_never_mix_currencies(either):
    stock_up(either)
    assert either.get("/snapshot")["id"] == 1
    found = [(p["slug"], p["lowest_price"], p["currency"], p["offer_count"]) for p in either.get("/products")["items"]]
    assert found == [("inkwell-pro", "99.90", "CNY", 5), ("orbit-max", "20.00", "CNY", 1), ("abacus", None, None, 0)]
    [in_dollars] = either.get("/products?currency=usd")["items"]
    assert [tuple(each.values()) for each in in_dollars["prices"]] == [("USD", "15.00"), ("CNY", "99.90")]
    assert [offer["price"] for offer in either.offers()] == ["99.90", "100.00", "15.00", None, "9.00"]
    shop = either.get(f"/shops/{either.offers()[0]['shop_token']}?per_page=2&page=2")
    assert (shop["name"], shop["total"], len(shop["items"])) == ("owl", 3, 1)


def test_search_filters_order_and_pages(either):
    stock_up(either)
    for query, slugs in {
        "q=ＰＲＯ+ink": ["inkwell-pro"],
        "q=算盘": ["abacus"],
        "q=%25'+OR+1=1": [],
        "brand=Orbit": ["orbit-max"],
        "in_stock=true&sort=offers": ["inkwell-pro", "orbit-max"],
        "sort=price": ["orbit-max", "inkwell-pro", "abacus"],
        "per_page=2&page=2": ["abacus"],
    }.items():
        assert [product["slug"] for product in either.get(f"/products?{query}")["items"]] == slugs, query
    assert either.get("/products?page=9")["total"] == 3
    assert either.get("/products/inkwell-pro/offers?in_stock=true&currency=CNY")["total"] == 3
    assert texts(either.http.get("/?q=orbit"), ".tile .from") == ["20.00 CNY"]


def test_the_history_of_a_lowest_price_and_of_an_offer(either):
    for items in ([item("a")], [item("a")], [item("a"), item("bogus", price="0.01")], [], [item("a", price="12")]):
        either.feed("fox", *items)
        either.publish()

    def lowest_prices():
        return [point["lowest_price"] for point in either.get("/products/inkwell-pro/history")["items"]]

    assert lowest_prices() == ["10.00", "0.01", None, "12.00"]
    either.post("/admin/offers/2/hide", role=Role.ADMIN)
    assert lowest_prices() == ["10.00", None, "12.00"]
    found = [(each["price"], each["listed"]) for each in either.get("/offers/1/history")["items"]]
    assert found == [("12.00", True), ("10.00", False), ("10.00", True)]
    assert either.http.get("/api/v1/offers/2/history").status_code == 404


def test_a_chart_is_a_step_line_with_gaps():
    start = datetime(2030, 1, 1, tzinfo=UTC)
    prices = ["100.00", "9.00", None, "100.00"]
    history = [PricePoint(at=start + timedelta(days=n), currency="USD", lowest_price=p) for n, p in enumerate(prices)]
    [chart] = charts(history, start + timedelta(days=4))
    assert chart.path == "M0.0 12.0H25.0V88.0H50.0M75.0 12.0H100"
    assert chart.levels == [(88, "9.00"), (12, "100.00")]


def test_a_large_group_shows_its_best_and_links_to_the_rest(catalog):
    catalog.feed("fox", *(item(str(n), price=str(n)) for n in range(60, 0, -1)))
    catalog.publish()
    page = catalog.http.get("/products/inkwell-pro")
    assert texts(page, ".offer .money") == [f"{n}.00 CNY" for n in range(1, 11)]
    link = LexborHTMLParser(page.text).css_first(".more a").attributes["href"]
    assert texts(catalog.http.get(f"/products/inkwell-pro{link}&page=2"), ".offer .money")[-1] == "60.00 CNY"


def test_bad_addresses_get_a_clear_refusal(either):
    assert "Nothing has been published" in either.http.get("/").text
    assert (either.get("/products")["items"], either.http.get("/api/v1/snapshot").status_code) == ([], 404)
    stock_up(either)
    for path, status in {
        "/products/nothing": 404,
        "/products/%00": 404,
        "/shops/%00%ff": 404,
        "/products?brand=%00": 400,
        "/products?page=0": 422,
        "/products?sort=luck": 422,
        f"/products?q={'x' * 201}": 422,
    }.items():
        # A page leaves out what makes no sense in its query.
        expected = [200 if "?" in path else status, status]
        assert [either.http.get(prefix + path).status_code for prefix in ("", "/api/v1")] == expected, path
    assert either.http.get(f"/api/v1/offers/{10**30}/history").status_code == 422


def test_a_shops_text_stays_text_and_a_stored_javascript_link_is_not_drawn(catalog):
    markup = '"><script>alert(1)</script>'
    catalog.feed("fox", item("a", f"Inkwell Pro {markup}", description=markup))
    catalog.configure(sources=[catalog.config["sources"][0] | {"shop": markup}])
    catalog.publish()
    with catalog.database.writing(Lock.OFFERS) as connection:
        for table in (tables.offers, tables.shops):
            connection.execute(table.update().values(url="javascript:alert(1)"))
    shop = f"/shops/{catalog.offers()[0]['shop_token']}"
    for path in ("/products/inkwell-pro", shop, "/report?offer=1", f"/?q={markup}"):
        reply = catalog.http.get(path)
        assert ("<script" in reply.text, "javascript:" in reply.text, "&lt;script" in reply.text) == (
            False,
            False,
            True,
        )
        assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_the_public_side_never_reads_staging(catalog):
    stock_up(catalog)
    os.remove(catalog.settings.staging)
    assert {catalog.http.get(path).status_code for path in ("/", "/products/inkwell-pro", "/apply")} == {200}
    catalog.apply("https://shop.example/")
    assert not os.path.exists(catalog.settings.staging)


def test_a_broken_database_is_a_503_that_names_nothing_and_keeps_what_was_typed(catalog):
    with catalog.database.writing(Lock.SCHEMA) as connection:
        tables.source_intakes.drop(connection)
    reply = catalog.http.post(
        "/apply", data={"shop_url": "https://a.example/", "contact": "a@b.example", "note": "Mine"}
    )
    assert (reply.status_code, texts(reply, "textarea"), "catalog.db" in reply.text) == (503, ["Mine"], False)


@pytest.mark.parametrize(
    "path", ["/snapshot", "/products/{slug}/groups", "/shops/{token}", "/shop-requests", "/reports"]
)
def test_openapi_describes_the_routes(catalog, path):
    assert f"/api/v1{path}" in catalog.http.get("/openapi.json").json()["paths"]
