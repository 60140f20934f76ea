"""A worker's results on their way out: gathered, stored if that is the worker's job, then uploaded."""

from collections.abc import Callable, Container
from functools import partial
from time import monotonic

from pdtbf.net.cookies import Cookie
from pdtbf.pipeline.files import FileCourier
from pdtbf.pipeline.processor import Batch, PageResult
from pdtbf.pipeline.sieve import Receipt
from pdtbf.protocol.client import MasterConnection
from pdtbf.protocol.messages import MasterReply, UploadTasks
from pdtbf.protocol.work import Release
from pdtbf.store.writer import SinkWriter

_UPLOAD_PAGES = 256
_UPLOAD_BYTES = 2 * 2**20
_UPLOAD_S = 0.02
# Beyond these the worker asks for no more work, so a slow database slows the crawl instead of filling memory.
_MAX_UNCONFIRMED_PAGES = 20_000
_MAX_UNCONFIRMED_BYTES = 32 * 2**20


class Uploader:
    def __init__(
        self,
        master: MasterConnection,
        writer: SinkWriter | None,
        files: FileCourier,
        stored_tasks: Container[str],
        on_committed: Callable[[list[Receipt]], None],
    ) -> None:
        """The records of `stored_tasks` go through `writer` before their pages are uploaded."""
        self._master = master
        self._writer = writer
        self._files = files
        self._stored_tasks = stored_tasks
        self._on_committed = on_committed
        self._waiting: list[PageResult] = []
        self._waiting_bytes = 0
        self._due = 0.0
        # All but the pages. It goes with the next upload, so it is never later than the pages that it came with.
        self._next = UploadTasks()
        # By request: its pages, their bytes and their receipts.
        self._unacknowledged: dict[int, tuple[int, int, list[Receipt]]] = {}
        self._unconfirmed_pages = 0
        self._unconfirmed_bytes = 0
        self._told_trouble: str | None = None

    @property
    def is_congested(self) -> bool:
        if self._unconfirmed_pages > _MAX_UNCONFIRMED_PAGES or self._unconfirmed_bytes > _MAX_UNCONFIRMED_BYTES:
            return True
        return self._told_trouble is not None

    def report(self, released: list[Release], cookies: list[Cookie]) -> None:
        self._next.released += released
        self._next.cookies += cookies

    def add(self, batch: Batch) -> None:
        counts = self._next.counts
        for name, count in batch.counts.items():
            counts[name] = counts.get(name, 0) + count
        self._next.filled += batch.filled
        for result in batch.results:
            if not self._waiting:
                self._due = monotonic() + _UPLOAD_S
            self._waiting.append(result)
            self._waiting_bytes += result.size
            if len(self._waiting) >= _UPLOAD_PAGES or self._waiting_bytes >= _UPLOAD_BYTES:
                self.flush()

    def due_in_s(self, now: float) -> float | None:
        """None when there is nothing to send."""
        if self._next.released or self._trouble() != self._told_trouble:
            return 0
        return max(0, self._due - now) if self._waiting else None

    def flush(self) -> None:
        results, self._waiting = self._waiting, []
        self._unconfirmed_pages += len(results)
        self._unconfirmed_bytes += self._waiting_bytes
        self._waiting_bytes = 0
        if self._writer is not None and (to_store := [each for each in results if self._is_ours_to_store(each)]):
            results = [each for each in results if not self._is_ours_to_store(each)]
            pages = [each.stored for each in to_store if each.stored]
            self._writer.submit(pages, partial(self._on_stored, to_store), self._master.is_valid)
        self._upload(results)

    def on_acknowledged(self, reply: MasterReply) -> None:
        pages, size, receipts = self._unacknowledged.pop(reply.request_id, (0, 0, []))
        self._unconfirmed_pages -= pages
        self._unconfirmed_bytes -= size
        ignored = set(reply.ignored)
        self._on_committed([receipt for receipt in receipts if receipt.page_id not in ignored])

    def _trouble(self) -> str | None:
        return (self._writer.trouble if self._writer else None) or self._files.trouble

    def _is_ours_to_store(self, result: PageResult) -> bool:
        return result.stored is not None and result.stored.task in self._stored_tasks

    def _on_stored(self, results: list[PageResult], stored: bool) -> None:
        # Not stored means that our leases have lapsed, and the worker is about to start afresh.
        if stored:
            self._upload(results)

    def _upload(self, results: list[PageResult]) -> None:
        upload, self._next = self._next, UploadTasks()
        upload.pages = [result.page for result in results]
        upload.trouble = self._told_trouble = self._trouble()
        if self._writer is not None:
            upload.refused = self._writer.take_refused()
        size = sum([result.size for result in results])
        receipts = [result.receipt for result in results if result.receipt]
        self._unacknowledged[self._master.send(upload)] = (len(results), size, receipts)
