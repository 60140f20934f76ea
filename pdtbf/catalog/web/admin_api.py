"""The routes under /api/v1/admin. They take the key in a header and never a cookie, so no other site can call them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query

from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.review import health, offers, sources
from pdtbf.catalog.terms import Status
from pdtbf.catalog.web.service import RowId, ThePaging, TheService, needs_key

OfferDecision = Literal["approve", "hide"]

router = APIRouter(prefix="/admin", tags=["admin"], dependencies=[needs_key(Role.ADMIN)])


@router.get("/sources")
def list_sources(service: TheService, status: Annotated[list[Status] | None, Query()] = None) -> list[sources.Entry]:
    """Applications and candidates. By default, those that wait for a decision."""
    return sources.list_entries(service.database, service.settings, status or sources.WAITING)


@router.post("/sources/{source_id}/{decision}")
def decide_on_source(
    service: TheService, source_id: str, decision: sources.Decision, reason: Annotated[str, Body(embed=True)] = ""
) -> sources.Entry:
    return sources.decide(service.database, service.settings, source_id, decision, reason)


@router.get("/offers")
def list_withheld_offers(service: TheService, paging: ThePaging, hidden: bool = False) -> Page[offers.AuditedOffer]:
    """Those in doubt, or with `hidden` those that were hidden."""
    with service.view() as view:
        return offers.withheld_offers(view, hidden=hidden, paging=paging)


@router.post("/offers/{offer_id}/{decision}", status_code=204)
def decide_on_offer(service: TheService, offer_id: RowId, decision: OfferDecision) -> None:
    (offers.approve_offer if decision == "approve" else offers.hide_offer)(service.database, offer_id)


@router.get("/reports")
def list_corrections(service: TheService, paging: ThePaging) -> Page[offers.Report]:
    with service.view() as view:
        return offers.open_reports(view, paging)


@router.post("/reports/{report_id}/resolve", status_code=204)
def resolve_correction(service: TheService, report_id: RowId) -> None:
    offers.resolve_report(service.database, report_id)


@router.get("/health")
def get_health(service: TheService) -> health.Health:
    with service.view() as view:
        return health.health(view.connection)
