"""The trial, the crawl of a shop of kind `other`, and the owner's consent."""

import pytest

from pdtbf.catalog.connectors import any_shop
from pdtbf.catalog.connectors.client import Budget
from pdtbf.catalog.connectors.trial import try_source
from pdtbf.catalog.intake.detection import detect
from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.settings.schema import Fetching, Settings
from pdtbf.catalog.sources import Source
from pdtbf.catalog.terms import Kind
from tests.catalog import shops
from tests.catalog.rig import CHALLENGE, as_json, item
from tests.sites import Answer, page, redirect

SETTINGS = Settings(allow_private=True, fetch=Fetching(retries=0))


def ware(name, price, more="<button>Add to cart</button>"):
    return f'<html><title>{name}</title><main><h1>{name}</h1><p class="price">€{price}</p>{more}</main></html>'


def crawl(site, **options):
    return try_source(SETTINGS, Kind.OTHER, site.url("/"), **options)


def found(scan):
    return sorted((each.name, each.price, each.currency, each.stock) for each in scan.listings)


BOTH = [("Inkwell Pro", 20, "EUR", "in_stock"), ("Orbit Max", 35, "EUR", "out_of_stock")]


@pytest.fixture
def site(serve):
    site, elsewhere = serve({}), serve({})
    site.elsewhere = elsewhere
    never = ("/private/x", "/cart/", "/?add-to-cart=7", "/logout", "/photo.jpg", elsewhere.url("/"))
    site.pages |= {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": page("Shop", "/pens", "/broken", "/away", *never) + '<a rel="nofollow" href="/trap">x</a>',
        "/away": redirect(elsewhere.url("/")),
        "/pens": page("Pens", "/p/1", "/pens?page=2"),
        "/pens?page=2": page("Pens", "/p/2", "/p/1#reviews", "mailto:a@b.example"),
        "/p/1": ware("Inkwell Pro", "20.00"),
        "/p/2": ware("Orbit Max", "35.00", "<p>Sold out</p><button disabled>Add to cart</button>"),
    }
    return site


def test_with_no_sitemap_it_follows_the_links_that_it_may(site):
    scan = crawl(site)
    assert (found(scan), scan.kind, scan.is_partial) == (BOTH, "crawl", False)
    asked = ["/sitemap.xml", "/", "/pens", "/broken", "/away", "/p/1", "/pens?page=2", "/p/2"]
    assert (site.paths, site.elsewhere.hits) == (asked, [])


def test_a_sitemap_with_products_spares_the_links(site):
    site.pages["/sitemap.xml"] = shops.sitemap("/p/1", "/p/2", "/checkout/")
    assert (found(crawl(site)), site.paths[1:]) == (BOTH, ["/p/1", "/p/2"])


@pytest.mark.parametrize(
    "sitemap", [shops.sitemap("/pens"), shops.sitemap("/gone.xml", index=True), "<p>Home"], ids=range(3)
)
def test_a_useless_sitemap_leaves_the_links(site, sitemap):
    site.pages["/sitemap.xml"] = sitemap
    assert found(crawl(site)) == BOTH


def test_a_shops_own_words_may_name_its_goods_but_links_that_act_are_left(serve):
    goods = ["/basket/wicker-picnic", "/products/basket", "/garden/cart/", "/basket/", "/p?kind=cart", "/compare/x-1"]
    acts = ["/cart", "/en/checkout/pay", "/basket/add/7", "/shop/basket?remove=7", "/cart/7:1", "/shop/cart.php?id=7"]
    acts += ["/wishlist/index/add/product/7", "/?controller=cart&add=1", "/user/logout/all", "/my-account/orders"]
    site = serve({"/": page("Shop", *goods, *acts)} | {path: ware(f"Ware {n}", "5") for n, path in enumerate(goods)})
    assert (len(crawl(site).listings), set(acts) & set(site.paths)) == (len(goods), set())


BUY = "<button>Add to cart</button>"


@pytest.mark.parametrize(
    ("more", "stock", "is_used"),
    [
        ("<button>Pre-order</button>", "unknown", False),
        ('<input type="submit" value="Preorder now">', "unknown", False),
        (f"<p>Available on backorder</p>{BUY}", "unknown", False),
        (f"<p>Pre-order: ships in March</p>{BUY}", "unknown", False),
        (f"<p>3 in stock (can be backordered)</p>{BUY}", "in_stock", False),
        (f'<p hidden>Pre-order</p>{BUY}<a href="/soon">Pre-order</a>', "in_stock", False),
        (f"<p>Condition: Used</p><p>In stock</p>{BUY}", "in_stock", True),
        (f"<dl><dt>Condition</dt><dd>Refurbished - like new</dd></dl>{BUY}", "in_stock", True),
        (f"<p>Condition: New</p><p>Used by writers</p>{BUY}", "in_stock", False),
    ],
    ids=range(9),
)
def test_a_page_may_say_in_words_that_its_goods_are_yet_to_come_or_used(serve, more, stock, is_used):
    [listing] = crawl(serve({"/": ware("Inkwell Pro", "20.00", more)})).listings
    assert (listing.stock, listing.category) == (stock, "Used condition" * is_used)


def test_a_page_that_breaks_makes_the_scan_partial(site):
    site.pages["/p/2"] = Answer("Oops", 500)
    scan = crawl(site)
    assert (found(scan), scan.is_partial, "status 500" in scan.note) == (BOTH[:1], True, True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"/p/2": CHALLENGE}, "challenge"),
        ({"/p/2": Answer("", 429)}, "429"),
        ({"/": Answer("", 403)}, "403"),
        ({"/": "<div id=app></div>"}, "no product with a price and a currency in 1 page"),
        ({"/pens": page("Pens", *(f"/{n}" for n in range(9)))} | {f"/{n}": Answer("", 503) for n in range(9)}, "503"),
    ],
    ids=range(5),
)
def test_what_fails_the_crawl(site, changes, cause):
    site.pages |= changes
    with pytest.raises(ScanError, match=cause):
        crawl(site)


def endless(link):
    def answer(hit):
        if hit.path in ("/robots.txt", "/sitemap.xml"):
            return None
        return ware("Inkwell Pro", "20.00") if hit.path == "/p" else page("More", "/p", link(hit.path))

    return answer


@pytest.mark.parametrize(
    ("limit", "link"),
    [
        ("MAX_PAGES", lambda path: f"{path}x"),
        ("MAX_DEPTH", lambda path: f"{path}x"),
        ("MAX_WAITING", lambda path: f"{path}x"),
        ("MAX_QUERIES", lambda path: f"/?q={'x' * len(path)}"),
    ],
)
def test_a_site_without_end_is_read_in_part(serve, monkeypatch, limit, link):
    monkeypatch.setattr(any_shop, limit, 6)
    scan = crawl(site := serve(endless(link)))
    assert (found(scan), scan.is_partial, "stopped at" in scan.note) == (BOTH[:1], True, True)
    assert len(site.paths) <= 10


@pytest.mark.slow
def test_it_keeps_the_crawl_delay_and_ends_within_its_time(serve):
    pages = endless(lambda path: f"{path}x")
    site = serve(lambda hit: "User-agent: *\nCrawl-delay: 0.3" if hit.path == "/robots.txt" else pages(hit))
    scan = crawl(site, budget=Budget(1, 10, source_s=4))
    assert (found(scan), scan.is_partial, len(site.paths) <= 4 / 0.3 + 1) == (BOTH[:1], True, True)


def test_a_private_address_is_not_crawled(site):
    with pytest.raises(ScanError):
        try_source(Settings(), Kind.OTHER, site.url("/"))
    assert site.hits == []


def test_robots_txt_is_quoted_and_only_consent_sets_it_aside(serve):
    shop = shops.Dujiao(shops.dujiao_product("a"))
    shop.trouble["/robots.txt"] = "User-agent: *\nDisallow: /admin/\nDisallow: /api/ # as the platform writes it"
    site = serve(shop)
    detected = detect(SETTINGS, site.url("/"))
    told = 'The line "Disallow: /api/" in its robots.txt forbids asking whether it runs Dujiao-Next.'
    assert (detected.kind, detected.advice, told in detected.detail) == ("other", told, True)
    with pytest.raises(ScanError, match='with "Disallow: /api/"'):
        try_source(SETTINGS, Kind.DUJIAO_NEXT, site.url("/"))
    assert not any(path.startswith("/api/") for path in site.paths)
    scan = crawl(site, ignores_robots=True)
    assert (scan.kind, scan.name, len(scan.listings)) == ("dujiao_next", "Lantern Keys", 1)


def test_a_line_that_a_stranger_worded_is_kept_out_of_the_mail(serve):
    detected = detect(SETTINGS, serve({"/robots.txt": "User-agent: *\nDisallow: /buy-pills"}).url("/buy-pills"))
    assert ("Disallow: /buy-pills" in detected.detail, "pills" in detected.advice) == (True, False)


@pytest.mark.parametrize(
    ("kind", "pages", "path"),
    [
        ("merchant_json", {"/feed": as_json([item("a")])}, "/feed"),
        ("woocommerce", shops.WooCommerce(shops.woo_product(1)), "/"),
        ("dujiao_next", shops.Dujiao(shops.dujiao_product("a")), "/"),
        ("schema_org", {"/p": shops.product_page(shops.ld_product("A"))}, "/p"),
        ("16688", shops.Platform16688(shops.goods_16688("G1")), "/shop/S343514"),
        ("ldxp", shops.Ldxp(shops.ldxp_goods("a")), "/shop/HERON7"),
        ("other", {"/": ware("Inkwell Pro", "20.00")}, "/"),
    ],
)
def test_every_kind_is_tried_and_nothing_is_stored(serve, tmp_path, monkeypatch, kind, pages, path):
    monkeypatch.chdir(tmp_path)
    scan = try_source(SETTINGS, Kind(kind), url := serve(pages).url(path))
    assert (len(scan.listings), scan.token, list(tmp_path.iterdir())) == (1, Source(Kind(kind), url).shop_token, [])
