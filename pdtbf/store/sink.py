"""What the crawl asks of a place that keeps records outside its own database."""

from typing import NamedTuple, Protocol

from pdtbf.store.records import Record

# A record's id, and why the sink will never take it.
Refusal = tuple[str, str]


class PageRecords(NamedTuple):
    """All that one fetch of a page gave. With no records, it removes those of an earlier fetch."""

    task: str
    page_key: bytes
    records: list[Record]
    # Dates a page that has no record to date it, so that it cannot remove the records of a later fetch.
    fetched_at: float | None = None
    # The ids of keyed records to delete.
    removed: tuple[str, ...] = ()


class Sink(Protocol):
    def write(self, pages: list[PageRecords]) -> list[Refusal] | None:
        """Returns once every record is durable, except those that it returns. Safe to repeat."""

    def close(self) -> None: ...
