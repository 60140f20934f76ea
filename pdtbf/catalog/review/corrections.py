"""Visitors' corrections."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import reports
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.view import Paging, View
from pdtbf.catalog.refusals import NotFound
from pdtbf.catalog.review.offers import AuditedOffer, audited


@dataclass(frozen=True, slots=True)
class Seen:
    title: str
    price: str | None
    currency: str | None


@dataclass(frozen=True, slots=True)
class Report:
    id: int
    message: str
    contact: str | None
    created_at: datetime
    resolved_at: datetime | None
    # As it is now, and as the visitor saw it. Corrections from before format 2 have only the first.
    offer: AuditedOffer | None
    seen: Seen | None


def list_reports(view: View, paging: Paging, *, resolved: bool = False) -> Page[Report]:
    """The open ones oldest first, or the finished ones latest first."""
    r = reports.c
    query = select(reports).where(r.resolved_at.is_not(None) if resolved else r.resolved_at.is_(None))
    rows, page = view.page_of(query.order_by(*([r.resolved_at.desc()] if resolved else []), r.id), paging)
    about = {each.id: each for each in audited(view, [row.offer_id for row in rows if row.offer_id])}
    items = [
        Report(row.id, row.message, row.contact, row.created_at, row.resolved_at, about.get(row.offer_id), _seen(row))
        for row in rows
    ]
    return Page[Report](items=items, **page)


def set_resolved(database: Database, report_id: int, resolved: bool) -> bool:
    """Returns whether it was so already."""
    is_it = reports.c.id == report_id
    with database.writing(Lock.INTAKES) as connection:
        if (row := connection.execute(select(reports.c.resolved_at).where(is_it)).first()) is None:
            raise NotFound(f"There is no correction {report_id}.")
        if not (is_repeat := resolved == (row.resolved_at is not None)):
            connection.execute(reports.update().where(is_it).values(resolved_at=clock.now() if resolved else None))
        return is_repeat


def _seen(row: AnyRow) -> Seen | None:
    if row.seen_title is None:
        return None
    price = None if row.seen_price is None else amount_text(row.seen_price, row.seen_currency)
    return Seen(row.seen_title, price, row.seen_currency)
