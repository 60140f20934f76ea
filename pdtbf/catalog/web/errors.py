"""Turns refusals into replies: JSON under /api, and a page elsewhere."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.catalog.refusals import BadField, Conflict, NotFound, TooMany
from pdtbf.catalog.web.rendering import render

HANDLED = (HTTPException, RequestValidationError, PdtbfError)
_STATUSES: dict[type, int] = {NotFound: 404, Conflict: 409, BadField: 422}


def describe(error: Exception) -> tuple[int, str, Mapping[str, str]]:
    """The status, the message and the headers."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers or {}
    if isinstance(error, RequestValidationError):
        return 422, "Something in this address or form is not as this site wrote it. Go back, and try again.", {}
    if isinstance(error, TooMany):
        return 429, str(error), {"Retry-After": str(int(error.retry_after_s) + 1)}
    if type(error) in _STATUSES:
        return _STATUSES[type(error)], str(error), {}
    # It names paths and hosts, which are for the operator only.
    say(str(error), level="error")
    return (
        503,
        "A database cannot be used just now, and the server's log says why. Try again in a minute.",
        {"Retry-After": "60"},
    )


def answer(request: Request, error: Exception) -> Response:
    status, message, headers = describe(error)
    if not request.url.path.startswith("/api/"):
        title = "That did not work" if status == 422 else HTTPStatus(status).phrase
        response = render(request, "error", status, title=title, message=message)
        response.headers.update(headers)
        return response
    detail: Any = message
    # FastAPI's own shape, but for the echo of the input, which may be huge or not even valid text.
    if isinstance(error, RequestValidationError):
        detail = [{name: each[name] for name in ("loc", "msg", "type")} for each in error.errors()]
    elif isinstance(error, BadField):
        detail = [{"loc": ["body", error.field], "msg": message, "type": "value_error"}]
    return JSONResponse({"detail": detail}, status, headers)
