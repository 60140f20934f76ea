"""Gathers what the dashboard shows of a running crawl."""

import json
from collections.abc import Callable
from itertools import chain, islice
from time import monotonic
from urllib.parse import quote, quote_plus

from msgspec import Struct

from pdtbf.config import Source
from pdtbf.config.redact import MIN_SECRET_CHARS
from pdtbf.frontier.fates import DONE
from pdtbf.frontier.frontier import Frontier
from pdtbf.monitor.advice import Advice, advice_for
from pdtbf.monitor.console import say
from pdtbf.monitor.dashboard.hosts import BusyHost, HostTraffic, WaitingHost, waiting_hosts
from pdtbf.monitor.dashboard.records import LatestRecords, Preview
from pdtbf.monitor.dashboard.speed import SpeedHistory
from pdtbf.monitor.dashboard.workers import WorkerMeter, WorkerRow
from pdtbf.monitor.progress import Progress
from pdtbf.service.committer import Claimed
from pdtbf.service.desk import Desk

_MAX_REASONS = 12


class Failure(Struct):
    reason: str
    count: int
    advice: Advice | None


class Snapshot(Struct, kw_only=True):
    # running, paused or stopping; at the end finished, interrupted or failed.
    state: str
    tasks: list[str]
    elapsed_s: float
    progress: Progress
    in_flight: int
    hosts: int
    speed: list[tuple[float, float]]
    workers: list[WorkerRow]
    busiest: list[BusyHost]
    waiting: list[WaitingHost]
    failures: list[Failure]
    records: list[Preview]


class View:
    def __init__(self, source: Source, frontier: Frontier, desk: Desk, progress: Callable[[], Progress]) -> None:
        self._frontier = frontier
        self._desk = desk
        self._progress = progress
        self._tasks = [task.task_id for task in source.config.tasks]
        self._markers = _markers(source.secrets)
        self._started_at = now = monotonic()
        self._speed = SpeedHistory(now, frontier.ledger.fates.counts[DONE])
        self._traffic = HostTraffic(now)
        self._workers = WorkerMeter()
        self._records = LatestRecords(self._hide)
        self.ending: str | None = None
        desk.committer.watcher = self._note

    @property
    def state(self) -> str:
        desk = self._desk
        return self.ending or ("stopping" if desk.is_draining else "paused" if desk.is_paused else "running")

    def set_paused(self, is_paused: bool) -> None:
        if self.state == ("running" if is_paused else "paused"):
            self._desk.set_paused(is_paused)
            word = "paused" if is_paused else "resumed"
            say(f"The crawl was {word} from the dashboard.", event=word)

    def tick(self, now: float) -> None:
        self._speed.note(now, self._frontier.ledger.fates.counts[DONE])
        self._traffic.tick(now)
        self._workers.tick(self._desk.roster.clients.values(), now)

    def snapshot(self) -> Snapshot:
        frontier, desk, now, progress = self._frontier, self._desk, monotonic(), self._progress()
        clients = desk.roster.clients.values()
        progress.workers = len(clients)
        progress.waiting_for = progress.waiting_for and self._hide(progress.waiting_for)
        held = progress.waiting_for if desk.is_paused or desk.sessions.needs_login or desk.committer.trouble else None
        workers, busiest = self._workers.rows(clients), self._traffic.busiest(frontier, now)
        waiting = [] if self.ending else waiting_hosts(frontier, clients, now, held)
        for worker in workers:
            worker.trouble = worker.trouble and self._hide(worker.trouble)
        named: chain[BusyHost | WaitingHost] = chain(busiest, waiting)
        for host in named:
            host.name = self._hide(host.name)
        commonest = islice(sorted(progress.failed.items(), key=lambda pair: -pair[1]), _MAX_REASONS)
        return Snapshot(
            state=self.state,
            tasks=self._tasks,
            elapsed_s=round(now - self._started_at, 1),
            progress=progress,
            in_flight=frontier.leases.slots,
            hosts=len(frontier.queues.hosts),
            speed=self._speed.points(),
            workers=workers,
            busiest=busiest,
            waiting=waiting,
            failures=[Failure(reason, count, advice_for(reason)) for reason, count in commonest],
            records=self._records.previews(),
        )

    def _note(self, claimed: Claimed) -> None:
        self._traffic.note(row.url for row, _ in claimed)
        self._records.note(claimed)

    def _hide(self, text: str) -> str:
        for spelling, marker in self._markers:
            text = text.replace(spelling, marker)
        return text


def _markers(secrets: dict[str, str]) -> list[tuple[str, str]]:
    """A site may echo what it was sent, in a URL or in JSON. Longest first, as one secret may hold another."""
    markers = {
        spelling: f"${{{name}}}"
        for name, value in secrets.items()
        if len(value) >= MIN_SECRET_CHARS
        for raw in [value.encode("utf-8", "replace")]
        for spelling in (value, quote(raw), quote_plus(raw), json.dumps(value, ensure_ascii=False)[1:-1])
    }
    return sorted(markers.items(), key=lambda pair: -len(pair[0]))
