"""Work for plain clients: only what they can finish, and only what robots.txt allows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any

from pdtbf.config import Source
from pdtbf.config.redact import is_credential
from pdtbf.config.schema import Auth, Task
from pdtbf.fetch.robots_fetch import unpack_robots
from pdtbf.frontier.fates import QUEUED
from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.leases import Grant, Holder
from pdtbf.protocol.messages import UNKNOWN_TASK, Refusal
from pdtbf.protocol.server import Connection
from pdtbf.protocol.work import Lease, Outcome, Page, Release, RobotsResult
from pdtbf.reasons import Reason
from pdtbf.service.robots_errand import RobotsErrands
from pdtbf.service.roster import Client

BATCH_URLS = 20
# An empty reply may send a client away for minutes, so a request waits a little for work that is near.
_WAIT_S = 2.0
_WAIT_FOR_ROBOTS_S = 8.0
_MAX_ROBOTS_ERRANDS = 16


def is_plain(task: Task, source: Source) -> bool:
    config = source.config
    if task.render:
        return False
    # A plain client sends no page to archive, and does not know structured rules.
    if config.fetch.warc or any(rule.type == "structured" for rule in task.parse):
        return False
    if source.url_secrets or config.login or config.auth != Auth() or any(map(is_credential, config.fetch.headers)):
        return False
    return all(rule.type != "module" for rule in task.parse) and all(entry.field for entry in task.follow)


@dataclass(slots=True, eq=False)
class _Ask:
    connection: Connection
    client: Client
    task_id: str | None
    since: float


class PlainLeases:
    def __init__(
        self,
        source: Source,
        frontier: Frontier,
        call_soon: Callable[[Callable[[], None]], object],
        on_change: Callable[[], None],
    ) -> None:
        self._config = config = source.config
        self._frontier = frontier
        self._call_soon = call_soon
        self._on_change = on_change
        self._names = {task.task_id: task.task_name or task.task_id for task in config.tasks}
        self._plain = {task.task_id for task in config.tasks if is_plain(task, source)}
        self._asks: list[_Ask] = []
        self._errands: RobotsErrands | None = None
        self._errand_holder = Holder()

    def ask(self, connection: Connection, client: Client, task_id: str | None, now: float) -> None:
        if task_id is not None and task_id not in self._names:
            raise Refusal(UNKNOWN_TASK, f"there is no task {task_id!r}; the tasks are: {', '.join(self._names)}")
        self._asks.append(_Ask(connection, client, task_id, now))

    def hand_out(self, status: str, now: float, *, is_open: bool) -> None:
        """Answers every request that has work or has waited long enough."""
        asks, self._asks = self._asks, []
        for ask in asks:
            if ask.connection.is_closed:
                continue
            lease = self._lease(ask, now) if is_open else None
            if lease is None and is_open and self._may_wait(ask, now):
                self._asks.append(ask)
                continue
            task_id = lease.task if lease else ask.task_id
            items: list[dict[str, Any]] = [{"url": item.url} for item in lease.items] if lease else []
            ask.connection.send(
                {
                    "server_status": status,
                    "task_name": self._names.get(task_id or ""),
                    "task_id": task_id,
                    "items": items,
                    "task_nums": len(items),
                }
            )

    def forget(self, client: Client) -> None:
        for ask in self._asks:
            if ask.client is client:
                ask.connection.close()

    def release_if_done(self, grant: Grant, now: float) -> None:
        if not grant.rows and grant.slots:
            self._frontier.release(grant.holder, Release(lease=grant.id, answered=1), now)

    def expire(self, grant: Grant, now: float) -> None:
        """Counts as an attempt, or a client that never reports a dead link would keep the crawl from ending."""
        frontier = self._frontier
        detail = "a client held it until its lease ended, and uploaded nothing"
        rows = [frontier.leases.claim(url_id, grant.holder) for url_id in list(grant.rows)]
        frontier.finish(
            [(row, Page(row.id, Outcome.RETRY, reason=Reason.LEASE_EXPIRED, detail=detail)) for row in rows if row],
            now,
        )
        self.release_if_done(grant, now)

    def _may_wait(self, ask: _Ask, now: float) -> bool:
        # What it holds itself cannot turn into work while it waits here.
        others = self._frontier.ledger.fates.counts[QUEUED] - sum(len(each.rows) for each in ask.client.grants.values())
        return others > 0 and now - ask.since < (_WAIT_FOR_ROBOTS_S if self._errand_holder.slots else _WAIT_S)

    def _lease(self, ask: _Ask, now: float) -> Lease | None:
        frontier = self._frontier
        kinds = self._plain if ask.task_id is None else self._plain & {ask.task_id}
        while self._errand_holder.slots < _MAX_ROBOTS_ERRANDS and (lane := frontier.next_lane(now, kinds)) is not None:
            if frontier.needs_robots(lane, now):
                self._fetch_robots(frontier.lease(lane, self._errand_holder, 1, now))
                continue
            # A plain client knows nothing of delays, so on a delayed host the master spaces out single URLs.
            lease = frontier.lease(lane, ask.client, 1, now, items=1 if lane.host.throttle.delay_s else BATCH_URLS)
            if lease is not None:
                self._drop_forbidden(lease, ask.client, now)
                if lease.items:
                    return lease
        return None

    def _drop_forbidden(self, lease: Lease, client: Client, now: float) -> None:
        if not lease.robots:
            return
        frontier, grant = self._frontier, client.grants[lease.id]
        robots = unpack_robots(lease.robots, self._config.fetch.user_agent)
        rows = [frontier.leases.claim(item.id, client) for item in lease.items if not robots.allows(item.url)]
        frontier.finish([(row, Page(row.id, Outcome.SKIPPED, reason=Reason.ROBOTS)) for row in rows if row], now)
        lease.items = [item for item in lease.items if item.id in grant.rows]
        if not lease.items:
            frontier.leases.free_slots(grant, now)

    def _fetch_robots(self, lease: Lease | None) -> None:
        assert lease is not None
        if self._errands is None:
            self._errands = RobotsErrands(self._config, self._call_soon)
        self._errands.fetch(lease, partial(self._on_robots, lease.id))

    def _on_robots(self, lease_id: int, result: RobotsResult) -> None:
        self._frontier.release(self._errand_holder, Release(lease=lease_id, robots=result), monotonic())
        self._on_change()
