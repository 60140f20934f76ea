import hashlib
from decimal import Decimal

import pytest

from pdtbf.catalog.listings import ScanError
from tests.catalog.rig import as_json, item
from tests.sites import Answer


def test_aliases_defaults_and_identity(read, serve):
    items = [
        {"sku": 7, "product_name": "A", "product_url": "https://fox.example/a", "price": 19.99, "stock_count": "6"},
        "not an item",
        {"name": "B", "url": "https://fox.example/b", "currency": "usd", "stock": 4, "status": "Sold out"},
        {
            "id": "c",
            "name": "C",
            "url": "https://fox.example/c",
            "price": "0.1",
            "status": "new",
            "auto_delivery": True,
        },
    ]
    site = serve({"/feed": as_json({"shop": {"name": "Fox", "token": "16688-S1"}, "items": items})})
    scan = read("merchant_json", url := site.url("/feed"))
    assert (scan.name, scan.token) == ("Fox", "merchant-json-" + hashlib.sha256(url.encode()).hexdigest()[:24])
    assert [(each.key, each.price, each.currency, each.stock, each.stock_count) for each in scan.listings] == [
        ("7", Decimal("19.99"), "CNY", "in_stock", 6),
        ("https://fox.example/b", None, "USD", "out_of_stock", None),
        ("c", Decimal("0.1"), "CNY", "unknown", None),
    ]
    assert "skipped 1 item" in scan.note


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("price", each) for each in ("1,299", "¥88", -1, True, float("nan"), 1e300, [5])),
        *(("url", each) for each in ("javascript:alert(1)", "/p/1", "https://a.example/#x", "https://u:p@a.example/")),
        *(("name", " "), ("name", {"en": "x"}), ("currency", "BTC")),
    ],
)
def test_a_malformed_item_is_refused_with_its_field(read, serve, field, value):
    site = serve({"/feed": as_json([item("good"), item("bad") | {field: value}])})
    with pytest.raises(ScanError, match=rf"^item 2 \('bad'\): field '{field}' is .*; \w"):
        read("merchant_json", site.url("/feed"))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (as_json([item("a"), item("a")]), r"item 2 \('a'\): field 'id'.*earlier item"),
        (as_json({"products": []}), "field 'items' is missing"),
        (as_json([[item("a")]]), "no object"),
        (Answer('[{"id": 1,}]'), "line 1, column 1[01]"),
        (Answer("[" * 100_000), "nesting"),
        (Answer('["é"]'.encode("latin-1")), "UTF-8"),
        (Answer("[]", headers={"Content-Type": "text/plain"}), "application/json"),
    ],
)
def test_a_malformed_feed_is_refused(read, serve, answer, cause):
    with pytest.raises(ScanError, match=cause):
        read("merchant_json", serve({"/feed": answer}).url("/feed"))


def test_the_command_names_the_source_the_item_and_the_field(catalog):
    catalog.feed("fox", item("a"), item("orbit-1m", price="88 yuan"))
    said = catalog.command("publish", status=1)
    assert "merchant_json fox.json failed (parse_error): item 2 ('orbit-1m'): field 'price' is '88 yuan'; use" in said
    assert catalog.count("catalog_snapshots") == 0
    catalog.feed("fox", item("a"), item("b", "Umbrella"))
    assert catalog.command("publish").splitlines()[-1].split() == ["2", "1", "1", "merchant_json", "fox.json"]


def test_a_feeds_key_is_neither_shown_nor_stored_nor_part_of_its_identity(catalog, serve, monkeypatch):
    site = serve(lambda hit: as_json([item("a")]) if "s3cret" in hit.path else None)
    for key, status in (("s3cret-one", 0), ("s3cret-two", 0), ("revoked-key", 1)):
        monkeypatch.setenv("FEED_KEY", key)
        catalog.add_source("merchant_json", url=site.url("/${FEED_KEY}/feed.json"))
        said = catalog.project.start("catalog", "publish", env={"FEED_KEY": key}).finish(status)
        assert key not in said + repr([catalog.published_tables(), catalog.rows("scan_runs")])
    assert catalog.count("shops") == 1
