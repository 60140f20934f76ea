"""Fetching one origin's robots.txt, and the packed form in which its rules travel (RFC 9309, section 2.3)."""

import time
import zlib
from collections.abc import Callable
from functools import lru_cache

from pdtbf.fetch.exchange import Call, Engine, Reply
from pdtbf.fetch.headers import retry_after_s
from pdtbf.fetch.redirects import REDIRECT_STATUSES
from pdtbf.fetch.robots import ROBOTS_MAX_BYTES, Robots
from pdtbf.protocol.work import Outcome, RobotsResult
from pdtbf.reactor import Reactor
from pdtbf.reasons import TRANSIENT, Reason
from pdtbf.urls import resolve_location

_MAX_HOPS = 5
# These say that the site itself cannot be reached, which is more use to the user than a word on robots.txt.
_SITE_FAULTS = frozenset({Reason.DNS, Reason.CONNECT, Reason.PROXY, Reason.TLS, Reason.PRIVATE_ADDRESS})


def robots_text(rules: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(rules, ROBOTS_MAX_BYTES)
    except zlib.error:
        return b"User-agent: *\nDisallow: /"


@lru_cache(maxsize=2048)
def unpack_robots(rules: bytes, user_agent: str) -> Robots:
    return Robots(robots_text(rules), user_agent)


class RobotsFetch:
    def __init__(
        self,
        engine: Engine,
        reactor: Reactor,
        user_agent: str,
        delay_s: float,
        on_result: Callable[[RobotsResult], None],
    ) -> None:
        self._engine = engine
        self._reactor = reactor
        self._user_agent = user_agent
        self._delay_s = delay_s
        self._on_result = on_result
        self._url = ""
        self._hops = 0

    def start(self, url: str) -> None:
        self._url = url
        self._engine.start(Call(url, self._on_reply, cut_at_bytes=ROBOTS_MAX_BYTES))

    def _on_reply(self, reply: Reply) -> None:
        if not reply.fault and reply.status in REDIRECT_STATUSES and self._hops < _MAX_HOPS:
            target = resolve_location(reply.headers.get("location", ""), self._url)
            if target is not None and "location" in reply.headers:
                self._hops += 1
                self._reactor.call_later(self._delay_s, lambda: self.start(target))
                return
        self._on_result(self._result(reply))

    def _result(self, reply: Reply) -> RobotsResult:
        if reply.fault:
            outcome = Outcome.RETRY if reply.fault in TRANSIENT else Outcome.FAILED
            if reply.fault == Reason.PRIVATE_ADDRESS:
                outcome = Outcome.SKIPPED
            if reply.fault in _SITE_FAULTS:
                return RobotsResult(outcome=outcome, reason=reply.fault, detail=reply.detail)
            return self._unreachable(outcome, reply.detail)
        if reply.status >= 500 or reply.status == 429:
            result = self._unreachable(Outcome.RETRY, f"status {reply.status}")
            if "retry-after" in reply.headers:
                result.retry_after_s = retry_after_s(reply.headers, time.time())
            return result
        if not 200 <= reply.status < 300:
            return RobotsResult()
        robots = Robots(reply.body, self._user_agent)
        matters = robots.forbids_anything or robots.sitemaps
        return RobotsResult(
            rules=zlib.compress(reply.body) if matters else b"",
            crawl_delay_s=min(robots.crawl_delay_s or 0, 1e9),
        )

    def _unreachable(self, outcome: Outcome, cause: str) -> RobotsResult:
        detail = f"{self._url} could not be read ({cause}), so the whole site counts as forbidden"
        return RobotsResult(outcome=outcome, reason=Reason.ROBOTS_UNREACHABLE, detail=detail)
