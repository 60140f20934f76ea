"""Queues of URL ids by host, and which of them may be served now.

A lane holds the ids of one origin and kind; a host shares its slots among its lanes. A lane that has ids is
always in one of three places: in a line, behind a host that is on the heap of resting hosts,
or behind something whose end calls `wake` (a lease or a robots.txt fetch). So nothing is ever scanned.

A new TLS connection costs more than a page, so the lines are served in the order that opens the fewest: hosts that
the worker is already connected to, then other idle hosts, then hosts that could take one more request at a time,
and last those that another worker is connected to.
"""

import heapq
from array import array
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

from pdtbf.base.request import Options
from pdtbf.base.urls import host_of
from pdtbf.config.schema import Politeness
from pdtbf.config.scope import limits_for
from pdtbf.fetch.robots import RobotsState
from pdtbf.frontier.politeness import Throttle
from pdtbf.state.crawl_db import Rest, Row

_IDLE_HOSTS = 20_000
# How many hosts or lanes of each kind are looked at for a display, at most.
SAMPLE = 250
# For this long a host goes back to the front of the line, while its connections are still open.
_TURN_S = 10.0


_NOT_PLAIN = "\0"
_FILES = "\0files"
# Pages that come from the cache queue here, where no host's limits apply. No URL has an empty host.
CACHE_ORIGIN = "cache://"


def kind_of(task: str, options: Options | None) -> str:
    """The task's own id for a bare GET, which any client can make, and another name for its other requests."""
    if options is not None and options.file:
        return task + _FILES
    if options is None or (options.method == "GET" and not options.headers and not options.sitemap):
        return task
    return task + _NOT_PLAIN


def cached_kind(task: str) -> str:
    return task + _NOT_PLAIN


class HostState(NamedTuple):
    """A host as the user is shown it."""

    name: str
    queued: int
    # Slots that are leased, that may be just now, and that `per_host` allows.
    used: int
    width: int
    limit: int
    delay_s: float
    rests_until: float
    rests_for: str
    awaits_robots: bool


@dataclass(slots=True, eq=False)
class Host:
    name: str
    throttle: Throttle
    # By origin. None when robots.txt is not consulted.
    robots: dict[str, RobotsState] | None
    lanes: list["Lane"] = field(default_factory=list)
    used: int = 0
    on_heap: bool = False
    last_client: object = None
    turn_ends: float = 0
    # Leases granted while it was failing.
    probes: int = 0
    # The last page that it gave, and whether that is to be asked for again with the next lease.
    witness: Row | None = None
    needs_witness: bool = False
    # How often the witness has shown that a run of refusals was only about those URLs.
    acquittals: int = 0

    def state(self) -> HostState:
        throttle, queued = self.throttle, sum(map(len, self.lanes[:SAMPLE]))
        awaits_robots = any(robots.is_fetching for robots in islice((self.robots or {}).values(), SAMPLE))
        limits = (self.used, throttle.width, throttle.limit, throttle.delay_s)
        return HostState(self.name, queued, *limits, throttle.not_before, throttle.why, awaits_robots)


@dataclass(slots=True, eq=False)
class Lane:
    host: Host
    origin: str
    kind: str
    ids: "array[int]" = field(default_factory=partial(array, "I"))
    line: "_Line | None" = None
    _head: int = 0

    @property
    def task(self) -> str:
        return self.kind.partition(_NOT_PLAIN)[0]

    @property
    def has_files(self) -> bool:
        return self.kind.endswith(_FILES)

    def __len__(self) -> int:
        return len(self.ids) - self._head

    def __iter__(self) -> Iterator[int]:
        return map(self.ids.__getitem__, range(self._head, len(self.ids)))

    def bring_forward(self, position: int) -> None:
        ids, first, other = self.ids, self._head, self._head + position % len(self)
        ids[first], ids[other] = ids[other], ids[first]

    def take(self, count: int) -> "array[int]":
        """Leaves `ids` empty when the lane is."""
        taken = self.ids[self._head : self._head + count]
        self._head += len(taken)
        if 2 * self._head >= len(self.ids):
            del self.ids[: self._head]
            self._head = 0
        return taken


class _Line:
    """Lanes that wait to be served, in order for each kind."""

    def __init__(self, kinds: Iterable[str]) -> None:
        self.by_kind: dict[str, OrderedDict[Lane, None]] = {kind: OrderedDict() for kind in kinds}
        self.size = 0

    def add(self, lane: Lane, *, first: bool = False) -> None:
        if lane.line is not None:
            lane.line.remove(lane)
        lanes = self.by_kind[lane.kind]
        lanes[lane] = None
        lanes.move_to_end(lane, last=not first)
        lane.line = self
        self.size += 1

    def remove(self, lane: Lane) -> None:
        del self.by_kind[lane.kind][lane]
        lane.line = None
        self.size -= 1

    def take(self, kinds: Iterable[str]) -> Lane | None:
        """The first lane of the first kind that has any."""
        for kind in kinds:
            if lanes := self.by_kind[kind]:
                lane = next(iter(lanes))
                self.remove(lane)
                return lane
        return None


class HostQueues:
    def __init__(
        self, settings: Politeness, tasks: Iterable[str], resumed_at: float | None, rests: Mapping[str, Rest] = {}
    ) -> None:
        """`rests` are those that an earlier run left."""
        self._settings = settings
        self._resumed_at = resumed_at
        self._rests = dict(rests)
        self.hosts: dict[str, Host] = {}
        self._lanes: dict[tuple[str, str], Lane] = {}
        # The one served longest ago is first. Kinds take turns, so that no level of a crawl starves another.
        self._kinds = OrderedDict.fromkeys(task + suffix for task in tasks for suffix in ("", _NOT_PLAIN, _FILES))
        self.file_kinds = {kind for kind in self._kinds if kind.endswith(_FILES)}
        # Every lane of files that has ids, and some that no longer do.
        self._file_lanes: OrderedDict[Lane, None] = OrderedDict()
        self._waiting = _Line(self._kinds)
        self._widening = _Line(self._kinds)
        self._connected: dict[object, _Line] = {}
        # When it was last told the time.
        self._now = 0.0
        self._resting: list[tuple[float, str]] = []
        self._idle: OrderedDict[str, Host] = OrderedDict()

    @property
    def ready_lanes(self) -> int:
        return sum(line.size for line in self._lines())

    @property
    def ready_kinds(self) -> set[str]:
        return {kind for line in self._lines() for kind, lanes in line.by_kind.items() if lanes}

    @property
    def unserved_lanes(self) -> int:
        """Those that wait for their host's first slot, with no worker connected."""
        return self._waiting.size

    @property
    def has_files(self) -> bool:
        lanes = self._file_lanes
        while lanes and not next(iter(lanes)).ids:
            lanes.popitem(last=False)
        return bool(lanes)

    @property
    def next_wake(self) -> tuple[float, Host] | None:
        return (self._resting[0][0], self.hosts[self._resting[0][1]]) if self._resting else None

    def sample_waiting(self) -> list[Host]:
        """Some hosts from each end of the heap, the long rests being near its end, and of each line."""
        resting = self._resting[:SAMPLE] + self._resting[-SAMPLE:]
        queues = (lanes for line in self._lines() for lanes in line.by_kind.values())
        ready = [lane.host for lanes in queues for lane in islice(lanes, SAMPLE)]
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
        if kind in self.file_kinds:
            self._file_lanes[lane] = None
        self._idle.pop(lane.host.name, None)
        self._offer(lane)

    def host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            limit, delay_s, robots = limits_for(self._settings, name)
            if not name:
                limit, delay_s, robots = 256, 0, False
            host = self.hosts[name] = Host(name, Throttle(limit, delay_s), {} if robots else None)
            self.rest_after_resume(host)
            if rest := self._rests.pop(name, None):
                host.throttle.resume(rest, self._now or self._resumed_at or 0)
        return host

    def rest_after_resume(self, host: Host) -> None:
        """The run before this one may have fetched from the host a moment ago."""
        if self._resumed_at is not None:
            host.throttle.rest(self._resumed_at, host.throttle.delay_s)

    def next_lane(self, now: float, kinds: Collection[str] | None = None, worker: object = None) -> Lane | None:
        """Takes a lane whose host has a free slot now. The caller gives it back with `served`."""
        self._now = now
        resting = self._resting
        while resting and resting[0][0] <= now:
            host = self.hosts[heapq.heappop(resting)[1]]
            host.on_heap = False
            self.wake(host, now)
        if worker is not None and worker not in self._connected:
            self._connected[worker] = _Line(self._kinds)
        wanted = self._kinds if kinds is None else [kind for kind in self._kinds if kind in kinds]
        for line in self._lines() if worker is None else (self._connected[worker], *self._lines()):
            while line.size and (lane := line.take(wanted)) is not None:
                if lane.ids and self._has_free_slot(lane.host, now):
                    self._kinds.move_to_end(lane.kind)
                    return lane
        return None

    def forget(self, worker: object) -> None:
        line = self._connected.pop(worker, None)
        while line is not None and (lane := line.take(self._kinds)) is not None:
            self._waiting.add(lane, first=True)

    def served(self, lane: Lane, now: float) -> None:
        host = lane.host
        if host.turn_ends <= now:
            host.turn_ends = now + _TURN_S
        if not host.used:
            self.wake(host, now)
        elif host.used < host.throttle.width:
            self._offer(lane)

    def wake(self, host: Host, now: float) -> None:
        """Something that kept the host's lanes waiting may have ended."""
        self._now = now
        waiting = [lane for lane in host.lanes if lane.ids]
        for lane in waiting:
            self._offer(lane)
        if not waiting and not host.used:
            self._idle[host.name] = host
            if len(self._idle) > _IDLE_HOSTS:
                self._evict_one(now)

    def _lines(self) -> tuple[_Line, ...]:
        return self._waiting, self._widening, *self._connected.values()

    def _offer(self, lane: Lane) -> None:
        host, has_turn = lane.host, self._now < lane.host.turn_ends
        if host.used:
            line = self._widening
        else:
            line = self._connected.get(host.last_client, self._waiting) if has_turn else self._waiting
        if lane.ids and lane.line is not line:
            line.add(lane, first=has_turn and line is self._waiting)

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
            self._file_lanes.pop(lane, None)
