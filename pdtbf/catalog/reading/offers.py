"""Public offers: of a product, of a shop, and one offer's past."""

from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import select

from pdtbf.catalog.db import AnyRow, AnySelect
from pdtbf.catalog.db.tables import offer_history, offers, products, raw_products, shops
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.ranking import Ranked, Ranking, best_first
from pdtbf.catalog.reading.models import Observation, Offer, Page, Shop
from pdtbf.catalog.reading.view import Paging, View
from pdtbf.catalog.refusals import NotFound

_Model = TypeVar("_Model", bound=Offer)


@dataclass(frozen=True, slots=True)
class OfferFilter:
    currency: str = ""
    delivery_form: str = ""
    fingerprint: str = ""
    in_stock: bool = False

    def choose(self, ranking: Ranking) -> list[Ranked]:
        chosen, currency = ranking.offers, self.currency.upper()
        if self.fingerprint:
            group = ranking.fingerprints.get(self.fingerprint)
            chosen = [each for each in chosen if each.group == group]
        if self.delivery_form:
            chosen = [each for each in chosen if each.delivery_form == self.delivery_form]
        if currency:
            chosen = [each for each in chosen if each.currency == currency]
        return [each for each in chosen if each.is_in_stock] if self.in_stock else chosen


def product_offers(
    view: View, ranking: Ranking, currency: str | None, wanted: OfferFilter, paging: Paging
) -> Page[Offer]:
    shown, page = view.slice_of(best_first(wanted.choose(ranking), view.fresh_since, currency), paging)
    return Page[Offer](items=describe_offers(view, [each.id for each in shown], Offer), **page)


def delivery_forms(ranking: Ranking) -> list[str]:
    return sorted(filter(None, {each.delivery_form for each in ranking.offers}))


def find_shop(view: View, token: str, paging: Paging) -> Shop:
    query = select(shops).where(shops.c.token == token, shops.c.snapshot_id == view.snapshot_id)
    if token.isprintable() and (shop := view.connection.execute(query).first()):
        ids = _public_ids(view).where(offers.c.shop_id == shop.id).order_by(offers.c.title, offers.c.id)
        rows, page = view.page_of(ids, paging)
        if page["total"]:
            return Shop(**shop._asdict() | page, items=describe_offers(view, [row.id for row in rows], Offer))
    raise NotFound("The catalog has no offers from such a shop.")


def find_offer(view: View, offer_id: int) -> Offer:
    if view.connection.scalar(_public_ids(view).where(offers.c.id == offer_id)) is None:
        raise NotFound("The catalog has no such offer.")
    return describe_offers(view, [offer_id], Offer)[0]


def observations(view: View, offer_id: int, paging: Paging) -> Page[Observation]:
    """The latest first."""
    find_offer(view, offer_id)
    query = select(offer_history).where(offer_history.c.offer_id == offer_id).order_by(offer_history.c.id.desc())
    rows, page = view.page_of(query, paging)
    return Page[Observation](items=[Observation(**_with_price_text(row)) for row in rows], **page)


def describe_offers(view: View, ids: list[int], model: type[_Model]) -> list[_Model]:
    """In the order given. Only a page's worth is joined to its text, after the choice was made on narrow rows."""
    query = (
        select(offers, raw_products.c.key, raw_products.c.description, raw_products.c.auto_delivery)
        .add_columns(shops.c.token.label("shop_token"), shops.c.name.label("shop_name"))
        .add_columns(products.c.slug.label("product_slug"), products.c.name.label("product_name"))
        .join(raw_products, raw_products.c.id == offers.c.id)
        .join(shops, shops.c.id == offers.c.shop_id)
        .join(products, products.c.id == offers.c.product_id)
        .where(offers.c.id.in_(ids))
    )
    rows = {row.id: row for row in view.connection.execute(query)}
    return [model(**_with_price_text(rows[each]), stale=rows[each].observed_at < view.fresh_since) for each in ids]


def _public_ids(view: View) -> AnySelect:
    return select(offers.c.id).where(view.is_public)


def _with_price_text(row: AnyRow) -> dict[str, Any]:
    return row._asdict() | {"price": None if row.price is None else amount_text(row.price, row.currency)}
