"""A catalog in a test's folder, driven in this process or through the real command."""

import json

import yaml
from sqlalchemy import func, select

from pdtbf.catalog.db import tables
from pdtbf.catalog.db.opening import open_database
from pdtbf.catalog.publish.publisher import publish
from pdtbf.catalog.settings import load_settings
from tests.sites import Answer

PRODUCTS = [
    {"slug": "inkwell-pro", "name": "Inkwell Pro", "brand": "Inkwell", "match": ["inkwell pro"], "exclude": ["case"]},
    {"slug": "orbit-max", "name": "Orbit Max", "brand": "Orbit"},
]
CHALLENGE = Answer("<!doctype html><html><title>Just a moment...</title><script>go()</script></html>")


def as_json(value, status=200, **headers):
    headers = {name.replace("_", "-"): each for name, each in headers.items()}
    return Answer(json.dumps(value), status, {"Content-Type": "application/json", **headers})


def item(key, name="Inkwell Pro", price="10.00", **more):
    return {"id": key, "name": name, "url": f"https://shop.example/{key}", "price": price, "stock": 5, **more}


class Catalog:
    def __init__(self, project, database_url, stack):
        self.project = project
        self.folder = project.folder
        self._stack = stack
        self.config = {
            "database": database_url,
            "allow_private": True,
            "fetch": {"retries": 0},
            "products": PRODUCTS,
            "delivery_forms": [{"name": "trial", "match": ["trial", "试用"], "comparable": False}],
            "sources": [],
        }
        self.configure()
        self.database = stack.enter_context(open_database(self.settings.database))

    def configure(self, **changes):
        self.config |= changes
        (self.folder / "catalog.yaml").write_text(yaml.safe_dump(self.config, allow_unicode=True))
        self.settings = load_settings(self.folder / "catalog.yaml")

    def add_source(self, kind, **settings):
        if (source := {"kind": kind, **settings}) not in self.config["sources"]:
            self.configure(sources=[*self.config["sources"], source])

    def feed(self, shop, *items):
        """Writes a shop's feed, and makes it a source."""
        (self.folder / f"{shop}.json").write_text(json.dumps({"shop": {"name": shop}, "items": items}))
        self.add_source("merchant_json", file=f"{shop}.json")

    def publish(self, *, succeeds=True, **options):
        publication = publish(self.settings, self.database, **options)
        assert (publication.snapshot_id is not None) == succeeds, [each.error for each in publication.readings]
        return publication

    def command(self, *arguments, status=0):
        return self.project.output("catalog", *map(str, arguments), status=status)

    def rows(self, table):
        table = getattr(tables, table)
        with self.database.reading() as connection:
            return connection.execute(select(table).order_by(*table.primary_key)).all()

    def count(self, table):
        with self.database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(getattr(tables, table)))

    def published_tables(self):
        names = ("catalog_snapshots", "shops", "products", "raw_products", "offers", "offer_history", "price_steps")
        return {name: self.rows(name) for name in names}

    def get(self, path):
        from pdtbf.catalog.reading import groups, offers, products
        from pdtbf.catalog.reading.view import Paging, open_view

        parts = path.strip("/").split("/")
        with open_view(self.database, self.settings) as view:
            if parts == ["products"]:
                found = products.list_products(view, products.ProductFilter(), Paging())
            elif parts[0] == "shops":
                found = offers.find_shop(view, parts[1], Paging())
            else:
                row = products.find_product(view, parts[1])
                found = products.describe_products(view, [row])[0]
                if len(parts) > 2:
                    lister = offers.product_offers if parts[2] == "offers" else groups.product_groups
                    found = lister(view, row.id, found.currency, offers.OfferFilter(), Paging())
            return found.model_dump(mode="json")

    def offers(self, slug="inkwell-pro"):
        return self.get(f"/products/{slug}/offers")["items"]

    def lowest(self, slug="inkwell-pro"):
        return self.get(f"/products/{slug}")["lowest_price"]
