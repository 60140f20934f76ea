"""A page that is no product, or an odd optional field, is no technical failure."""

import pytest

from pdtbf.catalog.listings import ScanError
from tests.catalog import shops
from tests.catalog.rig import as_json, item
from tests.sites import Answer, redirect

ODD = [1.5, "soon", True, {"en": ["x"]}, [1, None]]


def each_oddly(make, *names):
    return [make(number, dict.fromkeys(names, value)) for number, value in enumerate(ODD, 1)]


def odd_shop(kind):
    if kind == "merchant_json":
        names = ("stock_count", "stock_status", "description", "category", "auto_delivery")
        feed = {"shop": "Fox", "shop_url": [], "items": each_oddly(lambda n, odd: item(n, **odd), *names)}
        return {"/": as_json(feed)}, "/"
    if kind == "woocommerce":
        names = ("low_stock_remaining", "short_description", "categories", "permalink", "is_on_backorder")
        return shops.WooCommerce(*each_oddly(lambda n, odd: shops.woo_product(n, **odd), *names, "variations")), "/"
    if kind == "dujiao_next":
        names = ("category_id", "fulfillment_type", "upstream_stock", "stock_status", "is_sold_out", "description")
        return shops.Dujiao(*each_oddly(lambda n, odd: shops.dujiao_product(f"p{n}", **odd), *names)), "/"
    if kind == "16688":
        names = ("stock_available_quantity", "stock_available_status", "description")
        return shops.Platform16688(*each_oddly(lambda n, odd: shops.goods_16688(n, **odd), *names)), "/shop/OTTER"
    names = ("extend", "link", "description", "category", "status")
    return shops.Ldxp(*each_oddly(lambda n, odd: shops.ldxp_goods(n, **odd), *names)), "/shop/HERON7"


@pytest.mark.parametrize("kind", ["merchant_json", "woocommerce", "dujiao_next", "16688", "ldxp"])
def test_odd_optional_fields_count_as_missing(read, serve, kind):
    pages, path = odd_shop(kind)
    assert [bool(each.price) for each in read(kind, serve(pages).url(path)).listings] == [True] * len(ODD)


def test_a_fraction_in_stock_is_in_stock(read, serve):
    [listing] = read(
        "woocommerce", serve(shops.WooCommerce(shops.woo_product(1, low_stock_remaining=1.5))).origin
    ).listings
    assert (listing.stock, listing.stock_count) == ("in_stock", 1)
    feed = serve({"/": as_json([item("a", stock=0.5), item("b", stock=0.0), item("c", stock=-0.5)])})
    assert [each.stock for each in read("merchant_json", feed.url("/")).listings] == [
        "in_stock",
        "out_of_stock",
        "unknown",
    ]


def test_what_woocommerce_hides_from_its_catalog_is_left_out(read, serve):
    class Hiding(shops.WooCommerce):
        def answer(self, path, query):
            is_filtered = query.get("catalog_visibility") in ("catalog", "visible")
            self.products = [shops.woo_product(1)] + ([] if is_filtered else [shops.woo_product(2)])
            return super().answer(path, query)

    assert [each.key for each in read("woocommerce", serve(Hiding()).origin).listings] == ["woocommerce:1"]


@pytest.fixture
def site(serve):
    site, elsewhere = serve({}), serve({})
    site.elsewhere = elsewhere
    others = {
        "/checkout/": redirect("/cart/"),
        "/members/": Answer("Sign in", 403),
        "/loop": redirect("/loop"),
        "/blog": redirect(elsewhere.url("/")),
        "/secret": redirect("/private"),
        "/manual": Answer(b"%PDF" * 2**18, headers={"Content-Type": "application/pdf"}),
        "/old": redirect("/b", 301),
    }
    site.pages |= others | {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/sitemap.xml": redirect("/wp-sitemap.xml", 301),
        "/wp-sitemap.xml": shops.sitemap("/a", "/gone", *others),
        "/cart/": "<h1>Your cart is empty</h1>",
        "/a": shops.product_page(shops.ld_product("A")),
        "/b": shops.product_page(shops.ld_product("B")),
    }
    return site


def test_a_sitemaps_other_pages_fail_nothing(read, site):
    scan = read("schema_org", site.url("/"), max_reply_mb=0.5)
    assert [(each.key, each.url) for each in scan.listings] == [("sku:A", site.url("/a")), ("sku:B", site.url("/b"))]
    assert (site.elsewhere.hits, "/private" in site.paths, site.paths.count("/loop")) == ([], False, 1)


def test_a_shop_that_refuses_every_page_is_not_empty(read, site):
    site.pages |= dict.fromkeys(("/", "/a", "/b"), Answer("No", 403))
    with pytest.raises(ScanError, match="403"):
        read("schema_org", site.url("/"))


@pytest.mark.slow
def test_a_refused_page_keeps_its_offer_and_a_gone_one_does_not(either, site):
    either.add_source("schema_org", url=site.url("/"))
    either.publish()
    site.pages["/b"] = Answer("No", 403)
    either.publish()
    assert len(either.offers("orbit-max")) == 2
    del site.pages["/b"]
    either.publish()
    assert [each["key"] for each in either.offers("orbit-max")] == ["sku:A"]
