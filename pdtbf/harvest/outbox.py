"""A worker's results on their way out: batched, rid of known links, stored if need be, then uploaded."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from pdtbf.dedup.known_links import KnownLinks
from pdtbf.fetch.lease_runs import LeaseRuns
from pdtbf.frontier.admission import depth_below
from pdtbf.harvest.pages import Harvest, Harvester
from pdtbf.protocol.client import MasterLink
from pdtbf.protocol.messages import Reply, UploadTasks
from pdtbf.protocol.work import Link
from pdtbf.request import Links
from pdtbf.store.writer import SinkWriter

_BATCH_PAGES = 256
_BATCH_BYTES = 2 * 2**20
_BATCH_S = 0.02
# Beyond these the worker asks for no more work, so a slow database slows the crawl instead of filling memory.
_MAX_UNCONFIRMED_PAGES = 20_000
_MAX_UNCONFIRMED_BYTES = 32 * 2**20


def pick_new_links(batch: list[Harvest], known: KnownLinks, *, by_depth: bool) -> None:
    """Fills in each page's `links`, with one look-up for the whole batch. Only new links become objects."""
    fingerprints: list[bytes] = []
    depths: list[int] | None = [] if by_depth else None
    spans: list[tuple[int, int, Harvest, Links | None]] = []
    for harvest in batch:
        for each, group in harvest.groups:
            spans.append((len(fingerprints), len(fingerprints) + len(group), harvest, each))
            fingerprints += group
            if depths is not None:
                depths += [depth_below(harvest.depth, each.options)] * len(group)
        if harvest.skipped:
            spans.append((len(fingerprints), len(fingerprints) + len(harvest.skipped), harvest, None))
            fingerprints += [link.fingerprint for link in harvest.skipped]
            if depths is not None:
                depths += [harvest.depth + 1] * len(harvest.skipped)
    if not fingerprints:
        return
    remaining = iter(spans)
    start, end, harvest, links = next(remaining)
    for position in known.unknown(fingerprints, depths):
        while position >= end:
            start, end, harvest, links = next(remaining)
        harvest.page.links.append(
            harvest.skipped[position - start]
            if links is None
            else Link(fingerprints[position], links.task, links.urls[position - start], links.options)
        )


class Outbox:
    def __init__(
        self,
        link: MasterLink,
        runs: LeaseRuns,
        known: KnownLinks,
        harvester: Harvester,
        writer: SinkWriter | None,
        stores: Callable[[str], bool],
    ) -> None:
        """`stores` says whether a task's records go through `writer` before their page is uploaded."""
        self._link = link
        self._runs = runs
        self._known = known
        self._by_depth = runs.config.scope.max_depth is not None
        self._counts = harvester.counts
        self._filled = harvester.filled.news
        self._writer = writer
        self._stores = stores
        self._batch: list[Harvest] = []
        self._batch_bytes = 0
        self._due = 0.0
        self._unacknowledged: dict[int, list[Harvest]] = {}
        self._unconfirmed_pages = 0
        self._unconfirmed_bytes = 0
        self._told_trouble: str | None = None

    @property
    def is_congested(self) -> bool:
        if self._unconfirmed_pages > _MAX_UNCONFIRMED_PAGES or self._unconfirmed_bytes > _MAX_UNCONFIRMED_BYTES:
            return True
        return self._told_trouble is not None

    def add(self, harvest: Harvest) -> None:
        if not self._batch:
            self._due = monotonic() + _BATCH_S
        self._batch.append(harvest)
        self._batch_bytes += harvest.size
        if len(self._batch) >= _BATCH_PAGES or self._batch_bytes >= _BATCH_BYTES:
            self.flush()

    def due_in_s(self, now: float) -> float | None:
        """None when there is nothing to send."""
        if self._runs.released or (self._writer is not None and self._writer.trouble != self._told_trouble):
            return 0
        return max(0, self._due - now) if self._batch else None

    def flush(self) -> None:
        batch, self._batch = self._batch, []
        self._unconfirmed_pages += len(batch)
        self._unconfirmed_bytes += self._batch_bytes
        self._batch_bytes = 0
        if self._writer is not None:
            to_store = [each for each in batch if each.stored and self._stores(each.stored.task)]
            if to_store:
                batch = [each for each in batch if not (each.stored and self._stores(each.stored.task))]
                pages = [each.stored for each in to_store if each.stored]
                self._writer.submit(pages, partial(self._on_stored, to_store), self._link.is_valid)
        self._upload(batch)

    def on_acknowledged(self, reply: Reply) -> None:
        batch = self._unacknowledged.pop(reply.request_id, [])
        self._unconfirmed_pages -= len(batch)
        self._unconfirmed_bytes -= sum([each.size for each in batch])
        ignored = set(reply.ignored)
        taken = [(link, each.depth) for each in batch if each.page.id not in ignored for link in each.page.links]
        depths = [depth_below(depth, link.options) for link, depth in taken] if self._by_depth else None
        self._known.acknowledged([link.fingerprint for link, _ in taken], depths)

    def _on_stored(self, batch: list[Harvest], stored: bool) -> None:
        # Not stored means that our leases have lapsed, and the worker is about to start afresh.
        if stored:
            self._upload(batch)

    def _upload(self, batch: list[Harvest]) -> None:
        runs, writer = self._runs, self._writer
        pick_new_links(batch, self._known, by_depth=self._by_depth)
        upload = UploadTasks(
            pages=[each.page for each in batch],
            released=runs.released,
            cookies=runs.cookie_changes,
            counts=self._counts,
            filled=self._filled,
        )
        if writer is not None:
            upload.trouble = self._told_trouble = writer.trouble
            upload.refused = writer.take_refused()
        self._unacknowledged[self._link.send(upload)] = batch
        runs.released.clear()
        runs.cookie_changes.clear()
        self._counts.clear()
        self._filled.clear()
        for each in batch:
            each.groups, each.stored, each.page.records, each.page.body = [], None, [], None
