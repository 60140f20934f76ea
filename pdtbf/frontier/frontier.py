"""Hands out URLs, and takes their results back. No sockets and no clock: callers pass `now`, from any steady clock."""

from collections.abc import Collection, Mapping
from time import time
from typing import NamedTuple

from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN
from pdtbf.base.urls import host_of, origin_of
from pdtbf.config.schema import Config
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.dedup.seen import SeenSet
from pdtbf.frontier.admission import Admission
from pdtbf.frontier.hosts import CACHE_ORIGIN, SAMPLE, HostQueues, HostState, cached_kind, kind_of
from pdtbf.frontier.leases import Holder, Leases
from pdtbf.frontier.outages import Outages
from pdtbf.frontier.outcomes import Outcomes
from pdtbf.frontier.scheduler import Scheduler
from pdtbf.protocol.work import Lease, Link, Outcome, PageReport, Release
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.meta import Phase
from pdtbf.state.passes import Bodies, fill_in_unchanged
from pdtbf.state.url_status import DONE, QUEUED

Claimed = list[tuple[Row, PageReport]]


class Activity(NamedTuple):
    """What the frontier is waiting for, at a cost that does not grow with the crawl."""

    hosts: int
    slots: int
    urls_out: int
    # Queues that could be served at once.
    ready_lanes: int
    retries: int
    # The host whose rest ends first, and when.
    resting: tuple[float, HostState] | None


class Frontier:
    """A URL is queued, then leased, then claimed by its upload, then finished. A commit makes all that durable."""

    def __init__(self, config: Config, db: CrawlDb, seen: SeenSet, now: float) -> None:
        self._config = config
        self._db = db
        self._seen = seen
        tasks, statuses = [task.task_id for task in config.tasks], db.statuses
        epoch, resumed_at = time() - now, now if statuses.by_id or db.meta.pass_number else None
        rests = {host: rest._replace(until=rest.until - epoch) for host, rest in db.rests().items()}
        self._queues = queues = HostQueues(config.politeness, tasks, resumed_at, rests)
        self._admission = admission = Admission(config, db, queues, seen, lambda text: self.notices.append(text))
        self._leases = leases = Leases(db, queues)
        outages = Outages(db, queues, admission, rests, epoch, config.fetch.retries)
        self._outcomes = Outcomes(config, db, queues, admission, leases, outages)
        self._scheduler = Scheduler(config, db, queues, admission, leases, self._outcomes, outages, epoch)
        self._fingerprints = Fingerprinter(config.dedup, db.masker.named)
        self._bodies = Bodies(config, db)
        # For the user. The owner takes them.
        self.notices = self._scheduler.notices
        if db.meta.reparse:
            admission.is_cached = self._bodies.has
        seen.load(db.committed())
        self._note_risk(0)
        for row, ids in db.queued_by_lane():
            if row.task not in tasks:
                for url_id in ids:
                    statuses.set(url_id, statuses.skipped(Reason.TASK_REMOVED))
            elif db.meta.reparse and self._bodies.has(row.task, row.url, row.options):
                queues.push_many(CACHE_ORIGIN, cached_kind(row.task), ids)
            else:
                queues.push_many(origin_of(row.url), kind_of(row.task, row.options), ids)
        # A crawl that got nothing at all tries its start URLs again.
        if not statuses.has_read_anything:
            admission.requeue_failed()

    @property
    def phase(self) -> Phase:
        counts, limit = self._db.statuses.counts, self._config.scope.max_pages
        has_work = counts[QUEUED] > 0 and (limit is None or counts[DONE] < limit or self._has_files())
        is_busy = has_work or bool(self._leases.out or self._leases.slots)
        return self._db.meta.phase(is_busy=is_busy, has_queued=counts[QUEUED] > 0)

    @property
    def session_has_lapsed(self) -> bool:
        return self._outcomes.session_has_lapsed

    @property
    def ready_kinds(self) -> set[str]:
        """Of the queues that could be served at once. That of a task's bare GETs is the task's id."""
        return self._queues.ready_kinds

    def next_wake(self) -> float | None:
        """When work may appear though nothing else happens."""
        resting, backing_off = self._queues.next_wake, self._leases.backing_off
        return min((each[0] for each in (resting, backing_off and backing_off[0]) if each), default=None)

    def add_starts(self, links: list[Link]) -> None:
        self._admission.admit_starts(links)

    def requeue(self, rows: list[Row]) -> None:
        """These finished URLs are fetched again."""
        for row in rows:
            self._admission.requeue(row)

    def review_skipped(self) -> None:
        self._admission.review_skipped()

    def share(self, asks: Mapping[Holder, int], workers: int, now: float) -> list[tuple[Holder, Lease]]:
        """Leases for those of the `workers` that have asked, each for so many slots."""
        return list(self._scheduler.share(asks, workers, now))

    def lease_batch(
        self, holder: Holder, fetcher: Holder, tasks: Collection[str], urls: int, now: float
    ) -> Lease | None:
        """For a client that knows nothing of delays or robots.txt: allowed bare GETs, singly on a delayed host.

        A lease with no items is `fetcher`'s instead, which is to fetch the origin's robots.txt.
        """
        return self._scheduler.lease_batch(holder, fetcher, tasks, urls, now)

    def claim(self, holder: Holder | None, releases: list[Release], pages: list[PageReport], now: float) -> Claimed:
        """Takes an upload's slots back, and its URLs off their leases. Losing the holder no longer requeues those.

        A page that the holder does not hold is left out. With no holder, only one that is claimed already is.
        """
        for release in releases:
            if holder is not None and (grant := holder.grants.get(release.lease)) is not None and grant.slots:
                self._scheduler.release(grant, release, now)
        leases, claimed = self._leases, []
        for page in pages:
            grant = leases.out.get(page.id)
            if row := leases.claim(page.id, holder):
                claimed.append((row, page))
                if grant is None:
                    continue
                if page.outcome == Outcome.EXPIRED:
                    self._outcomes.note_lapse(grant.granted_at, now)
                elif page.reason is None and page.final is None and (row.options or PLAIN).method == "GET":
                    grant.lane.host.witness = row
        return claimed

    def is_claimed(self, url_id: int) -> bool:
        return url_id in self._leases.out and self._leases.out[url_id] is None

    def unclaim(self, claimed: Claimed) -> None:
        """Their sink did not take them, so they go back to the queue."""
        for row, _ in claimed:
            del self._leases.out[row.id]
            self._admission.push(row)

    def finish(self, claimed: Claimed, now: float) -> list[int]:
        """For pages whose sinks have confirmed. Returns the ids whose links were not taken."""
        for row, page in claimed:
            if page.outcome == Outcome.UNCHANGED:
                fill_in_unchanged(self._db, self._fingerprints, row, page)
            elif page.body is not None and self._config.fetch.cache:
                self._bodies.put(row, page.final.options if page.final else row.options, page.body)
        new = self._admission.surely_new([link for _, page in claimed for link in page.links])
        return [row.id for row, page in claimed if not self._outcomes.finish(row, page, new, now)]

    def commit(self) -> None:
        # Only now may workers learn of these URLs: a link that they drop must be on disk.
        if added := self._db.commit():
            self._seen.remember(added)
            self._note_risk(len(added))

    def revoke(self, holder: Holder, now: float, *, is_worker: bool = False) -> None:
        """The holder is gone or overdue. What it had not delivered goes back to the queue."""
        self._queues.forget(holder)
        if is_worker:
            self._outcomes.note_lost_worker(holder, now)
        for grant in list(holder.grants.values()):
            self._scheduler.revoke(grant, now)
        holder.grants.clear()

    def blame(self, url_id: int, *, for_memory: bool = False) -> None:
        self._outcomes.blame(url_id, for_memory=for_memory)

    def begin_session(self, host: str, now: float) -> None:
        """The crawl has just logged in at this host."""
        self._outcomes.begin_session(now)
        throttle = self._queues.host(host).throttle
        throttle.rest(now, throttle.delay_s)

    def host(self, name: str) -> HostState | None:
        return host.state() if (host := self._queues.hosts.get(name)) else None

    def activity(self) -> Activity:
        queues, leases = self._queues, self._leases
        resting = (wake[0], wake[1].state()) if (wake := queues.next_wake) else None
        return Activity(
            len(queues.hosts), leases.slots, len(leases.out), queues.ready_lanes, len(leases.backing_off), resting
        )

    def sample_waiting(self) -> tuple[list[HostState], list[tuple[float, str]]]:
        """Some of the hosts that wait, and some of the retries, each as its time and its host."""
        retries = [(until, host_of(origin)) for until, _, origin, _ in self._leases.backing_off[:SAMPLE]]
        return [host.state() for host in self._queues.sample_waiting()], retries

    def _has_files(self) -> bool:
        """`max_pages` does not hold back the files of the pages that it let through."""
        queues = self._queues
        return queues.has_files or any(kind in queues.file_kinds for *_, kind in self._leases.backing_off)

    def _note_risk(self, added: int) -> None:
        """For every new URL that got past the filter, rate / (1 - rate) are expected not to have."""
        meta, rate = self._db.meta, self._seen.loss_rate
        mean = (meta.false_positive_rate + rate) / 2
        meta.false_positive_rate, meta.expected_lost = rate, meta.expected_lost + added * mean / (1 - mean)
