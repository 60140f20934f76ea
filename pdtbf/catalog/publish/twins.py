"""A listing keeps the key that it is stored under, and with it its history and whether it is hidden.

Products that share a sku are told apart by their names, so the key that a scan gives one depends on what else it saw.
"""

from collections import defaultdict

from sqlalchemy import select

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.db.tables import raw_products, shops
from pdtbf.catalog.listings import Listing, Scan


def keep_stored_keys(database: Database, scan: Scan) -> None:
    families: dict[str, list[Listing]] = defaultdict(list)
    for listing in scan.listings:
        if listing.stem:
            families[listing.stem].append(listing)
    if not families:
        return
    r, stored = raw_products.c, defaultdict(list)
    query = select(r.key, r.name, r.url, (r.snapshot_id == shops.c.snapshot_id).label("is_listed"))
    query = query.join_from(raw_products, shops).where(shops.c.token == scan.token)
    with database.reading() as connection:
        for row in connection.execute(query.order_by(r.snapshot_id, r.id)):
            stem = row.key
            while stem and stem not in families:
                stem = stem.rpartition("#")[0]
            stored[stem].append(row)
    for stem, family in families.items():
        _match(family, stored[stem])


def _match(family: list[Listing], oldest_first: list[AnyRow]) -> None:
    """By name, or else, as one that was renamed, by a link or a stem that leaves no choice."""
    by_name = {row.name: row.key for row in oldest_first}
    keys = {place: by_name.pop(each.name) for place, each in enumerate(family) if each.name in by_name}
    taken = set(keys.values())
    missed: dict[str | None, list[str]] = defaultdict(list)
    listed = [row for row in oldest_first if row.is_listed]
    for row in listed:
        if row.key not in taken:
            missed[row.url].append(row.key)
    unknown: dict[str | None, list[int]] = defaultdict(list)
    for place, listing in enumerate(family):
        if place not in keys:
            unknown[listing.url].append(place)
    keys |= {places[0]: missed[url][0] for url, places in unknown.items() if len(places) == len(missed[url]) == 1}
    if not keys and len(family) == len(listed) == 1:
        keys[0] = listed[0].key
    taken = set(keys.values())
    for place, listing in enumerate(family):
        # A newcomer may bear the name that is in a renamed one's key.
        while place not in keys and listing.key in taken:
            listing.key += "#"
        listing.key = keys.get(place, listing.key)
        taken.add(listing.key)
