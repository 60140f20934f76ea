"""Queues of URL ids by host, and which of them may be served now.

A lane holds the ids of one origin and kind; a host shares its slots among its lanes. A lane that has ids is
always in one of three places: in its kind's ready queue, behind a host that is on the heap of resting hosts,
or behind something whose end calls `wake` (a lease or a robots.txt fetch). So nothing is ever scanned.
"""

import heapq
from array import array
from collections import OrderedDict, deque
from collections.abc import Collection, Iterable
from itertools import islice

from pdtbf.config.schema import Politeness
from pdtbf.frontier.politeness import Throttle, limits_for
from pdtbf.frontier.robots_state import RobotsState
from pdtbf.request import Options
from pdtbf.urls import host_of

_IDLE_HOSTS = 20_000
# For this long a host goes back to the front of the line, while its connections are still open.
_TURN_S = 10.0


_NOT_PLAIN = "\0"
# Pages that come from the cache queue here, where no host's limits apply. No URL has an empty host.
CACHE_ORIGIN = "cache://"


def kind_of(task: str, options: Options | None) -> str:
    """The task's own id for a bare GET, which any client can make, and another name for its other requests."""
    if options is None or (options.method == "GET" and not options.headers and not options.sitemap):
        return task
    return task + _NOT_PLAIN


def cached_kind(task: str) -> str:
    return task + _NOT_PLAIN


class Host:
    __slots__ = (
        "lanes",
        "last_client",
        "name",
        "on_heap",
        "robots",
        "throttle",
        "turn_ends",
        "used",
    )

    def __init__(self, name: str, throttle: Throttle, obeys_robots: bool) -> None:
        self.name = name
        self.throttle = throttle
        self.lanes: list[Lane] = []
        # By origin. None when robots.txt is not consulted.
        self.robots: dict[str, RobotsState] | None = {} if obeys_robots else None
        self.used = 0
        self.on_heap = False
        self.last_client: object = None
        self.turn_ends = 0.0


class Lane:
    __slots__ = ("_head", "host", "ids", "is_ready", "kind", "origin")

    def __init__(self, host: Host, origin: str, kind: str) -> None:
        self.host = host
        self.origin = origin
        self.kind = kind
        self.ids = array("I")
        self.is_ready = False
        self._head = 0

    @property
    def task(self) -> str:
        return self.kind.removesuffix(_NOT_PLAIN)

    def __len__(self) -> int:
        return len(self.ids) - self._head

    def take(self, count: int) -> "array[int]":
        """Leaves `ids` empty when the lane is."""
        taken = self.ids[self._head : self._head + count]
        self._head += len(taken)
        if 2 * self._head >= len(self.ids):
            del self.ids[: self._head]
            self._head = 0
        return taken


class HostQueues:
    def __init__(self, settings: Politeness, tasks: Iterable[str], resumed_at: float | None) -> None:
        self._settings = settings
        self._resumed_at = resumed_at
        self.hosts: dict[str, Host] = {}
        self._lanes: dict[tuple[str, str], Lane] = {}
        self._ready: OrderedDict[str, deque[Lane]] = OrderedDict(
            (kind, deque()) for task in tasks for kind in (task, task + _NOT_PLAIN)
        )
        self._resting: list[tuple[float, str]] = []
        self._idle: OrderedDict[str, Host] = OrderedDict()
        self.ready_lanes = 0

    @property
    def next_wake(self) -> tuple[float, Host] | None:
        return (self._resting[0][0], self.hosts[self._resting[0][1]]) if self._resting else None

    def sample_waiting(self, most: int) -> list[Host]:
        """Up to `most` hosts from each end of the heap, the long rests being near its end, and of each ready queue."""
        resting = self._resting[:most] + self._resting[-most:]
        ready = [lane.host for lanes in self._ready.values() for lane in islice(lanes, most)]
        return [self.hosts[name] for _, name in resting] + ready

    def push(self, origin: str, kind: str, url_id: int) -> None:
        lane = self._lanes.get((origin, kind))
        if lane is not None and lane.ids:
            lane.ids.append(url_id)
        else:
            self.push_many(origin, kind, (url_id,))

    def push_many(self, origin: str, kind: str, ids: Iterable[int]) -> None:
        lane = self._lanes.get((origin, kind))
        if lane is None:
            host = self.host(host_of(origin))
            lane = self._lanes[origin, kind] = Lane(host, origin, kind)
            host.lanes.append(lane)
        lane.ids.extend(ids)
        self._idle.pop(lane.host.name, None)
        self._offer(lane, first=False)

    def host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            limit, delay_s, robots = limits_for(self._settings, name)
            if not name:
                limit, delay_s, robots = 256, 0, False
            host = self.hosts[name] = Host(name, Throttle(limit, delay_s), robots)
            self.rest_after_resume(host)
        return host

    def rest_after_resume(self, host: Host) -> None:
        """The run before this one may have fetched from the host a moment ago."""
        if self._resumed_at is not None:
            host.throttle.rest(self._resumed_at, host.throttle.delay_s)

    def next_lane(self, now: float, kinds: Collection[str] | None = None) -> Lane | None:
        """Takes a lane whose host has a free slot now. The caller gives it back with `served`."""
        resting = self._resting
        while resting and resting[0][0] <= now:
            host = self.hosts[heapq.heappop(resting)[1]]
            host.on_heap = False
            self.wake(host, now)
        if not self.ready_lanes:
            return None
        for kind, ready in self._ready.items():
            while ready and (kinds is None or kind in kinds):
                lane = ready.popleft()
                lane.is_ready = False
                self.ready_lanes -= 1
                if lane.ids and self._has_free_slot(lane.host, now):
                    # Tasks take turns, so that no level of a crawl starves another.
                    self._ready.move_to_end(kind)
                    return lane
        return None

    def served(self, lane: Lane, now: float) -> None:
        host = lane.host
        if host.turn_ends <= now:
            host.turn_ends = now + _TURN_S
        if not host.used:
            self.wake(host, now)
        elif host.used < host.throttle.width:
            self._offer(lane, first=False)

    def wake(self, host: Host, now: float) -> None:
        """Something that kept the host's lanes waiting may have ended."""
        waiting = [lane for lane in host.lanes if lane.ids]
        for lane in waiting:
            self._offer(lane, first=now < host.turn_ends)
        if not waiting and not host.used:
            self._idle[host.name] = host
            if len(self._idle) > _IDLE_HOSTS:
                self._evict_one(now)

    def _offer(self, lane: Lane, *, first: bool) -> None:
        if lane.ids and not lane.is_ready:
            lane.is_ready = True
            self.ready_lanes += 1
            ready = self._ready[lane.kind]
            ready.appendleft(lane) if first else ready.append(lane)

    def _has_free_slot(self, host: Host, now: float) -> bool:
        if host.used >= host.throttle.width:
            return False
        if host.throttle.not_before > now:
            self.wake_at(host, host.throttle.not_before)
            return False
        return True

    def wake_at(self, host: Host, when: float) -> None:
        if not host.on_heap:
            host.on_heap = True
            heapq.heappush(self._resting, (when, host.name))

    def _evict_one(self, now: float) -> None:
        name, host = self._idle.popitem(last=False)
        if host.on_heap or host.throttle.not_before > now:
            # Forgetting it would forget its rest. The heap brings it back here afterwards.
            self.wake_at(host, max(now + 1, host.throttle.not_before))
            return
        del self.hosts[name]
        for lane in host.lanes:
            del self._lanes[lane.origin, lane.kind]
