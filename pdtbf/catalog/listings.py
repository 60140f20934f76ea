"""What a connector reads from a shop. Staging stores these, so the names are part of its format."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

import msgspec

from pdtbf.base.errors import PdtbfError
from pdtbf.catalog import clock
from pdtbf.catalog.terms import Kind, Outcome, Stock

MAX_LISTINGS = 500_000
# It leads the category of what a shop marks as not new. There it is stored, and `delivery_forms` can match it.
SECOND_HAND = "Used condition"


class Listing(msgspec.Struct, kw_only=True, gc=False):
    key: str
    # For the kinds in which products may share a key: that key, before a name was added to tell them apart.
    stem: str | None = None
    # Plain text, like the description and the category.
    name: str
    url: str | None = None
    price: Decimal | None = None
    currency: str | None = None
    stock: Stock = Stock.UNKNOWN
    stock_count: int | None = None
    description: str = ""
    category: str = ""
    auto_delivery: bool | None = None
    # Where it was read, for the kinds that read pages.
    page: str | None = None
    # None: when the scan was made.
    observed_at: datetime | None = None


class Scan(msgspec.Struct, kw_only=True):
    kind: Kind
    token: str
    name: str
    url: str | None
    listings: list[Listing]
    outcome: Outcome = Outcome.SUCCESS
    # What is known from before and missing now is usually delisted. It is kept as it was if the scan is partial and
    # did not see it `delisted`, or if its page is one that answered with no listing, as a bot challenge would.
    is_partial: bool = False
    delisted: set[str] = set()
    silent_pages: set[str] = set()
    # Something that the operator should know.
    note: str = ""
    observed_at: datetime = msgspec.field(default_factory=lambda: clock.now())


class ScanError(Exception):
    """A shop could not be read. That never means that it is empty."""

    # It answered 401 or 403 with no sure sign of a bot filter, as a page for members does.
    is_a_refusal = False

    def __init__(self, outcome: Outcome, message: str, retry_after_s: float = 0, advice: str = "") -> None:
        super().__init__(message)
        # For the shop's owner. Unlike the message, it quotes nothing that the shop wrote.
        self.advice = advice
        self.outcome = outcome
        self.retry_after_s = retry_after_s

    @property
    def is_lasting(self) -> bool:
        """The shop answered, and not as its kind should. Asking again would not help."""
        return self.outcome in (Outcome.API_CHANGED, Outcome.PARSE_ERROR, Outcome.NOT_FOUND)


class PageError(ScanError):
    """One address gives no page, which says nothing of the rest of its site."""

    # Where it redirects.
    location: str | None = None


@contextlib.contextmanager
def one_source() -> Iterator[None]:
    """Whatever a shop's data does to its reader is a failure of that source, and ends no command."""
    try:
        yield
    except (ScanError, PdtbfError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise ScanError(Outcome.FAILED, f"its data broke pdtbf's reader ({cause}); please report that") from error
