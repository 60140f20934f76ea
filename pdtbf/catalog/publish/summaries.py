"""Works out once what every products page would otherwise work out from all offers."""

from collections import defaultdict
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, true

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.bulk import Values, insert_rows, update_rows
from pdtbf.catalog.db.current import SETS_A_PRICE, is_public
from pdtbf.catalog.db.tables import lowest_prices, offers, price_steps, products
from pdtbf.catalog.ranking import drop_from_ranking, update_rankings
from pdtbf.catalog.search.index import update_index, update_title


def summarise(connection: Connection, snapshot_id: int) -> None:
    """Rewrites the counts, search terms, rankings and price steps of all products."""
    update_index(connection, snapshot_id)
    update_rankings(connection, snapshot_id)
    _update_counts_and_steps(connection, snapshot_id, None)


def summarise_offer(connection: Connection, snapshot_id: int, offer: AnyRow, *, is_shown: bool) -> None:
    """The same, after one offer has come into sight or left it."""
    update_title(connection, snapshot_id, offer.product_id, offer.title, is_shown=is_shown)
    if is_shown:
        update_rankings(connection, snapshot_id, offer.product_id)
    else:
        drop_from_ranking(connection, offer.product_id, offer.id)
    _update_counts_and_steps(connection, snapshot_id, offer.product_id)


def _update_counts_and_steps(connection: Connection, snapshot_id: int, product_id: int | None) -> None:
    def chosen(column: ColumnElement[int]) -> ColumnElement[bool]:
        return true() if product_id is None else column == product_id

    o = offers.c
    public = is_public(snapshot_id) & chosen(o.product_id)
    connection.execute(products.update().where(chosen(products.c.id)).values(offer_count=0, shop_count=0))
    counts = select(
        o.product_id.label("id"),
        func.count().label("offer_count"),
        func.count(o.shop_id.distinct()).label("shop_count"),
    )
    rows = connection.execute(counts.where(public).group_by(o.product_id))
    update_rows(connection, products, [row._asdict() for row in rows])

    by_product: dict[int, list[AnyRow]] = defaultdict(list)
    priced = select(o.id.label("offer_id"), o.product_id, o.currency, o.price, o.observed_at)
    # Of those that were seen at one moment, as a whole shop's are, only the cheapest can be a step.
    place = func.row_number().over(partition_by=(o.product_id, o.currency, o.observed_at), order_by=(o.price, o.id))
    c = priced.add_columns(place.label("place")).where(public, SETS_A_PRICE).subquery().c
    cheapest = select(c.offer_id, c.product_id, c.currency, c.price, c.observed_at).where(c.place == 1)
    for row in connection.execute(cheapest.order_by(c.price, c.observed_at.desc(), c.offer_id)):
        by_product[row.product_id].append(row)
    connection.execute(price_steps.delete().where(chosen(price_steps.c.product_id)))
    # Over the whole catalog, so that products side by side lead with the same currency.
    in_use = select(o.currency).where(is_public(snapshot_id), SETS_A_PRICE).group_by(o.currency)
    ranked = list(connection.scalars(in_use.order_by(func.count().desc(), o.currency)))
    insert_rows(connection, price_steps, [step for rows in by_product.values() for step in _steps(rows, ranked)])


def _steps(cheapest_first: list[AnyRow], ranked: list[str]) -> list[Values]:
    latest: dict[str, datetime] = {}
    steps = []
    for row in cheapest_first:
        if row.currency not in latest or row.observed_at > latest[row.currency]:
            latest[row.currency] = row.observed_at
            steps.append(row._asdict() | {"rank": ranked.index(row.currency)})
    return steps


def extend_price_charts(connection: Connection, snapshot_id: int, fresh_since: datetime) -> None:
    last_ids = select(func.max(lowest_prices.c.id)).group_by(lowest_prices.c.product_id, lowest_prices.c.currency)
    before = {
        (row.product_id, row.currency): (row.price, row.offer_id)
        for row in connection.execute(select(lowest_prices).where(lowest_prices.c.id.in_(last_ids)))
    }
    fresh = select(price_steps).where(price_steps.c.observed_at >= fresh_since).order_by(price_steps.c.price.desc())
    now = {(row.product_id, row.currency): (row.price, row.offer_id) for row in connection.execute(fresh)}
    points = [
        {"product_id": key[0], "currency": key[1], "price": price, "offer_id": offer_id, "snapshot_id": snapshot_id}
        for key, (price, offer_id) in (dict.fromkeys(before, (None, None)) | now).items()
        if before.get(key) != (price, offer_id)
    ]
    insert_rows(connection, lowest_prices, points)
