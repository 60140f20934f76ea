"""The routes under /api/v1/admin. They take the key in a header and never a cookie, so no other site can call them."""

import time
from typing import Annotated, Literal

from fastapi import APIRouter, Body, Query
from pydantic import BaseModel, Field

from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.products import MAX_SEARCH_CHARS
from pdtbf.catalog.review import configured, corrections, entries, health, offers, sources
from pdtbf.catalog.review.entries import Decision, Entry
from pdtbf.catalog.review.offers import OfferDecision, OfferState
from pdtbf.catalog.terms import Status
from pdtbf.catalog.web.service import RowId, Service, ThePaging, TheService, needs_key

TRIAL_WAIT_S = 10
_POLL_S = 0.25

router = APIRouter(prefix="/admin", tags=["admin"], dependencies=[needs_key(Role.ADMIN)])


class Details(BaseModel):
    reason: str = ""
    crawl: bool | None = Field(default=None, description="Approve a shop of kind `other` for a crawl.")
    ignore_robots: bool | None = Field(default=None, description="Its owner agrees that robots.txt is ignored.")
    seen: int | None = Field(default=None, description="The `revision` that you looked at. Any other gets 409.")


def carry_out(service: Service, source_id: str, decision: Decision, details: Details) -> entries.Result:
    """Waits a little for a trial, if a detector is there to run it."""
    database, settings, terms = service.database, service.settings, sources.Terms(details.crawl, details.ignore_robots)
    deadline = time.monotonic() + (TRIAL_WAIT_S if service.detectors.is_standing_by else 0)
    result = sources.decide(database, settings, source_id, decision, details.reason, terms, seen=details.seen)
    while result.entry.is_being_tried and time.monotonic() < deadline:
        time.sleep(_POLL_S)
        result = result._replace(entry=sources.find_entry(database, settings, source_id))
    return result


@router.get("/sources")
def list_sources(service: TheService, status: Annotated[list[Status] | None, Query()] = None) -> list[Entry]:
    """Applications and candidates. By default, those that wait for a decision."""
    return entries.list_entries(service.database, service.settings, status or entries.WAITING)


@router.get("/sources/{source_id}")
def get_source(service: TheService, source_id: str) -> Entry:
    return sources.find_entry(service.database, service.settings, source_id)


@router.post("/sources/{source_id}/{decision}")
def decide_on_source(service: TheService, source_id: str, decision: Decision, details: Details | None = None) -> Entry:
    return carry_out(service, source_id, decision, details or Details()).entry


@router.get("/configured-sources")
def list_configured_sources(service: TheService) -> list[configured.ConfiguredSource]:
    """The config's `sources`, as of the last publish."""
    with service.view() as view:
        return configured.list_configured(view.connection)


@router.get("/offers")
def list_withheld_offers(
    service: TheService,
    paging: ThePaging,
    hidden: bool = False,
    state: OfferState | Literal["all"] | None = None,
    q: Annotated[str, Query(max_length=MAX_SEARCH_CHARS)] = "",
) -> Page[offers.AuditedOffer]:
    """Those in `state` whose title, shop, product or id has every word of `q`. With neither, those in doubt."""
    state = state or (OfferState.HIDDEN if hidden else "all" if q else OfferState.IN_DOUBT)
    with service.view() as view:
        return offers.find_offers(view, None if state == "all" else state, q, paging)


@router.post("/offers/{offer_id}/{decision}", status_code=204)
def decide_on_offer(
    service: TheService, offer_id: RowId, decision: OfferDecision, seen: Annotated[str | None, Body(embed=True)] = None
) -> None:
    offers.decide_on_offer(service.database, service.settings, offer_id, decision, seen)


@router.get("/reports")
def list_corrections(service: TheService, paging: ThePaging, resolved: bool = False) -> Page[corrections.Report]:
    with service.view() as view:
        return corrections.list_reports(view, paging, resolved=resolved)


@router.post("/reports/{report_id}/resolve", status_code=204)
def resolve_correction(service: TheService, report_id: RowId) -> None:
    corrections.set_resolved(service.database, report_id, True)


@router.post("/reports/{report_id}/reopen", status_code=204)
def reopen_correction(service: TheService, report_id: RowId) -> None:
    corrections.set_resolved(service.database, report_id, False)


@router.get("/health")
def get_health(service: TheService) -> health.Health:
    with service.view() as view:
        return health.health(view.connection)
