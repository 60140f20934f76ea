"""The two places where an upload must arrive: its outside sink, and then the state database."""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple, Protocol

from pdtbf.base.log import say
from pdtbf.base.request import is_file
from pdtbf.config import Source
from pdtbf.frontier import Claimed
from pdtbf.protocol.work import Outcome
from pdtbf.state.comparison import Comparison, gone_records
from pdtbf.state.crawl_db import CommitFailed, CrawlDb
from pdtbf.state.guard import FileGuard
from pdtbf.state.url_status import QUEUED
from pdtbf.store.records import is_positional
from pdtbf.store.routes import open_writer, stored_by_workers, stored_outside
from pdtbf.store.writer import PageRecords, RefusedRecord

_COMMIT_S = 0.05
_COMMIT_ROWS = 20_000
_RETRY_S = 1.0
_MAX_SINK_BYTES = 32 * 2**20
_MAX_SINK_PAGES = 50_000
_MAX_REFUSALS_SHOWN = 10


class Upload(NamedTuple):
    claimed: Claimed
    # Given the ids of the pages whose links were not taken, or None if the upload was not stored.
    acknowledge: Callable[[list[int] | None], None]
    # Its worker has written the records of `handler: crawler` tasks itself.
    own_sink: bool = False
    # Someone is blocked on the answer, so it comes by then, even if it is "not stored".
    give_up_at: float | None = None


class Runner(Protocol):
    """What the coordinator needs of the process that it runs in."""

    def wake(self) -> None:
        """Something has changed, so that there may be work to hand out."""

    def save(self, upload: Upload) -> None: ...

    def in_thread(self, work: Callable[[], Any], done: Callable[[Any, float], None]) -> None:
        """Runs `work`, which may block, and then hands `done` its result and the time."""

    def fail(self, error: BaseException) -> None: ...


class Committer:
    def __init__(self, source: Source, db: CrawlDb, commit: Callable[[], None]) -> None:
        """`commit` writes the state database, or raises CommitFailed."""
        config = source.config
        self._db = db
        self._commit = commit
        self._guard = FileGuard(db, Path(config.state_dir))
        self._loop = asyncio.get_running_loop()
        self._archive = None
        if config.fetch.warc is not None:
            from pdtbf.coordinator.archive import Archive

            self._archive = Archive(source, config.fetch.warc)
        self._outside = {task.task_id for task in stored_outside(config)}
        self._unless_own_sink = self._outside - {task.task_id for task in stored_by_workers(config)}
        self._writer = open_writer(stored_outside(config), self._loop.call_soon_threadsafe)
        self._next_commit: asyncio.Future[bool] = self._loop.create_future()
        self._timer: asyncio.TimerHandle | None = None
        self._disk_trouble: str | None = None
        self._refused_ids: set[str] = set()
        # In a reparse: the keys whose first record of this pass is on its way to the sink, or to the next commit.
        self._keys_in_flight: set[str] = set()
        self._keys_uncommitted: set[str] = set()

    @property
    def trouble(self) -> str | None:
        """Why nothing can be stored just now."""
        return self._disk_trouble or (self._writer.trouble if self._writer else None)

    @property
    def is_congested(self) -> bool:
        writer = self._writer
        if writer and (writer.pending_bytes > _MAX_SINK_BYTES or writer.pending_pages > _MAX_SINK_PAGES):
            return True
        return self.trouble is not None

    async def store(self, upload: Upload) -> bool:
        """Returns once any outside sink has confirmed the records, or False if the upload's time ran out first."""
        if self._outside and self._db.meta.reparse and upload.give_up_at is None:
            await self._write_over_old_rules(self._for_the_sink(upload))
        elif self._outside and not await self._write(self._for_the_sink(upload), upload.give_up_at):
            return False
        for row, page in upload.claimed if self._refused_ids or self._archive else ():
            refused = self._refused_ids.intersection(record.id for record in page.records)
            page.records = [record for record in page.records if record.id not in refused]
            self._refused_ids -= refused
            if self._archive is not None and self._db.statuses.by_id[row.id] == QUEUED:
                self._archive.add(row, page)
        return True

    async def committed(self, *, at_once: bool = False, is_patient: bool = True) -> bool:
        """Returns after the next commit, which many uploads share. Unless `is_patient`, that commit may have failed."""
        self.commit_soon(0 if at_once or self._db.pending >= _COMMIT_ROWS else _COMMIT_S)
        # Shielded, since a waiter that is cancelled must not cancel it for the others.
        while not (is_written := await asyncio.shield(self._next_commit)) and is_patient:
            pass
        return is_written

    async def remove_unparsed_keys(self) -> None:
        """Only at the end can it be known that no page gives a key any more. A page that failed keeps its records."""
        db = self._db
        await self.committed(at_once=True)
        earlier = db.records.keyed_before_this_pass()
        await self._remove([(task, key) for task, key, page in earlier if db.has_answered(page)])
        # From here on the pass is like any other: a URL that is queued again is fetched.
        db.meta.reparse = False

    async def compare(self) -> Comparison:
        """In steps, between which clients are answered. It counts only once its report is in the meta values."""
        await self.committed(at_once=True)
        comparison = Comparison(self._db)
        for must_commit in comparison.steps():
            await (self.committed(at_once=True) if must_commit else asyncio.sleep(0))
        return comparison

    async def prune(self) -> int:
        """Removes the records that are gone, and returns how many there were."""
        before = sum(self._db.records.counts.values())
        for batch in gone_records(self._db):
            await self._remove(batch)
            await (self.committed(at_once=True) if batch else asyncio.sleep(0))
        return before - sum(self._db.records.counts.values())

    async def _remove(self, records: Collection[tuple[str, bytes | str]]) -> None:
        """Each is a task, and a key or a page. The sink comes first: until the commit, a rerun finds them again."""
        outside = [
            PageRecords(task, bytes.fromhex(name), [], None, (name,))
            if isinstance(name, str)
            else PageRecords(task, name, [])
            for task, name in records
            if task in self._outside
        ]
        await self._write(outside, None)
        for task, name in records:
            if isinstance(name, str):
                self._db.records.remove_key(task, name)
            else:
                self._db.records.remove_page(task, name)

    def note_refused(self, refused: list[RefusedRecord]) -> None:
        for record_id, message in refused:
            self._db.counts["refused_by_database"] += 1
            self._refused_ids.add(record_id)
            if self._db.counts["refused_by_database"] <= _MAX_REFUSALS_SHOWN:
                say(
                    f"The database refused record {record_id}; the rest of its batch is stored: {message}",
                    level="warning",
                )

    def commit_soon(self, delay_s: float = _COMMIT_S) -> None:
        if self._timer is not None and delay_s == 0 and not self._disk_trouble:
            self._timer.cancel()
            self._timer = None
        self._timer = self._timer or self._loop.call_later(delay_s, self._try_to_commit)

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._writer is not None:
            self._writer.close()
        if self._archive is not None:
            self._archive.close()
        # Waiting for clients to hear the end may have taken a while.
        self._guard.check()

    def _try_to_commit(self) -> None:
        self._timer, self._disk_trouble = None, self._archive.flush() if self._archive else None
        try:
            if not self._disk_trouble:
                with self._guard.writing():
                    self._commit()
                self._keys_uncommitted.clear()
        except CommitFailed as error:
            self._disk_trouble = (
                f"the state database cannot be written ({error}); make room on its disk, and the crawl goes on"
            )
        except Exception as error:
            # Fatal, also for whoever waits for this commit.
            self._next_commit.set_exception(error)
            raise
        if self._disk_trouble:
            self.commit_soon(_RETRY_S)
        self._next_commit.set_result(not self._disk_trouble)
        self._next_commit = self._loop.create_future()

    async def _write(self, pages: list[PageRecords], give_up_at: float | None) -> bool:
        if not pages or self._writer is None:
            return True
        stored: asyncio.Future[bool] = self._loop.create_future()
        self._writer.submit(pages, stored.set_result, None if give_up_at is None else lambda: monotonic() < give_up_at)
        await asyncio.shield(stored)
        self.note_refused(self._writer.take_refused())
        return stored.result()

    async def _write_over_old_rules(self, pages: list[PageRecords]) -> None:
        """A key's first record in a reparse replaces even a later fetch's. After that the latest wins, as ever."""
        is_committed, overriding = self._db.records.is_key_of_this_pass, []
        for page in pages:
            keys = {record.id for record in page.records if not is_positional(record.id)}
            keys = {key for key in keys - self._keys_in_flight - self._keys_uncommitted if not is_committed(key)}
            self._keys_in_flight |= keys
            overriding.append(page._replace(overrides=frozenset(keys)))
        await self._write(overriding, None)
        written = {key for page in overriding for key in page.overrides or ()}
        self._keys_in_flight -= written
        self._keys_uncommitted |= written

    def _for_the_sink(self, upload: Upload) -> list[PageRecords]:
        ours = self._unless_own_sink if upload.own_sink else self._outside
        pages = []
        for row, page in upload.claimed:
            if row.task not in self._outside or self._db.statuses.by_id[row.id] != QUEUED or is_file(row.options):
                continue
            key = page.final.fingerprint if page.final else row.fingerprint
            if key != row.fingerprint or page.outcome == Outcome.HOP:
                # It redirects now, and may have had records of its own when it was last fetched.
                pages.append(PageRecords(row.task, row.fingerprint, []))
            if page.outcome == Outcome.DONE and row.task in ours:
                pages.append(PageRecords(row.task, key, page.records))
        return pages
