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
from sqlalchemy import func, select

from bench.catalog.feeds import SHOPS, feed, products
from bench.errors import BenchError
from bench.markdown import table
from bench.program import run_program
from pdtbf.catalog.db.opening import open_database
from pdtbf.catalog.db.tables import offer_history
from pdtbf.catalog.settings import load_settings
from tests.commands import Project, served_at
from tests.postgres import REMEDY, Postgres, find_programs
from tests.sites import Answer, Site

PUBLISH_TARGET_S = 60
PAGE_TARGET_MS = 100
REQUESTS = 100
PRODUCT_LISTS = ("/", "/?sort=price&in_stock=true", "/?q=brand7+tool&currency=CNY", "/?page=20", "/api/v1/products")
OTHER_PAGES = ("/products/tool-100", "/products/tool-0", "/static/icon.svg")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--offers", type=int, default=100_000)
    parser.add_argument("--sqlite", action="store_true", help="use SQLite instead of PostgreSQL")
    options = parser.parse_args()
    if not options.sqlite and not find_programs():
        raise BenchError(REMEDY)
    with contextlib.ExitStack() as stack:
        project = stack.enter_context(Project(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        site = stack.enter_context(Site({}))
        config = {
            "database": "sqlite:///catalog.db" if options.sqlite else stack.enter_context(Postgres()).new_database(),
            "allow_private": True,
            "sources": [{"kind": "merchant_json", "url": site.url(f"/{shop}")} for shop in range(SHOPS)],
            "products": products(),
            "delivery_forms": [{"name": "trial", "match": ["trial"], "comparable": False}],
        }
        (project.folder / "catalog.yaml").write_text(yaml.safe_dump(config))
        misses = measure_publishing(project, site, options.offers // SHOPS)
        misses += measure_pages(project, options.offers // SHOPS * SHOPS)
    if misses:
        raise BenchError("missed: " + "; ".join(misses))


def measure_publishing(project, site, shop_size):
    offers, rows, misses, first_s, stored = shop_size * SHOPS, [], [], None, 0
    for name, raise_by, expected in (("first", 0, offers), ("unchanged", 0, 0), ("every price changed", 1, offers)):
        headers = {"Content-Type": "application/json"}
        site.pages |= {f"/{shop}": Answer(feed(shop, shop_size, raise_by), 200, headers) for shop in range(SHOPS)}
        began = time.monotonic()
        with open(os.devnull, "w") as nowhere:
            publisher = project.start("catalog", "publish", stdout=nowhere)
        _, status, usage = os.wait4(publisher.pid, 0)
        seconds = time.monotonic() - began
        if status:
            raise BenchError(f"the publish failed:\n{publisher.said}")
        with open_database(load_settings(project.folder / "catalog.yaml").database) as db, db.reading() as connection:
            added = connection.scalar(select(func.count()).select_from(offer_history)) - stored
        stored, first_s = stored + added, first_s or seconds
        rows.append([name, f"{seconds:.1f}", f"{seconds / first_s:.2f}", f"{added:,}", f"{usage.ru_maxrss >> 10}"])
        if seconds >= PUBLISH_TARGET_S or added != expected:
            misses.append(f"{name} publish took {seconds:.1f} s and added {added:,} history rows")
    print(table([["Publish", "Seconds", "Of the first", "History rows added", "Peak MB"], *rows]), end="\n\n")
    return misses


def measure_pages(project, offers):
    server = project.start("catalog", "serve", "--port", 0)
    url = served_at(server)
    rows, misses = [], []
    with httpx.Client(base_url=url, timeout=60) as client:
        # Wakes the server without touching the database or a template.
        client.get("/static/icon.svg")
        for path in (*PRODUCT_LISTS, *OTHER_PAGES):
            times = [client.get(path).raise_for_status().elapsed.total_seconds() * 1000 for _ in range(REQUESTS)]
            slow = statistics.quantiles(times, n=20)[-1]
            rows.append([f"`{path}`", *(f"{each:.0f}" for each in (times[0], statistics.median(times), slow))])
            if path in PRODUCT_LISTS and slow >= PAGE_TARGET_MS:
                misses.append(f"{path} took {slow:.0f} ms")
        pages = (client.get("/api/v1/products", params={"per_page": 500, "page": n}).json() for n in (1, 2))
        if (served := sum(each["offer_count"] for page in pages for each in page["items"])) != offers:
            raise BenchError(f"the catalog serves {served:,} offers, not {offers:,}")
    print(table([["Page", "First, ms", "Median", "95th percentile"], *rows]))
    return misses


if __name__ == "__main__":
    run_program(main)
