"""A catalog in a test's folder, driven in this process or through the real command."""

import json
import threading
from functools import cached_property

import httpx
import yaml
from sqlalchemy import func, select

from pdtbf.catalog.db import tables
from pdtbf.catalog.db.opening import open_database
from pdtbf.catalog.intake.workers import Errand, run_detector
from pdtbf.catalog.keys import Role
from pdtbf.catalog.publish.publisher import publish
from pdtbf.catalog.settings import load_settings
from pdtbf.catalog.web.server import listen, make_server
from tests.sites import Answer

PRODUCTS = [
    {"slug": "inkwell-pro", "name": "Inkwell Pro", "brand": "Inkwell", "match": ["inkwell pro"], "exclude": ["case"]},
    {"slug": "orbit-max", "name": "Orbit Max", "brand": "Orbit"},
]
KEYS = {role: f"the-key-of-the-{role.name.lower()}" for role in Role}
CHALLENGE = Answer("<!doctype html><html><title>Just a moment...</title><script>go()</script></html>")


def bearer(role):
    return {"Authorization": f"Bearer {KEYS[role]}"} if role else {}


def as_json(value, status=200, **headers):
    headers = {name.replace("_", "-"): each for name, each in headers.items()}
    return Answer(json.dumps(value), status, {"Content-Type": "application/json", **headers})


def item(key, name="Inkwell Pro", price="10.00", **more):
    return {"id": key, "name": name, "url": f"https://shop.example/{key}", "price": price, "stock": 5, **more}


class Catalog:
    def __init__(self, project, database_url, stack):
        self.project = project
        self.folder = project.folder
        self.keys = dict(KEYS)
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

    @cached_property
    def url(self):
        """Of the service, which runs on a thread of this process from the first time that this is asked for."""
        listener, url = listen("127.0.0.1", 0)
        server = make_server(self.settings, self.database, self.keys)
        threading.Thread(target=server.run, args=([listener],), daemon=True).start()
        self._stack.callback(setattr, server, "should_exit", True)
        return url

    @cached_property
    def http(self):
        return self._stack.enter_context(httpx.Client(base_url=self.url, timeout=60, verify=False, trust_env=False))

    def get(self, path, role=None):
        reply = self.http.get(f"/api/v1{path}", headers=bearer(role))
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, path, body=None, role=None):
        headers = {"Content-Type": "application/json", **bearer(role)}
        return self.http.post(f"/api/v1{path}", content=json.dumps(body or {}), headers=headers)

    def apply(self, url, contact="owner@shop.example"):
        reply = self.post("/shop-requests", {"shop_url": url, "contact": contact})
        assert reply.status_code == 202, reply.text

    def errand(self, role):
        return Errand(self.url, KEYS[role], once=True, stop=threading.Event())

    def detect(self):
        run_detector(self.settings, self.errand(Role.DETECTOR))

    def decide(self, source_id, decision, **body):
        reply = self.post(f"/admin/sources/{source_id}/{decision}", body, Role.ADMIN)
        assert reply.status_code == 200, reply.text
        return reply.json()["status"]

    def mail_to(self, recipient="owner@shop.example"):
        return [row for row in self.rows("notification_outbox") if row.recipient == recipient]

    def statuses(self):
        return [row.status for row in self.rows("source_intakes")]

    def offers(self, slug="inkwell-pro"):
        return self.get(f"/products/{slug}/offers")["items"]

    def lowest(self, slug="inkwell-pro"):
        return self.get(f"/products/{slug}")["lowest_price"]
