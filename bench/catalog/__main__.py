"""Times the real commands against a real database, with the feeds fetched over loopback."""

import argparse
import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

import httpx
import yaml
from sqlalchemy import create_engine, func, select

from bench.catalog.feeds import PRODUCTS, SHOPS, feed, products, rare_words
from bench.errors import BenchError
from bench.markdown import table
from bench.program import run_program
from bench.tools import commit_named, folder_with_commit
from bench.vitals import family_cpu_s, require_proc
from pdtbf.catalog.db.tables import offer_history
from pdtbf.catalog.settings import load_settings
from tests.commands import Project, served_at
from tests.postgres import REMEDY, Postgres, find_programs
from tests.sites import Answer, Site

PUBLISH_TARGET_S = 60
PAGE_TARGET_MS = 100
# Each search, and the least and most products that it must find. A quick answer is worth nothing if it is wrong.
SEARCHES = {
    "brand7 tool": (PRODUCTS // 40, PRODUCTS // 4),
    **dict.fromkeys(rare_words(0, 0), (1, 3)),
    **dict.fromkeys(("licences", "正版", "tool licence family plans 年卡"), (PRODUCTS // 2, PRODUCTS)),
}
PAGES = (
    *("/", "/?sort=price&in_stock=true", "/?page=20", "/api/v1/products"),
    *(f"/?q={search.replace(' ', '+')}" for search in SEARCHES),
    *("/products/tool-100", "/products/tool-0", "/products/tool-0?in_stock=true&currency=CNY&page=2"),
)


class Catalog:
    """One version of pdtbf, with a database of its own."""

    def __init__(self, stack, site, is_sqlite, code=None):
        self.name = "baseline" if code else "this"
        self.project = stack.enter_context(Project(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        self.project.env |= {"PYTHONPATH": str(code)} if code else {}
        postgres = None if is_sqlite else stack.enter_context(Postgres())
        self._servers = [postgres.pid] if postgres else []
        self._stack = stack
        config = {
            "database": postgres.new_database() if postgres else "sqlite:///catalog.db",
            "allow_private": True,
            "sources": [{"kind": "merchant_json", "url": site.url(f"/{shop}")} for shop in range(SHOPS)],
            "products": products(),
            "delivery_forms": [{"name": "trial", "match": ["trial"], "comparable": False}],
        }
        (self.project.folder / "catalog.yaml").write_text(yaml.safe_dump(config))

    def history_rows(self):
        """Not through open_database, which would migrate the baseline's."""
        engine = create_engine(load_settings(self.project.folder / "catalog.yaml").database)
        self._stack.callback(engine.dispose)
        with engine.connect() as connection:
            return connection.scalar(select(func.count()).select_from(offer_history))

    def serve(self):
        server = self.project.start("catalog", "serve", "--port", 0)
        self._servers.append(server.pid)
        self.client = self._stack.enter_context(httpx.Client(base_url=served_at(server), timeout=60))
        # Wakes the server without touching the database or a template.
        self.client.get("/static/icon.svg")

    def servers_cpu_s(self):
        """Of the web server and PostgreSQL."""
        return sum(map(family_cpu_s, self._servers))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offers", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=100, help="how often each page is asked for")
    parser.add_argument("--sqlite", action="store_true", help="use SQLite instead of PostgreSQL")
    parser.add_argument("--baseline", metavar="COMMIT", help="also measure this commit, turn by turn")
    options = parser.parse_args()
    require_proc()
    if not options.sqlite and not find_programs():
        raise BenchError(REMEDY)
    versions = [None, folder_with_commit(commit_named(options.baseline))] if options.baseline else [None]
    with contextlib.ExitStack() as stack:
        site = stack.enter_context(Site({}))
        catalogs = [Catalog(stack, site, options.sqlite, code) for code in versions]
        misses = measure_publishing(catalogs, site, options.offers // SHOPS)
        misses += measure_pages(catalogs, max(options.requests, 2))
        check_answers(catalogs[0].client, options.offers // SHOPS * SHOPS)
    if misses:
        raise BenchError("missed: " + "; ".join(misses))


def measure_publishing(catalogs, site, shop_size):
    offers, rows, misses, stored = shop_size * SHOPS, [], [], dict.fromkeys(catalogs, 0)
    for name, raise_by, expected in (("first", 0, offers), ("unchanged", 0, 0), ("every price changed", 1, offers)):
        headers = {"Content-Type": "application/json"}
        site.pages |= {f"/{shop}": Answer(feed(shop, shop_size, raise_by), 200, headers) for shop in range(SHOPS)}
        for catalog in catalogs:
            cpu_before_s, began = catalog.servers_cpu_s(), time.monotonic()
            with open(os.devnull, "w") as nowhere:
                publisher = catalog.project.start("catalog", "publish", stdout=nowhere)
            _, status, usage = os.wait4(publisher.pid, 0)
            seconds = time.monotonic() - began
            if status:
                raise BenchError(f"the publish failed:\n{publisher.said}")
            cpu_s = usage.ru_utime + usage.ru_stime + catalog.servers_cpu_s() - cpu_before_s
            added = catalog.history_rows() - stored[catalog]
            stored[catalog] += added
            rows.append(
                [name, catalog.name, f"{seconds:.1f}", f"{cpu_s:.1f}", f"{added:,}", f"{usage.ru_maxrss >> 10}"]
            )
            if catalog is catalogs[0] and (seconds >= PUBLISH_TARGET_S or added != expected):
                misses.append(f"{name} publish took {seconds:.1f} s and added {added:,} history rows")
    print(table([["Publish", "Version", "Seconds", "CPU", "History rows added", "Peak MB"], *rows]), end="\n\n")
    return misses


def measure_pages(catalogs, requests):
    rows, misses = [], []
    for catalog in catalogs:
        catalog.serve()
    for path in PAGES:
        times = {catalog: [] for catalog in catalogs}
        cpu_before_s = {catalog: catalog.servers_cpu_s() for catalog in catalogs}
        for catalog in catalogs * requests:
            times[catalog].append(catalog.client.get(path).raise_for_status().elapsed.total_seconds() * 1000)
        for catalog, ms in times.items():
            slow = statistics.quantiles(ms, n=20)[-1]
            cpu_ms = (catalog.servers_cpu_s() - cpu_before_s[catalog]) * 1000 / requests
            figures = ms[0], statistics.median(ms), slow, cpu_ms
            rows.append([f"`{path}`", catalog.name, *(f"{each:.0f}" for each in figures)])
            if catalog is catalogs[0] and slow >= PAGE_TARGET_MS:
                misses.append(f"{path} took {slow:.0f} ms")
    print(table([["Page", "Version", "First, ms", "Median", "95th percentile", "Mean CPU"], *rows]))
    return misses


def check_answers(client, offers):
    pages = (client.get("/api/v1/products", params={"per_page": 500, "page": n}).json() for n in (1, 2))
    if (served := sum(each["offer_count"] for page in pages for each in page["items"])) != offers:
        raise BenchError(f"the catalog serves {served:,} offers, not {offers:,}")
    for search, (least, most) in SEARCHES.items():
        found = client.get("/api/v1/products", params={"q": search}).json()["total"]
        # With fewer offers, fewer products have one.
        if not (least if offers >= 100 * PRODUCTS else 1) <= found <= most:
            raise BenchError(f"the search for {search!r} found {found:,} products")


if __name__ == "__main__":
    run_program(main)
