"""The public API's replies. The pages are drawn from the same objects. Amounts are decimal strings."""

from datetime import datetime
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from pdtbf.catalog.terms import Kind, Stock

Item = TypeVar("Item")


class Snapshot(BaseModel):
    id: int
    published_at: datetime


class Page(BaseModel, Generic[Item]):
    snapshot_id: int | None
    total: int
    page: int
    per_page: int
    items: list[Item]

    @property
    def last_page(self) -> int:
        return max(-(-self.total // self.per_page), 1)


class Price(BaseModel):
    currency: str
    lowest_price: str


class Priced(BaseModel):
    lowest_price: str | None = Field(description="Over fresh, in-stock, comparable, public offers in `currency`.")
    currency: str | None
    prices: list[Price] = Field(description="The lowest price in each currency. They are never converted.")
    offer_count: int = Field(description="Public offers, stale and sold-out ones too.")
    shop_count: int


class Product(Priced):
    slug: str
    name: str
    brand: str | None


class Offer(BaseModel):
    id: int
    key: str = Field(description="The shop's own key for it.")
    product_slug: str
    product_name: str
    shop_token: str
    shop_name: str
    title: str
    description: str
    url: str | None
    price: str | None = Field(description="As the shop gave it. A 0 means that the shop must be asked.")
    currency: str | None
    stock: Stock
    stock_count: int | None
    auto_delivery: bool | None
    delivery_form: str | None
    comparable: bool
    fingerprint: str
    observed_at: datetime
    stale: bool


class Group(Priced):
    fingerprint: str
    title: str
    delivery_form: str | None
    offers: list[Offer] = Field(description="The best few. `/offers?fingerprint=` lists them all.")


class Shop(Page[Offer]):
    token: str
    kind: Kind
    name: str
    url: str | None


class PricePoint(BaseModel):
    at: datetime
    currency: str
    lowest_price: str | None


class PriceHistory(BaseModel):
    items: list[PricePoint]


class Observation(BaseModel):
    observed_at: datetime
    title: str
    price: str | None
    currency: str | None
    stock: Stock
    stock_count: int | None
    listed: bool
