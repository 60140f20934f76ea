"""One page's fault is told from the whole shop's, and neither delists an offer."""

import pytest

from pdtbf.catalog.publish import report
from tests.catalog.shops import ld_product, product_page, sitemap
from tests.catalog.test_publishing import approved
from tests.sites import Answer, page

DENIED, BROKEN = Answer("<title>Access denied</title>Please log in.", 403), Answer("Oops", 500)
faults = pytest.mark.parametrize("fault", [DENIED, BROKEN], ids=["denied", "broken"])
readers = pytest.mark.parametrize("kind", ["schema_org", "other"])
POSTS = [f"/blog/{number}" for number in range(12)]


def published(catalog, serve, kind):
    pages = {"/": page("Shop"), "/a": product_page(ld_product("A")), "/b": product_page(ld_product("B"))}
    pages |= dict.fromkeys(POSTS, page("News")) | {"/sitemap.xml": sitemap(*POSTS[:6], "/a", "/b", *POSTS[6:])}
    site = serve(lambda hit: site.answer(hit.path))
    site.answer, site.own = pages.get, pages
    approved(catalog, kind, site.url("/"))
    catalog.publish()
    return site


def keys(catalog):
    return [each["key"] for each in catalog.offers("orbit-max")]


@readers
@faults
def test_pages_that_never_held_a_product_hold_up_no_publish(catalog, serve, kind, fault):
    published(catalog, serve, kind).own.update(dict.fromkeys(POSTS, fault))
    assert "12 pages" in report.warnings(catalog.publish())[0]
    assert keys(catalog) == ["sku:A", "sku:B"]


@readers
@faults
def test_a_products_page_keeps_its_offer(either, serve, kind, fault):
    site = published(either, serve, kind)
    before = either.offers("orbit-max")[1]
    site.own["/b"] = fault
    either.publish()
    assert either.offers("orbit-max")[1] == before


@readers
@faults
@pytest.mark.parametrize("last", ["/sitemap.xml", "/a", POSTS[-2]])
def test_a_shop_that_goes_down_fails_and_is_soon_left_alone(catalog, serve, kind, fault, last):
    site, asked = published(catalog, serve, kind), []

    def answer(path):
        asked.append(path)
        return fault if last in asked[:-1] else site.own.get(path)

    site.answer = answer
    catalog.publish(succeeds=False)
    assert (keys(catalog), len(asked) - asked.index(last) <= 7) == (["sku:A", "sku:B"], True)


@faults
def test_a_fault_in_a_page_of_links_delists_nothing_behind_it(catalog, serve, fault):
    products = {"/a": product_page(ld_product("A")), "/b": product_page(ld_product("B"))}
    site = serve({"/": page("Shop", "/a", "/more"), "/more": page("More", "/b"), **products})
    approved(catalog, "other", site.url("/"))
    catalog.publish()
    site.pages["/more"] = fault
    catalog.publish()
    assert keys(catalog) == ["sku:A", "sku:B"]
