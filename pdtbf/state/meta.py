"""The `meta` table as a type: what a crawl knows of itself, and the phase that follows from it."""

import sqlite3
from enum import IntEnum, auto
from typing import Any, Literal

import msgspec

from pdtbf.protocol.work import Portrait


class Pages(msgspec.Struct):
    done: int = 0
    failed: int = 0
    # Includes the URLs being fetched and those waiting for another attempt.
    queued: int = 0
    skipped: int = 0


class Gap(msgspec.Struct):
    """A sign that data may be missing or wrong. monitor/gaps.py works them out."""

    kind: str
    task: str | None
    count: int
    example: str | None
    message: str


class Sign(msgspec.Struct, frozen=True):
    """An event that makes a gap, and that no URL's status shows."""

    kind: str
    task: str
    count: int
    example: str


class Report(msgspec.Struct, frozen=True):
    """Where the changes of the last finished pass are. Number 0 is the first pass, in which all is new."""

    number: int = 0
    # By task: how many records could not be compared, because their sink did not give them back.
    unknown: dict[str, int] = {}


class Progress(msgspec.Struct, kw_only=True):
    """A crawl's figures at one moment. `pdtbf status --json` prints these, so the names are fixed."""

    state: Literal["running", "stopped", "finished"] = "stopped"
    pages: Pages = msgspec.field(default_factory=Pages)
    records: int = 0
    records_by_task: dict[str, int] = {}
    failed: dict[str, int] = {}
    skipped: dict[str, int] = {}
    counts: dict[str, int] = {}
    # By task: the fields that no record has a value for.
    empty_fields: dict[str, list[str]] = {}
    gaps: list[Gap] = []
    # The chance that a worker takes a new link for known, and how many URLs that is expected to have cost.
    false_positive_rate: float = 0
    expected_lost: float = 0
    # The rest is known only while it runs.
    pid: int | None = None
    workers: int = 0
    pages_per_s: float = 0
    waiting_for: str | None = None


class Phase(IntEnum):
    """A pass goes through these in order. From REVIEWING it may go back to FETCHING."""

    # Start URLs are still being queued, while the first are fetched.
    LOADING = auto()
    FETCHING = auto()
    # The scope has grown, so URLs that were skipped are judged again.
    REVIEWING = auto()
    # The end of `--reparse`: keyed records that today's rules no longer give are removed.
    PRUNING = auto()
    DONE = auto()


class CrawlMeta(msgspec.Struct, kw_only=True, rename={"status_names": "fates", "pass_number": "pass"}):
    """Each field is a row. Replace a value to have it stored: a change in place goes unnoticed."""

    crawl_id: str = ""
    # False in a crawl that the first release began, whose keys are still hashed as that read them.
    keys_as_shown: bool = False
    salt: str = ""
    # The parts of the config that shape the records, as they were at the last run.
    outline: dict[str, Any] | None = None
    # Digests of the account that is logged in, and of the cookies that were imported.
    logged_in: str | None = None
    cookies_file: str | None = None
    login_page: Portrait | None = None
    # By task: how many records it has, and the fields that have had no value yet.
    records: dict[str, int] = {}
    unfilled: dict[str, list[str]] = {}
    # The first pass whose records are arrivals, as versions.py describes. None while no versions are kept.
    compared_from: int | None = None
    report: Report | None = None
    # The tasks that are known to have met no key on two pages before versions were kept.
    unshared_keys: list[str] = []

    # The rest belongs to one pass. The first pass is 0.
    pass_number: int = 0
    reparse: bool = False
    rules_changed: bool = False
    starts_loaded: bool = False
    # Changes when a `start_urls_file` does.
    start_files: str = ""
    review_skipped: bool = False
    status_names: list[str] = []
    # The `seen` table is complete for ids below this.
    indexed: int = 0
    counts: dict[str, int] = {}
    signs: list[Sign] = []
    progress: Progress = msgspec.field(default_factory=Progress)
    false_positive_rate: float = 0
    expected_lost: float = 0

    def phase(self, *, is_busy: bool, has_queued: bool) -> Phase:
        """URLs stay queued in a crawl that is not busy if it has reached `max_pages`."""
        if not self.starts_loaded:
            return Phase.LOADING
        if is_busy or has_queued:
            return Phase.FETCHING if is_busy else Phase.DONE
        return Phase.REVIEWING if self.review_skipped else Phase.PRUNING if self.reparse else Phase.DONE


def read_meta(sql: sqlite3.Connection) -> CrawlMeta:
    rows = sql.execute("SELECT name, value FROM meta")
    return msgspec.convert({name: msgspec.json.decode(value) for name, value in rows}, CrawlMeta)


def write_meta(sql: sqlite3.Connection, meta: CrawlMeta, stored: CrawlMeta) -> None:
    """Writes the values that differ from those in `stored`."""
    values = zip(meta.__struct_encode_fields__, *map(msgspec.structs.astuple, (meta, stored)), strict=True)
    rows = [(name, msgspec.json.encode(new).decode()) for name, new, old in values if new != old]
    sql.executemany("INSERT OR REPLACE INTO meta VALUES (?, ?)", rows)
