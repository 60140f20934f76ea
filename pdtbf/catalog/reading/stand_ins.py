"""What a product's lowest price was without the offers that a person has since hidden. It replays `offer_history`."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.tables import catalog_snapshots, offer_history, offers
from pdtbf.catalog.terms import Stock


class Point(NamedTuple):
    snapshot_id: int
    published_at: datetime
    currency: str
    price: Decimal | None
    # Its offer is, or the approval that let it count was undone.
    hidden: bool


def without_hidden(connection: Connection, product_id: int, points: list[Point], fresh_for: timedelta) -> list[Point]:
    """Oldest first. It costs nothing unless a hidden offer was once the cheapest."""
    result = [point for point in points if not point.hidden]
    for currency in {point.currency for point in points if point.hidden}:
        own = {point.snapshot_id: point for point in points if point.currency == currency}
        result += _stand_ins(connection, product_id, own, fresh_for)
    return sorted(result, key=lambda point: (point.snapshot_id, point.currency))


def _stand_ins(
    connection: Connection, product_id: int, points: dict[int, Point], fresh_for: timedelta
) -> Iterator[Point]:
    """A point for each snapshot in which a hidden offer was the cheapest. All of `points` have one currency."""
    hidden_at = [number for number, point in points.items() if point.hidden]
    recorded, s = points[hidden_at[0]], catalog_snapshots.c
    snapshots = select(s.id, s.published_at).where(s.id >= hidden_at[0]).order_by(s.id)
    if end := next((number for number in points if number > hidden_at[-1]), None):
        snapshots = snapshots.where(s.id < end)
    changes = _changes(connection, product_id, recorded.currency, end)
    # The latest change to each offer, and a heap from which the outdated ones are dropped as they come up.
    latest: dict[int, int] = {}
    cheapest: list[tuple[Decimal, int, int, datetime]] = []
    for snapshot_id, at in connection.execute(snapshots).all():
        while changes and changes[-1].snapshot_id <= snapshot_id:
            change = changes.pop()
            latest[change.offer_id] = change.id
            if change.counts:
                heapq.heappush(cheapest, (change.price, change.id, change.offer_id, change.last_seen))
        while cheapest and (latest[cheapest[0][2]] != cheapest[0][1] or cheapest[0][3] < at - fresh_for):
            heapq.heappop(cheapest)
        recorded = points.get(snapshot_id, recorded)
        if recorded.hidden:
            yield Point(snapshot_id, at, recorded.currency, cheapest[0][0] if cheapest else None, False)


def _changes(connection: Connection, product_id: int, currency: str, before: int | None) -> list[AnyRow]:
    """Newest first."""
    h, o = offer_history.c, offers.c
    # Format 1 did not record it, so what the offer is today has to do.
    guess = h.listed & (h.stock == Stock.IN_STOCK.value) & (h.price > Decimal(0)) & o.comparable & o.doubt.is_(None)
    counts = func.coalesce(h.sets_a_price, guess) & (h.product_id == product_id) & (h.currency == currency)
    query = select(h.id, h.offer_id, h.snapshot_id, h.price, counts.label("counts"), o.observed_at.label("last_seen"))
    query = query.join_from(offer_history, offers).where(o.product_id == product_id, ~o.hidden)
    if before:
        query = query.where(h.snapshot_id < before)
    return list(connection.execute(query.order_by(h.id.desc())))
