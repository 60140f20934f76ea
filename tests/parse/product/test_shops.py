"""`type: product` on whole pages, as shop platforms write them."""

import json

import pytest

from pdtbf.parse.page import Document, Page
from pdtbf.parse.product.listed import listed_products
from tests.parse.product.shops import NO_PRODUCTS, PRODUCTS
from tests.parse.running import records


def read(page, path):
    return records(f"<meta charset=utf-8>{page}", {"type": "product"}, url=f"http://shop.test{path}")


@pytest.mark.parametrize("case", PRODUCTS)
def test_a_product(case):
    page, path, expected = PRODUCTS[case]
    [record] = read(page, path)
    assert {name: record[name] for name in expected} == expected


@pytest.mark.parametrize("case", NO_PRODUCTS)
def test_another_page_of_a_shop(case):
    assert read(*NO_PRODUCTS[case]) == []


def test_only_the_first_mentions_of_the_name_in_scripts_are_read():
    def with_noise(count):
        script = "<script>price = {name: 'Copper Kettle'}</script>"
        state = "<script>x = {name: 'Copper Kettle', sku: 'CK-100', price: 24.5}</script>"
        return read(f"<h1>Copper Kettle</h1>{script * count}{state}", "/")

    assert [each["sku"] for each in with_noise(29)] == ["CK-100"]
    assert with_noise(30) == []


POT = {"name": "Pot", "image": {"url": "/pot"}, "productUrl": "/p/pot?a=1&b=2", "price": {"value": 5}}


@pytest.mark.parametrize(
    ("script", "urls"),
    [
        (f"listing = {json.dumps([POT, POT])}", ["/p/pot?a=1&b=2"]),
        (f"push({json.dumps(json.dumps(POT))})", ["/p/pot?a=1&b=2"]),
        (r'{"item": {"name": "Pot", "url": "\/p\/pot", "offers": {"price": 5}}}', ["/p/pot"]),
        ("items = [{title: 'Pot', href: 'http://shop.test/pot', priceMin: 5}]", ["http://shop.test/pot"]),
        ('{"price": 5, "cart": {"name": "add", "url": "/cart/add"}}', []),
        ('{"name": "Pot", "price": 5, "addToCartUrl": "/cart/add", "image_url": "/1"}', []),
        ('{"name": "Pot", "price": 5, "url": "/pot.jpg"}}}', []),
    ],
)
def test_the_products_that_a_script_lists(script, urls):
    page = Page(Document("http://shop.test/", f"<script>{script}</script>".encode(), "text/html"))
    assert listed_products(page) == urls
