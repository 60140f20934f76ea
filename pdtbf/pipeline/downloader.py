"""A worker's leases in progress: each is fetched no wider and no faster than it was granted."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

from pdtbf.base.reasons import Reason, may_be_the_hosts_fault
from pdtbf.base.request import is_file
from pdtbf.config.schema import Config
from pdtbf.fetch.robots import fetch_robots
from pdtbf.fetch.site import Site, Sites
from pdtbf.fetch.visit import SITEMAP_BYTES, Visit
from pdtbf.net.budget import BodyBudget
from pdtbf.net.cookies import Cookie, Jar
from pdtbf.net.engine import Engine, open_files_limit
from pdtbf.net.exchange import Reply
from pdtbf.net.reactor import Reactor
from pdtbf.net.transfer import stated_length
from pdtbf.pipeline.files import FileCourier, Spool
from pdtbf.protocol.work import Lease, Outcome, PageReport, Pushback, Release, RobotsResult
from pdtbf.store.files import is_out_of_room

if TYPE_CHECKING:
    from pdtbf.render.renderer import Renderer

MAX_SLOTS = 1024
# Fetched pages that may wait to be parsed. Beyond this, no new request starts.
_MAX_BACKLOG = 128
_MAX_BACKLOG_BYTES = 32 * 2**20
# Requests that may wait for room for their bodies. A few must not hold up hosts with ordinary pages.
_MAX_WAITING_FOR_ROOM = 64
# A lease that was sized for a faster host gives the rest of its URLs back after this long.
_MAX_LEASE_AGE_S = 5.0
_MAX_FAILURES_IN_A_ROW = 3


class Downloader:
    def __init__(
        self,
        config: Config,
        reactor: Reactor,
        wants_type: Callable[[str, str], bool],
        files: FileCourier,
        *,
        shares_cookies: bool,
    ) -> None:
        self.config = config
        self.reactor = reactor
        self._sites = Sites(config)
        self.engine = Engine(config.fetch, self._sites.guard, reactor)
        self._wants_type = wants_type
        self._files = files
        self._rendered = {task.task_id for task in config.tasks if task.render}
        self._renderer: Renderer | None = None
        self._own_jar = None if shares_cookies else Jar()
        # A slot may keep a second connection open, to the host that it served before.
        self._max_slots = max(8, min(MAX_SLOTS, open_files_limit() // 4))
        self.slots = 0
        # No request may start after this time: by then the master may have given our slots to others.
        self.valid_until = 0.0
        self.runs: set[_Run] = set()
        self.starved: list[_Run] = []
        self.released: list[Release] = []
        self._fetched: deque[Visit] = deque()
        self.budget = BodyBudget(max(int(config.fetch.max_body_mb * 2**20), SITEMAP_BYTES))

    @property
    def has_replies(self) -> bool:
        return bool(self._fetched)

    @property
    def free_slots(self) -> int:
        """How many more it can keep busy: none while the rules lag behind."""
        return 0 if self.starved or self.is_backlogged else self._max_slots - self.slots

    @property
    def is_backlogged(self) -> bool:
        return (
            len(self._fetched) >= _MAX_BACKLOG
            or self.budget.queued_bytes >= _MAX_BACKLOG_BYTES
            or self.budget.waiting >= _MAX_WAITING_FOR_ROOM
            or (self._renderer is not None and self._renderer.is_backlogged)
        )

    @property
    def renderer(self) -> "Renderer":
        if self._renderer is None:
            from pdtbf.render.renderer import Renderer

            self._renderer = Renderer(self.config, self.engine, self.reactor, lambda: monotonic() <= self.valid_until)
        return self._renderer

    def begin(self, lease: Lease) -> None:
        jar = Jar(lease.cookies) if self._own_jar is None else self._own_jar
        site = self._sites.open(lease.origin, lease.task, named=lease.named, jar=jar, robots=lease.robots)
        # A lease of cached pages has no origin of its own.
        expiry = self._sites.expiry if lease.items and lease.items[0].body is not None else site.expiry
        site.expiry = expiry and expiry.knowing(lease.login_page)
        site.wants_type = partial(self._wants_type, lease.task)
        site.decodes_late = not (self._sites.checks_read_bodies or lease.task in self._rendered)
        if lease.items and is_file(lease.items[0].options):
            run: _Run = _FileRun(self, lease, site, self._files)
        else:
            run = (_RenderedRun if lease.task in self._rendered else _Run)(self, lease, site)
        self.runs.add(run)
        self.slots += lease.slots
        run.begin()

    def put(self, visit: Visit) -> None:
        visit.fetched_at = visit.fetched_at or time.time()
        self._fetched.append(visit)
        self.budget.queued_bytes += len(visit.reply.body)

    def replies(self, until: float) -> Iterator[Visit]:
        """Finished visits, oldest first, until none is left or the clock has passed `until`."""
        while self._fetched:
            visit = self._fetched.popleft()
            self.budget.queued_bytes -= len(visit.reply.body)
            visit.decode()
            yield visit
            if monotonic() > until:
                break
        self.budget.admit()
        if self.starved and not self.is_backlogged:
            starved, self.starved = self.starved, []
            for run in starved:
                run.is_starved = False
                run.pump()

    def take_news(self) -> tuple[list[Release], list[Cookie]]:
        """The leases that have ended and the cookies that have changed, since the last call."""
        released, self.released = self.released, []
        cookies = self._sites.cookie_changes.copy()
        self._sites.cookie_changes.clear()
        return released, cookies

    def wind_down(self, leases: list[int] | None = None) -> None:
        """Starts no more requests for these leases, or for any. Each is released when those in flight have ended."""
        for run in list(self.runs):
            if leases is None or run.id in leases:
                run.stop()

    def close(self) -> None:
        self.engine.abort_all()
        self.engine.close()
        if self._renderer is not None:
            self._renderer.close()


class _Run:
    def __init__(self, owner: Downloader, lease: Lease, site: Site) -> None:
        self._owner = owner
        self.id = lease.id
        self._lease = lease
        self._site = site
        self._waiting = deque(lease.items)
        self._release = Release(lease=lease.id)
        self._began = monotonic()
        self._next_request_at = 0.0
        self._active = 0
        self._visited = 0
        self._failures = 0
        self._is_stopped = False
        self._is_released = False
        self.is_starved = False

    def begin(self) -> None:
        if self._waiting:
            self.pump()
            return
        owner, lease = self._owner, self._lease
        self._active = 1
        agent, headers_for = owner.config.fetch.user_agent, self._site.headers_for
        fetch_robots(
            owner.engine, owner.reactor, agent, lease.delay_s, lease.origin, self._on_robots, headers_for=headers_for
        )

    def stop(self) -> None:
        self._is_stopped = True
        self.pump()

    def pump(self) -> None:
        owner, waiting = self._owner, self._waiting
        while waiting and self._active < self._lease.slots and not self._is_stopped:
            now = monotonic()
            if now - self._began > _MAX_LEASE_AGE_S or now > owner.valid_until or self._site.has_lapsed:
                break
            if owner.is_backlogged:
                if not self.is_starved:
                    self.is_starved = True
                    owner.starved.append(self)
                return
            visit = Visit(self._site, waiting.popleft())
            if visit.needs_fetching:
                self._active += 1
                self._send(visit, now, owner.budget.guess() if owner.budget.expects_large else 0)
            else:
                owner.put(visit)
        if not self._active and not self._is_released:
            self._end()

    def _send(self, visit: Visit, now: float, needs_bytes: int = 0) -> None:
        owner = self._owner
        if now < self._next_request_at:
            owner.reactor.call_later(self._next_request_at - now, lambda: self._send(visit, monotonic(), needs_bytes))
        elif needs_bytes:
            owner.budget.wait(needs_bytes, lambda claimed: self._start(visit, monotonic(), claimed))
        else:
            self._start(visit, now, 0)

    def _start(self, visit: Visit, now: float, claimed_bytes: int) -> None:
        owner = self._owner
        if now <= owner.valid_until and (not self._is_stopped or visit.is_under_way):
            call = visit.call(self._on_step)
            call.on_reply = partial(self._on_reply, visit, call.on_reply)
            call.budget, call.claimed_bytes = owner.budget, claimed_bytes
            owner.engine.start(call)
        else:
            owner.budget.release(claimed_bytes)
            self._give_back(visit)

    def _give_back(self, visit: Visit) -> None:
        self._active -= 1
        self._waiting.append(visit.item)
        self.stop()

    def _on_reply(self, visit: Visit, go_on: Callable[[Reply], None], reply: Reply) -> None:
        if reply.needs_bytes:
            self._next_request_at = monotonic() + self._lease.delay_s
            self._send(visit, monotonic(), reply.needs_bytes)
        else:
            self._owner.budget.learn(len(reply.body))
            go_on(reply)

    def _on_step(self, visit: Visit) -> None:
        if self._lease.delay_s:
            # Counted from the reply, so that the site never sees two requests closer, whatever the network does.
            self._next_request_at = monotonic() + self._lease.delay_s
        if visit.needs_fetching:
            self._send(visit, monotonic())
            return
        owner, release = self._owner, self._release
        owner.put(visit)
        self._active -= 1
        self._visited += 1
        if visit.report is not None and visit.report.outcome == Outcome.EXPIRED:
            self._is_stopped = True
        elif visit.pushback == Pushback.NONE and visit.report and may_be_the_hosts_fault(visit.report.reason):
            # The master tells whether the host is failing, and has to hear of it soon.
            self._failures += 1
            self._is_stopped |= self._failures >= _MAX_FAILURES_IN_A_ROW
        elif visit.pushback == Pushback.NONE:
            release.answered += 1
            self._failures = 0
        else:
            # The master decides how much slower to go on.
            self._is_stopped = True
            if visit.pushback >= release.pushback:
                release.pushback, release.pushed_item = visit.pushback, visit.item.id
            release.retry_after_s = max(release.retry_after_s, visit.retry_after_s)
        self.pump()

    def _on_robots(self, result: RobotsResult) -> None:
        self._release.robots = result
        self._end()

    def _end(self) -> None:
        owner, lease, release = self._owner, self._lease, self._release
        self._is_released = True
        release.returned = [item.id for item in self._waiting]
        if self._visited:
            busy_s = (monotonic() - self._began) * min(lease.slots, self._visited) / self._visited
            release.page_s = max(busy_s - lease.delay_s * (1 - 1 / self._visited), 1e-6)
        owner.runs.remove(self)
        owner.slots -= lease.slots
        owner.released.append(release)


class _RenderedRun(_Run):
    """A page keeps its slot while it is drawn, and makes its own requests in it."""

    def begin(self) -> None:
        for item in self._waiting:
            # The page may be unchanged while the data that it loads is not.
            item.etag = item.modified = None
        super().begin()

    def _on_step(self, visit: Visit) -> None:
        if not visit.needs_fetching and visit.report is None and not visit.options.sitemap:
            size = len(visit.reply.body)
            self._owner.budget.queued_bytes += size
            self._owner.renderer.render(visit, self._lease.delay_s, partial(self._on_drawn, size))
        else:
            super()._on_step(visit)

    def _on_drawn(self, size: int, visit: Visit) -> None:
        self._owner.budget.queued_bytes -= size
        super()._on_step(visit)


class _FileRun(_Run):
    """A file keeps its slot until it is in place, which bounds those that are on their way."""

    def __init__(self, owner: Downloader, lease: Lease, site: Site, files: FileCourier) -> None:
        super().__init__(owner, lease, site)
        self._files = files
        self._spools: dict[Visit, Spool] = {}

    def _start(self, visit: Visit, now: float, claimed_bytes: int) -> None:
        if visit.stream is None:
            visit.stream = self._spools[visit] = self._files.open()
        super()._start(visit, now, claimed_bytes)

    def _give_back(self, visit: Visit) -> None:
        self._files.discard(self._spools.pop(visit))
        super()._give_back(visit)

    def _on_step(self, visit: Visit) -> None:
        spool, item = self._spools[visit], visit.item
        if visit.needs_fetching:
            super()._on_step(visit)
            return
        if visit.report is None:
            visit.screen_file(spool.read_start)
        if visit.report is None and not item.is_probe:
            url = visit.options.request_url or item.url
            self._files.deliver(spool, item.id, url, partial(self._on_over, visit))
        else:
            self._on_over(visit, spool.error)

    def _on_over(self, visit: Visit, error: OSError | None) -> None:
        if error is not None and is_out_of_room(error):
            self._files.hold(max(self._spools[visit].size, stated_length(visit.reply.headers) or 0))
            self._give_back(visit)
            return
        if error is not None:
            visit.refuse(Outcome.FAILED, Reason.DISK_ERROR, error.strerror or "")
        visit.report = visit.report or PageReport(visit.item.id, Outcome.DONE)
        self._files.discard(self._spools.pop(visit))
        super()._on_step(visit)
