"""The review queue.

Three things each stop a request that another site makes a signed-in browser send: the cookie is SameSite=Strict,
the browser must say that the request began here, and the form must carry the session's token.
"""

import hmac
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from pdtbf.catalog.keys import Role
from pdtbf.catalog.refusals import Conflict
from pdtbf.catalog.review import corrections, offers, wording
from pdtbf.catalog.review.entries import Decision
from pdtbf.catalog.review.offers import OfferDecision, OfferState
from pdtbf.catalog.review.wording import Notice
from pdtbf.catalog.web.admin_api import Details, carry_out
from pdtbf.catalog.web.admin_lists import ROWS_PER_PAGE, Place, contents
from pdtbf.catalog.web.forms import Typed
from pdtbf.catalog.web.rendering import render
from pdtbf.catalog.web.service import RowId, Service, TheService
from pdtbf.catalog.web.sessions import SESSION_S, Message, Session

_COOKIE = "pdtbf_admin"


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


async def _place_in_form(tab: Typed = "", page: Typed = "", q: Typed = "", state: Typed = "") -> Place:
    return Place.of({"tab": tab, "page": page, "q": q, "state": state})


SignedIn = Annotated[Session, Depends(_signed_form)]
ThePlace = Annotated[Place, Depends(_place_in_form)]


@dataclass(frozen=True)
class _WayBack:
    """Checks a form, and answers it with the page that it was on, where its card was."""

    service: TheService
    session: SignedIn
    place: ThePlace
    row: Annotated[int, Form(ge=0, le=ROWS_PER_PAGE)] = 0

    def saying(self, notice: Notice, link: str = "", undo: str = "", seen: str = "") -> Response:
        key = self.service.sessions.keep(self.session, Message(*notice, self.row, link, undo, seen))
        return RedirectResponse(f"{self.place.link(said=key)}#said", 303)


Back = Annotated[_WayBack, Depends()]


@router.get("")
def review_page(request: Request, service: TheService) -> Response:
    place = Place.of(request.query_params)
    if (session := service.sessions.find(request.cookies.get(_COOKIE, ""))) is None:
        return render(request, "sign_in", problem="", place=place)
    said = session.messages.get(request.query_params.get("said", ""))
    return render(request, "admin", token=session.form_token, said=said, wording=wording, **contents(service, place))


@router.post("/sign-in")
def sign_in(request: Request, service: TheService, place: ThePlace, key: Typed = "") -> Response:
    if not service.is_key(Role.ADMIN, key, request):
        return render(request, "sign_in", 401, problem="That is not the admin key.", place=place)
    response, session = RedirectResponse(place.link(), 303), service.sessions.begin()
    secure = _is_https(request, service)
    response.set_cookie(_COOKIE, session.id, SESSION_S, path="/admin", secure=secure, httponly=True, samesite="strict")
    return response


@router.post("/sign-out")
def sign_out(service: TheService, session: SignedIn) -> Response:
    service.sessions.end(session)
    response = RedirectResponse("/admin", 303)
    response.delete_cookie(_COOKIE, path="/admin")
    return response


@router.post("/sources/{source_id}/{decision}")
def decide_on_source(
    service: TheService,
    back: Back,
    source_id: str,
    decision: Decision,
    reason: Typed = "",
    crawl: bool = False,
    ignore_robots: Annotated[bool, Form()] = False,
    seen: Annotated[int | None, Form()] = None,
) -> Response:
    """`crawl` is in the address, since it is the button that says it."""
    details = Details(reason=reason, crawl=crawl, ignore_robots=ignore_robots, seen=seen)
    link = Place.of({"tab": "sources", "q": source_id}).link()
    try:
        result = carry_out(service, source_id, decision, details)
    except Conflict as conflict:
        return back.saying(Notice(str(conflict), is_warning=True), link)
    entry = result.entry
    can_undo = decision == Decision.APPROVE and Decision.UNDO in entry.decisions and not result.has_failed_its_trial
    notice = wording.confirmation(entry.name or entry.url, result)
    return back.saying(notice, link, f"/admin/sources/{entry.id}/undo" if can_undo else "", str(entry.revision))


@router.post("/offers/{offer_id}/{decision}")
def decide_on_offer(
    service: TheService, back: Back, offer_id: RowId, decision: OfferDecision, seen: Typed = ""
) -> Response:
    link = Place.of({"tab": "all_offers", "q": f"o{offer_id}"}).link()
    try:
        offer, is_repeat = offers.decide_on_offer(service.database, service.settings, offer_id, decision, seen or None)
    except Conflict as conflict:
        return back.saying(Notice(str(conflict), is_warning=True), link)
    undo = ""
    if decision == OfferDecision.APPROVE and offer.state == OfferState.APPROVED:
        undo = f"/admin/offers/{offer_id}/undo"
    # To show one that is in doubt would be to approve it, which is more than taking the hiding back.
    elif decision == OfferDecision.HIDE and not offer.doubt:
        undo = f"/admin/offers/{offer_id}/approve"
    notice = wording.offer_confirmation(offer, decision, is_repeat)
    return back.saying(notice, "" if offer.state == OfferState.DELISTED else link, undo, offer.revision)


@router.post("/reports/{report_id}/{decision}")
def decide_on_correction(
    service: TheService, back: Back, report_id: RowId, decision: Literal["resolve", "reopen"]
) -> Response:
    resolved = decision == "resolve"
    notice = wording.report_confirmation(
        report_id, resolved, corrections.set_resolved(service.database, report_id, resolved)
    )
    return back.saying(notice, undo=f"/admin/reports/{report_id}/reopen" if resolved else "")


def _is_https(request: Request, service: Service) -> bool:
    return request.url.scheme == "https" or (service.settings.site.url or "").startswith("https:")
