"""The public pages."""

from fastapi import APIRouter, Request, Response

from pdtbf.catalog import clock
from pdtbf.catalog.reading import groups, offers, products
from pdtbf.catalog.reading.view import Paging
from pdtbf.catalog.web.chart import charts
from pdtbf.catalog.web.public_api import WantedOffers, WantedProducts
from pdtbf.catalog.web.rendering import render
from pdtbf.catalog.web.service import PageNumber, TheService

PRODUCTS_PER_PAGE = 48
GROUPS_PER_PAGE = 20
OFFERS_PER_PAGE = 50

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/products")
def products_page(request: Request, service: TheService, wanted: WantedProducts, page: PageNumber = 1) -> Response:
    with service.view() as view:
        found = products.list_products(view, wanted, Paging(page, PRODUCTS_PER_PAGE))
        brands, currencies = products.filter_choices(view)
    return render(
        request,
        "products",
        found=found,
        wanted=wanted,
        published_at=view.published_at,
        brands=brands,
        currencies=currencies,
    )


@router.get("/products/{slug}")
def product_page(
    request: Request, service: TheService, slug: str, wanted: WantedOffers, page: PageNumber = 1
) -> Response:
    with service.view() as view:
        product_id, product = products.find_product(view, slug, wanted.currency)
        if wanted.fingerprint:
            listed = offers.product_offers(view, product_id, product.currency, wanted, Paging(page, OFFERS_PER_PAGE))
            return render(request, "item", product=product, found=listed)
        found = groups.product_groups(view, product_id, product.currency, wanted, Paging(page, GROUPS_PER_PAGE))
        history = products.price_history(view, product_id).items
        forms = offers.delivery_forms(view, product_id)
    # With no price now, nothing is known of the time since the last publish.
    until = clock.now() if product.prices or view.published_at is None else view.published_at
    drawn = sorted(charts(history, until), key=lambda chart: chart.currency != product.currency)
    hours = service.settings.stale_after_hours
    return render(
        request, "product", product=product, found=found, wanted=wanted, forms=forms, charts=drawn, hours=hours
    )


@router.get("/shops/{token}")
def shop_page(request: Request, service: TheService, token: str, page: PageNumber = 1) -> Response:
    with service.view() as view:
        shop = offers.find_shop(view, token, Paging(page, OFFERS_PER_PAGE))
    return render(request, "shop", shop=shop)
