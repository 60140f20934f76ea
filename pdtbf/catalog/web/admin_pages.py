"""The review queue.

Three things each stop a request that another site makes a signed-in browser send: the cookie is SameSite=Strict,
the browser must say that the request began here, and the form must carry the session's token.
"""

import hmac
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from pdtbf.catalog.keys import Role
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.view import Paging
from pdtbf.catalog.review import health, offers, sources
from pdtbf.catalog.terms import Status
from pdtbf.catalog.web import admin_api
from pdtbf.catalog.web.forms import Typed
from pdtbf.catalog.web.rendering import render
from pdtbf.catalog.web.service import PageNumber, RowId, Service, TheService
from pdtbf.catalog.web.sessions import SESSION_S, Session

ROWS_PER_PAGE = 50
_COOKIE = "pdtbf_admin"
Tab = Literal["queue", "sources", "corrections", "offers", "hidden", "health"]


async def _is_open_and_from_here(request: Request, service: TheService) -> None:
    service.check_open(Role.ADMIN)
    if request.method == "POST":
        service.check_from_here(request)


router = APIRouter(prefix="/admin", include_in_schema=False, dependencies=[Depends(_is_open_and_from_here)])


async def _signed_form(request: Request, service: TheService, token: Typed = "") -> Session:
    session = service.sessions.find(request.cookies.get(_COOKIE, ""))
    if session is None or not hmac.compare_digest(token.encode(errors="replace"), session.form_token.encode()):
        raise HTTPException(403, "This page is out of date, or you are signed out. Open /admin again.")
    return session


async def _back(session: Annotated[Session, Depends(_signed_form)], tab: Annotated[Tab, Form()] = "queue") -> Response:
    return RedirectResponse(f"/admin?tab={tab}", 303)


# Checks the form, and gives the reply to it.
Back = Annotated[Response, Depends(_back)]


@router.get("")
def review_page(request: Request, service: TheService, tab: Tab = "queue", page: PageNumber = 1) -> Response:
    if (session := service.sessions.find(request.cookies.get(_COOKIE, ""))) is None:
        return render(request, "sign_in", problem="")

    def paging(name: Tab) -> Paging:
        return Paging(page if name == tab else 1, ROWS_PER_PAGE)

    entries = sources.list_entries(service.database, service.settings, list(Status))
    with service.view() as view:
        lists = {
            "queue": _page([each for each in entries if each.status in sources.WAITING], paging("queue")),
            "corrections": offers.open_reports(view, paging("corrections")),
            "offers": offers.withheld_offers(view, hidden=False, paging=paging("offers")),
            "hidden": offers.withheld_offers(view, hidden=True, paging=paging("hidden")),
            "sources": _page(entries[::-1], paging("sources")),
        }
        state = health.health(view.connection)
    undetected = sum(each.status == Status.SUBMITTED for each in entries)
    return render(request, "admin", tab=tab, lists=lists, health=state, undetected=undetected, token=session.form_token)


@router.post("/sign-in")
def sign_in(request: Request, service: TheService, key: Typed = "") -> Response:
    if not service.is_key(Role.ADMIN, key, request):
        return render(request, "sign_in", 401, problem="That is not the admin key.")
    response, session = RedirectResponse("/admin", 303), service.sessions.begin()
    secure = _is_https(request, service)
    response.set_cookie(_COOKIE, session.id, SESSION_S, path="/admin", secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/sign-out")
def sign_out(service: TheService, session: Annotated[Session, Depends(_signed_form)], back: Back) -> Response:
    service.sessions.end(session)
    back.delete_cookie(_COOKIE, path="/admin")
    return back


@router.post("/sources/{source_id}/{decision}")
def decide_on_source(
    service: TheService, back: Back, source_id: str, decision: sources.Decision, reason: Typed = ""
) -> Response:
    admin_api.decide_on_source(service, source_id, decision, reason)
    return back


@router.post("/offers/{offer_id}/{decision}")
def decide_on_offer(service: TheService, back: Back, offer_id: RowId, decision: admin_api.OfferDecision) -> Response:
    admin_api.decide_on_offer(service, offer_id, decision)
    return back


@router.post("/reports/{report_id}/resolve")
def resolve_correction(service: TheService, back: Back, report_id: RowId) -> Response:
    admin_api.resolve_correction(service, report_id)
    return back


def _page(entries: list[sources.Entry], paging: Paging) -> Page[sources.Entry]:
    items = entries[(paging.page - 1) * paging.per_page :][: paging.per_page]
    return Page[sources.Entry](snapshot_id=None, total=len(entries), items=items, **paging._asdict())


def _is_https(request: Request, service: Service) -> bool:
    return request.url.scheme == "https" or (service.settings.site.url or "").startswith("https:")
