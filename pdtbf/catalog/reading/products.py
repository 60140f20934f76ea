"""Products and their lowest prices. Nothing here reads all offers, so a page costs the same however many there are."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, func, select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.tables import catalog_snapshots, lowest_prices, offers, price_steps, products
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.reading.models import Page, Price, PriceHistory, PricePoint, Product
from pdtbf.catalog.reading.stand_ins import Point, without_hidden
from pdtbf.catalog.reading.view import Paging, View
from pdtbf.catalog.refusals import NotFound
from pdtbf.catalog.search.matching import matches

MAX_PRICE_POINTS = 2000
MAX_SEARCH_CHARS = 200
Order = Literal["match", "name", "price", "offers"]


@dataclass(frozen=True, slots=True)
class ProductFilter:
    q: str = ""
    brand: str = ""
    currency: str = ""
    in_stock: bool = False
    sort: Order = "match"


def list_products(view: View, wanted: ProductFilter, paging: Paging) -> Page[Product]:
    p, currency = products.c, wanted.currency.upper()
    query = select(products).where(p.snapshot_id == view.snapshot_id)
    if wanted.q.strip():
        found = matches(view.connection, wanted.q)
        query = query.join(found, found.c.product_id == p.id)
        if wanted.sort == "match":
            # Of two names with the same words of the search, the shorter has less else in it.
            query = query.order_by(found.c.score.desc(), p.offer_count == 0, func.length(p.name))
    if wanted.brand:
        query = query.where(p.brand == wanted.brand)
    steps = select(price_steps).where(_is_fresh(view), *([price_steps.c.currency == currency] if currency else []))
    if currency or wanted.in_stock:
        query = query.where(p.id.in_(steps.with_only_columns(price_steps.c.product_id)))
    if wanted.sort == "price":
        place = func.row_number().over(
            partition_by=price_steps.c.product_id, order_by=(price_steps.c.rank, price_steps.c.price)
        )
        lowest = steps.add_columns(place.label("place")).subquery()
        query = query.outerjoin(lowest, (lowest.c.product_id == p.id) & (lowest.c.place == 1))
        query = query.order_by(lowest.c.rank.nulls_last(), lowest.c.currency, lowest.c.price)
    else:
        query = query.order_by(p.offer_count.desc() if wanted.sort == "offers" else p.offer_count == 0)
    rows, page = view.page_of(query.order_by(func.lower(p.name), p.slug), paging, run_once=True)
    return Page[Product](items=_describe(view, rows, currency), **page)


def find_product(view: View, slug: str, currency: str = "") -> tuple[int, Product]:
    """Its id, and its description."""
    query = select(products).where(products.c.slug == slug, products.c.snapshot_id == view.snapshot_id)
    if not slug.isprintable() or (row := view.connection.execute(query).first()) is None:
        raise NotFound("The catalog has no such product.")
    return row.id, _describe(view, [row], currency.upper())[0]


def _describe(view: View, rows: list[AnyRow], currency: str) -> list[Product]:
    s = price_steps.c
    query = select(s.product_id, s.currency, func.min(s.price)).group_by(s.product_id, s.rank, s.currency)
    query = query.where(_is_fresh(view), s.product_id.in_([row.id for row in rows])).order_by(s.rank)
    prices: dict[int, list[Price]] = defaultdict(list)
    for product_id, code, amount in view.connection.execute(query):
        prices[product_id].append(Price(currency=code, lowest_price=amount_text(amount, code)))
    return [Product(**row._asdict(), **headline(prices[row.id], currency)) for row in rows]


def headline(prices: list[Price], currency: str | None) -> dict[str, Any]:
    """The price fields of a product or a group, led by `currency` if it has a price in that."""
    prices = sorted(prices, key=lambda price: price.currency != currency)
    return {"prices": prices, **(dict(prices[0]) if prices else {"currency": None, "lowest_price": None})}


def filter_choices(view: View) -> tuple[list[str], list[str]]:
    """The brands and the currencies."""
    brands = select(products.c.brand).where(products.c.snapshot_id == view.snapshot_id).distinct()
    codes = select(price_steps.c.currency).where(_is_fresh(view)).distinct()
    scalars = view.connection.scalars
    return sorted(filter(None, scalars(brands)), key=str.casefold), sorted(scalars(codes))


def price_history(view: View, product_id: int) -> PriceHistory:
    """The price of an offer since hidden, or no longer approved, was probably wrong. The next cheapest stands in."""
    is_hidden = func.coalesce(offers.c.hidden, lowest_prices.c.price.is_not(None))
    query = (
        select(catalog_snapshots, lowest_prices.c.currency, lowest_prices.c.price, is_hidden)
        .select_from(lowest_prices.join(catalog_snapshots).outerjoin(offers))
        .where(lowest_prices.c.product_id == product_id)
        .order_by(lowest_prices.c.id.desc())
        .limit(MAX_PRICE_POINTS)
    )
    points: list[PricePoint] = []
    last: dict[str, str | None] = {}
    recorded = [Point(*row) for row in reversed(view.connection.execute(query).all())]
    shown = without_hidden(view.connection, product_id, recorded, clock.now() - view.fresh_since)
    for _, at, code, amount, _ in shown:
        text = None if amount is None else amount_text(amount, code)
        if text != last.get(code):
            points.append(PricePoint(at=at, currency=code, lowest_price=text))
            last[code] = text
    return PriceHistory(items=points[-MAX_PRICE_POINTS:])


def _is_fresh(view: View) -> ColumnElement[bool]:
    return price_steps.c.observed_at >= view.fresh_since
