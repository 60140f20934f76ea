"""Writes one snapshot into an open transaction."""

from sqlalchemy import Connection, Table, select

from pdtbf.catalog import clock
from pdtbf.catalog.db.bulk import Values, insert_rows, update_rows
from pdtbf.catalog.db.current import latest_snapshot
from pdtbf.catalog.db.tables import catalog_snapshots, products, shops
from pdtbf.catalog.publish.offer_rows import Identity, OfferWriter
from pdtbf.catalog.publish.readings import Entry, Publication
from pdtbf.catalog.publish.summaries import extend_price_charts, summarise
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.settings.schema import Product
from pdtbf.catalog.text import words


def write_draft(connection: Connection, settings: Settings, publication: Publication) -> int:
    """Returns the snapshot's id. Ids have no gaps, so the previous snapshot's is one less."""
    previous, now = latest_snapshot(connection), clock.now()
    snapshot_id = previous.id + 1 if previous else 1
    connection.execute(catalog_snapshots.insert().values(id=snapshot_id, published_at=now))
    taken = [(reading, reading.scan) for reading in publication.readings if reading.scan and not reading.left_out]

    # Two sources may be one shop: two pages of a site, or an alias and its number. The first has the last word.
    shop_rows = {scan.token: {"kind": scan.kind.value, "name": scan.name, "url": scan.url} for _, scan in taken[::-1]}
    shop_ids = _upsert(connection, shops, "token", shop_rows, snapshot_id)
    product_rows = {product.slug: _product_row(product) for product in settings.products}
    product_ids = _upsert(connection, products, "slug", product_rows, snapshot_id)
    entries: dict[Identity, Entry] = {}
    for reading, scan in taken:
        for entry in reading.entries:
            entries.setdefault((shop_ids[scan.token], entry[0].key), entry)

    writer = OfferWriter(connection, snapshot_id, product_ids, now)
    writer.write(entries)
    summarise(connection, snapshot_id)
    extend_price_charts(connection, snapshot_id, settings.fresh_since(now))
    if connection.dialect.name == "postgresql":
        # Autovacuum would get to it within a minute, and until then pages would be planned for the old sizes.
        connection.exec_driver_sql("ANALYZE shops, products, offers, price_steps")

    for reading, scan in taken:
        reading.public_count = sum((shop_ids[scan.token], each.key) in writer.public for each, _ in reading.entries)
    publication.totals = len(entries), sum(verdict is not None for _, verdict in entries.values()), len(writer.public)
    publication.history_rows = len(writer.history)
    publication.departed = list(connection.scalars(select(shops.c.name).where(shops.c.snapshot_id == snapshot_id - 1)))
    return snapshot_id


def _product_row(product: Product) -> Values:
    search_text = "\n".join(" ".join(words(phrase)) for phrase in product.match or ())
    return {"name": product.name, "brand": product.brand, "search_text": search_text, "offer_count": 0, "shop_count": 0}


def _upsert(connection: Connection, table: Table, by: str, rows: dict[str, Values], snapshot_id: int) -> dict[str, int]:
    def stored_ids() -> dict[str, int]:
        return {row[0]: row[1] for row in connection.execute(select(table.c[by], table.c.id))}

    known = stored_ids()
    current = [{by: name, **values, "snapshot_id": snapshot_id} for name, values in rows.items()]
    insert_rows(connection, table, [row for row in current if row[by] not in known])
    update_rows(connection, table, [{"id": known[row[by]], **row} for row in current if row[by] in known])
    return stored_ids()
