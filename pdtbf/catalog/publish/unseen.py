"""What a scan may have missed stays as it was last seen, and so goes stale instead of vanishing."""

import msgspec
from sqlalchemy import select

from pdtbf.base.wording import counted
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.db.tables import raw_products, shops
from pdtbf.catalog.listings import Listing, Scan


def keep_the_unseen(database: Database, scans: list[Scan]) -> None:
    last_published = select(raw_products).join(shops).where(raw_products.c.snapshot_id == shops.c.snapshot_id)
    for scan in scans:
        if not scan.is_partial and not scan.silent_pages:
            continue
        # By any of the shop's sources: an old price must never stand in for one that was just read.
        seen = {each.key for other in scans if other.token == scan.token for each in other.listings} | scan.delisted
        with database.reading() as connection:
            rows = connection.execute(last_published.where(shops.c.token == scan.token))
            kept = [row for row in rows if row.key not in seen and (scan.is_partial or row.page in scan.silent_pages)]
        scan.listings += map(_listing_of, kept)
        if kept and not scan.is_partial:
            note = (
                f"kept the last price of {counted(len(kept), 'listing')} whose page now shows none, as {kept[0].page}."
            )
            scan.note = f"{scan.note} {note}".strip()


def _listing_of(row: AnyRow) -> Listing:
    """Fields that are not stored take their defaults. msgspec refuses SQLAlchemy's own kind of string as a key."""
    return msgspec.convert({str(name): value for name, value in row._asdict().items()}, Listing)
