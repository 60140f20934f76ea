"""The busiest and the waiting hosts. The work depends on the crawl's speed, never on how many hosts it knows."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from pdtbf.frontier.frontier import Frontier
from pdtbf.frontier.hosts import Host
from pdtbf.frontier.leases import Holder
from pdtbf.urls import host_of

ROWS = 8
# How many hosts of each kind are looked at, at most.
_SAMPLE = 250
_MAX_HOSTS_PER_SECOND = 2000
_WINDOW_S = 5


class BusyHost(Struct):
    name: str
    pages_per_s: float
    slots: int
    limit: int
    queued: int


class WaitingHost(Struct):
    name: str
    why: str
    # 0 when no clock says how long.
    wait_s: float
    queued: int


class HostTraffic:
    """Pages by host over the last few seconds."""

    def __init__(self, now: float) -> None:
        self._seconds: deque[tuple[float, Counter[str]]] = deque([(now, Counter())], maxlen=_WINDOW_S + 1)

    def note(self, urls: Iterable[str]) -> None:
        counts = self._seconds[-1][1]
        for name in map(host_of, urls):
            if name in counts or len(counts) < _MAX_HOSTS_PER_SECOND:
                counts[name] += 1

    def tick(self, now: float) -> None:
        if now - self._seconds[-1][0] >= 1:
            self._seconds.append((now, Counter()))

    def busiest(self, frontier: Frontier, now: float) -> list[BusyHost]:
        total: Counter[str] = Counter()
        for _, counts in self._seconds:
            total.update(counts)
        span_s = max(1, now - self._seconds[0][0])
        return [
            BusyHost(name, round(pages / span_s, 1), host.used, host.throttle.limit, _queued(host))
            for name, pages in total.most_common(ROWS)
            if (host := frontier.queues.hosts.get(name)) is not None
        ]


def waiting_hosts(frontier: Frontier, holders: Iterable[Holder], now: float, held: str | None) -> list[WaitingHost]:
    """The longest waits first. `held` is what keeps the whole crawl waiting, if anything does."""
    grants = (grant for holder in holders for grant in holder.grants.values())
    hosts = [*frontier.queues.sample_waiting(_SAMPLE), *(grant.lane.host for grant in islice(grants, _SAMPLE))]
    rows = {
        host.name: WaitingHost(host.name, *_why(host, now, held), queued)
        for host in hosts
        if host.name and (queued := _queued(host))
    }
    retries: dict[str, list[float]] = {}
    for until, _, origin, _ in frontier.leases.backing_off[:_SAMPLE]:
        retries.setdefault(host_of(origin), []).append(until)
    for name, times in retries.items():
        rows.setdefault(name, WaitingHost(name, "the time to retry", max(0, round(min(times) - now, 1)), len(times)))
    return heapq.nlargest(ROWS, rows.values(), key=lambda row: (row.wait_s, row.queued))


def _why(host: Host, now: float, held: str | None) -> tuple[str, float]:
    throttle = host.throttle
    if throttle.not_before > now:
        return throttle.why, round(throttle.not_before - now, 1)
    if held:
        return held, 0
    if any(robots.is_fetching for robots in islice((host.robots or {}).values(), _SAMPLE)):
        return "its robots.txt", 0
    if host.used < throttle.width:
        return "a free worker", 0
    if throttle.delay_s:
        return f"its turn: one request every {throttle.delay_s:.3g} s", 0
    if throttle.width < throttle.limit:
        return f"replies: slowed down to {throttle.width} at once", 0
    return f"replies: per_host is {throttle.limit}", 0


def _queued(host: Host) -> int:
    return sum(map(len, host.lanes[:_SAMPLE]))
