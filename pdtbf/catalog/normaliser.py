"""Makes a listing safe to store and to show, and the same however its shop happened to space it."""

import hashlib

from pdtbf.base.log import printable
from pdtbf.catalog.addresses import safe_link
from pdtbf.catalog.listings import Listing, Scan
from pdtbf.catalog.money import SMALLEST_STEP
from pdtbf.catalog.terms import Outcome, Stock
from pdtbf.catalog.text import one_line, storable

MAX_KEY_CHARS = 500
MAX_NAME_CHARS = 500
MAX_DESCRIPTION_CHARS = 5000
MAX_STOCK_COUNT = 2**31 - 1


def normalise(scan: Scan, allow_private: bool) -> None:
    scan.name = one_line(scan.name, MAX_NAME_CHARS) or scan.token
    scan.note = storable(scan.note)
    scan.url = _link(scan.url, allow_private)
    scan.silent_pages = set(map(printable, scan.silent_pages))
    if not scan.listings and scan.outcome == Outcome.SUCCESS:
        scan.outcome = Outcome.EMPTY_SHOP
    for listing in scan.listings:
        _normalise_listing(listing)
        listing.url = _link(listing.url, allow_private) or scan.url
        listing.observed_at = min(listing.observed_at or scan.observed_at, scan.observed_at)


def _link(url: str | None, allow_private: bool) -> str | None:
    """A source's address may hold a secret, and its pages may repeat their address."""
    link = safe_link(url, allow_private)
    return link if link and printable(link) == link else None


def _normalise_listing(listing: Listing) -> None:
    listing.key, listing.page = printable(listing.key), listing.page and printable(listing.page)
    key = one_line(listing.key, MAX_KEY_CHARS)
    if key != listing.key:
        # Two keys that differ only in what was cut must stay two.
        key += "#" + hashlib.sha256(listing.key.encode()).hexdigest()[:20]
    listing.key, listing.stem = key, listing.stem and one_line(printable(listing.stem), MAX_KEY_CHARS)
    listing.name = one_line(listing.name, MAX_NAME_CHARS)
    listing.category = one_line(listing.category, MAX_NAME_CHARS)
    listing.description = one_line(listing.description, MAX_DESCRIPTION_CHARS)
    if listing.price is not None:
        listing.price = listing.price.quantize(SMALLEST_STEP)
    if listing.stock_count is not None:
        is_counted = listing.stock == Stock.IN_STOCK and listing.stock_count > 0
        listing.stock_count = min(listing.stock_count, MAX_STOCK_COUNT) if is_counted else None
