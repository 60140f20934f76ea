"""Brings `raw_products`, `offers` and `offer_history` in line with what was read.

Ids are chosen here, which is safe because only the publisher whose turn it is adds such rows.
"""

import itertools
from collections import defaultdict
from datetime import datetime

import msgspec
import xxhash
from sqlalchemy import Connection, Table, select

from pdtbf.catalog.classifier import Verdict
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.bulk import Values, insert_rows, update_ids, update_rows
from pdtbf.catalog.db.tables import offer_history, offers, raw_products
from pdtbf.catalog.listings import Listing
from pdtbf.catalog.publish.readings import Entry
from pdtbf.catalog.terms import Stock

# A shop's id, and the key of one of its products.
Identity = tuple[int, str]

_HISTORY_COLUMNS = ("product_id", "title", "price", "currency", "stock", "stock_count")
_encode = msgspec.json.Encoder().encode


class _Changes:
    """One table's rows, by what must happen to them."""

    def __init__(self, table: Table, snapshot_id: int) -> None:
        self._table = table
        self._snapshot_id = snapshot_id
        self._new: list[Values] = []
        self._changed: list[Values] = []
        self._same: dict[datetime | None, list[int]] = defaultdict(list)

    def put(self, row_id: int, values: Values, observed_at: datetime | None, known: AnyRow | None) -> bool:
        """Returns whether the row is new or differs."""
        digest = xxhash.xxh3_128_hexdigest(_encode(values))
        if known is not None and known.digest == digest:
            self._same[observed_at].append(row_id)
            return False
        row = {"id": row_id, **values, "digest": digest, "observed_at": observed_at, "snapshot_id": self._snapshot_id}
        (self._new if known is None else self._changed).append(row)
        return True

    def write(self, connection: Connection) -> None:
        insert_rows(connection, self._table, self._new)
        update_rows(connection, self._table, self._changed)
        for observed_at, ids in self._same.items():
            update_ids(connection, self._table, ids, {"observed_at": observed_at, "snapshot_id": self._snapshot_id})


class OfferWriter:
    def __init__(self, connection: Connection, snapshot_id: int, product_ids: dict[str, int], now: datetime) -> None:
        self._connection = connection
        self._snapshot_id = snapshot_id
        self._product_ids = product_ids
        self._now = now
        self._raw = _Changes(raw_products, snapshot_id)
        self._offers = _Changes(offers, snapshot_id)
        self._no_longer_approved: list[int] = []
        self.history: list[Values] = []
        self.public: set[Identity] = set()

    def write(self, entries: dict[Identity, Entry]) -> None:
        execute, r, o = self._connection.execute, raw_products.c, offers.c
        known_raw = {(row.shop_id, row.key): row for row in execute(select(r.id, r.shop_id, r.key, r.digest))}
        known_offers = select(o.id, o.digest, o.snapshot_id, o.hidden, o.approved_as, o.fingerprint)
        unmet = {row.id: row for row in execute(known_offers)}
        new_ids = itertools.count(max((row.id for row in known_raw.values()), default=0) + 1)
        for identity, (listing, verdict) in entries.items():
            known = known_raw.get(identity)
            row_id = next(new_ids) if known is None else known.id
            self._raw.put(row_id, _raw_values(identity[0], listing), listing.observed_at, known)
            if verdict is not None:
                self._put_offer(row_id, identity, listing, verdict, unmet.pop(row_id, None))
        # Table by table: PostgreSQL plans a foreign key's check once, for the size that the other table has then.
        self._raw.write(self._connection)
        self._offers.write(self._connection)
        update_ids(self._connection, offers, self._no_longer_approved, {"approved_as": None})
        gone = select(o.id, *(o[name] for name in _HISTORY_COLUMNS)).where(o.snapshot_id == self._snapshot_id - 1)
        for row in execute(gone):
            self._remember(row.id, row._asdict(), self._now, listed=False)
        insert_rows(self._connection, offer_history, self.history)

    def _put_offer(
        self, row_id: int, identity: Identity, listing: Listing, verdict: Verdict, known: AnyRow | None
    ) -> None:
        product_id = self._product_ids[verdict.slug]
        doubt = verdict.doubt
        if known is not None and known.approved_as is not None:
            # A person approved the words that they read, and not whatever the shop sells under that key later.
            if (known.approved_as, known.fingerprint) == (product_id, verdict.fingerprint):
                doubt = None
            else:
                self._no_longer_approved.append(row_id)
        values = {
            "shop_id": identity[0],
            "product_id": product_id,
            "title": listing.name,
            "url": listing.url,
            **_price_and_stock(listing),
            "delivery_form": verdict.delivery_form,
            "comparable": verdict.comparable,
            "fingerprint": verdict.fingerprint,
            "doubt": doubt and doubt.value,
        }
        has_changed = self._offers.put(row_id, values, listing.observed_at, known)
        if has_changed or known is None or known.snapshot_id != self._snapshot_id - 1:
            self._remember(row_id, values, listing.observed_at, listed=True)
        if doubt is None and not (known is not None and known.hidden):
            self.public.add(identity)

    def _remember(self, offer_id: int, values: Values, observed_at: datetime | None, *, listed: bool) -> None:
        row = {"offer_id": offer_id, "snapshot_id": self._snapshot_id, "listed": listed, "observed_at": observed_at}
        row["sets_a_price"] = (
            listed and not values["doubt"] and values["comparable"] and values["stock"] == Stock.IN_STOCK
        )
        self.history.append(row | {name: values[name] for name in _HISTORY_COLUMNS})


def _raw_values(shop_id: int, listing: Listing) -> Values:
    return {
        "shop_id": shop_id,
        "key": listing.key,
        "name": listing.name,
        "description": listing.description,
        "category": listing.category,
        "url": listing.url,
        **_price_and_stock(listing),
        "auto_delivery": listing.auto_delivery,
        "page": listing.page,
    }


def _price_and_stock(listing: Listing) -> Values:
    return {
        "price": listing.price,
        "currency": listing.currency,
        "stock": listing.stock.value,
        "stock_count": listing.stock_count,
    }
