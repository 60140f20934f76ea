"""`type: product` on small pages, one for each way in which shops give a value or mislead."""

import json

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.demo import categories, items
from pdtbf.demo.pages import render
from tests.parse.product.offers import AT_200
from tests.parse.running import compile_task, records

BUY = "<button>Add to cart</button>"
CARDS = "".join(
    f"<li class=tile><a href=/p{n}><img src={n}.jpg>Kettle {n}</a><b class=price>${n}1.00</b>{BUY}</li>"
    for n in range(1, 7)
)


def read(body, head="", url="http://shop.test/kettle", lang="", **rule):
    page = f"<html lang='{lang}'><title>Copper Kettle | Acme</title>{head}<main><h1>Copper Kettle</h1>{body}</main>"
    return next(iter(records(page, {"type": "product", **rule}, url=url)), None)


def json_ld(*items):
    return f"<script type=application/ld+json>{json.dumps(items)}</script>"


def kettle(price=24, **more):
    return {"@type": "Product", "name": "Copper Kettle", "offers": {"price": price, "priceCurrency": "USD"}, **more}


def test_the_practice_shop_gives_its_items_and_nothing_else():
    def of(path):
        return records(render(path).text, {"type": "product"}, url=f"http://shop.test{path}")

    assert not any(of(path) for path in ("/", "/basket", *(each.path for each in categories())))
    for item in items()[::25]:
        assert of(item.path) == [
            {
                "name": item.title,
                "price": item.price,
                "currency": "USD",
                "availability": "in_stock" if item.stock else "out_of_stock",
                "sku": item.sku,
                "gtin": None,
                "brand": None,
                "description": f"Made in small batches and finished in {item.colour.lower()}.",
                "images": [f"http://shop.test{path}" for path in item.photo_paths],
            }
        ]


@pytest.mark.parametrize("name", AT_200)
def test_the_price_is_what_one_buyer_pays_today_for_one(name):
    assert read(json_ld(AT_200[name] | {"name": "Copper Kettle"}))["price"] == 200


@pytest.mark.parametrize(
    "markup",
    [
        json_ld({"@type": "WebPage", "mainEntity": kettle("24.00")}),
        json_ld({"@graph": [kettle() | {"offers": {"@id": "#o"}}, {"@id": "#o", "price": 24, "priceCurrency": "usd"}]}),
        json_ld({"@type": "Offer", "price": 24, "priceCurrency": "USD", "itemOffered": {"@type": "Product"}}),
        json_ld(kettle(5) | {"name": "Copper Polish"}, kettle(), {"@type": "ItemList", "itemListElement": kettle(9)}),
        json_ld(kettle() | {"@type": "Book"}),
        json_ld(kettle()).replace("}]", ",}]"),
        "<div itemscope itemtype=http://schema.org/Product><b itemprop=name>Copper Kettle</b>"
        "<meta itemprop=price content='$24'><meta itemprop=priceCurrency content=USD></div>",
        "<meta property=og:type content=product><meta property=product:price:amount content=30>"
        "<meta property=product:sale_price:amount content=24><meta property=product:price:currency content=USD>",
    ],
)
def test_structured_data_in_its_real_forms(markup):
    found = read(markup)
    assert (found["name"], found["price"], found["currency"]) == ("Copper Kettle", 24, "USD")


@pytest.mark.parametrize(
    "shown",
    [
        "<p><del>$30.00</del> <ins>$24.50</ins></p>",
        "<p><span class=oldPrice>$30.00</span><span class=price>$24.50</span></p>",
        "<p><span class=a1>$30.00</span> <span class=b2>$24.50</span></p>",
        "<p>RRP: $30.00</p><p>Our price: $24.50</p><p>You save: $5.50</p>",
        "<p class=price><sup>$</sup><b>24</b><sup>50</sup></p>",
        "<p class=price><b>24</b><sup>€50</sup></p>",
        "<p class=price><b>24</b><i>,</i><i>50</i> <i>zł</i></p>",
        "<p>$4.90 / 100 g</p><p>$24.50</p>",
        "<p>4 payments of $6.13</p><p>$24.50</p><p>or $9.00/month</p>",
        "<p>3x 8,17 €</p><p>24,50 €</p><p>Versandkosten: 5,95 €</p>",
        "<p>Shipping: $9.95</p><p>$24.50</p><p>-$10.00</p>",
        "<p>20,42 € HT</p><p>24,50 € TTC</p>",
        "<p hidden class=price>$19.00</p><p class=price>$24.50</p>",
        "<p class=price-standard>$24.50</p>",
        f"<ul>{CARDS.replace(BUY, '')}</ul><p class=price>$24.50</p>",
        "<div class=upsell><p class=price>$12.00</p></div><p class=price>$24.50</p>",
        "<p class=price>$24.50</p><p class=price>Members: $19.00</p>",
        "<p class=price>$24.50</p><p class=price>$19.00 for members</p>",
        "<p class=price>$24.50</p><p class=member-price>$19.00</p>",
        "<p class=price>Non-members: $24.50</p><p class=price>Members: $19.00</p>",
        "<p class=price>Non-member price: $24.50</p>",
        "<p class=non-member-price>$24.50</p><p class=member-price>$19.00</p>",
        "<p>Цена: 24,50 руб.</p>",
        "<p>价格：￥24.50</p>",
    ],
)
def test_the_visible_price(shown):
    assert read(shown + BUY)["price"] == 24.5


@pytest.mark.parametrize(
    ("shown", "price"),
    [("<s>$24</s> <b class=price>$12</b>", 12), ("<b class=price>$29.04</b>", 29.04), ("<p>Shipping: $5</p>", 24)],
)
def test_the_page_outweighs_data_that_it_belies(shown, price):
    assert read(json_ld(kettle()) + shown + BUY)["price"] == price


@pytest.mark.parametrize(
    ("script", "price"),
    [
        ('{"title": "Copper Kettle", "handle": "k", "variants": [{"price": 2450, "sku": "K-1"}]}', 24.5),
        ("dataLayer.push({products: [{name: 'Copper Kettle', price: '24.50', sku: 'K-1'}]});", 24.5),
        (
            'x = {"a": {"name": "Tea Cosy", "price": 3.5}, "b": {"sku": "K-1", "name": "Copper Kettle", '
            '"price": {"current": {"value": 24.5}}}}',
            24.5,
        ),
        (
            'x = [{"name": "Copper Kettle Lid", "sku": "L-1", "price": 3.5}];'
            'y = {"name": "Copper Kettle", "sku": "K-1", "price": 24.5}',
            24.5,
        ),
        # It may be in cents, and the page does not say.
        ('{"productName": "Copper Kettle", "productPrice": 2450, "productSku": "K-1"}', None),
    ],
)
def test_the_state_in_scripts(script, price):
    found = read(f"<script>{script}</script>{BUY}", "<meta property=og:type content=product>")
    assert (found["price"], found["sku"]) == (price, "K-1")


@pytest.mark.parametrize(
    ("body", "stock"),
    [
        (BUY, "in_stock"),
        ("<p>Sold out</p><button disabled>Add to cart</button>", "out_of_stock"),
        ("<p>Nicht auf Lager</p>", "out_of_stock"),
        ("<p>Нет в наличии</p>", "out_of_stock"),
        (f"<p class=template>Sold out</p>{BUY}", "in_stock"),
        ("<p>Out of stock in your store</p><p>In stock</p>", "in_stock"),
    ],
)
def test_availability(body, stock):
    assert read(f"<p class=price>$24</p>{body}")["availability"] == stock


@pytest.mark.parametrize(
    ("price", "url", "lang", "more", "code"),
    [
        ("24 €", "http://a.test/", "", "", "EUR"),
        ("R$ 24", "http://a.test/", "", "", "BRL"),
        ("$24", "http://a.test/", "en", "", None),
        ("$24", "http://a.test/", "en-AU", "", "AUD"),
        ("$24", "http://shop.example.ca/", "en-US", "", "CAD"),
        ("$24", "http://a.test/", "en-US", '<script>x = {"currency": "NZD"}</script>', "NZD"),
        ("24 kr", "http://a.test/", "sv", "", "SEK"),
        ("24 kr", "http://a.test/", "en", "", None),
    ],
)
def test_a_shared_sign_is_settled_or_null(price, url, lang, more, code):
    assert read(f"<p class=price>{price}</p>{BUY}{more}", url=url, lang=lang)["currency"] == code


@pytest.mark.parametrize(
    ("body", "field", "value"),
    [
        ("<p>Item #: <b>AB-12.3</b></p>", "sku", "AB-12.3"),
        ("<table><tr><th>Artikel-Nr.<td>4711</table>", "sku", "4711"),
        ("<input type=hidden name=product_id value='81234'>", "sku", "81234"),
        ("<input type=hidden name=category_id value='81234'>", "sku", None),
        (json_ld(kettle(sku="N/A", brand="{{brand}}")), "sku", None),
        ("<p>Product code: <b>175004 5066</b></p>", "sku", "175004 5066"),
        ("<b class='meta sku'>HB095</b>", "sku", "HB095"),
        *((f"<p>SKU: {code}</p>", "sku", code) for code in ("K100+BLK", "K100(B)", "K#100", "ЧК-1024", "42", "k-red")),
        ("<p>SKU: K100 (in red)</p>", "sku", "K100"),
        ("<p>SKU: K100 in red</p>", "sku", "K100"),
        ("<p>SKU: unknown</p>", "sku", None),
        ("<div class='attribute sku'><b>SKU</b><div>K-RED</div></div>", "sku", "K-RED"),
        ("<p>SKU:</p><p>30-day returns</p>", "sku", None),
        ("<p>SKU:</p><p>Eco-friendly</p>", "sku", None),
        ("<table><tr><th>SKU:<td><tr><th>UPC<td>n/a</table>", "sku", None),
        ("<p>SKU:</p><p>UPC: none</p>", "sku", None),
        ("<ul><li>Reference 600-series steel</ul>", "sku", None),
        ("<h2>You may like</h2><div data-sku=H-9><a href=/hat>Hat</a></div>", "sku", None),
        ("<meta property=product:retailer_item_id content=K-55>", "sku", "K-55"),
        (json_ld(kettle(productGroupID="798", hasVariant=[kettle(sku="K-S")])), "sku", "K-S"),
        (
            json_ld(kettle(productID="798")) + "<script>x = {name: 'Copper Kettle', price: 24, sku: 'K-1'}</script>",
            "sku",
            "K-1",
        ),
        (
            "<script>[{name: 'Copper Kettle Lid', sku: 'L1', price: 3}, {name: 'Copper Kettle', price: 24}]</script>",
            "sku",
            None,
        ),
        (json_ld(kettle(brand="Re: Done")), "brand", "Re: Done"),
        (json_ld(kettle(description="For a<b in size <M> only")), "description", "For a<b in size <M> only"),
        ("<p>EAN: 4006381333931</p>", "gtin", "4006381333931"),
        ("<p>EAN: 4006381333932</p>", "gtin", None),
        (json_ld(kettle(gtin="4006381333931"), kettle(gtin="96385074")), "gtin", None),
        ("<dl><dt>Brand<dd>Tom &amp; Co</dl>", "brand", "Tom & Co"),
        (json_ld(kettle(description="&lt;p&gt;One&lt;/p&gt;Two")), "description", "One\nTwo"),
        (
            json_ld(kettle(image=[{"name": "Front", "url": "/a.jpg"}, "javascript:x"])),
            "images",
            ["http://a.test/a.jpg"],
        ),
    ],
)
def test_other_fields(body, field, value):
    assert read(f"<p class=price>$24</p>{BUY}{body}", url="http://a.test/kettle-81234")[field] == value


@pytest.mark.parametrize(
    "body",
    [
        f"<ul>{CARDS}</ul>",
        f"<ul>{CARDS}</ul>" + json_ld(kettle() | {"offers": {"@type": "AggregateOffer", "lowPrice": 11}}),
        f"<ul>{CARDS}</ul>" + json_ld(*(kettle(n) | {"name": f"Copper Kettle of {n} litres"} for n in range(3))),
        "<p>At $24.50, it is the best kettle that we have tried, and the one that we would buy again.</p>",
        "<p>$24.50</p><p>In stock</p>" + json_ld({"@type": "Review", "itemReviewed": kettle()}),
        json_ld(kettle() | {"name": "Garden Hose"}),
        "",
    ],
)
def test_a_listing_or_an_article_is_no_product(body):
    assert read(body) is None


@pytest.mark.parametrize(
    ("query", "shown", "expected"),
    [
        ("?variant=2&from=search", "", (29, "K-2", "out_of_stock")),
        ("", "<p class=price>$29.00</p>", (29, "K-2", "out_of_stock")),
        ("?from=search", "<p class=price>$24.00</p>", (24, "K-1", "in_stock")),
    ],
)
def test_price_sku_and_stock_are_those_of_one_variant(query, shown, expected):
    offers = [
        {"price": price, "sku": f"K-{number}", "availability": stock, "url": f"/kettle?variant={number}"}
        for number, price, stock in ((1, 24, "InStock"), (2, 29, "OutOfStock"))
    ]
    found = read(json_ld(kettle(offers=offers)) + shown + BUY, url=f"http://shop.test/kettle{query}")
    assert (found["price"], found["sku"], found["availability"]) == expected


def test_content_adds_and_replaces_fields():
    found = read(json_ld(kettle(sku="1A")) + "<i>Red</i><u>K9</u>", content={"colour": "i", "sku": "u"})
    assert (found["price"], found["colour"], found["sku"]) == (24, "Red", "K9")
    assert read(json_ld(kettle()), content={"colour": {"select": "i", "required": True}}) is None


@pytest.mark.parametrize(
    "parse", [[{"type": "product", "pattern": "main"}], [{"type": "css", "pattern": "main"}, {"type": "product"}]]
)
def test_its_input_cannot_be_narrowed(parse):
    with pytest.raises(ConfigError, match="reads the whole page"):
        compile_task(parse=parse)


def test_its_fields_can_be_keys():
    compile_task(parse=[{"type": "product"}], key=["sku"])
    with pytest.raises(ConfigError, match="did you mean 'sku'"):
        compile_task(parse=[{"type": "product"}], key=["skus"])
