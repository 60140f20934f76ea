"""Every offer, public or not, and the decisions on them. One that is repeated changes nothing."""

import re
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, case, select

from pdtbf.catalog.classifier import Classifier
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import lowest_prices, offer_history, offers, products, raw_products, shops
from pdtbf.catalog.listings import Listing
from pdtbf.catalog.publish.summaries import summarise_offer
from pdtbf.catalog.reading.models import Offer, Page
from pdtbf.catalog.reading.offers import describe_offers
from pdtbf.catalog.reading.view import Paging, View, view_on
from pdtbf.catalog.refusals import Conflict, NotFound
from pdtbf.catalog.search.terms import folder, run_together
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Doubt
from pdtbf.catalog.text import words


class OfferState(StrEnum):
    """Each offer has exactly one."""

    PUBLIC = "public"
    IN_DOUBT = "in_doubt"
    # It was in doubt, and is public from the first publish after its approval.
    APPROVED = "approved"
    HIDDEN = "hidden"
    DELISTED = "delisted"


class OfferDecision(StrEnum):
    # Also shows a hidden one again.
    APPROVE = "approve"
    HIDE = "hide"
    UNDO = "undo"


class AuditedOffer(Offer):
    doubt: Doubt | None
    hidden: bool
    state: OfferState = OfferState.PUBLIC
    revision: str = Field(default="", description="An approval that gives this as `seen` is refused if it has changed.")


class Result(NamedTuple):
    offer: AuditedOffer
    is_repeat: bool


def find_offers(view: View, state: OfferState | None, search: str, paging: Paging) -> Page[AuditedOffer]:
    """With no `state`, all current offers. Within a product the cheapest come first, since those do the harm."""
    o = offers.c
    query = select(o.id).where(_state(view) == state.value if state else o.snapshot_id == view.snapshot_id)
    is_a_queue = state in (OfferState.IN_DOUBT, OfferState.HIDDEN)
    query = query.order_by(*(() if is_a_queue else (o.product_id, o.currency.nulls_last(), o.price.nulls_last())), o.id)
    # An id alone means that offer, and not also every "Pro 12" for o12.
    if named := re.fullmatch(r"[oO]([0-9]{1,18})", search.strip()):
        query, search = query.where(o.id == int(named[1])), ""
    if not search.strip():
        rows, page = view.page_of(query, paging)
        return Page[AuditedOffer](items=audited(view, [row.id for row in rows]), **page)
    # The public search's index knows only products, and only what is public. So this reads every title.
    sought, fold = [piece for piece in map(run_together, search.split()) if piece], folder()
    shop_names, product_names = (
        {key: fold(name) for key, name in view.connection.execute(select(table.c.id, table.c.name))}
        for table in (shops, products)
    )
    ids = []
    rows = list(view.connection.execute(query.add_columns(o.title, o.shop_id, o.product_id))) if sought else []
    for offer_id, title, shop_id, product_id in rows:
        if all(map(f"{fold(title)} {shop_names[shop_id]} {product_names[product_id]}".__contains__, sought)):
            ids.append(offer_id)
    shown, page = view.slice_of(ids, paging)
    return Page[AuditedOffer](items=audited(view, shown), **page)


def audited(view: View, ids: list[int]) -> list[AuditedOffer]:
    states = dict(view.connection.execute(select(offers.c.id, _state(view)).where(offers.c.id.in_(ids))).all())
    found = describe_offers(view, ids, AuditedOffer)
    for offer in found:
        offer.state = OfferState(states[offer.id])
        offer.revision = f"{offer.state}-{offer.fingerprint[:12]}"
    return found


def decide_on_offer(
    database: Database, settings: Settings, offer_id: int, decision: OfferDecision, seen: str | None = None
) -> Result:
    """What takes an offer out of sight does so at once, since a failing source may be holding up the next publish.

    A doubt is lifted by the next publish, and only for as long as the shop keeps the words that were approved.
    """
    with database.writing(Lock.OFFERS) as connection:
        if (row := connection.execute(select(offers).where(offers.c.id == offer_id)).first()) is None:
            raise NotFound(f"There is no offer {offer_id}.")
        view = view_on(connection, settings)
        values: dict[str, object] = {"hidden": True}
        if decision == OfferDecision.APPROVE:
            # Showing an undoubted offer again vouches for nothing that its shop may turn it into.
            values = {"hidden": False, "approved_as": row.product_id if row.doubt else row.approved_as}
        elif decision == OfferDecision.UNDO:
            values = {"approved_as": None}
            if row.approved_as and not row.doubt:
                # The digest is of the row as the publisher wrote it, which it no longer is.
                values |= {"doubt": _doubt(connection, settings, offer_id), "digest": ""}
        [before] = audited(view, [offer_id])
        if all(getattr(row, name) == value for name, value in values.items()):
            return Result(before, is_repeat=True)
        if decision == OfferDecision.APPROVE and seen not in (None, before.revision):
            raise Conflict(
                f"Nothing was done: o{offer_id} has changed since you looked. It is now {before.state}, with the title "
                f"{before.title!r}. Look at it again before you decide."
            )
        in_sight = select(view.is_public).where(offers.c.id == offer_id)
        was_shown = connection.scalar(in_sight)
        connection.execute(offers.update().where(offers.c.id == offer_id).values(values))
        if values.get("doubt"):
            _withdraw_prices(connection, row)
        if connection.scalar(in_sight) != was_shown:
            summarise_offer(connection, view.snapshot_id, row, is_shown=not was_shown)
        return Result(audited(view, [offer_id])[0], is_repeat=False)


def _withdraw_prices(connection: Connection, offer: AnyRow) -> None:
    """From the price chart, as far back as it has had the words that were approved. What it was before still counts."""
    h, points, since = offer_history.c, lowest_prices.c, offer.snapshot_id
    changes = select(h.snapshot_id, h.product_id, h.title).where(h.offer_id == offer.id).order_by(h.id.desc())
    for change in connection.execute(changes).all():
        if (change.product_id, words(change.title)) != (offer.product_id, words(offer.title)):
            break
        since = change.snapshot_id
    its_changes = (h.offer_id == offer.id) & (h.snapshot_id >= since)
    connection.execute(offer_history.update().where(its_changes).values(sets_a_price=False))
    its_points = (points.product_id == offer.product_id) & (points.offer_id == offer.id) & (points.snapshot_id >= since)
    connection.execute(lowest_prices.update().where(its_points).values(offer_id=None))


def _state(view: View) -> ColumnElement[str]:
    o = offers.c
    return case(
        (o.snapshot_id != view.snapshot_id, OfferState.DELISTED.value),
        (o.hidden, OfferState.HIDDEN.value),
        (o.approved_as == o.product_id, OfferState.APPROVED.value),
        (o.doubt.is_not(None), OfferState.IN_DOUBT.value),
        else_=OfferState.PUBLIC.value,
    )


def _doubt(connection: Connection, settings: Settings, offer_id: int) -> Doubt | None:
    """The one that its approval lifted. The row does not keep it."""
    raw = connection.execute(select(raw_products).where(raw_products.c.id == offer_id)).one()
    listing = Listing(key=raw.key, name=raw.name, description=raw.description, category=raw.category)
    verdict = Classifier(settings).classify(listing)
    return verdict.doubt if verdict else None
