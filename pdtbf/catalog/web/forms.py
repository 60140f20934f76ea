"""The application and correction forms. A refused form comes back with what was typed."""

import contextlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from pdtbf.catalog.db.columns import MAX_ID
from pdtbf.catalog.db.engines import DatabaseError
from pdtbf.catalog.intake.submissions import MAX_TEXT_CHARS, submit_application, submit_report
from pdtbf.catalog.reading.offers import find_offer
from pdtbf.catalog.refusals import BadField, NotFound, TooMany
from pdtbf.catalog.web.errors import describe
from pdtbf.catalog.web.rendering import render
from pdtbf.catalog.web.service import Service, TheService

Typed = Annotated[str, Form()]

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
    return RedirectResponse("/thanks/application", 303)


@router.get("/report")
def correction_form(
    request: Request, service: TheService, offer: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None
) -> Response:
    return _correction_form(request, service, offer, None, {})


@router.post("/report")
def report(
    request: Request,
    service: TheService,
    offer_id: Annotated[int | None, Form(ge=1, le=MAX_ID)] = None,
    message: Typed = "",
    contact: Typed = "",
) -> Response:
    try:
        with service.taking_a_form(request):
            submit_report(service.database, service.settings, offer_id, message, contact)
    except (BadField, TooMany, DatabaseError) as error:
        return _correction_form(request, service, offer_id, error, {"message": message, "contact": contact})
    return RedirectResponse("/thanks/correction", 303)


@router.get("/thanks/{what}")
def thanks(request: Request, what: Literal["application", "correction"]) -> Response:
    return render(request, "thanks", what=what)


def _correction_form(
    request: Request, service: Service, offer_id: int | None, error: Exception | None, typed: dict[str, str]
) -> Response:
    offer = None
    if offer_id is not None:
        with contextlib.suppress(NotFound, DatabaseError), service.view() as view:
            offer = find_offer(view, offer_id)
    return _form(request, "report", error, typed=typed, offer=offer)


def _form(request: Request, template: str, error: Exception | None, **values: Any) -> Response:
    status, message, headers = describe(error) if error else (200, "", {})
    field = error.field if isinstance(error, BadField) else None
    response = render(request, template, status, problem=message, bad_field=field, max_chars=MAX_TEXT_CHARS, **values)
    response.headers.update(headers)
    return response
