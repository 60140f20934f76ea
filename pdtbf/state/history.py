"""What became of a crawl's URLs, read from outside during or after a run."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from pdtbf.base.log import keep_secret
from pdtbf.config import Source
from pdtbf.config.scope import MAX_URL_CHARS
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.damage import reading
from pdtbf.state.masking import Masker
from pdtbf.state.url_status import DONE, REDIRECTED
from pdtbf.store.records import is_positional

# `notes` has no index, so what it says of failures and redirects is copied, in one pass, to a table that has.
_COPY_NOTES = (
    "CREATE TEMP TABLE last_notes (id INTEGER PRIMARY KEY, detail TEXT, target INTEGER)",
    "INSERT OR REPLACE INTO last_notes SELECT id, detail, target FROM notes "
    "WHERE detail IS NOT NULL OR target IS NOT NULL ORDER BY seq",
)
# An escaped letter, digit or mark can hide any part of a URL from a plain comparison.
_MAY_HIDE = "(instr(url, '%') AND (url GLOB '*%[3-7]*' OR url GLOB '*%2[DEde]*'))"
_FINGERPRINT = re.compile("[0-9a-f]{32}")
_SIEVE_CHARS = 500
_SIEVE_PARAMETERS = 8


class UrlHistory(NamedTuple):
    row: Row
    # "queued", "done", "redirected", "read", "failed" or "skipped".
    status: str
    reason: str
    detail: str
    # The id of the URL that it was redirected to.
    target: int | None

    @property
    def outcome(self) -> str:
        """The reason if there is one, or else the status."""
        return self.reason or self.status


@contextlib.contextmanager
def open_history(source: Source) -> Iterator["History"]:
    keep_secret(source.url_secrets)
    with reading(Path(source.config.state_dir), checked=True) as sql:
        try:
            history = History(sql, source)
        except sqlite3.OperationalError:
            # No disk has room for the temporary table.
            sql.rollback()
            sql.execute("PRAGMA temp_store = MEMORY")
            history = History(sql, source)
        yield history


class History:
    """The crawl as it stood when this was made."""

    def __init__(self, sql: sqlite3.Connection, source: Source) -> None:
        self._sql = sql
        self.config = config = source.config
        # The snapshot ends here: held through a slow reader, it would make a live run's log grow without end.
        sql.execute("BEGIN")
        # Given no secrets, it leaves them masked.
        self.db = CrawlDb(sql, config.tasks, {})
        self._masker = Masker(source.url_secrets, self.db.meta.salt)
        for statement in _COPY_NOTES:
            sql.execute(statement)
        sql.execute("COMMIT")

    def entry(self, url_id: int) -> UrlHistory:
        return self._entry(self.db.row(url_id))

    def entries(self, kind: str) -> Iterator[UrlHistory]:
        """Those that are "done", have "failed" or were "skipped", in the order of their discovery."""
        statuses = self.db.statuses
        return map(self._entry, self.db.each_row(statuses.ids_with(statuses.codes_of(kind))))

    def listing(self, kind: str) -> Iterator[dict[str, Any]]:
        """The entries as `pdtbf failed` gives them."""
        for each in self.entries(kind):
            yield {
                "url": each.row.url,
                "task": each.row.task,
                "reason": each.reason,
                "detail": each.detail,
                "found_on": self.sources(each.row)[1],
            }

    def ids_of(self, url: str) -> Iterator[int]:
        """Every request for the URL, in any spelling. An older pdtbf stored some secrets unmasked."""
        return chain.from_iterable(map(self._ids_stored_as, {url, self._masker.mask_url(url)}))

    def _ids_stored_as(self, url: str) -> Iterator[int]:
        """A scan, because POSTs, redirect hops and refused links have fingerprints that the URL does not give."""
        canonical = Fingerprinter(self.config.dedup).canonical
        wanted, as_stored = canonical(url), url[: MAX_URL_CHARS + 1]
        path, _, query = wanted.partition("?")
        parts = [_literal(path), *(f"%{_literal(each)}" for each in query.split("&")[:_SIEVE_PARAMETERS] if each)]
        sieve = " AND ".join(["url LIKE ? || '%' ESCAPE '\\'"] * len(parts))
        found = self._sql.execute(
            f"SELECT id, url FROM urls WHERE id < ? AND ({sieve} OR {_MAY_HIDE} OR url = ?)",
            (len(self.db.statuses.by_id), *parts, as_stored),
        )
        return (url_id for url_id, met in found if met == as_stored or canonical(met) == wanted)

    def ids_ending_at(self, url: str) -> Iterator[int]:
        """URLs that failed or were skipped after a redirect to this one, which then has no row of its own."""
        query = "SELECT id FROM last_notes WHERE detail = ?1 OR substr(detail, 1, length(?1) + 2) = ?1 || ': '"
        found = self._sql.execute(query, (f"redirected to {self._masker.mask_url(url)}",))
        return (url_id for (url_id,) in found if self.db.statuses.name_of(url_id).startswith(("failed", "skipped")))

    def redirects_of(self, entry: UrlHistory) -> list[UrlHistory]:
        """The entry, then each that it was redirected to."""
        hops = {entry.row.id: entry}
        while entry.target is not None and entry.target not in hops:
            entry = self.entry(entry.target)
            hops[entry.row.id] = entry
        return list(hops.values())

    def shown(self, url: str) -> str:
        """With the config's secrets hidden."""
        return self._masker.readable(url)

    def end_of(self, fingerprint: bytes) -> UrlHistory | None:
        """Where a request's redirects ended. None if the crawl has not met it."""
        url_id = self.id_of(fingerprint)
        return None if url_id is None else self.redirects_of(self.entry(url_id))[-1]

    def id_of(self, fingerprint: bytes) -> int | None:
        url_id = self.db.index.find(fingerprint)
        # A live run may have added it since.
        return url_id if url_id is not None and url_id < len(self.db.statuses.by_id) else None

    def page_of(self, record_id: str) -> int | None:
        """The id of the page that gave a record, in whichever sink, if that page is done in this pass."""
        if is_positional(record_id):
            found = _FINGERPRINT.match(record_id)
            page = found and (bytes.fromhex(found[0]),)
        else:
            page = self._sql.execute("SELECT page FROM records WHERE key = ?", (record_id,)).fetchone()
        url_id = self.id_of(page[0]) if page else None
        return url_id if url_id is not None and self.db.statuses.by_id[url_id] == DONE else None

    def parents(self) -> Iterator[tuple[int, int]]:
        """Each URL's id with that of the one that first led to it, which is lower, in order."""
        query = "SELECT id, parent FROM urls WHERE id < ? AND parent IS NOT NULL ORDER BY id"
        return self._sql.execute(query, (len(self.db.statuses.by_id),))

    def sources(self, row: Row) -> tuple[str | None, str | None]:
        """The URL whose redirects led to this one, if any, and the page that linked to that. None for a start URL."""
        first_asked = None
        while row.parent is not None:
            parent = self.db.row(row.parent)
            # Only a page that was read has links, so a redirected parent can only have led here by its redirect.
            if self.db.statuses.by_id[parent.id] != REDIRECTED:
                return first_asked, self._masker.readable(parent.url)
            row, first_asked = parent, self._masker.readable(parent.url)
        return first_asked, None

    def record_counts(self, rows: list[Row]) -> dict[bytes, int]:
        """By fingerprint."""
        if not rows:
            return {}
        query = f"SELECT page, count(*) FROM records WHERE page IN ({','.join('?' * len(rows))}) GROUP BY page"
        return dict(self._sql.execute(query, [row.fingerprint for row in rows]))

    def _entry(self, row: Row) -> UrlHistory:
        status, _, reason = self.db.statuses.name_of(row.id).partition(":")
        note = self._sql.execute("SELECT detail, target FROM last_notes WHERE id = ?", (row.id,)).fetchone()
        detail, target = note or (None, None)
        if row.options is not None and row.options.body:
            body = self._masker.readable(row.options.body.decode(errors="replace"))
            row.options = replace(row.options, body=body.encode())
        row.url, detail = self._masker.readable(row.url), detail and self._masker.readable(detail)
        # A note outlives the status that it explained when its URL is tried again.
        return UrlHistory(
            row, status, reason, (detail or "") if reason else "", target if status == "redirected" else None
        )


def _literal(text: str) -> str:
    return text[:_SIEVE_CHARS].replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
