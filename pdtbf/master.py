"""The master's life: queue the start URLs, then lease, take uploads, store, commit and acknowledge, until the end."""

import asyncio
import contextlib
import signal
import socket
import ssl
import threading
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.base.wording import counted
from pdtbf.config import Source
from pdtbf.coordinator.clients import Access, Trust
from pdtbf.coordinator.handler import TICK_S, RequestHandler
from pdtbf.coordinator.starts import hash_routes, start_batches, start_files_stamp
from pdtbf.coordinator.storage import Committer, Upload
from pdtbf.dedup.seen import SeenSet
from pdtbf.frontier import Frontier
from pdtbf.monitor.live import Monitor
from pdtbf.pipeline.compiled_config import CompiledConfig
from pdtbf.protocol.server import Connection
from pdtbf.state.comparison import Comparison
from pdtbf.state.crawl_db import CommitFailed, CrawlDb
from pdtbf.state.meta import Phase
from pdtbf.state.opening import Intent, open_crawl
from pdtbf.store.routes import check_sinks, stored_outside

# After Ctrl-C, pages in flight get this long. The others are fetched again by the next run.
_DRAIN_S = 3.0
# A remote worker that lost its connection tries again within this time, and should hear the end too.
_RECONNECT_S = 3.0


@dataclass(frozen=True, slots=True, kw_only=True)
class MasterPlan:
    source: Source
    compiled: CompiledConfig
    access: Access
    seen: SeenSet
    listener: socket.socket
    tls: ssl.SSLContext | None
    # A socket of their own for forked workers, when the public one has TLS.
    private_listener: socket.socket | None
    dashboard_listener: socket.socket | None
    intent: Intent
    # Forked workers; 0 for a master alone.
    procs: int


def run_master(plan: MasterPlan) -> int:
    """Returns the exit status."""

    async def serve() -> int:
        return await Master(plan, db).run()

    # Before --fresh throws anything away.
    check_sinks(stored_outside(plan.source.config))
    with open_crawl(plan.source, plan.compiled.rules.module_digests, plan.intent) as db:
        return asyncio.run(serve())


class Master:
    """The handler answers clients, and hands each upload to `save`. The frontier knows what is left to do."""

    def __init__(self, plan: MasterPlan, db: CrawlDb) -> None:
        self._plan = plan
        self._db = db
        self._loop = asyncio.get_running_loop()
        self._frontier = frontier = Frontier(plan.source.config, db, plan.seen, monotonic())
        self._committer = committer = Committer(plan.source, db, self._commit)
        self._handler = RequestHandler(plan.source, plan.compiled, plan.access, db, frontier, committer, self)
        self._monitor = Monitor(plan.source, db, plan.seen, frontier, self._handler, committer, monotonic())
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_awake = False
        # Of a later pass that has ended in this run.
        self._comparison: Comparison | None = None
        self._pruned = 0
        # An error has left a page half finished, so nothing more may be committed.
        self._is_torn = False
        self._alarm: asyncio.TimerHandle | None = None
        self._idle = asyncio.Event()
        # Its result says whether the crawl is finished.
        self._stopped: asyncio.Future[bool] = self._loop.create_future()

    async def run(self) -> int:
        plan, monitor = self._plan, self._monitor
        self._loop.set_exception_handler(self._on_loop_error)
        # The supervisor turns the first Ctrl-C into this.
        self._loop.add_signal_handler(signal.SIGTERM, self._interrupt)
        if self._db.meta.start_files != (stamp := start_files_stamp(plan.source.config)):
            self._db.meta.start_files, self._db.meta.starts_loaded = stamp, False
        if self._frontier.phase is Phase.REVIEWING:
            self._frontier.review_skipped()
        await self._listen()
        if self._frontier.phase <= Phase.FETCHING:
            await monitor.begin(plan.listener, plan.procs, plan.dashboard_listener)
        self._spawn(self._tick())
        crawl = self._spawn(self._crawl())
        try:
            is_finished = await self._stopped
            crawl.cancel()
            if is_finished:
                monitor.finish()
                # In the commit that marks the pass finished.
                self._db.meta.report = self._comparison.report if self._comparison else self._db.meta.report
            if not await self._committer.committed(at_once=True, is_patient=False):
                raise PdtbfError(f"Stopped, with the last pages unsaved: {self._committer.trouble}.")
            monitor.ended_at = monotonic()
            if is_finished:
                await self._tell_clients()
        finally:
            await monitor.close()
            self._committer.close()
        if is_finished:
            self._tell_changes()
        return monitor.report(is_strict=plan.intent.strict)

    async def _crawl(self) -> None:
        frontier, committer, plan = self._frontier, self._committer, self._plan
        was_finished = self._db.meta.progress.state == "finished" and frontier.phase is Phase.DONE
        if frontier.phase is Phase.LOADING:
            for batch in start_batches(plan.source.config, plan.compiled.rules, plan.source.identity_secrets):
                frontier.add_starts(batch)
                self.wake()
                await committer.committed(at_once=True)
            for task in plan.source.config.tasks:
                if routes := hash_routes(task):
                    self._db.note_sign("hash_routes", task.task_id, routes[0], total=len(routes))
            self._db.meta.starts_loaded = True
        await self._fetch_all()
        if self._db.meta.compared_from is not None:
            if not was_finished:
                await self._compare()
            if plan.intent.prune:
                self._pruned = await committer.prune()
        # The end is announced only once it is on disk.
        await committer.committed(at_once=True)
        self._stop(is_finished=True)

    async def _fetch_all(self) -> None:
        frontier, committer = self._frontier, self._committer
        while (phase := frontier.phase) is not Phase.DONE or committer.trouble:
            if phase is Phase.REVIEWING:
                frontier.review_skipped()
            elif phase is Phase.PRUNING:
                await committer.remove_unparsed_keys()
            self.wake()
            self._idle.clear()
            await self._idle.wait()

    async def _compare(self) -> None:
        while (comparison := await self._committer.compare()).to_read_again:
            rows = list(self._db.each_row(comparison.to_read_again))
            for row in rows:
                comparison.forget_validators(row)
            await self._committer.committed(at_once=True)
            self._frontier.requeue(rows)
            await self._fetch_all()
        self._comparison = comparison

    def _tell_changes(self) -> None:
        if self._comparison is not None:
            counts = self._comparison.counts
            text = f"Changes: {counts['new']:,} new, {counts['changed']:,} changed, {counts['gone']:,} gone."
            if counts["hidden"]:
                text += f" A fault or a limit may have hidden {counted(counts['hidden'], 'other record')}."
            say(text)
        if self._pruned:
            say(f"Removed {counted(self._pruned, 'gone record')}.")

    async def _save(self, upload: Upload) -> None:
        """The order that loses nothing: store, then commit, then acknowledge.

        A page's done mark, links and embedded records enter one commit, after any outside sink has confirmed. Killed
        at any point before that commit, the crawl fetches the page again, and its records replace themselves.
        """
        if not await self._committer.store(upload):
            self._frontier.unclaim(upload.claimed)
            upload.acknowledge(None)
            return
        self._monitor.note(upload.claimed)
        was_torn, self._is_torn = self._is_torn, True
        ignored = self._frontier.finish(upload.claimed, monotonic())
        self._is_torn = was_torn
        self.wake()
        is_urgent = upload.give_up_at is not None
        is_committed = await self._committer.committed(at_once=is_urgent, is_patient=not is_urgent)
        upload.acknowledge(ignored if is_committed else None)

    def _commit(self) -> None:
        if self._is_torn:
            raise CommitFailed("a page is half finished")
        self._db.meta.progress = self._monitor.progress()
        self._frontier.commit()

    def _hand_out(self) -> None:
        self._is_awake, now = False, monotonic()
        self._handler.hand_out(now)
        wake_at = self._frontier.next_wake()
        if wake_at is not None and wake_at > now and (self._alarm is None or not now < self._alarm.when() <= wake_at):
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm = self._loop.call_at(wake_at, self.wake)
        if self._frontier.phase > Phase.FETCHING and not self._committer.trouble:
            self._idle.set()
        elif self._handler.is_draining and not self._frontier.activity().urls_out:
            self._stop()

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            self._handler.tick(monotonic())
            self._monitor.tick(monotonic())
            if self._monitor.progress() != self._db.meta.progress:
                self._committer.commit_soon()
            self.wake()

    async def _listen(self) -> None:
        plan, connect = self._plan, partial(Connection, self._handler.server)
        handshake_s = plan.source.config.lease_s if plan.tls else None
        await self._loop.create_server(
            connect, sock=plan.listener, backlog=1024, ssl=plan.tls, ssl_handshake_timeout=handshake_s
        )
        if plan.private_listener is not None:
            await self._loop.create_server(connect, sock=plan.private_listener, backlog=1024)

    async def _tell_clients(self) -> None:
        registry, monitor = self._handler.registry, self._monitor
        self._handler.announce_end()
        self.wake()
        # One heartbeat interval.
        deadline = monotonic() + self._plan.source.config.lease_s
        expected_until = registry.remote_worker_lost_at + _RECONNECT_S
        if monitor.is_resumed and not self._plan.procs:
            expected_until = max(expected_until, monitor.started_at + _RECONNECT_S)
        while (now := monotonic()) < deadline and not self._handler.is_draining:
            # A remote worker shows that it has heard by hanging up. The supervisor sees to the forked ones.
            others = [client for client in registry.clients.values() if client.trust != Trust.FORKED]
            if now >= expected_until and all(client.has_heard_the_end and not client.connection for client in others):
                return
            await asyncio.sleep(0.02)

    def _interrupt(self) -> None:
        self._handler.drain()
        self.wake()
        self._loop.call_later(_DRAIN_S, self._stop)

    def _stop(self, *, is_finished: bool = False) -> None:
        if not self._stopped.done():
            self._stopped.set_result(is_finished)

    # What follows makes it the coordinator's Runner.

    def wake(self) -> None:
        """Hands out work once the requests that have already arrived are read."""
        if not self._is_awake:
            self._is_awake = True
            self._loop.call_soon(self._hand_out)

    def save(self, upload: Upload) -> None:
        self._spawn(self._save(upload))

    def in_thread(self, work: Callable[[], Any], done: Callable[[Any, float], None]) -> None:
        def finish(result: Any) -> None:
            done(result, monotonic())
            self.wake()

        def run() -> None:
            try:
                self._loop.call_soon_threadsafe(finish, work())
            except Exception as error:
                with contextlib.suppress(RuntimeError):  # The loop has closed meanwhile.
                    self._loop.call_soon_threadsafe(self.fail, error)

        # A daemon, because a login may be waiting for someone to type.
        threading.Thread(target=run, daemon=True).start()

    def fail(self, error: BaseException) -> None:
        if not self._stopped.done():
            self._stopped.set_exception(error)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def end(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()) is not None:
                self.fail(error)

        self._tasks.add(task := self._loop.create_task(work))
        task.add_done_callback(end)
        return task

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        # A fault in one connection, such as a failed TLS handshake or too many open files, is that peer's own.
        if (error := context.get("exception")) is not None and not isinstance(error, OSError):
            self.fail(error)
