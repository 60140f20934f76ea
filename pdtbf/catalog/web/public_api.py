"""The routes under /api/v1 that need no key."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from pdtbf.catalog.db.columns import MAX_ID
from pdtbf.catalog.intake.submissions import submit_application, submit_report
from pdtbf.catalog.ranking import read_ranking
from pdtbf.catalog.reading import groups, models, offers, products
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.refusals import NotFound
from pdtbf.catalog.web.service import RowId, ThePaging, TheService

router = APIRouter(tags=["public"])


async def _product_filter(
    q: Annotated[
        str, Query(max_length=products.MAX_SEARCH_CHARS, description="Words of a name, a brand or offers' titles.")
    ] = "",
    brand: Annotated[str, Query(description="Only products of exactly this brand.")] = "",
    currency: Annotated[str, Query(description="Only products with a lowest price in this currency.")] = "",
    in_stock: Annotated[bool, Query(description="Only products with a lowest price.")] = False,
    sort: Annotated[products.Order, Query(description="`match` is by name when there is no `q`.")] = "match",
) -> products.ProductFilter:
    return products.ProductFilter(q, brand, currency, in_stock, sort)


async def _offer_filter(
    currency: Annotated[str, Query(description="Only offers in this currency.")] = "",
    delivery_form: Annotated[str, Query(description="Only offers in this delivery form.")] = "",
    fingerprint: Annotated[str, Query(description="Only the offers of this group.")] = "",
    in_stock: Annotated[bool, Query(description="Only offers that are in stock.")] = False,
) -> offers.OfferFilter:
    return offers.OfferFilter(currency, delivery_form, fingerprint, in_stock)


WantedProducts = Annotated[products.ProductFilter, Depends(_product_filter)]
WantedOffers = Annotated[offers.OfferFilter, Depends(_offer_filter)]


class ShopRequest(BaseModel):
    shop_url: str
    contact: str = Field(description="An e-mail address.")
    note: str = ""


class Correction(BaseModel):
    message: str
    offer_id: int | None = Field(None, ge=1, le=MAX_ID)
    snapshot_id: int | None = Field(None, ge=1, le=MAX_ID, description="The one in which you saw the offer.")
    contact: str | None = Field(None, description="An e-mail address.")


class Receipt(BaseModel):
    status: Literal["submitted"]


@router.get("/snapshot")
def get_snapshot(service: TheService) -> models.Snapshot:
    """The latest snapshot. There is none before the first publish."""
    with service.view() as view:
        if view.published_at is None:
            raise NotFound("Nothing has been published yet.")
        return models.Snapshot(id=view.snapshot_id, published_at=view.published_at)


@router.get("/products")
def list_products(service: TheService, wanted: WantedProducts, paging: ThePaging) -> Page[models.Product]:
    """The products, with their lowest prices. A search ignores accents, plurals and punctuation."""
    with service.view() as view:
        return products.list_products(view, wanted, paging)


@router.get("/products/{slug}")
def get_product(service: TheService, slug: str) -> models.Product:
    """One product, with its lowest prices."""
    with service.view() as view:
        return products.find_product(view, slug)[1]


@router.get("/products/{slug}/offers")
def list_offers(service: TheService, slug: str, wanted: WantedOffers, paging: ThePaging) -> Page[models.Offer]:
    """The offers: fresh before stale, in stock before not, comparable before not, then by currency and price."""
    with service.view() as view:
        product_id, product = products.find_product(view, slug)
        return offers.product_offers(view, read_ranking(view.connection, product_id), product.currency, wanted, paging)


@router.get("/products/{slug}/groups")
def list_groups(service: TheService, slug: str, wanted: WantedOffers, paging: ThePaging) -> Page[models.Group]:
    """The offers, with the same item in several shops put together."""
    with service.view() as view:
        product_id, product = products.find_product(view, slug, wanted.currency)
        return groups.product_groups(view, read_ranking(view.connection, product_id), product.currency, wanted, paging)


@router.get("/products/{slug}/history")
def get_price_history(service: TheService, slug: str) -> models.PriceHistory:
    """Each change to the lowest price, in each currency."""
    with service.view() as view:
        return products.price_history(view, products.find_product(view, slug)[0])


@router.get("/offers/{offer_id}/history")
def list_observations(service: TheService, offer_id: RowId, paging: ThePaging) -> Page[models.Observation]:
    """Each change to one offer, the latest first."""
    with service.view() as view:
        return offers.observations(view, offer_id, paging)


@router.get("/shops/{token}")
def get_shop(service: TheService, token: str, paging: ThePaging) -> models.Shop:
    """One shop, with its offers as `items`."""
    with service.view() as view:
        return offers.find_shop(view, token, paging)


@router.post("/shop-requests", status_code=202)
def request_listing(service: TheService, request: Request, body: ShopRequest) -> Receipt:
    """Applies to have a shop listed. A person reviews it, and the answer comes by e-mail."""
    with service.taking_a_form(request):
        submit_application(service.database, service.settings, body.shop_url, body.contact, body.note)
    return Receipt(status="submitted")


@router.post("/reports", status_code=202)
def send_correction(service: TheService, request: Request, body: Correction) -> Receipt:
    """Tells the operator of a mistake. The same correction sent twice is stored once."""
    with service.taking_a_form(request):
        submit_report(
            service.database, service.settings, body.offer_id, body.message, body.contact or "", body.snapshot_id
        )
    return Receipt(status="submitted")
