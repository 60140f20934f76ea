"""Each product's public offers, best first, packed into one row.

Sorting and grouping thousands of rows takes either database longer than a page may. So whoever changes what is public
stores the part of the order that is fixed, and a reader adds what depends on the clock and on the currency asked for.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

import msgspec
from sqlalchemy import Connection, select

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.current import SETS_A_PRICE, is_public
from pdtbf.catalog.db.tables import offer_rankings, offers
from pdtbf.catalog.terms import Stock

# What puts an offer further down. Each outweighs all that follow it.
_STALE, _NOT_IN_STOCK, _NOT_COMPARABLE, _NO_PRICE, _OTHER_CURRENCY = 16, 8, 4, 2, 1


class Ranked(msgspec.Struct, array_like=True, gc=False):
    """It is stored, so a change to it or to the flaws needs a new format of the database."""

    id: int
    shop_id: int
    # Its place in `Ranking.fingerprints`.
    group: int
    currency: str | None
    delivery_form: str | None
    flaws: int
    sets_a_price_while_fresh: bool
    observed_s: float

    @property
    def is_in_stock(self) -> bool:
        return not self.flaws & _NOT_IN_STOCK


class Ranking(msgspec.Struct, array_like=True):
    fingerprints: dict[str, int] = {}
    # By currency, then by price.
    offers: list[Ranked] = []


_decode = msgspec.msgpack.Decoder(Ranking).decode


def update_rankings(connection: Connection, snapshot_id: int, product_id: int | None = None) -> None:
    """For one product, or for all."""
    o, outdated = offers.c, offer_rankings.delete()
    query = select(o.product_id, o.id, o.shop_id, o.fingerprint, o.currency, o.delivery_form, o.observed_at)
    # Shops show 0 for "ask us".
    query = query.add_columns(o.stock == Stock.IN_STOCK.value, o.comparable, o.price > Decimal(0), SETS_A_PRICE)
    query = query.where(is_public(snapshot_id)).order_by(o.currency.nulls_last(), o.price.nulls_last(), o.id)
    if product_id is not None:
        query = query.where(o.product_id == product_id)
        outdated = outdated.where(offer_rankings.c.product_id == product_id)
    rankings: dict[int, Ranking] = defaultdict(Ranking)
    rows: Iterable[AnyRow] = connection.execute(query)
    for owner, offer_id, shop_id, fingerprint, code, form, observed_at, in_stock, comparable, priced, counts in rows:
        ranking = rankings[owner]
        group = ranking.fingerprints.setdefault(fingerprint, len(ranking.fingerprints))
        flaws = _NOT_IN_STOCK * (not in_stock) + _NOT_COMPARABLE * (not comparable) + _NO_PRICE * (not priced)
        ranking.offers.append(Ranked(offer_id, shop_id, group, code, form, flaws, counts, observed_at.timestamp()))
    connection.execute(outdated)
    packed = [{"product_id": owner, "packed": msgspec.msgpack.encode(each)} for owner, each in rankings.items()]
    insert_rows(connection, offer_rankings, packed)


def drop_from_ranking(connection: Connection, product_id: int, offer_id: int) -> None:
    ranking = read_ranking(connection, product_id)
    ranking.offers = [each for each in ranking.offers if each.id != offer_id]
    own = offer_rankings.c.product_id == product_id
    packed = offer_rankings.update().values(packed=msgspec.msgpack.encode(ranking))
    connection.execute((packed if ranking.offers else offer_rankings.delete()).where(own))


def read_ranking(connection: Connection, product_id: int) -> Ranking:
    packed = connection.scalar(select(offer_rankings.c.packed).where(offer_rankings.c.product_id == product_id))
    return Ranking() if packed is None else _decode(packed)


def best_first(some: list[Ranked], fresh_since: datetime, currency: str | None) -> list[Ranked]:
    """`some` are in their stored order, which equals keep."""
    fresh_s = fresh_since.timestamp()

    def all_flaws(each: Ranked) -> int:
        return _STALE * (each.observed_s < fresh_s) + each.flaws + _OTHER_CURRENCY * (each.currency != currency)

    return sorted(some, key=all_flaws)
