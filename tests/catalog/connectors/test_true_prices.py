"""What a shop's pages say of an offer decides the lowest price, whichever reader finds it."""

import pytest

from tests.catalog.rig import item
from tests.catalog.shops import product_page, sitemap
from tests.catalog.test_publishing import approved
from tests.parse.product.offers import AT_200
from tests.sites import Answer

readers = pytest.mark.parametrize("kind", ["schema_org", "other"])


def ware(price, availability="InStock", **more):
    offer = {"@type": "Offer", "price": price, "priceCurrency": "USD", "availability": availability, **more}
    return {"@type": "Product", "name": "Inkwell Pro", "offers": offer}


def shop(catalog, serve, kind, *products):
    pages = {f"/p/{number}": product_page(each) for number, each in enumerate(products)}
    site = serve(pages | {"/sitemap.xml": sitemap(*pages)})
    approved(catalog, kind, site.url("/"))
    catalog.publish()
    return site


@readers
def test_every_offer_is_what_one_buyer_pays_today_for_one(catalog, serve, kind):
    shop(catalog, serve, kind, *(each | {"name": "Inkwell Pro"} for each in AT_200.values()))
    assert [row.price for row in catalog.rows("raw_products")] == [200] * len(AT_200)


@readers
@pytest.mark.parametrize("availability", ["PreOrder", "BackOrder"])
def test_what_can_only_be_ordered_sets_no_lowest_price(catalog, serve, kind, availability):
    shop(catalog, serve, kind, ware(200), ware(50, f"https://schema.org/{availability}"))
    assert (catalog.lowest(), [each["stock"] for each in catalog.offers()]) == ("200.00", ["in_stock", "unknown"])


@readers
def test_a_cheaper_back_order_does_not_displace_what_is_in_stock(catalog, serve, kind):
    shop(catalog, serve, kind, ware(0) | {"offers": [ware(150)["offers"], ware(140, "BackOrder")["offers"]]})
    assert catalog.lowest() == "150.00"


@readers
def test_a_used_item_on_a_page_of_its_own_sets_no_lowest_price_unless_the_operator_says_so(either, serve, kind):
    site = shop(either, serve, kind, ware(200), ware(50, itemCondition="https://schema.org/RefurbishedCondition"))
    assert (either.lowest(), [each["delivery_form"] for each in either.offers()]) == ("200.00", [None, "used"])
    # The offer is then carried over from its stored listing.
    site.pages["/p/1"] = Answer("No", 403)
    either.publish()
    assert (either.lowest(), len(either.offers())) == ("200.00", 2)
    either.configure(delivery_forms=[{"name": "used", "match": ["used"], "comparable": True}])
    either.publish()
    assert either.lowest() == "50.00"


@readers
@pytest.mark.parametrize("twin", [ware(50, "SoldOut"), ware(50, itemCondition="UsedCondition"), ware(0)], ids=range(3))
def test_a_worse_twin_does_not_displace_the_offer_that_counts(catalog, serve, kind, twin):
    shop(catalog, serve, kind, twin | {"sku": "A1"}, ware(200) | {"sku": "A1"})
    assert catalog.lowest() == "200.00"


def test_an_accessory_waits_for_review_wherever_it_says_what_it_fits(catalog):
    catalog.feed(
        "fox",
        item("a", "Licence for Inkwell Pro", "200"),
        item("b", "Ink cartridge", "2", category="Compatible with Inkwell Pro"),
        item("c", "Nib, replacement for the Inkwell Pro", "3"),
        item("d", "Ink, suitable for Inkwell Pro", "4"),
        item("e", "Lid for Inkwell Pro", "1"),
        item("f", "Lid for your Inkwell Pro", "1"),
        item("g", "Inkwell Pro for kids", "201"),
        item("h", "Gift for writers: Inkwell Pro", "202"),
    )
    catalog.publish()
    doubts = [None, *["accessory"] * 5, None, None]
    assert (catalog.lowest(), [row.doubt for row in catalog.rows("offers")]) == ("200.00", doubts)


def test_a_brand_may_stand_between_for_and_the_product(catalog):
    catalog.configure(products=[{"slug": "jar", "name": "Cookie Jar", "brand": "Acme Home"}])
    catalog.feed("fox", item("a", "Lid for the Acme Home Cookie Jar", "1"), item("b", "Acme Home Cookie Jar", "20"))
    catalog.publish()
    assert catalog.lowest("jar") == "20.00"
