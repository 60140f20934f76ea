"""The master's life: open the state, serve clients until nothing is left or it is told to stop, then report."""

import asyncio
import contextlib
import signal
import socket
import ssl
import time
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from pdtbf.config import Source
from pdtbf.dedup.seen import SeenSet
from pdtbf.errors import PdtbfError
from pdtbf.frontier.fates import DONE, QUEUED
from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.opening import Intent, open_ledger
from pdtbf.frontier.starts import start_batches, start_files_stamp
from pdtbf.monitor.console import say
from pdtbf.monitor.display import Display, Speedometer, duration, log_figures, speed
from pdtbf.monitor.progress import Progress
from pdtbf.monitor.summary import is_job, summary_lines
from pdtbf.monitor.tally import progress_of
from pdtbf.monitor.verdict import faults
from pdtbf.monitor.waiting import storage_trouble, waiting_for
from pdtbf.parse import Rules
from pdtbf.protocol.access import Access, Standing
from pdtbf.protocol.server import Connection
from pdtbf.service.desk import Desk
from pdtbf.service.sweep import Sweep
from pdtbf.store.routes import check_sinks, stored_outside
from pdtbf.tuning import tune_process

if TYPE_CHECKING:
    from pdtbf.monitor.dashboard.server import Dashboard

INTERRUPTED = 130
_TICK_S = 0.25
# After Ctrl-C, pages in flight get this long. The others are fetched again by the next run.
_DRAIN_S = 3.0
# A remote worker that lost its link tries again within this time, and should hear the end too.
_RECONNECT_S = 3.0


@dataclass(frozen=True, slots=True, kw_only=True)
class MasterPlan:
    source: Source
    rules: Rules
    access: Access
    seen: SeenSet
    listener: socket.socket
    tls: ssl.SSLContext | None
    # A socket of their own for forked workers, when the public one has TLS.
    private_listener: socket.socket | None
    intent: Intent
    # Forked workers; 0 for a master alone.
    procs: int
    dashboard_listener: socket.socket | None = None


def run_master(plan: MasterPlan) -> int:
    """Returns the exit status."""
    tune_process()
    # Before --fresh throws anything away.
    check_sinks(stored_outside(plan.source.config))
    ledger = open_ledger(plan.source, plan.rules.module_digests, plan.intent)
    with contextlib.closing(ledger.db):
        frontier = Frontier(plan.source.config, ledger, plan.seen, monotonic(), time.time() - monotonic())
        return asyncio.run(_serve(plan, frontier))


async def _serve(plan: MasterPlan, frontier: Frontier) -> int:
    return await _Master(plan, frontier).run()


class _Master:
    def __init__(self, plan: MasterPlan, frontier: Frontier) -> None:
        self._plan = plan
        self._config = plan.source.config
        self._frontier = frontier
        self._ledger = frontier.ledger
        self._loop = asyncio.get_running_loop()
        self._started_at = monotonic()
        self._done_before = self._ledger.fates.counts[DONE]
        self._is_resumed = len(self._ledger.fates.by_id) > 0
        self._display = Display(self._started_at)
        self._speedometer = Speedometer()
        self._live = Progress()
        self._warned: set[str] = set()
        self._is_finished = False
        self._stopped: asyncio.Future[None] = self._loop.create_future()
        self._is_interrupted = False
        self._desk = Desk(
            plan.source, plan.rules, plan.access, frontier, self._save_progress, self._on_idle, self._fail
        )
        self._sweep = Sweep(self._ledger, self._desk.committer, self._desk.wake)
        self._dashboard: Dashboard | None = None

    async def run(self) -> int:
        loop, desk = self._loop, self._desk
        loop.set_exception_handler(self._on_loop_error)
        # The supervisor turns the first Ctrl-C into this.
        loop.add_signal_handler(signal.SIGTERM, self._interrupt)
        if not self._ledger.fates.has_read_anything:
            self._frontier.admission.requeue_failed()
        if self._ledger.meta.get("start_files", "") != (stamp := start_files_stamp(self._config)):
            self._ledger.set_meta("start_files", stamp)
            self._ledger.set_meta("starts_loaded", False)
        was_finished = bool(self._ledger.meta.get("starts_loaded")) and self._frontier.is_exhausted()
        if not was_finished:
            self._announce()
        await self._listen()
        if not was_finished:
            await self._open_dashboard()
        ticker = asyncio.create_task(self._tick())
        loader = asyncio.create_task(self._load_starts())
        for task in (ticker, loader):
            task.add_done_callback(self._on_task_done)
        desk.wake()
        ending = "failed"
        try:
            await self._stopped
            loader.cancel()
            if not desk.committer.commit():
                raise PdtbfError(f"Stopped, with the last pages unsaved: {desk.committer.trouble}.")
            ended_at = monotonic()
            ending = "finished" if self._is_finished else "interrupted"
            if self._is_finished:
                await self._tell_clients()
        finally:
            ticker.cancel()
            if self._dashboard is not None:
                await self._dashboard.close(ending)
            desk.committer.close()
        return self._report(was_finished, ended_at - self._started_at)

    def _announce(self) -> None:
        plan, pages = self._plan, progress_of(self._ledger).pages
        host, port = plan.listener.getsockname()[:2]
        address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        meta = self._ledger.meta
        fresh = "Parsing again" if meta.get("reparse") else "Crawling again" if "pass" in meta else "Crawling"
        verb = f"Resuming ({pages.done:,} pages done, {pages.queued:,} queued)" if self._is_resumed else fresh
        crew = f"with {plan.procs} worker{'s' * (plan.procs > 1)}" if plan.procs else "with the workers that join"
        say(f"{verb} {crew}. The master listens on {address}.", event="start", figures={"address": address})

    async def _listen(self) -> None:
        plan, connect = self._plan, partial(Connection, self._desk.server)
        handshake_s = self._config.lease_s if plan.tls else None
        await self._loop.create_server(
            connect, sock=plan.listener, backlog=1024, ssl=plan.tls, ssl_handshake_timeout=handshake_s
        )
        if plan.private_listener is not None:
            await self._loop.create_server(connect, sock=plan.private_listener, backlog=1024)

    async def _open_dashboard(self) -> None:
        if (listener := self._plan.dashboard_listener) is not None:
            from pdtbf.monitor.dashboard.server import Dashboard
            from pdtbf.monitor.dashboard.view import View

            self._dashboard = Dashboard(listener, View(self._plan.source, self._frontier, self._desk, self._progress))
            await self._dashboard.open()

    async def _load_starts(self) -> None:
        if self._ledger.meta.get("starts_loaded"):
            return
        for batch in start_batches(self._config, self._plan.rules, self._plan.source.url_secrets):
            self._frontier.admission.admit_starts(batch)
            self._desk.wake()
            while not self._desk.committer.commit():
                await asyncio.sleep(1)
            await asyncio.sleep(0)
        self._ledger.set_meta("starts_loaded", True)
        self._desk.wake()

    async def _tick(self) -> None:
        desk, last = self._desk, monotonic()
        while True:
            await asyncio.sleep(_TICK_S)
            now = monotonic()
            if now - last > 4 * _TICK_S:
                desk.excuse_pause(now - last)
            last = now
            desk.tick(now)
            self._live = Progress(
                workers=len(desk.roster.clients),
                pages_per_s=round(self._speedometer.read(now, self._ledger.fates.counts[DONE]), 1),
                waiting_for=waiting_for(self._frontier, desk, now),
            )
            self._warn()
            progress = self._progress()
            self._display.show(progress, now)
            if self._dashboard is not None:
                self._dashboard.tick(now)
            if progress != self._ledger.meta.get("progress"):
                desk.committer.commit_soon()

    def _warn(self) -> None:
        warnings = set()
        if about_seen := self._frontier.seen.warning:
            warnings.add(about_seen)
        for warning in warnings - self._warned:
            say(warning, level="warning")
        if trouble := storage_trouble(self._desk):
            warnings.add("storage")
            if "storage" not in self._warned:
                say(f"Holding back: {trouble}.", level="warning")
        elif "storage" in self._warned:
            say("Storage is working again.")
        self._warned = warnings

    def _progress(self) -> Progress:
        progress, live = progress_of(self._ledger), self._live
        progress.state = "finished" if self._is_finished else "running"
        progress.workers, progress.pages_per_s, progress.waiting_for = (
            live.workers,
            live.pages_per_s,
            live.waiting_for,
        )
        return progress

    def _save_progress(self) -> None:
        self._ledger.set_meta("progress", self._progress())

    def _on_idle(self) -> None:
        if self._stopped.done():
            return
        if self._ledger.meta.get("starts_loaded") and self._frontier.is_exhausted():
            if not self._sweep.is_done(saw_every_page=not self._ledger.fates.counts[QUEUED]):
                return
            # The end is announced only once it is on disk. If it cannot be, a later commit brings us back here.
            self._is_finished = not self._desk.committer.trouble and self._desk.committer.commit()
        if self._is_finished or self._is_interrupted:
            self._stop()

    def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            self._desk.drain()
            self._loop.call_later(_DRAIN_S, self._stop)

    async def _tell_clients(self) -> None:
        roster = self._desk.roster
        self._desk.announce_end()
        # One heartbeat interval.
        deadline = monotonic() + self._config.lease_s
        expected_until = roster.remote_worker_lost_at + _RECONNECT_S
        if self._is_resumed and not self._plan.procs:
            expected_until = max(expected_until, self._started_at + _RECONNECT_S)
        while (now := monotonic()) < deadline and not self._is_interrupted:
            # A remote worker shows that it has heard by hanging up. The supervisor sees to the forked ones.
            unaware = [
                client
                for client in roster.clients.values()
                if client.standing != Standing.FORKED and (client.connection or not client.has_heard_the_end)
            ]
            if not unaware and now >= expected_until:
                return
            await asyncio.sleep(0.02)

    def _report(self, was_finished: bool, elapsed_s: float) -> int:
        progress = progress_of(self._ledger)
        progress.state = "finished" if self._is_finished else "stopped"
        progress.pages_per_s = round((progress.pages.done - self._done_before) / elapsed_s, 1)
        pace = speed(progress.pages_per_s)
        if was_finished:
            head = "This crawl is already finished. Use --recrawl to update its records, or --fresh to start again."
        elif self._is_finished:
            head = f"Finished in {duration(elapsed_s)} at {pace}."
        else:
            head = f"Interrupted after {duration(elapsed_s)}. Run the same command again to resume."
        if self._is_finished and self._frontier.is_at_page_limit and progress.pages.queued:
            limit = "--max-pages" if is_job(self._plan.source) else "scope.max_pages"
            head += f" It stopped at {limit}; raise that to go on."
        problems = faults(self._config, self._ledger) if self._is_finished else []
        status = INTERRUPTED if not self._is_finished else 1 if problems else 0
        text = "\n".join([head, *summary_lines(progress, self._plan.source), *problems])
        figures = log_figures(progress, elapsed_s) | {"exit_status": status}
        say(text, level="error" if problems else "info", event="summary", figures=figures)
        return status

    def _stop(self) -> None:
        if not self._stopped.done():
            self._stopped.set_result(None)

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) is not None:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        if not self._stopped.done():
            self._stopped.set_exception(error)

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # A fault in one connection, such as a failed TLS handshake or too many open files, is that peer's own.
        error = context.get("exception")
        if error is not None and not isinstance(error, OSError):
            self._fail(error)
