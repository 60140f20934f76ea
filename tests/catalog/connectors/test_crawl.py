"""A real crawl as a source."""

import pytest

from pdtbf.catalog.publish import report
from tests.catalog.rig import CHALLENGE
from tests.sites import Answer, page

FIELDS = {"key": "sku", "name": "title", "price": "price"}
CONTENT = {"sku": "b", "title": "h2", "price": {"select": "i", "as": "price"}, "stock": "u", "link": "a::attr(href)"}


def item_page(sku, price, stock):
    return f"<p><b>{sku}</b></p><h2>Inkwell Pro</h2><i>${price}</i><u>{stock}</u><a href='javascript:go()'></a>"


@pytest.fixture
def site(catalog, serve):
    site = serve({"/": page("", "/a", "/b"), "/a": item_page("A", "1,249.10", 3), "/b": item_page("B", 5, "Sold out")})
    parse = [{"type": "css", "pattern": "body:has(h2)", "content": CONTENT}]
    catalog.project.configure(site.url("/"), task={"parse": parse}, fetch={"retries": 0})
    use_fields(catalog, url="link")
    return site


def use_fields(catalog, **more):
    source = {"kind": "crawl", "config": "config.yaml", "task": "pages", "shop": "Mine", "currency": "usd"}
    catalog.configure(sources=[source | {"fields": FIELDS | more}])


def failure(catalog):
    return report.failure(catalog.publish(succeeds=False))


def test_records_become_offers_that_are_as_old_as_the_crawl(catalog, site, pass_time):
    assert "crawl Mine failed" in failure(catalog)
    catalog.project.run()
    catalog.publish()
    found = [(each["key"], each["price"], each["currency"], each["stock"], each["url"]) for each in catalog.offers()]
    assert found == [
        ("A", "1249.10", "USD", "in_stock", site.url("/a")),
        ("B", "5.00", "USD", "out_of_stock", site.url("/b")),
    ]
    pass_time(hours=73)
    assert (catalog.publish().history_rows, catalog.lowest()) == (0, None)
    use_fields(catalog, price="prise")
    assert "fields.price: no record has 'prise'; did you mean 'price'?" in failure(catalog)
    use_fields(catalog, price="title")
    assert "field 'title' is 'Inkwell Pro'" in failure(catalog)


@pytest.mark.slow
def test_only_a_whole_crawl_delists_an_item(catalog, site):
    catalog.project.run()
    catalog.publish()
    for answer, keys in ((Answer(CHALLENGE.body, 403), ["A", "B"]), (CHALLENGE, ["A", "B"]), (None, ["A"])):
        site.pages["/b"] = answer
        catalog.project.run("--fresh")
        catalog.publish()
        assert [offer["key"] for offer in catalog.offers()] == keys
    site.pages["/"] = CHALLENGE
    catalog.project.start("run", "--fresh").wait()
    assert "has no records" in failure(catalog)


@pytest.mark.slow
def test_what_one_source_missed_never_stands_in_for_what_another_read(catalog, site):
    parse = [{"type": "css", "content": CONTENT}]
    tasks = [
        {"task_id": name, "start_urls": [site.url(f"/{name}"), site.url("/down")], "parse": parse} for name in "ab"
    ]
    catalog.project.configure(tasks=tasks, fetch={"retries": 0})
    catalog.configure(sources=[catalog.config["sources"][0] | {"task": name} for name in "ab"])
    site.pages["/down"] = Answer("", 400)
    for price in ("5.00", "99.00"):
        site.pages["/b"] = item_page("B", price, 1)
        catalog.project.run("--fresh")
        catalog.publish()
        assert catalog.lowest() == price


@pytest.mark.slow
def test_products_need_no_fields(catalog, serve):
    def item(name, price, more=""):
        return f"<title>{name}</title><h1>{name}</h1><p class=price>{price}</p>{more}<button>Add to cart</button>"

    pages = {
        "/a": item("Inkwell Pro", "€1.249,10", "<p>SKU: A-100</p>"),
        "/b": item("Inkwell Pro, green", "€5").replace("<button", "<p>Sold out</p><button disabled"),
        "/c": item("Inkwell Pro, red", "$7"),
    }
    site = serve({"/": page("Shop", *pages), **pages})
    source = {"kind": "crawl", "config": "config.yaml", "task": "pages", "shop": "Mine"}
    catalog.configure(sources=[source])
    catalog.project.configure(site.url("/"))
    catalog.project.run()
    assert "has no rule of type product; give the source `fields`" in failure(catalog)
    catalog.project.configure(site.url("/"), task={"parse": [{"type": "product"}]})
    catalog.project.run("--fresh")
    catalog.publish()
    found = [(each["key"], each["price"], each["currency"], each["stock"]) for each in catalog.offers()]
    assert found == [
        ("sku:A-100", "1249.10", "EUR", "in_stock"),
        (f"url:{site.url('/b')}", "5.00", "EUR", "out_of_stock"),
    ]
    catalog.configure(sources=[source | {"currency": "CAD"}])
    catalog.publish()
    assert sorted(each["currency"] for each in catalog.offers()) == ["CAD", "EUR", "EUR"]
