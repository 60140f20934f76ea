"""Draws a page. Every value is escaped unless a template says otherwise, and none does."""

from collections.abc import Mapping
from decimal import Decimal
from functools import partial
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from pdtbf.base.wording import counted
from pdtbf.catalog import clock
from pdtbf.catalog.addresses import safe_link
from pdtbf.catalog.clock import ago
from pdtbf.catalog.web.queries import way_back


def _grouped(amount: str) -> str:
    whole, point, fraction = amount.partition(".")
    return f"{int(whole):,}{point}{fraction}"


def _query(values: Mapping[str, object]) -> str:
    query = urlencode({name: value for name, value in values.items() if value})
    return query and f"?{query}"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "ago": lambda moment: ago(clock.now() - moment),
    "counted": counted,
    "grouped": _grouped,
    "query": _query,
    "spoken": lambda word: str(word).replace("_", " "),
    # Links were checked when they were stored. This is for a database that something else has written to.
    "link": lambda url: safe_link(url, allow_private=True),
}
# Shops show 0 for "ask us".
_templates.tests["a_price"] = lambda amount: bool(amount and Decimal(amount))


def compile_templates() -> None:
    """So that no visitor waits for it."""
    for name in _templates.list_templates():
        _templates.get_template(name)


def changed_query(request: Request, /, **changes: object) -> str:
    """This page, with another query."""
    return _query({**request.query_params, **changes}) or "?"


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """`home` is the list of products as the visitor left it, and `back` is what hands that on to the next page."""
    back = way_back(request.query_params)
    values = {"back": back, "home": f"/?{back}#results" if back else "/"} | values
    site, here = request.app.state.service.settings.site, partial(changed_query, request)
    page = _templates.get_template(f"{template}.html").render(values, site=site, path=request.url.path, here=here)
    return HTMLResponse(page.encode(errors="replace"), status)
