"""Reads a page's address. People edit addresses and mail cuts them short, so what makes no sense is left out.

The API refuses the same values, because a program should hear of its mistake.
"""

from collections.abc import Mapping
from typing import Annotated, Any, get_args
from urllib.parse import urlencode

from pydantic import Field, TypeAdapter, ValidationError
from starlette.datastructures import QueryParams

from pdtbf.catalog.db.columns import MAX_ID
from pdtbf.catalog.reading.offers import OfferFilter
from pdtbf.catalog.reading.products import MAX_SEARCH_CHARS, Order, ProductFilter
from pdtbf.catalog.reading.view import MAX_PAGE
from pdtbf.catalog.text import storable

Query = Mapping[str, str]

_FLAG = TypeAdapter(bool)
_NUMBER: TypeAdapter[int] = TypeAdapter(Annotated[int, Field(ge=1, le=MAX_ID)])


def number(text: str | None) -> int | None:
    found: int | None = _or_none(_NUMBER, text)
    return found


def page_number(query: Query) -> int:
    return min(number(query.get("page")) or 1, MAX_PAGE)


def wanted_products(query: Query) -> ProductFilter:
    sort = next((order for order in get_args(Order) if order == query.get("sort")), ProductFilter().sort)
    search = query.get("q", "")[:MAX_SEARCH_CHARS]
    return ProductFilter(search, query.get("brand", ""), query.get("currency", "").upper(), _in_stock(query), sort)


def wanted_offers(query: Query) -> OfferFilter:
    currency, form, fingerprint = (query.get(name, "") for name in ("currency", "delivery_form", "fingerprint"))
    return OfferFilter(currency.upper(), form, fingerprint, _in_stock(query))


def list_query(query: Query) -> str:
    """What brings a visitor back to this list of products. Other pages hand it on as `back`."""
    wanted, page = wanted_products(query), page_number(query)
    kept = {
        "q": wanted.q,
        "brand": wanted.brand,
        "currency": wanted.currency,
        "in_stock": wanted.in_stock and "true",
        "sort": wanted.sort != ProductFilter().sort and wanted.sort,
        "page": page > 1 and page,
    }
    return urlencode({name: value for name, value in kept.items() if value})


def way_back(query: Query) -> str:
    """It is only ever a query of the products page, so it cannot lead anywhere else."""
    return list_query({name: storable(value) for name, value in QueryParams(query.get("back", "")).items()})


def _in_stock(query: Query) -> bool:
    return bool(_or_none(_FLAG, query.get("in_stock")))


def _or_none(kind: TypeAdapter[Any], text: str | None) -> Any:
    try:
        return kind.validate_python(text)
    except ValidationError:
        return None
