"""Products that share a sku come and go, and each stays the offer that it was."""

import pytest

from pdtbf.catalog.keys import Role
from tests.catalog.shops import ld_product, product_page, sitemap
from tests.catalog.test_publishing import approved

pytestmark = pytest.mark.slow
PLAIN, BLUE = {"/plain": "Orbit Max"}, {"/blue": "Orbit Max,  blue"}


@pytest.fixture(params=["schema_org", "other"])
def sell(request, either, serve):
    """Publishes these names, by their pages, and returns the public offers' ids by title."""
    site = serve({})
    approved(either, request.param, site.url("/"))

    def sell(names):
        site.pages |= {path: product_page(ld_product("B", "9", name)) for path, name in names.items()}
        site.pages["/sitemap.xml"] = sitemap(*names)
        either.publish()
        return {each["title"]: each["id"] for each in either.offers("orbit-max")}

    return sell


@pytest.mark.parametrize("at_first", [PLAIN, PLAIN | BLUE], ids=["alone", "with its twin"])
def test_a_hidden_offer_stays_hidden(either, sell, at_first):
    assert either.post(f"/admin/offers/{sell(at_first)['Orbit Max']}/hide", role=Role.ADMIN).is_success
    keys = {row.key for row in either.rows("raw_products")}
    blue = sell(PLAIN | BLUE)
    assert list(blue) == ["Orbit Max, blue"]
    assert [sell(PLAIN), sell(BLUE), sell(PLAIN | BLUE)] == [{}, blue, blue]
    assert [sell({"/plain": "Orbit Max 2"} | BLUE), sell(PLAIN), sell({"/moved": "New Orbit Max"})] == [blue, {}, {}]
    rows = either.rows("raw_products")
    assert (len(rows), keys <= {row.key for row in rows}) == (2, True)


def test_a_newcomer_may_have_the_name_that_a_twin_had(sell):
    before = sell(PLAIN | BLUE)
    sell({"/plain": "Orbit Max 2"} | BLUE)
    after = sell({"/plain": "Orbit Max 2", "/new": "Orbit Max"} | BLUE)
    assert (after["Orbit Max 2"], len(set(after.values()))) == (before["Orbit Max"], 3)
