"""Offers that need a person's eye, and visitors' corrections."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.current import latest_snapshot
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import offers, reports
from pdtbf.catalog.publish.summaries import summarise
from pdtbf.catalog.reading.models import Offer, Page
from pdtbf.catalog.reading.offers import describe_offers
from pdtbf.catalog.reading.view import Paging, View
from pdtbf.catalog.refusals import NotFound
from pdtbf.catalog.terms import Doubt


class AuditedOffer(Offer):
    doubt: Doubt | None
    hidden: bool


@dataclass(frozen=True, slots=True)
class Report:
    id: int
    message: str
    contact: str | None
    created_at: datetime
    offer: AuditedOffer | None


def withheld_offers(view: View, *, hidden: bool, paging: Paging) -> Page[AuditedOffer]:
    """The current offers that a person hid, or else those in doubt that nobody has decided on."""
    o = offers.c
    undecided = ~o.hidden & o.doubt.is_not(None) & o.approved_as.is_distinct_from(o.product_id)
    query = select(o.id).where(o.snapshot_id == view.snapshot_id, o.hidden if hidden else undecided).order_by(o.id)
    rows, page = view.page_of(query, paging)
    return Page[AuditedOffer](items=describe_offers(view, [row.id for row in rows], AuditedOffer), **page)


def open_reports(view: View, paging: Paging) -> Page[Report]:
    rows, page = view.page_of(select(reports).where(reports.c.resolved_at.is_(None)).order_by(reports.c.id), paging)
    about = {each.id: each for each in describe_offers(view, [r.offer_id for r in rows if r.offer_id], AuditedOffer)}
    items = [Report(row.id, row.message, row.contact, row.created_at, about.get(row.offer_id)) for row in rows]
    return Page[Report](items=items, **page)


def hide_offer(database: Database, offer_id: int) -> AnyRow:
    """At once, since a wrong price should not wait for a publish that a failing source may be holding up."""
    return _change_offer(database, offer_id, hidden=True)


def approve_offer(database: Database, offer_id: int) -> AnyRow:
    """A hidden one is back at once. A doubt is lifted by the next publish, for as long as its product is the same."""
    return _change_offer(database, offer_id, hidden=False, approved_as=offers.c.product_id)


def resolve_report(database: Database, report_id: int) -> None:
    change = reports.update().where(reports.c.id == report_id).values(resolved_at=clock.now())
    with database.writing(Lock.INTAKES) as connection:
        if not connection.execute(change).rowcount:
            raise NotFound(f"There is no correction {report_id}.")


def _change_offer(database: Database, offer_id: int, **values: object) -> AnyRow:
    with database.writing(Lock.OFFERS) as connection:
        row = connection.execute(
            offers.update().where(offers.c.id == offer_id).values(values).returning(offers)
        ).first()
        if row is None or (snapshot := latest_snapshot(connection)) is None:
            raise NotFound(f"There is no offer {offer_id}.")
        summarise(connection, snapshot.id, row.product_id)
        return row
