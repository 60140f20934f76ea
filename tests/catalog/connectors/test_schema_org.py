import gzip
import json

import pytest

from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.publish import report
from tests.catalog.rig import CHALLENGE
from tests.catalog.shops import ld_product, product_page, sitemap
from tests.parse.product.offers import AT_200
from tests.sites import Answer


def offer(price, currency="USD", **more):
    return {"@type": "Offer", "price": price, "priceCurrency": currency, **more}


def product(sku, offers, **more):
    return {"@type": ["Thing", "https://schema.org/Product"], "name": sku, "sku": sku, "offers": offers, **more}


def test_the_shapes_that_offers_come_in(read, serve):
    specifications = [offer(1, priceType="https://schema.org/StrikethroughPrice"), offer("7.00")]
    specifications += [offer(2) | {"@type": "DeliveryChargeSpecification"}, offer(3, validForMemberTier="Gold")]
    nested = [offer(5, availability="OutOfStock"), offer(50)]
    graph = [
        product("nested", {"lowPrice": 5, "priceCurrency": "USD", "availability": "InStock", "offers": nested}),
        product("lowest", [offer(9), offer("8.5", availability="SoldOut")], category={"name": "Plans"}),
        product("referred", {"@id": "#o"}),
        offer(6, availability={"@id": "http://schema.org/InStock"}) | {"@id": "#o"},
        product("specified", {"priceSpecification": specifications, "availability": "PreOrder"}),
        product("aggregate", {"@type": "AggregateOffer", "lowPrice": 4, "highPrice": 9, "priceCurrency": "usd"}),
        product("loop", {"@id": "#l", "offers": {"@id": "#l"}, "price": 3, "priceCurrency": "USD"}),
        *(product("mixed", [offer(1), offer(1, "EUR")]), product("coin", offer(1, "BTC"))),
        *(product("grouped", offer("1,299")), product("", offer(1))),
    ]
    microdata = '<div itemscope itemtype="https://schema.org/Product"><b itemprop="name">M</b></div>'
    site = serve({"/p": product_page("{broken", {"@graph": graph}) + microdata})
    scan = read("schema_org", site.url("/p"))
    assert [(each.key, each.price, each.stock) for each in scan.listings] == [
        ("sku:loop", 3, "unknown"),
        ("sku:aggregate", 4, "unknown"),
        ("sku:referred", 6, "in_stock"),
        ("sku:specified", 7, "unknown"),
        ("sku:lowest", 9, "unknown"),
        ("sku:nested", 50, "in_stock"),
    ]
    assert (scan.listings[-2].category, scan.note[:18]) == ("Plans", "skipped 4 products")


def test_the_price_is_what_one_buyer_pays_today_for_one(read, serve):
    items = [item | {"name": name, "sku": name} for name, item in AT_200.items()]
    scan = read("schema_org", serve({"/p": product_page({"@graph": items})}).url("/p"))
    assert ([each.price for each in scan.listings], scan.note) == ([200] * len(items), "")


def test_products_with_no_key_or_a_bad_link_in_a_legacy_charset(read, serve):
    blocks = [ld_product("", name=name) | {"url": "javascript:alert(1)"} for name in ("月卡", "年卡")]
    body = product_page(json.dumps(blocks, ensure_ascii=False)).encode("gbk")
    site = serve({"/p": Answer(body, headers={"Content-Type": "text/html; charset=gbk"})})
    url = site.url("/p")
    found = [(each.key, each.name, each.url) for each in read("schema_org", url).listings]
    assert found == [(f"url:{url}#月卡", "月卡", url), (f"url:{url}#年卡", "年卡", url)]


@pytest.fixture
def site(serve):
    site, other = serve({}), serve({})
    site.other = other
    site.pages |= {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/sitemap.xml": sitemap("/sitemap.xml", "/products.xml.gz", other.url("/map.xml"), index=True),
        "/products.xml.gz": gzip.compress(sitemap("/a", "/b", "/about", "/private", other.url("/c")).encode()),
        "/a": product_page(ld_product("A")),
        "/b": product_page(ld_product("B"), ld_product("A", "1", availability="") | {"url": "/a"}),
        "/about": "<title>Verify your email</title><h1>Access denied?</h1><script src=recaptcha.js></script>",
    }
    return site


@pytest.mark.parametrize("entry", ["/", "/sitemap.xml", "/products.xml.gz"])
def test_sitemaps_are_followed_on_their_own_origin(read, site, entry):
    assert [(each.key, each.price) for each in read("schema_org", site.url(entry)).listings] == [
        ("sku:A", 199),
        ("sku:B", 199),
    ]
    assert (site.other.hits, "/private" in site.paths) == ([], False)


def test_a_root_with_no_sitemap_is_read_as_a_page(read, serve):
    assert read("schema_org", serve({"/": product_page(ld_product("A"))}).url("/")).listings


@pytest.mark.parametrize(
    ("path", "answer", "cause"),
    [
        ("/b", Answer("", 429), "status 429"),
        ("/b", CHALLENGE, "challenge"),
        ("/products.xml.gz", Answer("", 503), "status 503"),
        ("/products.xml.gz", "", "named as a sitemap"),
        (
            "/b",
            product_page(
                [product(str(n), ["#o"] * 200) for n in range(200)],
                dict.fromkeys(map(str, range(99)), 1) | {"@id": "#o"},
            ),
            "properties",
        ),
        ("/products.xml.gz", CHALLENGE, "challenge"),
        ("/products.xml.gz", "<html>Maintenance</html>", "named as a sitemap"),
        ("/products.xml.gz", '<!DOCTYPE u [<!ENTITY a "b">]>' + sitemap("/a"), "DTD"),
    ],
    ids=range(8),
)
def test_one_bad_page_fails_the_source(read, site, path, answer, cause):
    site.pages[path] = answer
    with pytest.raises(ScanError, match=cause):
        read("schema_org", site.url("/"))


def test_products_that_share_a_key_are_all_kept_and_variants_give_their_lowest(read, site):
    site.pages["/a"] = product_page(ld_product("N/A", "90", "Year"), ld_product("N/A", "80", "Year"))
    site.pages["/b"] = product_page(ld_product("N/A", "10", "Month &#" + "9" * 5000))
    found = [(each.key[:13], each.price) for each in read("schema_org", site.url("/")).listings]
    assert found == [("sku:N/A#Month", 10), ("sku:N/A#Year", 80)]


def test_a_page_that_falls_silent_keeps_its_offer_and_one_that_leaves_the_sitemap_does_not(either, site):
    either.add_source("schema_org", url=site.url("/"))
    either.publish()
    before = either.offers("orbit-max")
    site.pages["/b"] = "<p>A filter that nobody has heard of"
    assert "kept the last price of 1 listing" in report.warnings(either.publish())[0]
    assert either.offers("orbit-max")[1] == before[1]
    site.pages["/products.xml.gz"] = sitemap("/a")
    either.publish()
    assert [each["key"] for each in either.offers("orbit-max")] == ["sku:A"]


def test_a_secret_in_a_pages_address_is_in_no_link_key_or_message(catalog, serve, monkeypatch, capsys):
    monkeypatch.setenv("SHOP_KEY", "it's a hunter2")
    site = serve(lambda hit: product_page(ld_product("")))
    catalog.add_source("schema_org", url=site.url("/p?k=${SHOP_KEY}"))
    catalog.publish()
    assert (catalog.offers("orbit-max")[0]["url"], "hunter2" in site.paths[0]) == (site.url("/"), True)
    assert "hunter2" not in repr([catalog.published_tables(), catalog.rows("scan_runs"), capsys.readouterr()])
