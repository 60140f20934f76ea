"""A worker's life: register, then lease, fetch, parse, store and upload, until the crawl ends.

Whenever the master may have given its leases to others, it drops all that it holds and registers again.
"""

import contextlib
import os
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from pdtbf.children import usable_cores
from pdtbf.config.schema import Config
from pdtbf.dedup.known_links import AcknowledgedCache, FilterReader, KnownLinks
from pdtbf.dedup.shared_filter import SharedFilter
from pdtbf.errors import PdtbfError
from pdtbf.fetch.lease_runs import LeaseRuns
from pdtbf.harvest.outbox import Outbox
from pdtbf.harvest.pages import GuardedHarvester, Harvester, rule_time_limit_s
from pdtbf.monitor.console import say
from pdtbf.parse import Rules
from pdtbf.postbox import Postbox
from pdtbf.protocol.client import LinkLost, MasterAddress, MasterLink
from pdtbf.protocol.messages import PROTOCOL_VERSION, SHUTDOWN, ApplicationTasks, Register, Settings
from pdtbf.protocol.settings import adopt_settings
from pdtbf.reactor import READ, Reactor
from pdtbf.store.routes import open_writer, stored_by_workers
from pdtbf.tuning import tune_process

# Parsing pauses this often, to keep the connections busy.
_PARSE_SLICE_S = 0.005
# Slots asked for at a time. A worker that cannot keep up stops asking before it holds many more.
_SLOTS_PER_REQUEST = 128
_LONGEST_RECONNECT_S = 2.0
# With no more requests in flight than this, results go out at once: the master may be waiting for their links.
_FEW_SLOTS = 8


@dataclass(frozen=True, slots=True)
class Kit:
    """A crawl's settings, compiled. A forked worker inherits one; a remote worker builds it from the master's."""

    settings: Settings
    config: Config
    rules: Rules


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerPlan:
    master: MasterAddress
    kit: Kit | None = None
    seen: SharedFilter | None = None
    # Where a remote worker looks for `module` rules and CA files.
    folder: Path = Path()
    mongo_uri: str | None = field(default=None, repr=False)
    # How long to keep trying a master that cannot be reached.
    patience_s: float = 600


def run_worker(plan: WorkerPlan, postbox: Postbox, *, speaks: bool = False) -> None:
    """Returns when the crawl is over. `speaks`: tell the user when the link comes and goes."""
    tune_process()
    kit, crawl_id, pause_s, lost_at = plan.kit, None, 0.05, monotonic()
    is_down = False
    while True:
        try:
            with contextlib.closing(MasterLink(plan.master)) as link:
                reply = link.register(_registration(plan, kit, postbox.page))
                postbox.end_page()
                registered_at = monotonic()
                if crawl_id not in (None, reply.crawl_id):
                    raise PdtbfError(
                        f"The master at {plan.master} now runs another crawl. Start this worker again to join it."
                    )
                if reply.server_status == SHUTDOWN:
                    return
                if reply.settings is not None:
                    kit = Kit(reply.settings, *adopt_settings(reply.settings, plan.folder, plan.mongo_uri))
                    # Compiling them may have taken longer than the master waits for a silent worker.
                    crawl_id = reply.crawl_id
                    if monotonic() - registered_at > kit.config.lease_s / 2:
                        continue
                assert kit is not None
                if speaks:
                    say(f"Joined the master at {plan.master}.")
                crawl_id, pause_s, is_down = reply.crawl_id, 0.05, False
                try:
                    _Shift(plan, kit, link, postbox, reply.shares_cookies).work()
                    return
                finally:
                    lost_at = monotonic()
        except LinkLost as error:
            if monotonic() - lost_at > plan.patience_s:
                raise PdtbfError(
                    f"No master has answered at {plan.master} for {plan.patience_s:g} s ({error}). Check that it "
                    "is running, that its master_host can be reached from here, and that both or neither use TLS."
                ) from error
            if speaks and not is_down:
                sequel = f"Trying for up to {plan.patience_s:g} s."
                say(f"Cannot reach the master at {plan.master} ({error}). {sequel}", level="warning")
            is_down = True
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, _LONGEST_RECONNECT_S)


def _registration(plan: WorkerPlan, kit: Kit | None, died_on: int | None) -> Register:
    cores = usable_cores()
    return Register(
        client_name=f"{socket.gethostname()}:{os.getpid()}",
        protocol=PROTOCOL_VERSION,
        encoding="msgpack",
        settings_digest=kit.settings.digest if kit else None,
        own_sink=plan.kit is not None or plan.mongo_uri is not None,
        died_on=died_on,
        core=cores[0] if len(cores) == 1 else None,
        pid=os.getpid() if plan.kit is not None else 0,
    )


class _Shift:
    """The work done over one connection."""

    def __init__(self, plan: WorkerPlan, kit: Kit, link: MasterLink, postbox: Postbox, shares_cookies: bool) -> None:
        config = kit.config
        self._link = link
        link.set_lease_s(config.lease_s)
        self._cleanup = contextlib.ExitStack()
        self._reactor = reactor = self._cleanup.enter_context(contextlib.closing(Reactor()))
        self._runs = LeaseRuns(config, reactor, kit.rules.wants_type, shares_cookies=shares_cookies)
        self._cleanup.callback(self._runs.close)
        harvester = Harvester(config, kit.rules, kit.settings.url_secrets)
        self._harvester = GuardedHarvester(harvester, rule_time_limit_s(config), postbox)
        self._cleanup.callback(self._harvester.close)
        own_tasks = stored_by_workers(config) if plan.kit is not None or plan.mongo_uri is not None else []
        writer = open_writer(own_tasks, reactor.call_from_thread)
        if writer is not None:
            self._cleanup.callback(writer.close, 0)
        stores: Callable[[str], bool] = {task.task_id for task in own_tasks}.__contains__
        self._outbox = Outbox(link, self._runs, _known_links(plan), harvester, writer, stores)
        self._asking: int | None = None
        self._is_draining = False
        self._is_over = False
        reactor.watch(link.fileno(), READ, self._on_replies)

    def work(self) -> None:
        runs, outbox, link = self._runs, self._outbox, self._link
        with self._cleanup:
            while not self._is_over:
                now = monotonic()
                wait_s = link.keep_alive(now)
                runs.valid_until = link.valid_until
                self._ask_for_work()
                due_s = outbox.due_in_s(now)
                if due_s == 0 or (due_s is not None and not runs.fetched and runs.slots <= _FEW_SLOTS):
                    outbox.flush()
                elif due_s is not None:
                    wait_s = min(wait_s, due_s)
                self._reactor.run_once(0 if runs.fetched else min(wait_s, 1))
                self._parse_some()

    def _parse_some(self) -> None:
        runs = self._runs
        until = monotonic() + _PARSE_SLICE_S
        while runs.fetched:
            self._outbox.add(self._harvester.harvest(runs.take()))
            if monotonic() > until:
                break
        if runs.starved and not runs.is_backlogged:
            runs.feed_starved()

    def _ask_for_work(self) -> None:
        runs = self._runs
        if self._asking is None and not (self._is_draining or runs.starved or runs.is_backlogged):
            slots = min(_SLOTS_PER_REQUEST, runs.max_slots - runs.slots)
            if slots > 0 and not self._outbox.is_congested:
                self._asking = self._link.send(ApplicationTasks(slots=slots))

    def _on_replies(self, fd: int, events: int) -> None:
        for reply in self._link.receive():
            if reply.server_status == SHUTDOWN:
                self._is_over = True
                return
            if reply.error:
                raise LinkLost(f"{reply.error}: {reply.error_info}")
            if reply.request_id == self._asking:
                self._asking = None
                for lease in reply.leases:
                    self._runs.begin(lease)
            else:
                self._outbox.on_acknowledged(reply)
            if reply.recalled:
                self._runs.wind_down(reply.recalled)
            if reply.drain:
                self._is_draining = True
                self._runs.wind_down()


def _known_links(plan: WorkerPlan) -> KnownLinks:
    return AcknowledgedCache() if plan.seen is None else FilterReader(plan.seen)
