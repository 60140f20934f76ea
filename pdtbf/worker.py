"""A worker's life: register, then lease, fetch, parse, store and upload, until the crawl ends.

Whenever the master may have given its leases to others, it drops all that it holds and registers again.
"""

import contextlib
import os
import socket
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.dedup.shared_filter import SharedFilter
from pdtbf.net.reactor import READ, Reactor
from pdtbf.pipeline.compiled_config import CompiledConfig, adopt_settings
from pdtbf.pipeline.downloader import Downloader
from pdtbf.pipeline.files import FileCourier
from pdtbf.pipeline.processor import PageProcessor
from pdtbf.pipeline.sieve import AcknowledgedCache, FilterReader
from pdtbf.pipeline.uploader import Uploader
from pdtbf.pipeline.watchdog import Scoreboard, Watchdog
from pdtbf.protocol.client import ConnectionLost, MasterAddress, MasterConnection
from pdtbf.protocol.messages import PROTOCOL_VERSION, SHUTDOWN, ApplicationTasks, MasterReply, Register
from pdtbf.store.routes import open_writer, stored_by_workers

# Parsing pauses this often, to keep the connections busy.
_PARSE_SLICE_S = 0.015
# Slots asked for at a time. A worker that cannot keep up stops asking before it holds many more.
_SLOTS_PER_REQUEST = 128
_LONGEST_RECONNECT_S = 2.0
# With no more requests in flight than this, results go out at once: the master may be waiting for their links.
_FEW_SLOTS = 8


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerPlan:
    master: MasterAddress
    compiled: CompiledConfig | None = None
    seen: SharedFilter | None = None
    # Where a remote worker looks for `module` rules and CA files.
    rules_dir: Path = Path()
    mongo_uri: str | None = field(default=None, repr=False)
    # How long to keep trying a master that cannot be reached.
    wait_s: float = 600


def run_worker(plan: WorkerPlan, scoreboard: Scoreboard, *, speaks: bool = False) -> None:
    """Returns when the crawl is over. `speaks`: tell the user when the connection comes and goes."""
    compiled, crawl_id, pause_s, lost_at = plan.compiled, None, 0.05, monotonic()
    is_down = False
    while True:
        try:
            with contextlib.closing(MasterConnection(plan.master)) as master:
                reply = master.register(_registration(plan, compiled, scoreboard))
                scoreboard.page, scoreboard.died_of_memory = -1, False
                registered_at = monotonic()
                if crawl_id not in (None, reply.crawl_id):
                    raise PdtbfError(
                        f"The master at {plan.master} now runs another crawl. Start this worker again to join it."
                    )
                if reply.server_status == SHUTDOWN:
                    return
                if reply.settings is not None:
                    compiled = adopt_settings(reply.settings, plan.rules_dir, plan.mongo_uri)
                    # Compiling them may have taken longer than the master waits for a silent worker.
                    crawl_id = reply.crawl_id
                    if monotonic() - registered_at > compiled.config.lease_s / 2:
                        continue
                assert compiled is not None
                if speaks:
                    say(f"Joined the master at {plan.master}.")
                crawl_id, pause_s, is_down = reply.crawl_id, 0.05, False
                try:
                    Session(plan, compiled, master, scoreboard, reply).work()
                    return
                finally:
                    lost_at = monotonic()
        except ConnectionLost as error:
            if monotonic() - lost_at > plan.wait_s:
                raise PdtbfError(
                    f"No master has answered at {plan.master} for {plan.wait_s:g} s ({error}). Check that it "
                    "is running, that its master_host can be reached from here, and that both or neither use TLS."
                ) from error
            if speaks and not is_down:
                sequel = f"Trying for up to {plan.wait_s:g} s."
                say(f"Cannot reach the master at {plan.master} ({error}). {sequel}", level="warning")
            is_down = True
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_RECONNECT_S)


def _registration(plan: WorkerPlan, compiled: CompiledConfig | None, scoreboard: Scoreboard) -> Register:
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    return Register(
        client_name=f"{socket.gethostname()}:{os.getpid()}",
        protocol=PROTOCOL_VERSION,
        encoding="msgpack",
        settings_digest=compiled.settings.digest if compiled else None,
        own_sink=plan.compiled is not None or plan.mongo_uri is not None,
        died_on=None if scoreboard.page < 0 else scoreboard.page,
        died_of_memory=scoreboard.died_of_memory,
        core=min(cores) if len(cores) == 1 else None,
        pid=os.getpid() if plan.compiled is not None else 0,
    )


class Session:
    """The work done over one connection."""

    def __init__(
        self,
        plan: WorkerPlan,
        compiled: CompiledConfig,
        master: MasterConnection,
        scoreboard: Scoreboard,
        welcome: MasterReply,
    ) -> None:
        config = compiled.config
        self._master = master
        master.lease_s = config.lease_s
        self._cleanup = cleanup = contextlib.ExitStack()
        self._reactor = reactor = cleanup.enter_context(contextlib.closing(Reactor()))
        # Whatever the rules say today, an earlier run may have queued files.
        self._files = files = cleanup.enter_context(contextlib.closing(FileCourier(config, reactor, master)))
        wants_type = compiled.rules.wants_type
        downloader = Downloader(config, reactor, wants_type, files, shares_cookies=welcome.shares_cookies)
        self._downloader = cleanup.enter_context(contextlib.closing(downloader))
        self._watchdog = cleanup.enter_context(contextlib.closing(Watchdog(config, scoreboard)))
        known = AcknowledgedCache() if plan.seen is None else FilterReader(plan.seen)
        self._processor = PageProcessor(compiled.for_crawl(welcome.keys_as_shown), known)
        has_sink = plan.compiled is not None or plan.mongo_uri is not None
        own_tasks = stored_by_workers(config) if has_sink and not welcome.master_stores else []
        writer = open_writer(own_tasks, reactor.call_from_thread)
        if writer is not None:
            cleanup.callback(writer.close)
        self._uploader = Uploader(
            master, writer, files, {task.task_id for task in own_tasks}, self._processor.committed
        )
        self._asking: int | None = None
        self._is_draining = False
        self._is_over = False
        reactor.watch(master.fileno(), READ, self._on_replies)

    def work(self) -> None:
        downloader, uploader, master = self._downloader, self._uploader, self._master
        with self._cleanup:
            while not self._is_over:
                now = monotonic()
                wait_s = master.keep_alive(now)
                downloader.valid_until = master.valid_until
                self._ask_for_work()
                due_s = uploader.due_in_s(now)
                is_idle = not downloader.has_replies
                if due_s == 0 or (due_s is not None and is_idle and downloader.slots <= _FEW_SLOTS):
                    uploader.flush()
                elif due_s is not None:
                    wait_s = min(wait_s, due_s)
                self._reactor.run_once(min(wait_s, 1) if is_idle else 0)
                batch = self._processor.process(downloader.replies(monotonic() + _PARSE_SLICE_S), self._watchdog)
                uploader.report(*downloader.take_news())
                uploader.add(batch)

    def _ask_for_work(self) -> None:
        if self._asking is None and not self._is_draining and not self._uploader.is_congested:
            slots = min(_SLOTS_PER_REQUEST, self._downloader.free_slots)
            if slots > 0:
                self._asking = self._master.send(ApplicationTasks(slots=slots))

    def _on_replies(self, fd: int, events: int) -> None:
        for reply in self._master.receive():
            if reply.server_status == SHUTDOWN:
                self._is_over = True
                return
            if reply.error:
                raise ConnectionLost(f"{reply.error}: {reply.error_info}")
            if reply.request_id == self._asking:
                self._asking = None
                for lease in reply.leases:
                    self._downloader.begin(lease)
            elif not self._files.takes(reply):
                self._uploader.on_acknowledged(reply)
            if reply.recalled:
                self._downloader.wind_down(reply.recalled)
            if reply.drain:
                self._is_draining = True
                self._downloader.wind_down()
