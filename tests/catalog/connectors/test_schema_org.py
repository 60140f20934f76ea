import gzip
import json

import pytest

from pdtbf.catalog.listings import ScanError
from tests.catalog.rig import CHALLENGE
from tests.catalog.shops import ld_product, product_page, sitemap
from tests.sites import Answer


def offer(price, currency="USD", **more):
    return {"@type": "Offer", "price": price, "priceCurrency": currency, **more}


def product(sku, offers, **more):
    return {"@type": ["Thing", "https://schema.org/Product"], "name": sku, "sku": sku, "offers": offers, **more}


def test_the_shapes_that_offers_come_in(read, serve):
    specifications = [offer(1, priceType="https://schema.org/StrikethroughPrice"), offer("7.00")]
    graph = [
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
        ("sku:lowest", 8.5, "out_of_stock"),
        ("sku:referred", 6, "in_stock"),
        ("sku:specified", 7, "unknown"),
        ("sku:aggregate", 4, "unknown"),
        ("sku:loop", 3, "unknown"),
    ]
    assert (scan.listings[0].category, scan.note[:18]) == ("Plans", "skipped 4 products")


def test_products_with_no_key_or_a_bad_link_in_a_legacy_charset(read, serve):
    blocks = [ld_product("", name=name) | {"url": "javascript:alert(1)"} for name in ("月卡", "年卡")]
    body = product_page(json.dumps(blocks, ensure_ascii=False)).encode("gbk")
    site = serve({"/p": Answer(body, headers={"Content-Type": "text/html; charset=gbk"})})
    url = site.url("/p")
    found = [(each.key, each.name, each.url) for each in read("schema_org", url).listings]
    assert found == [(f"url:{url}", "月卡", url), (f"url:{url}#年卡", "年卡", url)]


@pytest.fixture
def site(serve):
    site, other = serve({}), serve({})
    site.other = other
    site.pages |= {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/sitemap.xml": sitemap("/sitemap.xml", "/products.xml.gz", other.url("/map.xml"), index=True),
        "/products.xml.gz": gzip.compress(sitemap("/a", "/b", "/about", "/private", other.url("/c")).encode()),
        "/a": product_page(ld_product("A")),
        "/b": product_page(ld_product("B"), ld_product("A", "1")),
        "/about": "<title>About</title><script src=recaptcha.js></script>",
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
        ("/b", None, "status 404"),
        ("/b", CHALLENGE, "challenge"),
        ("/products.xml.gz", CHALLENGE, "challenge"),
        ("/products.xml.gz", "<html>Maintenance</html>", "named as a sitemap"),
        ("/products.xml.gz", '<!DOCTYPE u [<!ENTITY a "b">]>' + sitemap("/a"), "DTD"),
    ],
)
def test_one_bad_page_fails_the_source(read, site, path, answer, cause):
    site.pages[path] = answer
    with pytest.raises(ScanError, match=cause):
        read("schema_org", site.url("/"))
