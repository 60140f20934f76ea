"""Works out once what every products page would otherwise work out from all offers."""

from collections import defaultdict
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, true

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.bulk import Values, insert_rows, update_rows
from pdtbf.catalog.db.current import SETS_A_PRICE, is_public
from pdtbf.catalog.db.tables import lowest_prices, offers, price_steps, products
from pdtbf.catalog.ranking import update_rankings
from pdtbf.catalog.search.index import update_index


def summarise(connection: Connection, snapshot_id: int, product_id: int | None = None) -> None:
    """Rewrites the counts, search terms, rankings and price steps of one product, or of all."""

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
    update_index(connection, snapshot_id, product_id)
    update_rankings(connection, snapshot_id, product_id)

    by_product: dict[int, list[AnyRow]] = defaultdict(list)
    priced = select(o.id.label("offer_id"), o.product_id, o.currency, o.price, o.observed_at)
    for row in connection.execute(priced.where(public, SETS_A_PRICE).order_by(o.price, o.observed_at.desc(), o.id)):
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
