"""The application and correction forms. A refused form comes back with what was typed."""

import contextlib
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from pdtbf.catalog.db.engines import DatabaseError
from pdtbf.catalog.intake.submissions import MAX_TEXT_CHARS, submit_application, submit_report
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.reading.seen import seen_offer
from pdtbf.catalog.refusals import BadField, NotFound, TooMany
from pdtbf.catalog.web.errors import describe
from pdtbf.catalog.web.queries import number, way_back
from pdtbf.catalog.web.rendering import render
from pdtbf.catalog.web.service import Service, TheService

Typed = Annotated[str, Form()]

_SENT = "applied_with"
_SENT_KEPT_S = 600
# A cookie, and a proxy's buffer for headers, holds 4 KB.
_MAX_ECHOED_CHARS = 200

router = APIRouter(include_in_schema=False)


@router.get("/apply")
def application_form(request: Request) -> Response:
    return _form(request, "apply", None, typed={})


@router.post("/apply")
def apply(
    request: Request, service: TheService, shop_url: Typed = "", contact: Typed = "", note: Typed = ""
) -> Response:
    try:
        with service.taking_a_form(request):
            submit_application(service.database, service.settings, shop_url, contact, note)
    except (BadField, TooMany, DatabaseError) as error:
        return _form(request, "apply", error, typed={"shop_url": shop_url, "contact": contact, "note": note})
    response = RedirectResponse("/thanks/application", 303)
    # So that the next page can show a typing mistake. In its address they would end up in logs.
    sent = urlencode({"shop_url": shop_url.strip()[:_MAX_ECHOED_CHARS], "contact": contact.strip()})
    is_https = request.url.scheme == "https"
    response.set_cookie(_SENT, sent, _SENT_KEPT_S, path="/thanks", secure=is_https, httponly=True, samesite="strict")
    return response


@router.get("/report")
def correction_form(request: Request, service: TheService) -> Response:
    offer_id, seen_in = (number(request.query_params.get(name)) for name in ("offer", "snapshot"))
    return _correction_form(request, service, offer_id, seen_in, None, {})


@router.post("/report")
def report(
    request: Request,
    service: TheService,
    offer_id: Typed = "",
    snapshot_id: Typed = "",
    message: Typed = "",
    contact: Typed = "",
) -> Response:
    about, seen_in = number(offer_id), number(snapshot_id)
    try:
        with service.taking_a_form(request):
            submit_report(service.database, service.settings, about, message, contact, seen_in)
    except (BadField, TooMany, DatabaseError) as error:
        return _correction_form(request, service, about, seen_in, error, {"message": message, "contact": contact})
    back = way_back(request.query_params)
    return RedirectResponse(f"/thanks/correction?{urlencode({'back': back})}" if back else "/thanks/correction", 303)


@router.get("/thanks/{what}")
def thanks(request: Request, what: str) -> Response:
    if what not in ("application", "correction"):
        raise NotFound("There is no such page.")
    sent = request.cookies.get(_SENT, "") if what == "application" else ""
    return render(request, "thanks", what=what, sent=QueryParams(sent))


def _correction_form(
    request: Request,
    service: Service,
    offer_id: int | None,
    seen_in: int | None,
    error: Exception | None,
    typed: dict[str, str],
) -> Response:
    """The offer stays on the form if it has left the catalog, or the database cannot say."""
    offer, price = None, None
    if offer_id is not None:
        with contextlib.suppress(DatabaseError), service.view() as view:
            seen_in = min(seen_in or view.snapshot_id, view.snapshot_id)
            if (seen := seen_offer(view.connection, offer_id, seen_in)) is None:
                offer_id = None
            elif not seen.is_withheld:
                offer, price = seen, seen.price and amount_text(seen.price, seen.currency)
    return _form(request, "report", error, typed=typed, offer_id=offer_id, seen_in=seen_in, offer=offer, price=price)


def _form(request: Request, template: str, error: Exception | None, **values: Any) -> Response:
    status, message, headers = describe(error) if error else (200, "", {})
    field = error.field if isinstance(error, BadField) else None
    response = render(request, template, status, problem=message, bad_field=field, max_chars=MAX_TEXT_CHARS, **values)
    response.headers.update(headers)
    return response
