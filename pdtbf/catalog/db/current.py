"""The one definition of which offers the public sees, and of which count towards a lowest price."""

from sqlalchemy import ColumnElement, Connection, select

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.tables import catalog_snapshots, offers
from pdtbf.catalog.terms import Stock


def latest_snapshot(connection: Connection) -> AnyRow | None:
    """A draft is never committed, so every snapshot that can be seen was published."""
    return connection.execute(select(catalog_snapshots).order_by(catalog_snapshots.c.id.desc()).limit(1)).first()


def is_public(snapshot_id: int) -> ColumnElement[bool]:
    return (offers.c.snapshot_id == snapshot_id) & offers.c.doubt.is_(None) & ~offers.c.hidden


# While it is also public and fresh.
SETS_A_PRICE = offers.c.comparable & (offers.c.stock == Stock.IN_STOCK.value)
