"""What became of a crawl's URLs, read from outside during or after a run."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pdtbf.config import Source
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.errors import PdtbfError
from pdtbf.fetch.robots_fetch import unpack_robots
from pdtbf.frontier.fates import REDIRECTED
from pdtbf.frontier.host_scope import HostScope
from pdtbf.frontier.ledger import Ledger, Row
from pdtbf.frontier.masking import Masker
from pdtbf.frontier.schema import open_for_reading
from pdtbf.monitor.console import keep_secret
from pdtbf.reasons import Reason
from pdtbf.scope import MAX_URL_CHARS, UrlFilter
from pdtbf.urls import origin_of

# `notes` has no index, so what it says of failures and redirects is copied, in one pass, to a table that has.
_COPY_NOTES = (
    "CREATE TEMP TABLE last_notes (id INTEGER PRIMARY KEY, detail TEXT, target INTEGER)",
    "INSERT OR REPLACE INTO last_notes SELECT id, detail, target FROM notes "
    "WHERE detail IS NOT NULL OR target IS NOT NULL ORDER BY seq",
)
# An escaped letter, digit or mark can hide any part of a URL from a plain comparison.
_MAY_HIDE = "(instr(url, '%') AND (url GLOB '*%[3-7]*' OR url GLOB '*%2[DEde]*'))"
_SIEVE_CHARS = 500
_SIEVE_PARAMETERS = 8


class Entry(NamedTuple):
    row: Row
    # "queued", "done", "redirected", "read", "failed" or "skipped".
    fate: str
    reason: str
    detail: str
    # The id of the URL that it was redirected to.
    target: int | None


@contextlib.contextmanager
def open_history(source: Source) -> Iterator["History"]:
    config = source.config
    keep_secret(source.url_secrets)
    try:
        with contextlib.closing(open_for_reading(Path(config.state_dir))) as db:
            yield History(db, source)
    except sqlite3.Error as error:
        raise PdtbfError(
            f"Cannot read the crawl in {config.state_dir}: {error}. Check that disk, and the free space in TMPDIR."
        ) from error


class History:
    """The crawl as it stood when this was made."""

    def __init__(self, db: sqlite3.Connection, source: Source) -> None:
        self._db = db
        self._config = config = source.config
        # The snapshot ends here: held through a slow reader, it would make a live run's log grow without end.
        db.execute("BEGIN")
        # Given no secrets, it leaves them masked.
        self._ledger = Ledger(db, config.tasks, {})
        self._masker = Masker(source.url_secrets, self._ledger.meta["salt"])
        for statement in _COPY_NOTES:
            db.execute(statement)
        db.execute("COMMIT")

    def entry(self, url_id: int) -> Entry:
        return self._entry(self._ledger.row(url_id))

    def fate_of(self, url_id: int) -> str:
        fates = self._ledger.fates
        return fates.names[fates.by_id[url_id]]

    def entries(self, kind: str) -> Iterator[Entry]:
        """Those that are "done", have "failed" or were "skipped", in the order of their discovery."""
        fates = self._ledger.fates
        return map(self._entry, self._ledger.each_row(fates.ids_with(fates.codes_of(kind))))

    def ids_of(self, url: str) -> Iterator[int]:
        """Every request for the URL, in any spelling.

        A scan, because POSTs, redirect hops and refused links have fingerprints that the URL does not give.
        """
        url = self._masker.mask_url(url)
        canonical = Fingerprinter(self._config.dedup).canonical
        wanted, as_stored = canonical(url), url[: MAX_URL_CHARS + 1]
        path, _, query = wanted.partition("?")
        parts = [_literal(path), *(f"%{_literal(each)}" for each in query.split("&")[:_SIEVE_PARAMETERS] if each)]
        sieve = " AND ".join(["url LIKE ? || '%' ESCAPE '\\'"] * len(parts))
        found = self._db.execute(
            f"SELECT id, url FROM urls WHERE id < ? AND ({sieve} OR {_MAY_HIDE} OR url = ?)",
            (len(self._ledger.fates.by_id), *parts, as_stored),
        )
        return (url_id for url_id, met in found if met == as_stored or canonical(met) == wanted)

    def ids_ending_at(self, url: str) -> Iterator[int]:
        """URLs that failed or were skipped after a redirect to this one, which then has no row of its own."""
        query = "SELECT id FROM last_notes WHERE detail = ?1 OR substr(detail, 1, length(?1) + 2) = ?1 || ': '"
        found = self._db.execute(query, (f"redirected to {self._masker.mask_url(url)}",))
        return (url_id for (url_id,) in found if self.fate_of(url_id).startswith(("failed", "skipped")))

    def chain(self, entry: Entry) -> list[Entry]:
        """The entry, then each that it was redirected to."""
        chain = {entry.row.id: entry}
        while entry.target is not None and entry.target not in chain:
            entry = self.entry(entry.target)
            chain[entry.row.id] = entry
        return list(chain.values())

    def sources(self, row: Row) -> tuple[str | None, str | None]:
        """The URL whose redirects led to this one, if any, and the page that linked to that. None for a start URL."""
        first_asked = None
        while row.parent is not None:
            parent = self._ledger.row(row.parent)
            # Only a page that was read has links, so a redirected parent can only have led here by its redirect.
            if self._ledger.fates.by_id[parent.id] != REDIRECTED:
                return first_asked, self._masker.readable(parent.url)
            row, first_asked = parent, self._masker.readable(parent.url)
        return first_asked, None

    def record_counts(self, rows: list[Row]) -> dict[bytes, int]:
        """By fingerprint."""
        if not rows:
            return {}
        query = f"SELECT page, count(*) FROM records WHERE page IN ({','.join('?' * len(rows))}) GROUP BY page"
        return dict(self._db.execute(query, [row.fingerprint for row in rows]))

    def refusal(self, url: str) -> Reason | None:
        """Why a link to this normalised URL would be skipped, as far as is known without fetching anything."""
        config, origin = self._config, origin_of(url)
        if not HostScope(config, self._ledger).covers(origin):
            return Reason.OUT_OF_SCOPE
        if reason := UrlFilter(config.scope).refusal(url, 1, None):
            return reason
        stored = self._db.execute("SELECT rules FROM robots WHERE origin = ?", (origin,)).fetchone()
        if config.politeness.robots and stored and stored[0]:
            return None if unpack_robots(stored[0], config.fetch.user_agent).allows(url) else Reason.ROBOTS
        return None

    def _entry(self, row: Row) -> Entry:
        fate, _, reason = self.fate_of(row.id).partition(":")
        note = self._db.execute("SELECT detail, target FROM last_notes WHERE id = ?", (row.id,)).fetchone()
        detail, target = note or (None, None)
        row.url, detail = self._masker.readable(row.url), detail and self._masker.readable(detail)
        # A note outlives the fate that it explained when its URL is tried again.
        return Entry(row, fate, reason, (detail or "") if reason else "", target if fate == "redirected" else None)


def _literal(text: str) -> str:
    return text[:_SIEVE_CHARS].replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
