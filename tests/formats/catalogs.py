"""What a catalog's database holds, read with none of pdtbf's code, so that reading it migrates nothing."""

from sqlalchemy import MetaData, Table, create_engine, make_url, select

from pdtbf.catalog.db.opening import VERSION_TABLE

FORMAT_1 = (
    "catalog_snapshots",
    "shops",
    "products",
    "raw_products",
    "offers",
    "offer_history",
    "price_steps",
    "lowest_prices",
    "scan_runs",
    "reports",
    "source_intakes",
    "notification_outbox",
)


def stored(database_url, folder):
    """The format's version, and every row of the tables that format 1 has."""
    url = make_url(database_url)
    engine = create_engine(url.set(database=str(folder / url.database)) if "sqlite" in url.drivername else url)
    try:
        with engine.connect() as connection:

            def rows(name):
                table = Table(name, MetaData(), autoload_with=connection, resolve_fks=False)
                return [dict(row) for row in connection.execute(select(table).order_by(*table.primary_key)).mappings()]

            return rows(VERSION_TABLE)[0]["version_num"], {name: rows(name) for name in FORMAT_1}
    finally:
        engine.dispose()


def assert_nothing_is_lost(before, after):
    for name, rows in before.items():
        assert rows, f"the sample has no {name}, and so shows nothing"
        assert [{column: row[column] for column in rows[0]} for row in after[name]] == rows, name
