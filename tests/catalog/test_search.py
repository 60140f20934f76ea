"""Search, on each database's own index."""

from urllib.parse import quote

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, make_url, select

from pdtbf.catalog import clock
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.opening import MIGRATIONS, open_database
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish import draft
from pdtbf.catalog.ranking import read_ranking
from pdtbf.catalog.reading.products import ProductFilter, list_products
from pdtbf.catalog.reading.view import Paging, open_view
from pdtbf.catalog.search.index import search_terms
from pdtbf.catalog.search.terms import MAX_SEARCH_WORDS, sought_words
from tests.catalog.rig import item

NAMES = {
    "kettle": "Kettle",
    "descaler": "Acme Kettle Descaler",
    "mug": "Camp Mug",
    "press": "Café Press",
    "jeans": "Levi's 501 Jeans",
    "shirt": "Plain T-Shirt",
    "polo": "Polo Tshirts",
    "knife": "Søren Knife",
    "cells": "AA Batteries",
    "tyre": "Car Tyre",
    "phone": "iPhone 15",
    "s24": "Galaxy S24",
    "s24-plus": "Galaxy S24+",
    "pot": "不锈钢电热水壶",
    "map": "上海地图",
    "tea": "Чай Ёлка",
    "coat": "A.P.C. Coat",
    "boots": "L.L.Bean Boots",
    "flask": "Flask 1,000 ml",
    "jug": "Big Jug 1000ml",
}
FOUND = {
    "kettles": ["kettle", "descaler", "mug"],
    "KETT": ["kettle", "descaler", "mug"],
    "kettle descalers": ["descaler"],
    "cafe": ["press"],
    "cafe\u0301 presses": ["press"],
    "kéttle acme": ["descaler"],
    "levis": ["jeans"],
    "levi\u2019s jean": ["jeans"],
    "tshirt": ["polo", "shirt"],
    "t-shirts": ["shirt", "polo"],
    "t shirt": ["shirt", "polo"],
    "soren knives": ["knife"],
    "battery": ["cells"],
    "cart": [],
    "phone": ["phone"],
    "i-phone15": ["phone"],
    "galaxy s24": ["s24", "s24-plus"],
    "galaxy s24+": ["s24-plus", "s24"],
    "acme + kettle": ["descaler"],
    "enamel": ["mug"],
    "mug enamelled 0.5": ["mug"],
    "enamel jeans": [],
    "denim": ["jeans"],
    "水壶": ["pot"],
    "壶": ["pot"],
    "不锈钢水壶": ["pot"],
    "钢水壶": ["pot"],
    "水壶 家用": ["pot"],
    "上海": ["map"],
    "海上": [],
    "елка": ["tea"],
    "apc": ["coat"],
    "a.p.c coats": ["coat"],
    "llbean": ["boots"],
    "flask 1000ml": ["flask"],
    "jug 1,000 ml": ["jug"],
    "???": [],
    "+": [],
    'kettle" OR "mug': [],
    "(kettle*) & !'mug':* \\": ["mug"],
}


def found(catalog, search, more=""):
    return [product["slug"] for product in catalog.get(f"/products?q={quote(search)}{more}")["items"]]


@pytest.mark.slow
def test_search_is_blind_to_accents_plurals_and_punctuation_and_puts_the_best_first(either):
    products = [{"slug": slug, "name": name} for slug, name in NAMES.items()]
    products[4]["match"] = ["denim"]
    products[0]["match"] = ["one kettle"]
    either.configure(products=products)
    either.feed("fox", item("a", "Camp Mug, enamelled, 0.5 l, fits on kettles"), item("b", "不锈钢电热水壶家用大容量"))
    either.publish()
    assert {search: found(either, search) for search in FOUND} == FOUND
    assert found(either, "kettles", "&sort=name") == ["mug", "descaler", "kettle"]
    assert found(either, "kettles", "&sort=price&in_stock=true") == ["mug"]
    assert either.get("/products?q=kettles&per_page=1")["total"] == 3
    assert len(found(either, " ")) == len(NAMES)
    assert found(either, "壶" * 200) == []


def test_search_knows_only_public_offers_and_forgets_a_hidden_one_at_once(either):
    doubted = item("c", "Inkwell Pro + Orbit Max bundle")
    either.feed("fox", item("a", "Inkwell Pro amber gift"), item("b", "Inkwell Pro teal gift"), doubted)
    either.publish()

    def known():
        return [word for word in ("amber", "teal", "gift", "bundle", "ochre", "orbit") if found(either, word)]

    assert known() == ["amber", "teal", "gift", "orbit"]
    either.post("/admin/offers/1/hide", role=Role.ADMIN)
    assert known() == ["teal", "gift", "orbit"]
    either.publish()
    assert known() == ["teal", "gift", "orbit"]
    either.post("/admin/offers/1/approve", role=Role.ADMIN)
    assert known() == ["amber", "teal", "gift", "orbit"]
    either.feed("fox", item("a", "Inkwell Pro ochre"))
    either.configure(products=either.config["products"][:1])
    either.publish()
    assert known() == ["ochre"]


def test_search_does_not_see_a_draft(either, monkeypatch):
    either.feed("fox", item("a", "Inkwell Pro amber"))
    either.publish()
    either.feed("fox", item("a", "Inkwell Pro teal"))
    seen = []

    def look_and_die(*_):
        seen.append((found(either, "amber"), found(either, "teal")))
        raise KeyboardInterrupt

    monkeypatch.setattr(draft, "extend_price_charts", look_and_die)
    with pytest.raises(KeyboardInterrupt):
        either.publish()
    assert seen == [(found(either, "amber"), found(either, "teal"))] == [(["inkwell-pro"], [])]


def test_a_product_with_more_terms_than_one_row_holds_is_found_by_any_two(either):
    codes = [f"{a}{b}{c}x" for a in "abcdef" for b in "abcdef" for c in "abcdefgh"]
    either.feed("fox", *(item(code, f"Inkwell Pro {code}") for code in codes))
    either.publish()
    with either.database.reading() as connection:
        assert len(connection.execute(select(search_terms)).all()) > 6
    assert found(either, f"{codes[0]} {codes[-1]}") == ["inkwell-pro"]


def test_a_database_of_format_1_is_searched_and_ranked_before_its_next_publish(database_url, catalog):
    database_url = database_url.replace("catalog.db", "old.db")
    with Database(make_url(database_url)) as old, old.writing(Lock.SCHEMA) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "1")
        (tables := MetaData()).reflect(connection)
        row = {"id": 1, "snapshot_id": 1, "shop_id": 1, "product_id": 1, "comparable": True, "hidden": False}
        row |= dict.fromkeys(("published_at", "observed_at"), clock.now()) | {"offer_count": 1, "shop_count": 1}
        row |= {"slug": "pot", "name": "Café Pot", "search_text": "café pot 水 壶", "title": "Café Pot, enamel"}
        for name in ("catalog_snapshots", "shops", "products", "raw_products", "offers"):
            values = {each.name: row.get(each.name, "x") for each in tables.tables[name].c if not each.nullable}
            connection.execute(tables.tables[name].insert().values(values))
    with open_database(database_url) as database, open_view(database, catalog.settings) as view:
        totals = [list_products(view, ProductFilter(q), Paging()).total for q in ("cafe", "水壶", "enamel", "mug")]
        assert [each.id for each in read_ranking(view.connection, 1).offers] == [1]
    assert totals == [1, 1, 1, 0]


def test_a_long_search_is_cut():
    assert len(sought_words("word " * 40)) == MAX_SEARCH_WORDS
