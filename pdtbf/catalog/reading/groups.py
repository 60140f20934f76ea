"""A product's offers, with the same item in several shops put together."""

from collections import defaultdict

from sqlalchemy import case, func, select

from pdtbf.catalog.db.tables import offers
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.reading.models import Group, Offer, Page, Price
from pdtbf.catalog.reading.offers import OfferFilter, best_first, describe_offers
from pdtbf.catalog.reading.products import headline
from pdtbf.catalog.reading.view import Paging, View

OFFERS_PER_GROUP = 10


def product_groups(
    view: View, product_id: int, currency: str | None, wanted: OfferFilter, paging: Paging
) -> Page[Group]:
    """The cheapest in `currency` come first, then those with a price in another, then the rest."""
    o, execute = offers.c, view.connection.execute
    chosen = [view.is_public, o.product_id == product_id, *wanted.conditions()]
    query = (
        select(o.fingerprint, func.count().label("offer_count"), func.count(o.shop_id.distinct()).label("shop_count"))
        .where(*chosen)
        .group_by(o.fingerprint)
        .order_by(
            func.min(case((view.sets_a_price & (o.currency == currency), o.price))).nulls_last(),
            func.min(case((view.sets_a_price, o.currency))).nulls_last(),
            func.min(case((view.sets_a_price, o.price))),
            func.min(o.title),
            o.fingerprint,
        )
    )
    rows, page = view.page_of(query, paging)
    chosen.append(o.fingerprint.in_([row.fingerprint for row in rows]))

    prices: dict[str, list[Price]] = defaultdict(list)
    lowest = select(o.fingerprint, o.currency, func.min(o.price)).where(*chosen, view.sets_a_price)
    for fingerprint, code, amount in execute(lowest.group_by(o.fingerprint, o.currency).order_by(o.currency)):
        prices[fingerprint].append(Price(currency=code, lowest_price=amount_text(amount, code)))

    place = func.row_number().over(partition_by=o.fingerprint, order_by=best_first(view, currency))
    ranked = select(o.id, place.label("place")).where(*chosen).subquery()
    ids = view.connection.scalars(
        select(ranked.c.id).where(ranked.c.place <= OFFERS_PER_GROUP).order_by(ranked.c.place)
    )
    members: dict[str, list[Offer]] = defaultdict(list)
    for offer in describe_offers(view, list(ids), Offer):
        members[offer.fingerprint].append(offer)

    items = [
        Group(
            **row._asdict(),
            **headline(prices[row.fingerprint], currency),
            title=members[row.fingerprint][0].title,
            delivery_form=members[row.fingerprint][0].delivery_form,
            offers=members[row.fingerprint],
        )
        for row in rows
    ]
    return Page[Group](items=items, **page)
