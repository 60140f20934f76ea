"""The public pages."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from pdtbf.catalog import clock
from pdtbf.catalog.ranking import read_ranking
from pdtbf.catalog.reading import groups, offers, products
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.view import Paging
from pdtbf.catalog.web import queries
from pdtbf.catalog.web.api_document import public_part
from pdtbf.catalog.web.chart import charts
from pdtbf.catalog.web.rendering import changed_query, render
from pdtbf.catalog.web.service import TheService

PRODUCTS_PER_PAGE = 48
GROUPS_PER_PAGE = 20
OFFERS_PER_PAGE = 50

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/products")
def products_page(request: Request, service: TheService) -> Response:
    wanted, back = queries.wanted_products(request.query_params), queries.list_query(request.query_params)
    with service.view() as view:
        found = products.list_products(view, wanted, _paging(request, PRODUCTS_PER_PAGE))
        brands, currencies = products.filter_choices(view)
    choices = {"brands": brands, "currencies": currencies}
    return _paged(request, "products", found, wanted=wanted, back=back, published_at=view.published_at, **choices)


@router.get("/products/{slug}")
def product_page(request: Request, service: TheService, slug: str) -> Response:
    wanted = queries.wanted_offers(request.query_params)
    with service.view() as view:
        product_id, product = products.find_product(view, slug, wanted.currency)
        ranking = read_ranking(view.connection, product_id)
        if wanted.fingerprint:
            paging, came_from = _paging(request, OFFERS_PER_PAGE), queries.number(request.query_params.get("from_page"))
            listed = offers.product_offers(view, ranking, product.currency, wanted, paging)
            return _paged(request, "item", listed, product=product, from_page=came_from)
        found = groups.product_groups(view, ranking, product.currency, wanted, _paging(request, GROUPS_PER_PAGE))
        history = products.price_history(view, product_id).items
        forms = offers.delivery_forms(ranking)
    # With no price now, nothing is known of the time since the last publish.
    until = clock.now() if product.prices or view.published_at is None else view.published_at
    drawn = sorted(charts(history, until), key=lambda chart: chart.currency != product.currency)
    hours = service.settings.stale_after_hours
    return _paged(request, "product", found, product=product, wanted=wanted, forms=forms, charts=drawn, hours=hours)


@router.get("/shops/{token}")
def shop_page(request: Request, service: TheService, token: str) -> Response:
    with service.view() as view:
        shop = offers.find_shop(view, token, _paging(request, OFFERS_PER_PAGE))
    return _paged(request, "shop", shop, shop=shop)


@router.get("/api")
def api_page(request: Request) -> Response:
    routes, shapes = public_part(request.app.openapi())
    return render(request, "api", routes=routes, shapes=shapes)


def _paging(request: Request, per_page: int) -> Paging:
    return Paging(queries.page_number(request.query_params), per_page)


def _paged(request: Request, template: str, found: Page[Any], **values: Any) -> Response:
    """A list can be shorter than it was when its link was made. A page past its end leads to its last."""
    if found.page > 1 and not found.items:
        return RedirectResponse(changed_query(request, page=found.last_page), 302)
    return render(request, template, found=found, **values)
