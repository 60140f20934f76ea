"""Politeness towards origins that a page draws on but its lease does not cover. It holds within one worker."""

from collections import deque
from collections.abc import Callable
from functools import partial
from time import monotonic

from pdtbf.config.schema import Config
from pdtbf.fetch.exchange import Engine
from pdtbf.fetch.robots_fetch import RobotsFetch, unpack_robots
from pdtbf.frontier.politeness import limits_for
from pdtbf.protocol.work import RobotsResult
from pdtbf.reactor import Reactor
from pdtbf.reasons import Reason
from pdtbf.urls import host_of, origin_of

_MAX_ORIGINS = 1000
_ROBOTS_TTL_S = 86_400
_FAILURE_TTL_S = 60
_MAX_CRAWL_DELAY_S = 3600

# Given why the URL is refused, or None, and a function to call once the host is free for the next request.
Turn = Callable[[str | None, Callable[[], None]], None]


class OtherOrigins:
    def __init__(self, config: Config, engine: Engine, reactor: Reactor) -> None:
        self._config = config
        self._engine = engine
        self._reactor = reactor
        # For each busy host. The first in a queue is being served.
        self._queues: dict[str, deque[tuple[str, Turn]]] = {}
        self._robots: dict[str, tuple[float, RobotsResult]] = {}

    def ask(self, url: str, turn: Turn) -> None:
        queue = self._queues.setdefault(host_of(url), deque())
        queue.append((url, turn))
        if len(queue) == 1:
            self._serve(host_of(url))

    def _serve(self, host: str) -> None:
        url, turn = self._queues[host][0]
        origin, user_agent = origin_of(url), self._config.fetch.user_agent
        obeys_robots, delay_s = self._limits(host)
        refusal = None
        if obeys_robots:
            until, robots = self._robots.get(origin, (0, None))
            if robots is None or monotonic() > until:
                on_result = partial(self._on_robots, origin, delay_s)
                RobotsFetch(self._engine, self._reactor, user_agent, delay_s, on_result).start(f"{origin}/robots.txt")
                return
            delay_s = max(delay_s, min(robots.crawl_delay_s, _MAX_CRAWL_DELAY_S))
            refusal = robots.reason
            if robots.rules and not unpack_robots(robots.rules, user_agent).allows(url):
                refusal = Reason.ROBOTS

        def release() -> None:
            self._reactor.call_later(0 if refusal else delay_s, partial(self._advance, host))

        turn(refusal, release)

    def _advance(self, host: str) -> None:
        self._queues[host].popleft()
        if self._queues[host]:
            self._serve(host)
        else:
            del self._queues[host]

    def _on_robots(self, origin: str, delay_s: float, result: RobotsResult) -> None:
        if len(self._robots) >= _MAX_ORIGINS:
            del self._robots[next(iter(self._robots))]
        delay_s = max(delay_s, min(result.crawl_delay_s, _MAX_CRAWL_DELAY_S))
        self._robots[origin] = (monotonic() + delay_s + (_FAILURE_TTL_S if result.reason else _ROBOTS_TTL_S), result)
        self._reactor.call_later(delay_s, partial(self._serve, host_of(origin)))

    def _limits(self, host: str) -> tuple[bool, float]:
        _, delay_s, obeys = limits_for(self._config.politeness, host)
        return obeys, delay_s
