from decimal import Decimal

import pytest

from pdtbf.catalog.listings import ScanError
from tests.catalog.rig import as_json
from tests.catalog.shops import WooCommerce, woo_product


def variations(*numbers):
    return [{"id": n, "attributes": [{"name": "Term", "value": f"{n} days"}, {"value": None}]} for n in numbers]


def test_minor_units_stock_and_entities(read, serve):
    shop = WooCommerce(
        woo_product(
            1, name="Salt &amp; Pepper &#8211; set", short_description="<p>One</p><p>Two<script>x</script></p>"
        ),
        woo_product(2, "1850", 0, "JPY", low_stock_remaining=2),
        woo_product(3, "1850", 3, "KWD", is_in_stock=False),
        woo_product(4, "", is_purchasable=False, name=""),
        woo_product(5, is_on_backorder=True, permalink="javascript:alert(1)"),
    )
    site = serve(shop)
    listings = read("woocommerce", site.url("/any/page")).listings
    assert [(each.key, each.price, each.currency, each.stock, each.stock_count) for each in listings] == [
        ("woocommerce:1", Decimal("18.50"), "USD", "in_stock", None),
        ("woocommerce:2", 1850, "JPY", "in_stock", 2),
        ("woocommerce:3", Decimal("1.85"), "KWD", "out_of_stock", None),
        ("woocommerce:4", None, "USD", "unavailable", None),
        ("woocommerce:5", Decimal("18.50"), "USD", "unknown", None),
    ]
    assert (listings[0].name, listings[0].description) == ("Salt & Pepper – set", "One Two")
    assert listings[4].url == site.url("/")


def test_each_variation_is_a_listing_unless_one_is_missing(read, serve):
    shop = WooCommerce(
        *(woo_product(10, variations=variations(11, 12)), woo_product(11, "1900", parent=10)),
        *(woo_product(20, "500", variations=variations(21, 22)), woo_product(21, "600", parent=20)),
        unlisted=[woo_product(12, "5000", parent=10, is_in_stock=False)],
    )
    assert [(each.key, each.name, each.price) for each in read("woocommerce", serve(shop).origin).listings] == [
        ("woocommerce:10:variation:11", "Inkwell Pro – 11 days", 19),
        ("woocommerce:10:variation:12", "Inkwell Pro – 12 days", 50),
        ("woocommerce:20", "Inkwell Pro", 5),
    ]


@pytest.mark.parametrize("size", [0, 100, 230])
def test_all_pages_are_read(read, serve, size):
    shop = WooCommerce(*map(woo_product, range(1, size + 1)))
    assert len(read("woocommerce", serve(shop).origin).listings) == size


@pytest.mark.parametrize(
    ("second_page", "cause"),
    [
        (as_json([woo_product(101)]), "'x-wp-total' is missing"),
        (as_json([woo_product(101)], X_WP_Total=102, X_WP_TotalPages=2), "announced 101"),
        (as_json([], X_WP_Total=101, X_WP_TotalPages=2), "gave 100"),
        (as_json([woo_product(100)], X_WP_Total=101, X_WP_TotalPages=2), "gave 100"),
        (as_json([woo_product(101, "18.50")], X_WP_Total=101, X_WP_TotalPages=2), "'101'.*'prices.price'"),
    ],
)
def test_pages_that_do_not_add_up_fail_the_source(read, serve, second_page, cause):
    shop = WooCommerce(*map(woo_product, range(1, 102)))
    shop.trouble["?page=2"] = second_page
    with pytest.raises(ScanError, match=cause):
        read("woocommerce", serve(shop).origin)
