import pytest

from pdtbf.catalog.intake import detection
from pdtbf.catalog.intake.detection import detect
from pdtbf.catalog.settings.schema import Fetching, Settings
from tests.catalog import shops
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.commands import free_port
from tests.sites import Answer, redirect

PRODUCT = shops.product_page(shops.ld_product("A"))
BLOG = {f"/{n}": "<p>News" for n in range(40)}


def settings(**fetch):
    return Settings(allow_private=True, fetch=Fetching(retries=0, **fetch))


@pytest.mark.parametrize(
    ("pages", "path", "kind", "canonical"),
    [
        (shops.Dujiao(), "/products/a", "dujiao_next", "/"),
        (shops.WooCommerce(shops.woo_product(1)), "/any", "woocommerce", "/"),
        ({"/wp-json/wc/store/v1/products?per_page=1": as_json([]), "/": "<p>Soon"}, "/", "other", "/"),
        ({"/feed?v=1": as_json({"items": []})}, "/feed?v=1", "merchant_json", "/feed?v=1"),
        ({"/feed": as_json([item("a")])}, "/feed", "merchant_json", "/feed"),
        ({"/api": as_json({"hello": 1})}, "/api", "other", "/api"),
        ({"/p": PRODUCT}, "/p", "schema_org", "/p"),
        ({"/map": shops.sitemap("/gone", "/p"), "/p": PRODUCT}, "/map", "schema_org", "/map"),
        ({"/0": "<p>Hi", "/sitemap.xml": shops.sitemap("/p"), "/p": PRODUCT}, "/0", "schema_org", "/"),
        (BLOG | {"/sitemap.xml": shops.sitemap(*BLOG)}, "/0", "other", "/0"),
        (lambda hit: "<html><div id=app></div></html>", "/shop/A1", "other", "/shop/A1"),
    ],
)
def test_kinds(serve, pages, path, kind, canonical):
    site = serve(pages)
    found = detect(settings(), site.url(path))
    assert (found.status, found.kind, found.url) == ("pending_review", kind, site.url(canonical))
    assert len(site.paths) <= 4 + detection.SAMPLE_PAGES


def test_hosted_shops(serve):
    site = serve(shops.Platform16688(shops.goods_16688("G1")))
    known = settings(origins_16688=(site.origin,), ldxp_origins=(f"http://localhost:{site.port}",))
    ldxp = detect(known, f"http://localhost:{site.port}/shop/HERON7/?from=ad")
    assert (ldxp.kind, ldxp.url, site.hits) == ("ldxp", f"http://localhost:{site.port}/shop/HERON7", [])
    alias = detect(known, site.url("/shop/OTTER"))
    assert (alias.kind, alias.url, alias.name) == ("16688", site.url("/shop/S343514"), "Otter")
    assert detect(known, site.url("/shop/NOBODY")).status == "validation_failed"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "status 404"),
        (redirect("/home"), "redirects to"),
        (CHALLENGE, "challenge"),
        (Answer(b" " * (17 * 2**20)), "over 16 MB"),
        (Answer("[{]", headers={"Content-Type": "application/json"}), "line 1"),
        (as_json([item("buy pills", price="visit spam.example")]), "item 1 ('buy pills'): field 'price'"),
    ],
    ids=range(6),
)
def test_failures(serve, answer, cause):
    found = detect(settings(), serve({"/": answer}).url("/"))
    assert (found.status, cause in found.detail) == ("validation_failed", True), found.detail
    assert "pills" not in found.advice and "spam" not in found.advice


def test_an_unreachable_or_private_site_fails(serve):
    assert "refused" in detect(settings(), f"http://127.0.0.1:{free_port()}/").detail
    site = serve({"/": PRODUCT})
    assert (detect(Settings(), site.url("/")).status, site.hits) == ("validation_failed", [])
