"""The master's view of the state database: changes gather in memory and are committed together.

Reads see uncommitted changes too. A commit that fails leaves everything as it was, to be tried again.
"""

import secrets
import sqlite3
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from time import time
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from pdtbf.base.errors import PdtbfError
from pdtbf.base.request import Options
from pdtbf.config.schema import Task
from pdtbf.dedup.seen import Committed
from pdtbf.net.cookies import Cookie, Jar
from pdtbf.protocol.work import Link
from pdtbf.state.link_lists import LinkLists
from pdtbf.state.masking import Masker
from pdtbf.state.meta import Sign, read_meta, write_meta
from pdtbf.state.records import RecordTable
from pdtbf.state.seen_index import RUN_ENTRIES, SeenIndex
from pdtbf.state.url_status import DONE, QUEUED, REDIRECTED, UrlStatus

MAX_URLS = 2**32 - 1
# Queued URLs kept whole in memory. The others are read back when they are leased.
_HOT_ROWS = 50_000
_IDS_PER_QUERY = 500
_REST_MEMORY_S = 3600


class Row(msgspec.Struct, gc=False):
    id: int
    fingerprint: bytes
    task: str
    url: str
    depth: int
    parent: int | None
    options: Options | None


class UrlMeta(NamedTuple):
    id: int
    detail: str | None = None
    # The URL that this one was redirected to.
    target: int | None = None
    etag: str | None = None
    modified: str | None = None
    # Joined fingerprints.
    bare_links: bytes | None = None
    rich_links: bytes | None = None


class Rest(NamedTuple):
    """How a host in trouble is being spared."""

    until: float
    why: str
    pace_s: float
    is_failing: bool


class CommitFailed(Exception):
    pass


class CrawlDb:
    def __init__(
        self,
        sql: sqlite3.Connection,
        tasks: Sequence[Task],
        config_secrets: dict[str, str],
        *,
        run_entries: int = RUN_ENTRIES,
    ) -> None:
        self.sql = sql
        self.tasks = tasks
        self._stored_meta = stored = read_meta(sql)
        ids = {} if stored.crawl_id else {"crawl_id": secrets.token_hex(8), "salt": secrets.token_hex(8)}
        self.meta = replace(stored, **ids)
        if ids:
            self.meta.unshared_keys = [task.task_id for task in tasks if task.key]
        self.masker = Masker(config_secrets, self.meta.salt)
        self.statuses = UrlStatus(sql, stored.status_names)
        self.index = SeenIndex(sql, stored.indexed, run_entries)
        self.link_lists = LinkLists(sql)
        self.records = RecordTable(sql, tasks, self.meta)
        # Events by name, such as retries.
        self.counts = Counter(stored.counts)
        self._committed_urls = len(self.statuses.by_id)
        self._hot: dict[int, Row] = {}
        self._new: list[Row] = []
        self._lanes = array("Q")
        self._depths: dict[int, int] = {}
        self._url_metas: dict[int, UrlMeta] = {}
        self._examples: dict[int, tuple[int, tuple[str, str, str]]] = {}
        self._statements: list[tuple[str, tuple[Any, ...]]] = []

    @property
    def pending(self) -> int:
        """Roughly how many rows the next commit writes."""
        changes = len(self._new) + len(self.statuses.changed) + len(self._depths) + len(self._statements)
        return changes + self.records.pending_bytes // 4096

    def with_next_commit(self, statement: str, *values: Any, size: int = 0) -> None:
        """`size` is the bytes of a large value, to bring the commit forward."""
        self._statements.append((statement, values))
        self.records.pending_bytes += size

    def add(self, link: Link, lane: str, depth: int, parent: int | None, status: int) -> int:
        """URLs with the same `lane` go into one queue when the crawl is opened again."""
        statuses = self.statuses
        url_id = len(statuses.by_id)
        if url_id >= MAX_URLS:
            raise PdtbfError(f"One crawl holds at most {MAX_URLS:,} URLs. Split it into several configs.")
        row = Row(url_id, link.fingerprint, link.task, link.url, depth, parent, link.options)
        self._new.append(row)
        self._lanes.append(xxh3_64_intdigest(lane.encode()))
        self.index.recent[link.fingerprint] = url_id
        statuses.by_id.append(status)
        statuses.counts[status] += 1
        if status != QUEUED:
            statuses.changed[url_id] = status
        elif len(self._hot) < _HOT_ROWS:
            self._hot[url_id] = row
        return url_id

    def rows(self, ids: Sequence[int]) -> list[Row]:
        hot, first_new = self._hot, self._committed_urls
        found: dict[int, Row] = {}
        stored = []
        for url_id in ids:
            row = hot.pop(url_id, None)
            if row is not None:
                found[url_id] = row
            elif url_id >= first_new:
                found[url_id] = self._new[url_id - first_new]
            else:
                stored.append(url_id)
        for start in range(0, len(stored), _IDS_PER_QUERY):
            part = stored[start : start + _IDS_PER_QUERY]
            for values in self.sql.execute(f"SELECT * FROM urls WHERE id IN ({','.join('?' * len(part))})", part):
                row = found[values[0]] = Row(*values)
                if self.masker.named:
                    row.url = self.masker.unmask_url(row.url)
                if values[6] is not None:
                    row.options = self.masker.decode(values[6])
                if self._depths:
                    row.depth = self._depths.get(row.id, row.depth)
        return [found[url_id] for url_id in ids]

    def row(self, url_id: int) -> Row:
        return self.rows((url_id,))[0]

    def each_row(self, ids: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(ids), _IDS_PER_QUERY):
            yield from self.rows(ids[start : start + _IDS_PER_QUERY])

    def set_depth(self, row: Row, depth: int) -> None:
        row.depth = self._depths[row.id] = depth

    def put_url_meta(self, note: UrlMeta) -> None:
        self._url_metas[note.id] = note

    def url_meta(self, url_id: int) -> UrlMeta:
        """A scan, unless `index_url_meta` was called."""
        if url_id in self._url_metas:
            return self._url_metas[url_id]
        values = self.sql.execute("SELECT * FROM notes WHERE id = ? ORDER BY seq DESC", (url_id,)).fetchone()
        note = UrlMeta(*values[1:]) if values else UrlMeta(url_id)
        return note._replace(bare_links=self.link_lists.unpack(note.bare_links))

    def index_url_meta(self) -> None:
        self.with_next_commit("CREATE INDEX IF NOT EXISTS notes_by_id ON notes (id)")

    def pack_links(self, links: list[Link]) -> bytes | None:
        if not links:
            return None
        encode = self.masker.encode
        return msgspec.msgpack.encode(
            [
                (each.fingerprint, each.task, self.masker.mask_url(each.url), each.options and encode(each.options))
                for each in links
            ]
        )

    def unpack_links(self, packed: bytes | None) -> list[Link]:
        decode = self.masker.decode
        return [
            Link(fingerprint, task, self.masker.unmask_url(url), options and decode(options))
            for fingerprint, task, url, options in (msgspec.msgpack.decode(packed) if packed else ())
        ]

    def queued_by_lane(self) -> Iterator[tuple[Row, "array[int]"]]:
        """For a crawl just opened: the queued ids of each lane, oldest first, and the first's row."""
        queued = np.frombuffer(self.statuses.by_id, dtype=np.uint16) == QUEUED
        parts = [
            np.frombuffer(lanes, dtype="<u8")[queued[first_id : first_id + len(lanes) // 8]]
            for first_id, lanes in self.sql.execute("SELECT first_id, lanes FROM commits ORDER BY seq")
        ]
        if not queued.any():
            return
        lanes = np.concatenate(parts)
        del parts
        ids = np.flatnonzero(queued).astype(np.uint32)[np.argsort(lanes, kind="stable")]
        lanes.sort()
        starts = np.flatnonzero(np.concatenate(([True], lanes[1:] != lanes[:-1])))
        del lanes
        groups = np.split(ids, starts[1:])
        for row, group in zip(self.each_row(ids[starts].tolist()), groups, strict=True):
            yield row, array("I", group.tobytes())

    def is_done(self, fingerprint: bytes) -> bool:
        return (url_id := self.index.find(fingerprint)) is not None and self.statuses.by_id[url_id] == DONE

    def has_answered(self, fingerprint: bytes) -> bool:
        """With a page or a redirect, so that this pass knows what records it has."""
        url_id = self.index.find(fingerprint)
        return url_id is not None and self.statuses.by_id[url_id] in (DONE, REDIRECTED)

    def note_filled(self, fields: list[tuple[str, str]]) -> None:
        """These tasks' fields have got their first value."""
        for task, name in fields:
            if name in (names := self.meta.unfilled.get(task, [])):
                self.meta.unfilled = self.meta.unfilled | {task: [each for each in names if each != name]}

    def note_sign(self, kind: str, task: str, example: str, *, total: int | None = None) -> None:
        """Counts one more sign of a gap, or sets their `total`. The first example is kept."""
        # It may name a file whose path is not UTF-8.
        example = example.encode(errors="backslashreplace").decode()
        signs = {(each.kind, each.task): each for each in self.meta.signs}
        sign = signs.get((kind, task)) or Sign(kind, task, 0, self.masker.mask_url(example))
        self.meta.signs = list((signs | {(kind, task): replace(sign, count=total or sign.count + 1)}).values())

    def example_of(self, status: int) -> tuple[str, str, str]:
        """The task, URL and detail of one URL that has this status, fit to show. It is looked for only once."""
        if status not in self._examples or self.statuses.by_id[self._examples[status][0]] != status:
            row = self.row(int((np.frombuffer(self.statuses.by_id, dtype=np.uint16) == status).argmax()))
            url, detail = map(self.masker.readable, (row.url, self.url_meta(row.id).detail or ""))
            self._examples[status] = (row.id, (row.task, url, detail))
        return self._examples[status][1]

    def current_records(self, task_id: str) -> int:
        """How many this pass stored, or found unchanged. In a later pass it reads them all, once it has committed."""
        if not self.meta.pass_number:
            return self.records.counts.get(task_id, 0)
        return sum(map(self.is_done, self.records.current_pages(task_id)))

    def start_hosts(self) -> dict[str, bool]:
        return dict(self.sql.execute("SELECT host, named FROM start_hosts"))

    def put_start_host(self, host: str, named: bool) -> None:
        self.with_next_commit("INSERT OR REPLACE INTO start_hosts VALUES (?, ?)", host, named)

    def robots(self, origin: str) -> tuple[bytes, float, float] | None:
        """Its packed rules, its Crawl-delay and the Unix time of its fetch."""
        query = "SELECT rules, crawl_delay_s, fetched_at FROM robots WHERE origin = ?"
        return next(self.sql.execute(query, (origin,)), None)

    def put_robots(self, origin: str, rules: bytes, crawl_delay_s: float, fetched_at: float) -> None:
        self.with_next_commit(
            "INSERT OR REPLACE INTO robots VALUES (?, ?, ?, ?)", origin, rules, crawl_delay_s, fetched_at
        )

    def rests(self) -> dict[str, Rest]:
        """Those that have not been over for long."""
        rows = self.sql.execute("SELECT * FROM rests WHERE until > ?", (time() - _REST_MEMORY_S,))
        return {host: Rest(*values) for host, *values in rows}

    def put_rest(self, host: str, rest: Rest | None) -> None:
        if rest is None:
            self.with_next_commit("DELETE FROM rests WHERE host = ?", host)
        else:
            self.with_next_commit("INSERT OR REPLACE INTO rests VALUES (?, ?, ?, ?, ?)", host, *rest)

    @cached_property
    def cookies(self) -> Jar:
        """The crawl's one jar. Change it with `put_cookies`."""
        rows = self.sql.execute("SELECT cookies FROM cookies")
        return Jar((each for (row,) in rows for each in msgspec.msgpack.decode(row, type=list[Cookie])), time())

    def put_cookies(self, cookies: list[Cookie]) -> None:
        for domain in {cookie.domain for cookie in cookies if self.cookies.put(cookie, time())}:
            packed = msgspec.msgpack.encode(self.cookies.of_domain(domain))
            self.with_next_commit("INSERT OR REPLACE INTO cookies VALUES (?, ?)", domain, packed)

    def committed(self) -> Committed:
        """For a `dedup.backend` to fill itself from: on opening, and straight after a commit."""
        name = f"{self.meta.crawl_id}:{self.meta.pass_number}"
        return Committed(name, self._committed_urls, self._fingerprints, self._requests)

    def _fingerprints(self) -> Iterator[bytes]:
        # A query for each batch: a cursor left open across commits would keep the log from being emptied.
        query, seq = "SELECT seq, fingerprints FROM commits WHERE seq > ? ORDER BY seq LIMIT 1", 0
        while found := self.sql.execute(query, (seq,)).fetchall():
            seq, joined = found[0]
            yield joined

    def _requests(self) -> Iterator[Row]:
        return self.each_row(range(self._committed_urls))

    def close(self) -> None:
        self.sql.close()

    def commit(self) -> list[Row]:
        """Returns the URLs that it added."""
        sql, new = self.sql, self._new
        try:
            sql.execute("BEGIN IMMEDIATE")
            self._write()
            sql.execute("COMMIT")
        except sqlite3.OperationalError as error:
            if sql.in_transaction:
                sql.execute("ROLLBACK")
            self.link_lists.forget()
            raise CommitFailed(str(error)) from error
        self._committed_urls += len(new)
        self.index.committed(self._committed_urls)
        self.records.committed(self.meta.records)
        self._new, self._lanes, self._depths, self._url_metas, self._statements = [], array("Q"), {}, {}, []
        self.statuses.changed.clear()
        self._stored_meta = replace(self.meta)
        return new

    def _write(self) -> None:
        sql, new, changed, encode = self.sql, self._new, self.statuses.changed, self.masker.encode
        mask = self.masker.mask_url if self.masker.named else str
        for statement, values in self._statements:
            sql.execute(statement, values)
        sql.executemany(
            "INSERT INTO urls VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (r.id, r.fingerprint, r.task, mask(r.url), r.depth, r.parent, r.options and encode(r.options))
                for r in new
            ],
        )
        sql.executemany("UPDATE urls SET depth = ?2 WHERE id = ?1", self._depths.items())
        notes = self._url_metas.values()
        packed = self.link_lists.pack([note.bare_links or b"" for note in notes])
        sql.executemany(
            "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [(*note[:5], links, note.rich_links) for note, links in zip(notes, packed, strict=True)],
        )
        if new or changed:
            sql.execute(
                "INSERT INTO commits VALUES (NULL, ?, ?, ?, ?, ?)",
                (
                    self._committed_urls,
                    b"".join([row.fingerprint for row in new]),
                    np.array(self._lanes, dtype="<u8").tobytes(),
                    np.fromiter(changed, dtype="<u4").tobytes(),
                    np.fromiter(changed.values(), dtype="<u2").tobytes(),
                ),
            )
        self.index.write(len(new))
        meta = self.meta
        meta.records, meta.counts = self.records.write(), dict(self.counts)
        meta.unshared_keys = self.records.unshared_keys
        meta.status_names, meta.indexed = list(self.statuses.names), self.index.indexed
        write_meta(sql, meta, self._stored_meta)
