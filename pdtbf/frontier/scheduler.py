"""Makes leases without pressing any host too hard, and learns from the way in which each one ended."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping
from itertools import compress, islice
from typing import cast

from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN, is_file
from pdtbf.base.urls import origin_of
from pdtbf.config.schema import Config
from pdtbf.config.scope import named_hosts
from pdtbf.fetch.robots import RobotsState, unpack_robots
from pdtbf.frontier.admission import Admission
from pdtbf.frontier.hosts import CACHE_ORIGIN, HostQueues, Lane
from pdtbf.frontier.leases import Grant, Holder, Leases
from pdtbf.frontier.outages import Outages
from pdtbf.frontier.outcomes import GIVEN_UP, Outcomes, back_off_s
from pdtbf.protocol.work import Item, Lease, Outcome, Pushback, Release, RobotsResult
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.passes import Bodies, add_validators
from pdtbf.state.url_status import DONE, READ_SITEMAP

MAX_LEASE_ITEMS = 256
# With this many lanes unserved for each worker, a host is not split among workers, and gets only as many slots as
# have enough URLs to repay their connections. Slots that are left over still go to it later.
_PLENTY = 4
_URLS_PER_CONNECTION = 16
_MAX_SLOTS_PER_LEASE = 32
_LOOK_AHEAD = 1000
# A large prime.
_SCATTER = 2_654_435_761


class Scheduler:
    def __init__(
        self,
        config: Config,
        db: CrawlDb,
        queues: HostQueues,
        admission: Admission,
        leases: Leases,
        outcomes: Outcomes,
        outages: Outages,
        epoch: float,
    ) -> None:
        self._config = config
        self._db = db
        self._queues = queues
        self._admission = admission
        self._leases = leases
        self._outcomes = outcomes
        self._outages = outages
        self._epoch = epoch
        self._named_hosts = named_hosts(config)
        self._bodies = Bodies(config, db)
        self.notices: deque[str] = deque(maxlen=20)

    def share(self, asks: Mapping[Holder, int], workers: int, now: float) -> Iterator[tuple[Holder, Lease]]:
        hungry = dict(asks)
        while hungry:
            idlest = min(hungry, key=lambda worker: worker.slots)
            if (lane := self._next_lane(now, None, idlest)) is None:
                return
            # The least busy worker or, unless it is much busier, the one that has connections to the host open.
            last = lane.host.last_client
            is_near = isinstance(last, Holder) and last in hungry and last.slots <= idlest.slots + idlest.slots // 4
            worker = cast(Holder, last) if is_near else idlest
            if self._queues.unserved_lanes >= _PLENTY * workers:
                slots = -(-len(lane) // _URLS_PER_CONNECTION)
            else:  # Two leases a worker: one keeps it busy while the other is being replaced.
                slots = -(-lane.host.throttle.width // (2 * workers))
            if lease := self._lease(lane, worker, min(slots, hungry[worker], _MAX_SLOTS_PER_LEASE), now):
                yield worker, lease
                hungry[worker] -= lease.slots
                if not hungry[worker]:
                    del hungry[worker]

    def lease_batch(
        self, holder: Holder, fetcher: Holder, tasks: Collection[str], urls: int, now: float
    ) -> Lease | None:
        while (lane := self._next_lane(now, tasks, None)) is not None:
            robots = lane.host.robots
            needs_robots = robots is not None and robots[lane.origin].expires <= now
            batch = 1 if lane.host.throttle.delay_s else urls
            if lease := self._lease(lane, fetcher if needs_robots else holder, 1, now, batch):
                return lease
        return None

    def release(self, grant: Grant, release: Release, now: float) -> None:
        lane, throttle = grant.lane, grant.lane.host.throttle
        self._leases.give_back(grant, release.returned)
        if grant.is_for_robots:
            self._learn_robots(lane, release.robots, now)
        if release.pushback == Pushback.CHALLENGE:
            self._on_challenge(lane, release, now)
        else:
            throttle.learn(release, now, first_attempt=release.pushed_item not in self._outcomes.attempts)
        if throttle.is_hopeless(now):
            self._outcomes.refuse_lane(lane, Outcome.FAILED, Reason.HOST_UNAVAILABLE, GIVEN_UP)
        self._outages.keep_rest(lane.host, now)
        self._leases.free_slots(grant, now)

    def revoke(self, grant: Grant, now: float) -> None:
        self._leases.give_back(grant, list(grant.rows))
        if grant.slots:
            grant.lane.host.throttle.rest_after_lost_lease(now)
            if grant.is_for_robots:
                self._learn_robots(grant.lane, None, now)
            self._leases.free_slots(grant, now)

    def _room(self) -> int:
        limit = self._config.scope.max_pages
        return 2**31 if limit is None else limit - self._db.statuses.counts[DONE] - len(self._leases.out)

    def _next_lane(self, now: float, kinds: Collection[str] | None, worker: Holder | None) -> Lane | None:
        """A lane that may be served now, one that suits `worker` first. It must be passed to `_lease`."""
        self._leases.requeue_due(now)
        if self._room() <= 0:
            kinds = self._queues.file_kinds if kinds is None else ()
        while (lane := self._queues.next_lane(now, kinds, worker)) is not None:
            if self._is_open(lane, now):
                return lane
        return None

    def _lease(self, lane: Lane, holder: Holder, slots: int, now: float, batch: int | None = None) -> Lease | None:
        """Up to `slots` slots, with the `batch` of a plain client or as many URLs as keep them busy for a moment."""
        host, throttle = lane.host, lane.host.throttle
        robots = None if host.robots is None else host.robots[lane.origin]
        rows: list[Row] = []
        witness = None
        if robots is not None and robots.expires <= now:
            robots.is_fetching, slots = True, 1
        elif host.needs_witness and not batch and (witness := self._witness(lane)):
            rows = [witness]
        else:
            slots = min(slots, throttle.width - host.used)
            # Leave the host's other slots their share of a short queue.
            share = max(slots, -(-len(lane) * slots // throttle.width))
            most = batch or min(share, slots * throttle.items_per_slot(), max(slots, MAX_LEASE_ITEMS))
            if throttle.failing_since is not None and lane.ids:
                most = 1
                lane.bring_forward(self._next_probe(lane))
            # A cached page comes with its body.
            most = slots if lane.origin == CACHE_ORIGIN else most
            rows = self._leases.take(lane, most if lane.has_files else min(most, self._room()))
            if batch and robots is not None:
                rows = [row for row in rows if self._is_allowed(row, robots)]
        items = [Item(row.id, row.url, row.fingerprint, row.depth, row.options) for row in rows]
        if self._config.fetch.referer:
            for item, row in zip(items, rows, strict=True):
                item.referer = self._linking_page(row)
        if witness:
            items[0].is_probe = True
        elif self._db.meta.pass_number:
            is_leased = [self._add_what_is_kept(item, row, lane) for item, row in zip(items, rows, strict=True)]
            items, rows = list(compress(items, is_leased)), list(compress(rows, is_leased))
        if not rows and not (robots and robots.is_fetching):
            self._queues.served(lane, now)
            return None
        grant = self._leases.grant(lane, holder, min(slots, len(rows) or 1), rows, now)
        self._queues.served(lane, now)
        return Lease(
            id=grant.id,
            task=witness.task if witness else lane.task,
            origin=lane.origin,
            slots=grant.slots,
            items=items,
            delay_s=throttle.delay_s,
            robots=robots.rules if robots and rows else None,
            cookies=self._db.cookies.for_host(host.name),
            login_page=self._db.meta.login_page if self._config.login else None,
            named=host.name in self._named_hosts or bool(self._admission.scope.start_hosts.get(host.name)),
        )

    def _linking_page(self, row: Row) -> str | None:
        """Only its origin, if its URL holds a secret."""
        db = self._db
        while row.options is not None and row.options.hops and row.parent is not None:
            row = db.row(row.parent)
        if row.parent is None or ((page := db.row(row.parent)).options or PLAIN).sitemap:
            return None
        return page.url if db.masker.mask_text(page.url) == page.url else f"{origin_of(page.url)}/"

    def _next_probe(self, lane: Lane) -> int:
        """A failing host gets URLs that have not failed yet, but now and then one from far off, or one that has."""
        lane.host.probes = turn = lane.host.probes + 1
        if turn % 4 == 1:
            return -1 if turn % 8 == 5 else turn * _SCATTER
        nearest = enumerate(islice(lane, _LOOK_AHEAD))
        return next((position for position, url_id in nearest if url_id not in self._outcomes.attempts), 0)

    def _witness(self, lane: Lane) -> Row | None:
        row, lane.host.needs_witness = lane.host.witness, False
        if row is None or origin_of(row.url) != lane.origin or row.id in self._leases.out:
            return None
        return row if self._db.statuses.by_id[row.id] == (READ_SITEMAP if is_file(row.options) else DONE) else None

    def _is_allowed(self, row: Row, state: RobotsState) -> bool:
        robots = unpack_robots(state.rules, self._config.fetch.user_agent)
        if robots is not None and not robots.allows(row.url):
            self._outcomes.refuse(row, Outcome.SKIPPED, Reason.ROBOTS, "")
            return False
        return True

    def _add_what_is_kept(self, item: Item, row: Row, lane: Lane) -> bool:
        """Returns whether the item is still to be leased."""
        fetch = self._config.fetch
        if lane.origin != CACHE_ORIGIN:
            # A 304 has no body for the archive or the cache.
            if not fetch.warc and (not fetch.cache or self._bodies.has(row.task, row.url, row.options)):
                add_validators(self._db, item)
            return True
        item.body = body = self._bodies.get(row)
        if body is None:  # After a resume, a queue is taken for cached on the word of its first URL.
            self._admission.requeue(row)
        elif body.url != row.url and (reason := self._admission.redirect_refusal(row, body.url)):
            self._outcomes.refuse(row, Outcome.SKIPPED, reason, f"redirected to {body.url}")
            return False
        return body is not None

    def _is_open(self, lane: Lane, now: float) -> bool:
        host = lane.host
        if host.robots is None:
            return True
        robots = host.robots.get(lane.origin)
        if robots is None:
            robots = host.robots[lane.origin] = RobotsState()
            if stored := self._db.robots(lane.origin):
                robots.learn(RobotsResult(rules=stored[0], crawl_delay_s=stored[1]), stored[2] - self._epoch)
            if robots.crawl_delay_s:
                host.throttle.obey_crawl_delay(robots.crawl_delay_s)
                self._queues.rest_after_resume(host)
                self._queues.wake(host, now)
                return False
        if (failure := robots.failure) is not None and robots.expires > now:
            self._outcomes.refuse_lane(
                lane, failure.outcome, failure.reason or Reason.ROBOTS_UNREACHABLE, failure.detail
            )
            self._queues.wake(host, now)
            return False
        return not robots.is_fetching

    def _learn_robots(self, lane: Lane, result: RobotsResult | None, now: float) -> None:
        assert lane.host.robots is not None
        robots, throttle = lane.host.robots[lane.origin], lane.host.throttle
        robots.is_fetching = False
        if result is None:
            return
        throttle.obey_retry_after(now, result.retry_after_s)
        if not robots.learn(result, now, self._config.fetch.retries):
            throttle.rest(now, back_off_s(robots.attempts), "another try at its robots.txt")
        elif result.outcome == Outcome.DONE:
            throttle.obey_crawl_delay(robots.crawl_delay_s)
            self._db.put_robots(lane.origin, result.rules, result.crawl_delay_s, self._epoch + now)

    def _on_challenge(self, lane: Lane, release: Release, now: float) -> None:
        host, pause_s = lane.host, self._config.challenge.pause_s
        if not host.throttle.pause_for_challenge(release, now, pause_s):
            return
        if host.throttle.challenges > self._config.fetch.retries:
            self._outcomes.refuse_lane(
                lane, Outcome.FAILED, Reason.CHALLENGE, "its host sent nothing but challenge pages"
            )
            what = "It keeps doing so, and its URLs are given up; `pdtbf retry` queues them again"
        else:
            what = f"It is paused for {pause_s:g} s"
        self.notices.append(
            f"{host.name} sent a challenge page, which was not stored. {what}. Slow down with politeness.delay_s, "
            "or pass the challenge in a browser and give its cookies in auth.cookies_file."
        )
