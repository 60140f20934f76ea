"""The order that loses nothing: first the outside sink, then the commit, and only then the acknowledgement."""

import asyncio
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from pdtbf.config import Source
from pdtbf.frontier.fates import QUEUED
from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.ledger import CommitFailed, Row
from pdtbf.monitor.console import say
from pdtbf.protocol.work import Outcome, Page
from pdtbf.store.routes import open_writer, stored_by_workers, stored_outside
from pdtbf.store.sink import PageRecords, Refusal

if TYPE_CHECKING:
    from pdtbf.archive.writer import Archive

_COMMIT_S = 0.05
_COMMIT_ROWS = 20_000
_RETRY_S = 1.0
_MAX_SINK_BYTES = 32 * 2**20
_MAX_SINK_PAGES = 50_000
_MAX_REFUSALS_SHOWN = 10

Claimed = list[tuple[Row, Page]]
# Given the ids of the pages whose links were not taken, or None if the upload was not stored.
Acknowledge = Callable[[list[int] | None], None]


def _open_archive(source: Source) -> "Archive | None":
    if source.config.fetch.warc is None:
        return None
    from pdtbf.archive.writer import Archive

    return Archive(source, source.config.fetch.warc)


class Committer:
    def __init__(
        self,
        source: Source,
        frontier: Frontier,
        call_soon: Callable[[Callable[[], None]], object],
        before_commit: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        """`call_soon` may be used from any thread."""
        config = source.config
        self._archive = _open_archive(source)
        self._frontier = frontier
        self._call_soon = call_soon
        self._before_commit = before_commit
        self._on_change = on_change
        self._outside = {task.task_id for task in stored_outside(config)}
        self._unless_own_sink = self._outside - {task.task_id for task in stored_by_workers(config)}
        self._writer = open_writer(stored_outside(config), call_soon)
        self._waiting: list[tuple[Acknowledge, list[int], bool]] = []
        self._timer: asyncio.TimerHandle | None = None
        self._disk_trouble: str | None = None
        self._refused_ids: set[str] = set()
        # Sees each batch of pages as it is finished, whichever sink has their records.
        self.watcher: Callable[[Claimed], None] | None = None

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

    def take(
        self,
        claimed: Claimed,
        acknowledge: Acknowledge,
        *,
        own_sink: bool = False,
        give_up_at: float | None = None,
    ) -> None:
        """With `give_up_at`, someone is blocked on the answer: it comes soon, even if it is "not stored"."""
        is_urgent = give_up_at is not None
        pages = self._for_the_sink(claimed, own_sink) if self._outside else []
        if pages and self._writer is not None:
            still_valid = None if give_up_at is None else lambda: monotonic() < give_up_at
            self._writer.submit(pages, partial(self._finish, claimed, acknowledge, is_urgent), still_valid)
        else:
            self._finish(claimed, acknowledge, is_urgent, True)

    def remove(self, keys: list[tuple[str, str]], done: Callable[[], None]) -> None:
        """Deletes keyed records, given by task and id."""

        def finish(stored: bool) -> None:
            for task, key in keys:
                self._frontier.ledger.records.remove_key(task, key)
            done()

        pages = [PageRecords(task, bytes.fromhex(key), [], None, (key,)) for task, key in keys if task in self._outside]
        if pages and self._writer is not None:
            self._writer.submit(pages, finish)
        else:
            finish(True)

    def note_refused(self, refused: list[Refusal]) -> None:
        counts = self._frontier.outcomes.counts
        for record_id, message in refused:
            counts["refused_by_database"] += 1
            self._refused_ids.add(record_id)
            if counts["refused_by_database"] <= _MAX_REFUSALS_SHOWN:
                refusal = f"The database refused record {record_id}; the rest of its batch is stored: {message}"
                say(refusal, level="warning")

    def commit_soon(self, delay_s: float = _COMMIT_S) -> None:
        if self._timer is not None and delay_s == 0 and not self._disk_trouble:
            self._timer.cancel()
            self._timer = None
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(delay_s, self.commit)

    def commit(self) -> bool:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        self._before_commit()
        waiting, self._waiting = self._waiting, []
        self._disk_trouble = self._write()
        if self._disk_trouble:
            self._waiting = [each for each in waiting if not each[2]]
            for acknowledge, _, is_urgent in waiting:
                if is_urgent:
                    acknowledge(None)
            self.commit_soon(_RETRY_S)
            return False
        for acknowledge, ignored, _ in waiting:
            acknowledge(ignored)
        self._on_change()
        return True

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close(0)
        if self._archive is not None:
            self._archive.close()

    def _write(self) -> str | None:
        """Returns what is wrong, if nothing was committed."""
        if self._archive is not None and (trouble := self._archive.flush()):
            return trouble
        try:
            self._frontier.commit()
        except CommitFailed as error:
            return f"the state database cannot be written ({error}); make room on its disk, and the crawl goes on"
        return None

    def _for_the_sink(self, claimed: Claimed, own_sink: bool) -> list[PageRecords]:
        ours = self._unless_own_sink if own_sink else self._outside
        fates = self._frontier.ledger.fates.by_id
        pages = []
        for row, page in claimed:
            if row.task not in self._outside or fates[row.id] != QUEUED:
                continue
            key = page.final.fingerprint if page.final else row.fingerprint
            if key != row.fingerprint or page.outcome == Outcome.HOP:
                # It redirects now, and may have had records of its own when it was last fetched.
                pages.append(PageRecords(row.task, row.fingerprint, []))
            if page.outcome == Outcome.DONE and row.task in ours:
                pages.append(PageRecords(row.task, key, page.records))
        return pages

    def _finish(self, claimed: Claimed, acknowledge: Acknowledge, is_urgent: bool, stored: bool) -> None:
        frontier = self._frontier
        if stored:
            if self._writer is not None:
                self.note_refused(self._writer.take_refused())
            if self._refused_ids:
                self._drop_refused(claimed)
            if self.watcher is not None:
                self.watcher(claimed)
            if self._archive is not None:
                for row, page in claimed:
                    if frontier.ledger.fates.by_id[row.id] == QUEUED:
                        self._archive.add(row, page)
            self._waiting.append((acknowledge, frontier.finish(claimed, monotonic()), is_urgent))
            self.commit_soon(0 if is_urgent or frontier.ledger.pending >= _COMMIT_ROWS else _COMMIT_S)
        else:
            for row, _ in claimed:
                frontier.leases.unclaim(row)
            acknowledge(None)
        self._on_change()

    def _drop_refused(self, claimed: Claimed) -> None:
        for _, page in claimed:
            refused = self._refused_ids.intersection(record.id for record in page.records)
            page.records = [record for record in page.records if record.id not in refused]
            self._refused_ids -= refused
