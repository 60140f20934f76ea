"""How connectors ask: one request at a time, paced, within robots.txt and a budget, following no redirect."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Self, TypeVar

from pdtbf.base.errors import PdtbfError
from pdtbf.base.reasons import TRANSIENT, Reason
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog.addresses import is_on_this_machine
from pdtbf.catalog.connectors.replies import failure_of, json_of
from pdtbf.catalog.connectors.wire import Wire
from pdtbf.catalog.listings import PageError, ScanError
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Outcome
from pdtbf.catalog.text import one_line
from pdtbf.fetch.robots import RobotsState, fetch_robots, unpack_robots
from pdtbf.net.exchange import Call, Reply
from pdtbf.net.reactor import Reactor, Timer
from pdtbf.parse.robots import Robots
from pdtbf.protocol.work import RobotsResult

MAX_SOURCE_MB = 4096
# A site that asks for a longer wait than this has failed for now.
MAX_RETRY_WAIT_S = 30
# For a site that nobody has reviewed, whose budget no setting raises.
STRANGERS_REMEDY = "add it to `sources` if you trust it"
_FIRST_RETRY_WAIT_S = 0.5
_TICK_S = 0.1
_Result = TypeVar("_Result")


class Budget(NamedTuple):
    reply_mb: float
    source_mb: float
    source_s: float
    # How to get more of the first and of the last.
    reply_remedy: str = "raise fetch.max_reply_mb"
    time_remedy: str = "raise fetch.source_timeout_s"


class Stopped(PdtbfError):
    """The command is ending."""


class Client:
    """Belongs to one thread. `begin_source` renews the budget."""

    def __init__(self, settings: Settings, budget: Budget | None = None, stop: threading.Event | None = None) -> None:
        self.settings = settings
        self.budget = budget or Budget(settings.fetch.max_reply_mb, MAX_SOURCE_MB, settings.fetch.source_timeout_s)
        self._stop = stop or threading.Event()
        self._reactor = Reactor()
        self._robots: defaultdict[str, RobotsState] = defaultdict(RobotsState)
        self._asked_at = float("-inf")
        # The origin whose owner lets the source that is being read ignore robots.txt. Its Crawl-delay still holds.
        self.consenting: str | None = None
        self.begin_source()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        if "_wire" in self.__dict__:
            self._wire.close()
        self._reactor.close()

    def begin_source(self, min_delay_s: float = 0) -> None:
        self._delay_s = max(self.settings.fetch.delay_s, min_delay_s)
        self._deadline = time.monotonic() + self.budget.source_s
        if "_wire" in self.__dict__:
            self._wire.bytes_read = 0

    @property
    def share_of_time_used(self) -> float:
        return 1 - (self._deadline - time.monotonic()) / self.budget.source_s

    def json(self, url: str, body: dict[str, Any] | None = None) -> Any:
        return json_of(self.get(url, body, accept="application/json"), url)

    def get(self, url: str, body: dict[str, Any] | None = None, accept: str = "*/*") -> Reply:
        """A whole reply with status 200. With a `body` it is a POST; the shops' APIs use that for reading."""
        if line := self.forbidding_line(url):
            raise PageError(
                Outcome.BLOCKED,
                f'robots.txt forbids {redact_uri(url)} with "{line}"; if its owner agrees, '
                f"record that when approving it, or list {host_of(url)} in fetch.robots_exempt",
                advice="A Disallow line in its robots.txt forbids pdtbf to read that address.",
            )
        headers = {"Accept": accept} | ({} if body is None else {"Content-Type": "application/json"})
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())

        def attempt() -> Reply:
            self._keep_pace(url)
            reply: Reply = self._wait(lambda done: self._wire.start(Call(url, done, method, data, headers)))
            if self._wire.bytes_read > self.budget.source_mb * 2**20:
                raise ScanError(Outcome.FAILED, f"the source is over {self.budget.source_mb:,} MB in all")
            if reply.fault is Reason.TOO_LARGE:
                size = f"{self.budget.reply_mb:g} MB"
                raise PageError(Outcome.FAILED, f"{redact_uri(url)} is over {size}; {self.budget.reply_remedy}")
            if error := failure_of(reply, url):
                raise error
            return reply

        return self._with_retries(attempt)

    def allows(self, url: str) -> bool:
        return self.forbidding_line(url) is None

    def forbidding_line(self, url: str) -> str | None:
        robots = self.robots(origin_of(url))
        pattern = robots.forbidding_pattern(url) if robots and origin_of(url) != self.consenting else None
        return f"Disallow: {one_line(pattern.decode(errors='replace'), 200)}" if pattern else None

    def robots(self, origin: str) -> Robots | None:
        state, fetch = self._robots[origin], self.settings.fetch
        if state.expires <= time.monotonic() and host_of(origin) not in fetch.robots_exempt:
            state.learn(self._with_retries(lambda: self._read_robots(origin)), time.monotonic())
        return unpack_robots(state.rules, fetch.user_agent)

    @cached_property
    def _wire(self) -> Wire:
        return Wire(self.settings, self._reactor, self.budget.reply_mb)

    def _read_robots(self, origin: str) -> RobotsResult:
        self._keep_pace(f"{origin}/robots.txt")
        agent = self.settings.fetch.user_agent
        result: RobotsResult = self._wait(
            partial(fetch_robots, self._wire, self._reactor, agent, self._delay_s, origin)
        )
        if result.reason:
            is_passing = result.reason in (*TRANSIENT, Reason.ROBOTS_UNREACHABLE)
            outcome = Outcome.NETWORK_ERROR if is_passing else Outcome.FAILED
            raise ScanError(outcome, result.detail.partition("; ")[0], result.retry_after_s or 0)
        return result

    def _with_retries(self, attempt: Callable[[], _Result]) -> _Result:
        for number in range(self.settings.fetch.retries):
            try:
                return attempt()
            except ScanError as error:
                wait_s = max(error.retry_after_s, min(_FIRST_RETRY_WAIT_S * 2**number, MAX_RETRY_WAIT_S))
                if error.outcome not in (Outcome.NETWORK_ERROR, Outcome.RATE_LIMITED) or wait_s > MAX_RETRY_WAIT_S:
                    raise
                self._sleep(wait_s)
        return attempt()

    def _keep_pace(self, url: str) -> None:
        crawl_delay_s = self._robots[origin_of(url)].crawl_delay_s
        delay_s = max(crawl_delay_s, 0 if is_on_this_machine(url) else self._delay_s)
        self._sleep(self._asked_at + delay_s - time.monotonic())
        self._asked_at = time.monotonic()

    def _sleep(self, seconds: float) -> None:
        self._check_time(seconds)
        if seconds > 0 and self._stop.wait(seconds):
            raise Stopped

    def _wait(self, begin: Callable[[Callable[[Any], None]], object]) -> Any:
        timer: Timer

        def tick() -> None:
            nonlocal timer
            self._check_time(0)
            timer = self._reactor.call_later(_TICK_S, tick)

        timer = self._reactor.call_later(_TICK_S, tick)
        try:
            return self._reactor.wait_for(begin)
        finally:
            timer.cancel()
            self._wire.abort_all()

    def _check_time(self, ahead_s: float) -> None:
        if self._stop.is_set():
            raise Stopped
        if time.monotonic() + max(ahead_s, 0) > self._deadline:
            raise ScanError(
                Outcome.FAILED, f"it takes over {self.budget.source_s:g} s to read; {self.budget.time_remedy}"
            )
