"""What the user is told by a running master: its start, its progress, what it is waiting for, and its end."""

import os
import socket
from typing import TYPE_CHECKING, Literal

from pdtbf.base import log
from pdtbf.base.log import say
from pdtbf.base.wording import duration, speed
from pdtbf.config import Source
from pdtbf.coordinator.handler import RequestHandler
from pdtbf.coordinator.storage import Committer
from pdtbf.dedup.seen import SeenSet
from pdtbf.frontier import Claimed, Frontier
from pdtbf.monitor.exit_status import HAS_GAPS, INTERRUPTED, faults
from pdtbf.monitor.stats import Speedometer, log_figures, progress_of
from pdtbf.monitor.summary import for_its_user, is_job, summary_lines, verdict
from pdtbf.protocol.client import MasterAddress
from pdtbf.state.crawl_db import CrawlDb
from pdtbf.state.meta import Phase, Progress
from pdtbf.state.url_status import DONE

if TYPE_CHECKING:
    from pdtbf.monitor.dashboard.server import Dashboard


_FIRST_LINE_S = 2.0
_LINE_EVERY_S = 10.0
_BAR_CELLS = 30


class Monitor:
    def __init__(
        self,
        source: Source,
        db: CrawlDb,
        seen: SeenSet,
        frontier: Frontier,
        handler: RequestHandler,
        committer: Committer,
        now: float,
    ) -> None:
        self._source = source
        self._db = db
        self._seen = seen
        self._frontier = frontier
        self._handler = handler
        self._committer = committer
        self._display = Display(now)
        self._speedometer = Speedometer()
        self._dashboard: Dashboard | None = None
        self._done_before = db.statuses.counts[DONE]
        # Workers, pages a second, and what the crawl is waiting for.
        self._live: tuple[int, float, str | None] = (0, 0, None)
        self._warned: tuple[str | None, bool] = (None, False)
        self._has_begun = False
        self._has_asked_for_a_worker = False
        self.is_resumed = len(db.statuses.by_id) > 0
        self._final: Progress | None = None
        self._faults: list[str] = []
        self.started_at = now
        # Set once the last commit is made.
        self.ended_at: float | None = None

    async def begin(self, listener: socket.socket, procs: int, dashboard_listener: socket.socket | None) -> None:
        """Not for a crawl that was already finished."""
        self._has_begun = True
        meta, pages, address = self._db.meta, self.progress().pages, str(MasterAddress(*listener.getsockname()[:2]))
        fresh = "Parsing again" if meta.reparse else "Crawling again" if meta.pass_number else "Crawling"
        verb = f"Resuming ({pages.done:,} pages done, {pages.queued:,} queued)" if self.is_resumed else fresh
        crew = f"with {procs} worker{'s' * (procs > 1)}" if procs else "with the workers that join"
        say(f"{verb} {crew}. The master listens on {address}.", event="start", figures={"address": address})
        if dashboard_listener is not None:
            from pdtbf.monitor.dashboard.server import Dashboard
            from pdtbf.monitor.dashboard.view import View

            view = View(self._source, self._frontier, self._handler, self._committer, self.progress)
            self._dashboard = Dashboard(dashboard_listener, view)
            await self._dashboard.open()

    def progress(self) -> Progress:
        if self._final is not None:
            return self._final
        progress = progress_of(self._db, "running")
        progress.workers, progress.pages_per_s, progress.waiting_for = self._live
        return progress

    def finish(self) -> None:
        """All is committed, and nothing is left to do."""
        self._final = progress_of(self._db, "finished")
        self._faults = [for_its_user(each, self._source) for each in faults(self._source.config, self._db)]

    def note(self, claimed: Claimed) -> None:
        if self._dashboard is not None:
            self._dashboard.view.note(claimed)

    def tick(self, now: float) -> None:
        registry, (old_warning, was_held) = self._handler.registry, self._warned
        trouble = self._committer.trouble or next((each.trouble for each in registry.workers if each.trouble), None)
        pace = round(self._speedometer.read(now, self._db.statuses.counts[DONE]), 1)
        self._live = (len(registry.clients), pace, self._waiting_for(trouble, now))
        if (warning := self._seen.warning) and warning != old_warning:
            say(warning, level="warning")
        if trouble and not was_held:
            say(f"Holding back: {trouble}.", level="warning")
        elif was_held and not trouble:
            say("Storage is working again.")
        if self._handler.only_for_workers and not self._has_asked_for_a_worker:
            self._has_asked_for_a_worker = True
            say(
                f"The crawl needs a worker, since plain clients cannot take {self._handler.only_for_workers}. "
                "Start one with `pdtbf worker --master HOST:PORT`, or use `pdtbf run` in place of `pdtbf master`.",
                level="warning",
            )
        self._warned = (warning, bool(trouble))
        self._display.show(self.progress(), now)
        if self._dashboard is not None:
            self._dashboard.tick(now)

    async def close(self) -> None:
        if self._dashboard is not None:
            ending = "interrupted" if not self._final else "finished with gaps" if self._final.gaps else "finished"
            await self._dashboard.close("failed" if self._faults or not self.ended_at else ending, self._faults)

    def report(self, *, is_strict: bool) -> int:
        """Says how the run ended, and returns its exit status."""
        assert self.ended_at is not None
        progress, elapsed_s = self._final or progress_of(self._db), self.ended_at - self.started_at
        progress.pages_per_s = round((progress.pages.done - self._done_before) / elapsed_s, 1)
        if not self._has_begun:
            head = "This crawl is already finished. Use --recrawl to update its records, or --fresh to start again."
        elif self._final:
            head = f"{verdict(progress)} in {duration(elapsed_s)} at {speed(progress.pages_per_s)}."
        else:
            head = f"Interrupted after {duration(elapsed_s)}. Run the same command again to resume."
        if self._final and progress.pages.queued:
            limit = "--max-pages" if is_job(self._source) else "scope.max_pages"
            head += f" It stopped at {limit}; raise that to go on."
        status = 1 if self._faults else HAS_GAPS if is_strict and progress.gaps else 0
        status = status if self._final else INTERRUPTED
        text = "\n".join([head, *summary_lines(progress, self._source), *self._faults])
        figures = log_figures(progress, elapsed_s) | {"exit_status": status}
        level: Literal["error", "warning", "info"] = "error" if self._faults else "warning" if progress.gaps else "info"
        say(text, level=level, event="summary", figures=figures)
        return status

    def _waiting_for(self, trouble: str | None, now: float) -> str:
        """Completes "Waiting for ..."."""
        handler, registry, activity = self._handler, self._handler.registry, self._frontier.activity()
        hosts = {grant.host for grant in registry.grants()}
        is_comparing = self._db.meta.compared_from is not None and self._frontier.phase is Phase.DONE
        for applies, what in (
            (handler.is_over, "clients to hear that the crawl is over"),
            (handler.is_draining, "the pages in flight, before stopping (Ctrl-C again to stop at once)"),
            (trouble, f"storage: {trouble}"),
            (is_comparing, "the comparison with the last pass"),
            (handler.is_paused, "you to resume the crawl"),
            (handler.logins.is_due, "the login"),
            (self._committer.is_congested, "the database to catch up"),
            (handler.only_for_workers, f"a worker, since plain clients cannot take {handler.only_for_workers}"),
            (not registry.clients, "a worker or client to join"),
            (activity.ready_lanes and not registry.workers, "clients to ask for work"),
            (activity.ready_lanes > len(registry.workers), "the workers, which are all busy"),
            (len(hosts) > 1, f"replies from {len(hosts):,} hosts"),
        ):
            if applies:
                return what
        if hosts and (host := self._frontier.host(*hosts)):
            if host.awaits_robots:
                return f"robots.txt of {host.name}"
            if host.delay_s:
                return f"{host.name}, one request every {host.delay_s:.3g} s"
            slowed = ", slowed down" if host.width < host.limit else ""
            return f"replies from {host.name} ({host.used} of per_host {host.limit} in use{slowed})"
        if activity.urls_out:
            return "pages to be parsed and stored"
        if activity.resting:
            when, host = activity.resting
            if max(0, when - now) < host.delay_s < 1:
                return f"{host.name}: {host.rests_for}, at one request every {host.delay_s:.2g} s"
            return f"{host.name}: {host.rests_for}, {max(0, when - now):.0f} s more"
        if activity.retries:
            return f"the time to retry {activity.retries:,} URL(s)"
        return "a worker or client that can take the queued URLs"


class Display:
    """Redrawn in place on a terminal, and as occasional plain lines elsewhere."""

    def __init__(self, started_at: float) -> None:
        self._started_at = started_at
        self._is_live = log.is_terminal()
        self._has_colour = not os.environ.get("NO_COLOR")
        self._next_line_at = started_at + _FIRST_LINE_S

    def show(self, progress: Progress, now: float) -> None:
        pages = progress.pages
        figures = f"{pages.done:,} done, {pages.queued:,} queued, {pages.failed:,} failed, {progress.records:,} records"
        waiting = log.printable(f"Waiting for {progress.waiting_for}").replace("\n", " ")
        elapsed = duration(now - self._started_at)
        if self._is_live:
            cells = _BAR_CELLS * (pages.done + pages.failed) // max(1, pages.done + pages.failed + pages.queued)
            bar = self._paint("32", "━" * cells) + self._paint("2", "─" * (_BAR_CELLS - cells))
            head = f"{bar}  {self._paint('1', speed(progress.pages_per_s))}  {elapsed}  {progress.workers} workers"
            log.draw([head, figures, self._paint("2", waiting)])
        elif now >= self._next_line_at:
            self._next_line_at = now + _LINE_EVERY_S
            line = f"[{elapsed}] {speed(progress.pages_per_s)}, {figures}. {waiting}."
            log.say(line, event="progress", figures=log_figures(progress, now - self._started_at))

    def _paint(self, code: str, text: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._has_colour else text
