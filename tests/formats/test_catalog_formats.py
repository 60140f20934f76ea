"""What an earlier commit stored of a catalog still opens, whole.

The `catalog-vN*` files were written by `write_sample`, run with commit daa66f2 for format 1, which release aa022e4
also writes, and with the commit that added them for format 2. They are never written again.
"""

import contextlib
import gzip
import sqlite3
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import pytest

from pdtbf.catalog import clock, staging
from pdtbf.catalog.db.engines import DatabaseError, Lock
from pdtbf.catalog.db.opening import FORMAT_VERSION, VERSION_TABLE
from pdtbf.catalog.intake.discovery import discover
from pdtbf.catalog.keys import Role
from pdtbf.catalog.terms import Status
from pdtbf.catalog.web.admin_lists import TABS
from tests.catalog.review.desk import admin_page
from tests.catalog.rig import CHALLENGE, Catalog, item
from tests.catalog.shops import Dujiao, Ldxp, dujiao_product, ldxp_goods
from tests.formats.catalogs import assert_nothing_is_lost, stored
from tests.postgres import find_programs

HERE = Path(__file__).parent
WRITTEN_AT = datetime(2026, 1, 1, tzinfo=UTC)


def write_feed(catalog, price):
    catalog.feed("fox", item("a", price=price), item("hidden", price="0.01"), item("raw", "Umbrella 雨伞"))


def passed(catalog):
    claim = catalog.post("/internal/trials/claim", role=Role.DETECTOR).json()
    offer = {"title": "雨伞", "url": None, "price": "1.50", "currency": "CNY", "stock": "in_stock"}
    offers = [offer | {"product_slug": "inkwell-pro", "doubt": None}]
    return {"lease": claim["lease"], "outcome": "success", "read_as": claim["kind"], "raw_count": 1, "offers": offers}


def write_sample(catalog, serve, monkeypatch, version):
    monkeypatch.setattr(clock, "now", lambda: WRITTEN_AT)
    catalog.add_source("ldxp", url=serve(Ldxp(ldxp_goods("k"))).url("/shop/HERON7"))
    for price in ("10", "9.125"):
        write_feed(catalog, price)
        catalog.publish()
    catalog.post("/admin/offers/3/hide", role=Role.ADMIN)
    catalog.post("/reports", {"message": "Too dear", "offer_id": 2})
    catalog.apply("https://shop.example/")
    index = serve({"/shops": serve(Dujiao(dujiao_product("a"))).origin})
    catalog.configure(discovery={"seed_lists": [index.url("/shops")]})
    discover(catalog.settings, catalog.database)
    claim = catalog.post("/internal/detections/claim", role=Role.DETECTOR).json()
    found = {"lease": claim["lease"], "status": "pending_review", "kind": "woocommerce", "url": claim["url"]}
    catalog.post("/internal/detections/1/result", found, Role.DETECTOR)
    catalog.decide(1, "approve", reason="Looks right", ignore_robots=True)
    catalog.post("/internal/trials/1/result", passed(catalog), Role.DETECTOR)
    catalog.decide(1, "undo")
    if catalog.database.is_sqlite:
        for name in ("catalog", "catalog-staging")[: 1 + (version <= staging.FORMAT_VERSION)]:
            with contextlib.closing(sqlite3.connect(catalog.folder / f"{name}.db")) as db:
                db.execute("VACUUM INTO ?", (str(copy := catalog.folder / f"{name}.copy"),))
            (HERE / f"{name}-v{version}.db.gz").write_bytes(gzip.compress(copy.read_bytes()))
    else:
        url = catalog.settings.database.replace("+psycopg", "")
        dump = subprocess.check_output([find_programs() / "pg_dump", "--inserts", "--no-owner", url])
        lines = [line for line in dump.splitlines(keepends=True) if not line.startswith((b"\\", b"--"))]
        (HERE / f"catalog-v{version}.sql.gz").write_bytes(gzip.compress(b"".join(lines)))


def sample(name):
    return gzip.decompress((HERE / f"{name}.gz").read_bytes())


def restore(project, database_url, version):
    staged = sample(f"catalog-staging-v{min(version, staging.FORMAT_VERSION)}.db")
    (project.folder / "catalog-staging.db").write_bytes(staged)
    if database_url.startswith("sqlite"):
        (project.folder / "catalog.db").write_bytes(sample(f"catalog-v{version}.db"))
    else:
        with psycopg.connect(database_url.replace("+psycopg", "")) as connection:
            connection.execute(sample(f"catalog-v{version}.sql"))


@pytest.mark.slow
def test_format_1_migrates_with_every_row_and_is_searched_before_any_publish(project, database_url, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: WRITTEN_AT)
    restore(project, database_url, 1)
    version, before = stored(database_url, project.folder)
    with contextlib.ExitStack() as stack:
        catalog = Catalog(project, database_url, stack)
        migrated, after = stored(database_url, project.folder)
        assert (version, migrated) == ("1", str(FORMAT_VERSION))
        assert_nothing_is_lost(before, after)
        assert [each["lowest_price"] for each in catalog.get("/products?q=直充")["items"]] == ["9.125"]
        for tab in TABS:
            assert admin_page(catalog, f"tab={tab}").text.startswith("Review Sign out")
        assert "now public" in admin_page(catalog, "tab=hidden").press("Show again").said


@pytest.mark.slow
def test_a_newer_database_is_refused_by_each_command_and_left_as_it_is(project, database_url):
    with contextlib.ExitStack() as stack:
        catalog = Catalog(project, database_url, stack)
        catalog.feed("fox", item("a"))
        with catalog.database.writing(Lock.SCHEMA) as connection:
            connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '{FORMAT_VERSION + 1}'")
        before = stored(database_url, project.folder)
        for command in (["publish"], ["serve", "--port", 0], ["approve", 1]):
            said = catalog.command(*command, status=1)
            assert f"has format {FORMAT_VERSION + 1}, and this pdtbf knows formats up to {FORMAT_VERSION}" in said
        assert stored(database_url, project.folder) == before


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_catalog_of_each_format_is_served_and_published_again(project, database_url, serve, monkeypatch, version):
    monkeypatch.setattr(clock, "now", lambda: WRITTEN_AT)
    restore(project, database_url, version)
    # The stand-in's port is another each time.
    url = serve(lambda hit: CHALLENGE).url("/shop/HERON7")
    with contextlib.closing(sqlite3.connect(project.folder / "catalog-staging.db")) as db, db:
        db.execute("UPDATE scans SET source_key = ?", (f"ldxp {url.lower()}",))

    with contextlib.ExitStack() as stack:
        catalog = Catalog(project, database_url, stack)
        assert [(each["key"], each["price"]) for each in catalog.offers()] == [("a", "9.125"), ("k", "138.50")]
        assert [each["price"] for each in catalog.get("/offers/2/history")["items"]] == ["9.125", "10.00"]
        entries = catalog.get(f"/admin/sources?status={'&status='.join(Status)}", Role.ADMIN)
        first = "submitted" if version == 1 else "pending_review"
        assert [(each["id"], each["status"]) for each in entries] == [("1", first), ("c1", "pending_review")]
        if version > 1:
            assert [each["reason"] for each in entries[0]["history"]] == ["Looks right", ""]
            assert entries[0]["trial"]["preview"]["offers"][0]["title"] == "雨伞"
        assert catalog.get("/admin/reports", Role.ADMIN)["items"][0]["offer"]["key"] == "a"
        assert catalog.get("/admin/health", Role.ADMIN)["mail"] == {"pending": 1 if version == 1 else 2}

        catalog.add_source("ldxp", url=url)
        write_feed(catalog, "9.125")
        publication = catalog.publish()
        assert (publication.snapshot_id, publication.totals, catalog.lowest()) == (3, (4, 3, 2), "9.125")
        assert (catalog.count("shops"), catalog.count("raw_products")) == (2, 4)


def test_a_newer_staging_file_is_refused(tmp_path):
    (path := tmp_path / "staging.db").write_bytes(sample("catalog-staging-v1.db"))
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {staging.FORMAT_VERSION + 1}")
    with pytest.raises(DatabaseError, match="Upgrade pdtbf"), staging.open_staging(str(path)):
        pass
