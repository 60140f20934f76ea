"""Deciding what each link is: known, to be skipped for a named reason, or to be queued."""

from collections.abc import Callable, Iterable

from pdtbf.config.schema import Config
from pdtbf.dedup.backends import trusts_hits
from pdtbf.dedup.fingerprint import FINGERPRINT_BYTES
from pdtbf.dedup.seen import SeenSet
from pdtbf.frontier.fates import DONE, QUEUED, READ, REDIRECTED
from pdtbf.frontier.host_scope import HostScope
from pdtbf.frontier.hosts import CACHE_ORIGIN, HostQueues, cached_kind, kind_of
from pdtbf.frontier.ledger import Ledger, Row
from pdtbf.protocol.work import Link
from pdtbf.reasons import SKIPS_TO_RETRY, Reason
from pdtbf.request import Options
from pdtbf.scope import MAX_URL_CHARS, UrlFilter, is_start
from pdtbf.urls import host_of, origin_of

_SCOPE_REASONS = (Reason.OUT_OF_SCOPE, Reason.NOT_ALLOWED, Reason.DENIED, Reason.TOO_DEEP)


def depth_below(depth: int, options: Options | None) -> int:
    return depth if options is not None and options.same_depth else depth + 1


def split_fingerprints(joined: bytes) -> list[bytes]:
    ends = range(FINGERPRINT_BYTES, len(joined) + 1, FINGERPRINT_BYTES)
    return [joined[end - FINGERPRINT_BYTES : end] for end in ends]


class Admission:
    def __init__(self, config: Config, ledger: Ledger, queues: HostQueues, seen: SeenSet) -> None:
        self._ledger = ledger
        self._queues = queues
        self._seen = seen
        self._trusts_hits = trusts_hits(config)
        # Of the links last judged, those that need no look-up to be dropped.
        self._surely_known: set[bytes] = set()
        self._tasks = {task.task_id for task in config.tasks}
        self._filter = UrlFilter(config.scope)
        self._max_depth = config.scope.max_depth
        self.hosts = HostScope(config, ledger)
        # Set while pages are to come from the cache.
        self.is_cached: Callable[[str, Options | None], bool] | None = None
        if self._max_depth is not None:
            ledger.index_notes()

    def surely_new(self, links: Iterable[Link]) -> set[bytes]:
        """The fingerprints that were not committed before. Holds until the next commit; saves look-ups."""
        recent = self._ledger.index.recent
        candidates = [link for link in links if link.fingerprint not in recent]
        if not candidates:
            return set()
        new, known = self._seen.judge(candidates)
        if self._trusts_hits:
            self._surely_known = set(known)
        return set(new)

    def admit_starts(self, links: list[Link]) -> None:
        """Start URLs are the user's own word, so no rule of scope applies to them."""
        new, index = self.surely_new(links), self._ledger.index
        for link in links:
            fingerprint = link.fingerprint
            known = index.recent.get(fingerprint) if fingerprint in new else index.find(fingerprint)
            if link.skip:
                if known is None:
                    self.add(link, 0, None)
                continue
            origin = origin_of(link.url)
            self.hosts.add_start_host(host_of(origin), named=True)
            if known is None:
                self.record(link, origin, 0, None, QUEUED)
            elif self._ledger.fates.by_id[known] in map(self._ledger.fates.skipped, _SCOPE_REASONS):
                row = self._ledger.row(known)
                self._ledger.set_depth(row, 0)
                self.requeue(row)
            else:
                self.shorten(known, 0)

    def admit(self, links: list[Link], parent: Row, new: set[bytes]) -> None:
        index = self._ledger.index
        recent = index.recent
        for link in links:
            fingerprint = link.fingerprint
            known = recent.get(fingerprint)
            if known is None and fingerprint not in new:
                if fingerprint in self._surely_known:
                    continue
                known = index.find(fingerprint)
            if known is None:
                self.add(link, depth_below(parent.depth, link.options), parent.id)
            elif self._max_depth is not None:
                self.shorten(known, depth_below(parent.depth, link.options))

    def add(self, link: Link, depth: int, parent: int | None) -> int:
        """Records a request that is known to be new, and queues it if it is in scope."""
        reason = link.skip
        origin = ""
        if reason is None:
            if link.task in self._tasks and link.url.startswith(("http://", "https://")):
                origin = origin_of(link.url)
                reason = self._refusal(link.url, origin, depth, link.options)
            else:
                reason = Reason.BAD_URL
        if reason is None:
            return self.record(link, origin, depth, parent, QUEUED)
        link.url = link.url[: MAX_URL_CHARS + 1]
        return self.record(link, origin, depth, parent, self._ledger.fates.skipped(reason))

    def record(self, link: Link, origin: str, depth: int, parent: int | None, fate: int) -> int:
        kind = kind_of(link.task, link.options)
        if self.is_cached is not None and fate == QUEUED and self.is_cached(link.url, link.options):
            origin, kind = CACHE_ORIGIN, cached_kind(link.task)
        url_id = self._ledger.add(link, f"{origin} {kind}", depth, parent, fate)
        if fate == QUEUED:
            self._queues.push(origin, kind, url_id)
        return url_id

    def add_hop(self, link: Link, source: Row) -> int:
        if is_start(source.depth, source.options) and link.url.startswith(("http://", "https://")):
            self.hosts.add_start_host(host_of(link.url), named=False)
        return self.add(link, source.depth, source.id)

    def requeue(self, row: Row) -> None:
        self._ledger.fates.set(row.id, QUEUED)
        self._queues.push(origin_of(row.url), kind_of(row.task, row.options), row.id)

    def requeue_failed(self) -> None:
        fates = self._ledger.fates
        codes = [*fates.codes_of("failed"), *map(fates.skipped, SKIPS_TO_RETRY)]
        for row in self._ledger.each_row(fates.ids_with(codes)):
            if row.task in self._tasks:
                self.requeue(row)

    def shorten(self, url_id: int, depth: int) -> None:
        """Takes note of a path to a known URL, so that `max_depth` never depends on which path came first."""
        if self._max_depth is not None:
            self._shorten_all([(url_id, depth)])

    def shorten_links_of(self, row: Row) -> None:
        self._shorten_all(self._onward(row))

    def review_skipped(self) -> None:
        """Queues the skipped URLs that today's scope covers."""
        fates = self._ledger.fates
        for row in self._ledger.each_row(fates.ids_with([fates.skipped(reason) for reason in _SCOPE_REASONS])):
            if row.task in self._tasks and not self._refusal(row.url, origin_of(row.url), row.depth, row.options):
                self.requeue(row)

    def _refusal(self, url: str, origin: str, depth: int, options: Options | None) -> Reason | None:
        if not self.hosts.covers(origin):
            return Reason.OUT_OF_SCOPE
        reason = self._filter.refusal(url, depth, options)
        if reason is None and self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP
        return reason

    def _shorten_all(self, paths: list[tuple[int, int]]) -> None:
        ledger = self._ledger
        # Breadth first, so that a URL is seldom shortened twice. The list grows as it is walked.
        for url_id, depth in paths:
            row = ledger.row(url_id)
            if depth >= row.depth:
                continue
            ledger.set_depth(row, depth)
            fate = ledger.fates.by_id[url_id]
            if fate in (DONE, READ, REDIRECTED):
                paths += self._onward(row)
            elif fate == ledger.fates.skipped(Reason.TOO_DEEP) and depth <= (self._max_depth or 0):
                self.requeue(row)

    def _onward(self, row: Row) -> list[tuple[int, int]]:
        note, find = self._ledger.note(row.id), self._ledger.index.find
        if note.target is not None:
            return [(note.target, row.depth)]
        paths = [(find(each), row.depth + 1) for each in split_fingerprints(note.bare_links or b"")]
        for link in self._ledger.unpack_links(note.rich_links):
            paths.append((find(link.fingerprint), depth_below(row.depth, link.options)))
        return [(url_id, depth) for url_id, depth in paths if url_id is not None]
