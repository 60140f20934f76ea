"""The records of a finished pdtbf crawl. Nothing is fetched: `pdtbf run` does that."""

from datetime import datetime
from pathlib import Path
from typing import Any

from pdtbf.base.errors import PdtbfError
from pdtbf.base.urls import normalize, origin_of
from pdtbf.base.wording import counted, suggest
from pdtbf.catalog.connectors.fields import Fields, Shelf, as_quantity, distinct, stock_of_count, stock_of_word
from pdtbf.catalog.listings import Listing, Scan, ScanError
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.settings.schema import CrawlFields, SourceSettings
from pdtbf.catalog.terms import Kind, Outcome, Stock
from pdtbf.config import Source, load_config
from pdtbf.monitor.stats import read_status
from pdtbf.state.history import open_history
from pdtbf.state.records import iter_records

# These pages are gone for good, which is an answer.
_GONE = ("http_404", "http_410")
_PRODUCT_FIELDS = CrawlFields(key="key", name="name", price="price", currency="currency", stock="availability")
# The listings, the pages that they came from, and how many records made none.
_Read = tuple[list[Listing], set[str], int]


def read(source: SourceSettings) -> Scan:
    assert source.config and source.shop
    try:
        crawl = load_config(Path(source.config))
        state_dir = Path(crawl.config.state_dir)
        status = read_status(state_dir)
        reader = _listings if source.fields else _products
        listings, pages, skipped = reader(crawl, source) if status.state == "finished" else ([], set(), 0)
        silent_pages = _pages_done(crawl, source) - pages if listings else set()
        # Asked again, because a new run could have begun while the records were read.
        if status.state != "finished" or read_status(state_dir) != status:
            raise ScanError(Outcome.FAILED, f"its crawl is not finished; let `pdtbf run {source.config}` end first")
    except PdtbfError as error:
        raise ScanError(Outcome.FAILED, str(error)) from error
    note = f"skipped {counted(skipped, 'product')} with no name, price or currency." if skipped else ""
    if note and not listings:
        raise ScanError(Outcome.FAILED, f"{note} If the pages name no currency, give the source a `currency`.")
    if not listings:
        raise ScanError(Outcome.FAILED, f"task {source.task!r} has no records; see `pdtbf status {source.config}`")
    scan = Scan(
        kind=Kind.CRAWL,
        token=digest_token(Kind.CRAWL, source.shop),
        name=source.shop,
        url=source.url or origin_of(min(pages)),
        listings=listings,
        silent_pages=silent_pages,
        note=note,
    )
    if missed := status.pages.queued + sum(n for reason, n in status.failed.items() if reason not in _GONE):
        scan.outcome, scan.is_partial = Outcome.PARTIAL_SUCCESS, True
        scan.note = (
            f"its crawl missed {counted(missed, 'page')}; items known before keep their last price. {note}".strip()
        )
    return scan


def _pages_done(crawl: Source, source: SourceSettings) -> set[str]:
    with open_history(crawl) as history:
        return {entry.row.url for entry in history.entries("done") if entry.row.task == source.task}


def _products(crawl: Source, source: SourceSettings) -> _Read:
    """Of a rule with `type: product`, whose nulls are no fault."""
    tasks = [task for task in crawl.config.tasks if task.task_id == source.task]
    if tasks and not any(rule.type == "product" for rule in tasks[0].parse):
        raise ScanError(Outcome.FAILED, f"task {source.task!r} has no rule of type product; give the source `fields`")
    listings, skipped = [], 0
    for number, record in enumerate(iter_records(crawl.config, source.task), 1):
        if not (record.get("name") and record.get("price") and (record.get("currency") or source.currency)):
            skipped += 1
            continue
        key = next(f"{name.lstrip('_')}:{record[name]}" for name in ("sku", "gtin", "_url") if record.get(name))
        values = Fields(record | {"key": key}, f"record {number}, from {record['_url']}")
        listings.append(_listing(values, _PRODUCT_FIELDS, source.currency))
    shelf = Shelf()
    for listing in distinct(listings):
        shelf.put(listing)
    return shelf.listings, {each.page for each in listings if each.page}, skipped


def _listings(crawl: Source, source: SourceSettings) -> _Read:
    assert source.fields
    shelf, pages = Shelf(), set()
    names: set[str] = set()
    for number, record in enumerate(iter_records(crawl.config, source.task), 1):
        names |= record.keys()
        if all(record.get(name) in (None, "") for name in (source.fields.key, source.fields.name, source.fields.price)):
            # A page that is no product.
            continue
        pages.add(record["_url"])
        listing = _listing(Fields(record, f"record {number}, from {record['_url']}"), source.fields, source.currency)
        # An item may be on several pages, and the latest sight of it counts.
        earlier = shelf.by_key.get(listing.key)
        if earlier is None or str(earlier.observed_at) <= str(listing.observed_at):
            shelf.put(listing)
    for part in source.fields.__struct_fields__:
        if names and (name := getattr(source.fields, part)) and name not in names:
            raise ScanError(
                Outcome.PARSE_ERROR, f"fields.{part}: no record has {name!r}; {suggest(name, sorted(names))}"
            )
    return shelf.listings, pages, 0


def _listing(record: Fields, fields: CrawlFields, currency: str | None) -> Listing:
    def optional(part: str) -> str:
        """A field that was not named is taken only if it happens to be text."""
        named, guess = getattr(fields, part), record.values.get(part)
        return record.optional.text(named) if named else guess if isinstance(guess, str) else ""

    key = record.key(fields.key)
    stock, count = _stock(record.values.get(fields.stock or "stock"))
    page, link = record.values["_url"], optional("url")
    return Listing(
        key=key,
        name=record.required(fields.name),
        url=(link and normalize(link, page)) or page,
        page=page,
        price=record.amount(fields.price),
        currency=record.currency(fields.currency or "", currency),
        stock=stock,
        stock_count=count,
        description=optional("description"),
        category=optional("category"),
        # To the second, so that the publisher can update many rows with one statement.
        observed_at=datetime.fromisoformat(record.values["_fetched_at"]).replace(microsecond=0),
    )


def _stock(value: Any) -> tuple[Stock, int | None]:
    if isinstance(value, bool):
        return stock_of_count(int(value)), None
    if (count := as_quantity(value)) is not None:
        return stock_of_count(count), count
    # The last part, so that https://schema.org/InStock is understood too.
    return stock_of_word(str(value).rpartition("/")[2]) or Stock.UNKNOWN, None
