"""Deciding what each link is: known, to be skipped for a named reason, or to be queued."""

from collections.abc import Callable, Iterable

from pdtbf.base.reasons import SKIPS_TO_RETRY, Reason
from pdtbf.base.request import Options, carry_of, depth_below, hands_on_carry, is_start
from pdtbf.base.urls import host_of, origin_of
from pdtbf.config.schema import Config
from pdtbf.config.scope import MAX_URL_CHARS, CrawlScope
from pdtbf.dedup.backends import trusts_hits
from pdtbf.dedup.fingerprint import derived, split_fingerprints
from pdtbf.dedup.seen import SeenSet
from pdtbf.frontier.hosts import CACHE_ORIGIN, HostQueues, cached_kind, kind_of
from pdtbf.frontier.traps import TrapWatch
from pdtbf.protocol.work import Link
from pdtbf.state.crawl_db import CrawlDb, Row, UrlMeta
from pdtbf.state.url_status import DONE, QUEUED, READ_SITEMAP, REDIRECTED
from pdtbf.store.files import FileFolder

_SCOPE_REASONS = (Reason.OUT_OF_SCOPE, Reason.NOT_ALLOWED, Reason.DENIED, Reason.TOO_DEEP, Reason.PATTERN_TIMEOUT)
_MAX_CARRY_BYTES = 1000


class Admission:
    def __init__(
        self, config: Config, db: CrawlDb, queues: HostQueues, seen: SeenSet, notify: Callable[[str], None]
    ) -> None:
        self._db = db
        self._queues = queues
        self._seen = seen
        self._trusts_hits = trusts_hits(config)
        # Of the links last judged, those that need no look-up to be dropped.
        self._surely_known: set[bytes] = set()
        self._tasks = {task.task_id for task in config.tasks}
        self._max_depth = config.scope.max_depth
        self.scope = CrawlScope(config, db.start_hosts())
        self._has = FileFolder(config).has
        self._traps = TrapWatch(db, notify)
        # Set while pages are to come from the cache.
        self.is_cached: Callable[[str, str, Options | None], bool] | None = None
        if self._max_depth is not None:
            db.index_url_meta()

    def surely_new(self, links: Iterable[Link]) -> set[bytes]:
        """The fingerprints that were not committed before. Holds until the next commit; saves look-ups."""
        recent = self._db.index.recent
        candidates = [link for link in links if link.fingerprint not in recent]
        if not candidates:
            return set()
        new, known = self._seen.judge(candidates)
        if self._trusts_hits:
            self._surely_known = set(known)
        return set(new)

    def admit_starts(self, links: list[Link]) -> None:
        """Start URLs are the user's own word, so no rule of scope applies to them."""
        new, index = self.surely_new(links), self._db.index
        for link in links:
            fingerprint = link.fingerprint
            known = index.recent.get(fingerprint) if fingerprint in new else index.find(fingerprint)
            if link.skip:
                if known is None:
                    self.add(link, 0, None)
                continue
            origin = origin_of(link.url)
            self._add_start_host(host_of(origin), named=True)
            if known is None:
                self.record(link, origin, 0, None, QUEUED)
            elif self._db.statuses.by_id[known] in map(self._db.statuses.skipped, _SCOPE_REASONS):
                row = self._db.row(known)
                self._db.set_depth(row, 0)
                self.requeue(row)
            else:
                self.shorten(known, 0)
                self._note_other_carry(link, known, None)

    def admit(self, links: list[Link], parent: Row, new: set[bytes]) -> None:
        index = self._db.index
        recent = index.recent
        for link in links:
            fingerprint = link.fingerprint
            known = recent.get(fingerprint)
            brings_carry = link.options and hands_on_carry(link.task, link.options, parent.task, parent.options)
            if known is None and fingerprint not in new:
                if fingerprint in self._surely_known and not brings_carry:
                    continue
                known = index.find(fingerprint)
            if known is None:
                self.add(link, depth_below(parent.depth, link.options), parent.id)
                continue
            if self._max_depth is not None:
                self.shorten(known, depth_below(parent.depth, link.options))
            if brings_carry:
                self._note_other_carry(link, known, parent)

    def add(self, link: Link, depth: int, parent: int | None) -> int:
        """Records a request that is known to be new, and queues it if it is in scope."""
        reason = link.skip
        origin = ""
        if reason is None:
            if link.task in self._tasks and link.url.startswith(("http://", "https://")):
                origin = origin_of(link.url)
                reason = self.scope.refusal(link.url, depth, link.options)
            else:
                reason = Reason.BAD_URL
        if reason is None and (options := link.options) and options.file and not options.hops and self._has(link.url):
            self._db.counts["files_kept"] += 1
            return self.record(link, origin, depth, parent, READ_SITEMAP)
        if reason is None:
            if parent is not None and "?" in link.url:
                self._traps.note(link)
            return self.record(link, origin, depth, parent, QUEUED)
        link.url = link.url[: MAX_URL_CHARS + 1]
        url_id = self.record(link, origin, depth, parent, self._db.statuses.skipped(reason))
        if link.skip is None and (detail := self.scope.detail_of(reason)):
            self._db.put_url_meta(UrlMeta(url_id, detail))
        return url_id

    def record(self, link: Link, origin: str, depth: int, parent: int | None, status: int) -> int:
        kind = kind_of(link.task, link.options)
        if self.is_cached is not None and status == QUEUED and self.is_cached(link.task, link.url, link.options):
            origin, kind = CACHE_ORIGIN, cached_kind(link.task)
        url_id = self._db.add(link, f"{origin} {kind}", depth, parent, status)
        if status == QUEUED:
            self._queues.push(origin, kind, url_id)
        return url_id

    def add_hop(self, link: Link, source: Row) -> int:
        if is_start(source.depth, source.options) and link.url.startswith(("http://", "https://")):
            self._add_start_host(host_of(link.url), named=False)
        return self.add(link, source.depth, source.id)

    def requeue(self, row: Row) -> None:
        self._db.statuses.set(row.id, QUEUED)
        self.push(row)

    def push(self, row: Row) -> None:
        self._queues.push(origin_of(row.url), kind_of(row.task, row.options), row.id)

    def requeue_failed(self) -> None:
        statuses = self._db.statuses
        codes = [*statuses.codes_of("failed"), *statuses.codes_of("skipped", SKIPS_TO_RETRY)]
        for row in self._db.each_row(statuses.ids_with(codes)):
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
        self._db.meta.review_skipped = False
        statuses = self._db.statuses
        for row in self._db.each_row(statuses.ids_with([statuses.skipped(reason) for reason in _SCOPE_REASONS])):
            if row.task in self._tasks and not self.scope.refusal(row.url, row.depth, row.options):
                self.requeue(row)

    def redirect_refusal(self, row: Row, target: str) -> Reason | None:
        """For a redirect that the cache remembers, which may have been followed under another scope."""
        if origin_of(target) == origin_of(row.url):
            return self.scope.refusal_on_its_host(target, row.depth, row.options)
        if is_start(row.depth, row.options):
            self._add_start_host(host_of(target), named=False)
        return self.scope.refusal(target, row.depth, row.options)

    def _note_other_carry(self, link: Link, known: int, parent: Row | None) -> None:
        """A page is crawled once, with the fields of the first link to it. Other values are listed, each once."""
        if link.options is None or not link.options.carry:
            return
        row, statuses = self._db.row(known), self._db.statuses
        is_way_back = parent is not None and (known in (parent.id, parent.parent) or row.depth == 0)
        if is_way_back or statuses.name_of(known).startswith("skipped"):
            return
        fingerprint = derived(link.fingerprint + link.options.carry, Reason.OTHER_CARRY)
        is_lost = not carry_of(link.options).items() <= carry_of(row.options).items()
        if is_lost and self._db.index.find(fingerprint) is None:
            lost = Link(fingerprint, link.task, link.url, None, Reason.OTHER_CARRY)
            url_id = self.add(lost, row.depth, parent.id if parent else None)
            detail = f"this link carried {link.options.carry[:_MAX_CARRY_BYTES].decode(errors='replace')}"
            self._db.put_url_meta(UrlMeta(url_id, self._db.masker.mask_url(detail)))

    def _add_start_host(self, host: str, *, named: bool) -> None:
        if self.scope.add_start_host(host, named=named):
            self._db.put_start_host(host, named)
            # Links to it may have been skipped already; which came first must not decide the crawl.
            statuses = self._db.statuses
            self._db.meta.review_skipped |= statuses.counts[statuses.skipped(Reason.OUT_OF_SCOPE)] > 0

    def _shorten_all(self, paths: list[tuple[int, int]]) -> None:
        db = self._db
        # Breadth first, so that a URL is seldom shortened twice. The list grows as it is walked.
        for url_id, depth in paths:
            row = db.row(url_id)
            if depth >= row.depth:
                continue
            db.set_depth(row, depth)
            status = db.statuses.by_id[url_id]
            if status in (DONE, READ_SITEMAP, REDIRECTED):
                paths += self._onward(row)
            elif status == db.statuses.skipped(Reason.TOO_DEEP) and depth <= (self._max_depth or 0):
                self.requeue(row)

    def _onward(self, row: Row) -> list[tuple[int, int]]:
        meta, find = self._db.url_meta(row.id), self._db.index.find
        if meta.target is not None:
            return [(meta.target, row.depth)]
        paths = [(find(each), row.depth + 1) for each in split_fingerprints(meta.bare_links or b"")]
        for link in self._db.unpack_links(meta.rich_links):
            paths.append((find(link.fingerprint), depth_below(row.depth, link.options)))
        return [(url_id, depth) for url_id, depth in paths if url_id is not None]
