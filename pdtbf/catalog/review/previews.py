"""What a trial of a source asks and finds. It is small, so that the detector can send it and the database keep it."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field

from pdtbf.base.log import printable
from pdtbf.base.wording import counted
from pdtbf.catalog.listings import Scan, ScanError
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.publish.readings import Entry
from pdtbf.catalog.terms import Doubt, Kind, Outcome, Stock
from pdtbf.catalog.text import one_line

# Together these keep a preview within the API's limit on a request's body, in any script.
MAX_OFFERS = 20
MAX_NAME_CHARS = 120
MAX_LINK_CHARS = 500
MAX_DETAIL_CHARS = 1000
# Beyond the time that the publisher gives a source. It covers the parsing of the last reply.
GRACE_S = 60

_Name = Annotated[str, Field(max_length=MAX_NAME_CHARS)]
_Count = Annotated[int, Field(ge=0, le=2**31)]


class PreviewedOffer(BaseModel):
    title: _Name
    url: Annotated[str, Field(max_length=MAX_LINK_CHARS)] | None
    price: Annotated[str, Field(pattern=r"^[0-9]{1,18}(\.[0-9]{1,6})?$")] | None
    currency: _Name | None
    stock: Stock
    product_slug: _Name | None = Field(description="Null if it matches no product, and so would be no offer.")
    doubt: Doubt | None


class Preview(BaseModel):
    outcome: Outcome
    read_as: Kind | None = Field(default=None, description="Null if it could not be read.")
    detail: str = Field(default="", max_length=MAX_DETAIL_CHARS)
    raw_count: _Count = 0
    classified_count: _Count = 0
    offers: list[PreviewedOffer] = Field(default=[], max_length=MAX_OFFERS, description="Classified ones first.")

    @property
    def summary(self) -> str:
        if self.read_as is None:
            return self.detail.removesuffix(".") + "."
        found = f"{counted(self.raw_count, 'listing')}, {self.classified_count:,} of them for your products."
        return f"{found} {self.detail[:1].upper()}{self.detail[1:]}".strip()


class TrialClaim(BaseModel):
    id: int
    lease: str
    review_id: str
    kind: Kind
    url: str
    ignore_robots: bool
    settings: dict[str, Any] = Field(description="The server's `fetch` and `products`, which are the publisher's.")


class TrialResult(Preview):
    lease: _Name


def preview_of_scan(scan: Scan, entries: Sequence[Entry]) -> Preview:
    offers = [
        PreviewedOffer(
            title=listing.name[:MAX_NAME_CHARS],
            url=listing.url if len(listing.url or "") <= MAX_LINK_CHARS else None,
            price=amount_text(listing.price, listing.currency) if listing.price else None,
            currency=listing.currency,
            stock=listing.stock,
            product_slug=verdict.slug[:MAX_NAME_CHARS] if verdict else None,
            doubt=verdict.doubt if verdict else None,
        )
        for listing, verdict in sorted(entries, key=lambda entry: entry[1] is None)[:MAX_OFFERS]
    ]
    return Preview(
        outcome=scan.outcome,
        read_as=scan.kind,
        detail=_detail(scan.note),
        raw_count=len(entries),
        classified_count=sum(verdict is not None for _, verdict in entries),
        offers=offers,
    )


def preview_of_error(error: ScanError) -> Preview:
    return Preview(outcome=error.outcome, detail=_detail(str(error)))


def _detail(text: str) -> str:
    return one_line(printable(text), MAX_DETAIL_CHARS)
