"""Answers one page's requests through the engine: one at a time, in the slot that the page was fetched in."""

import dataclasses
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic

from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN, Options
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.fetch.login_urls import is_logout
from pdtbf.fetch.matches import Challenges
from pdtbf.fetch.site import Site, for_request
from pdtbf.fetch.visit import Visit
from pdtbf.net.cookies import Cookie, Jar
from pdtbf.net.engine import Engine
from pdtbf.net.exchange import Reply
from pdtbf.net.reactor import Reactor
from pdtbf.protocol.work import Item, Outcome
from pdtbf.render.messages import Answer, InterceptedRequest
from pdtbf.render.other_origins import OtherOrigins

MAX_REQUESTS = 300
_CACHE_BYTES = 32 * 2**20
_CACHE_S = 600
_OVERHEAD_BYTES = 2048
_UNCACHEABLE = ("no-store", "no-cache", "private", "max-age=0")
# The page's origin, since credentials and CORS headers depend on it, and the URL.
Key = tuple[str, str]


class CodeCache:
    """The scripts and style sheets that a worker has fetched, so that a site's pages do not each ask for them."""

    def __init__(self) -> None:
        self._entries: dict[Key, tuple[float, Reply]] = {}
        self._bytes = 0

    def get(self, key: Key) -> Reply | None:
        entry = self._entries.get(key)
        return entry[1] if entry is not None and monotonic() < entry[0] else None

    def put(self, key: Key, reply: Reply) -> None:
        control = reply.headers.get("cache-control", "").lower()
        vary = reply.headers.get("vary", "").lower()
        if reply.status != 200 or any(word in control for word in _UNCACHEABLE):
            return
        if any(word in vary for word in ("*", "cookie", "referer")):
            return
        self._drop(key)
        self._entries[key] = (monotonic() + _CACHE_S, reply)
        self._bytes += len(reply.body) + _OVERHEAD_BYTES
        while self._bytes > _CACHE_BYTES:
            self._drop(next(iter(self._entries)))

    def _drop(self, key: Key) -> None:
        if entry := self._entries.pop(key, None):
            self._bytes -= len(entry[1].body) + _OVERHEAD_BYTES


@dataclass(frozen=True, slots=True, kw_only=True)
class Network:
    """What a worker's pages share."""

    engine: Engine
    reactor: Reactor
    cache: CodeCache
    others: OtherOrigins
    # A script may well hold the words by which a challenge page is known.
    challenges_by_head: Challenges
    # False once the master may have given our slots to others.
    may_send: Callable[[], bool]


class Subrequests:
    """`on_failure` is called once the visit has been given the `report` that says why it cannot be drawn."""

    def __init__(
        self,
        network: Network,
        visit: Visit,
        delay_s: float,
        takes_data_from: Callable[[str], bool],
        on_failure: Callable[[], None],
    ) -> None:
        self._network = network
        self._visit = visit
        self._site = site = visit.site
        self._host = host_of(site.origin)
        self._delay_s = delay_s
        self._takes_data_from = takes_data_from
        self._on_failure = on_failure
        # Only this host's, so that a page cannot act in the crawl's sessions elsewhere.
        self.jar = Jar(site.jar.for_host(self._host) if site.jar is not None else ())
        self._queue: deque[InterceptedRequest] = deque()
        self._count = 0
        self._next_at = monotonic() + delay_s
        self._is_serving = False
        self._is_in_flight = False
        self._on_idle: Callable[[], None] | None = None
        self._new_cookies: list[Cookie] = []
        self._rested_s = 0.0
        self._resting_since: float | None = None
        # The first request that was not answered, and why.
        self.first_refusal = ""

    @property
    def rested_s(self) -> float:
        """Time given to politeness, which is not the page's fault."""
        return self._rested_s + (0 if self._resting_since is None else monotonic() - self._resting_since)

    def add(self, request: InterceptedRequest) -> None:
        if self._on_idle is not None:
            return
        self._count += 1
        if self._count > MAX_REQUESTS:
            self._fail_page(Outcome.FAILED, Reason.RENDER_FAILED, f"it made more than {MAX_REQUESTS} requests")
            return
        self._queue.append(request)
        self._serve_next()

    def allow_more(self) -> None:
        """Each step of an action may make as many requests as the page did in loading."""
        self._count = 0

    def close(self, on_idle: Callable[[], None]) -> None:
        """The slot is not free until the request in flight has ended."""
        self._on_idle = on_idle
        if not self._is_in_flight:
            on_idle()

    def keep_cookies(self, cookies: list[Cookie]) -> None:
        site, now = self._site, time.time()
        if site.jar is None:
            return
        for cookie in cookies:
            self.jar.put(cookie, now)
            is_ours = f".{self._host.strip('[]')}".endswith(f".{cookie.domain}")
            if is_ours and site.jar.put(cookie, now):
                site.cookie_changes.append(cookie)

    def _serve_next(self) -> None:
        if self._queue and not self._is_serving and self._on_idle is None:
            self._is_serving = True
            request = self._queue.popleft()
            self._begin(request, normalize(request.url), request.options)

    def _begin(self, request: InterceptedRequest, url: str | None, options: Options) -> None:
        """For each hop too, since Chromium would follow a redirect on its own network, where nothing is intercepted."""
        if url is None:
            self._refuse(request, Reason.NOT_HTTP)
        elif cached := _is_code(request) and self._network.cache.get((self._site.origin, url)):
            self._answer(request, cached)
        elif self._site.expiry is not None and is_logout(url):
            self._refuse(request, Reason.LOGIN_PAGE)
        elif host_of(url) != self._host and request.is_data and not self._takes_data_from(host_of(url)):
            self._refuse(request, "its host is not in render.hosts")
        elif (visit := Visit(self._site_for(url, request), Item(0, url, b"", 0, options))).report is not None:
            self._refuse(request, visit.report.reason or Reason.ROBOTS)
        else:
            self._resting_since = now = monotonic()
            wait_s = max(0, self._next_at - now) if host_of(url) == self._host else 0
            self._network.reactor.call_later(wait_s, partial(self._await_turn, request, visit))

    def _site_for(self, url: str, request: InterceptedRequest) -> Site:
        """Scope is for pages. Only the page's origin gets the config's headers, and only its host can challenge it."""
        page = self._site
        site = dataclasses.replace(page, origin=origin_of(url), jar=page.jar and self.jar, cookie_changes=[])
        site.scope = site.wants_type = None
        if site.origin == page.origin:
            site.headers = for_request(page.headers, page.origin, Options(request_url=self._visit.options.request_url))
        else:
            site.headers = {name: value for name, value in page.headers.items() if name.lower() == "user-agent"}
            site.robots = None
        if host_of(url) != self._host:
            site.challenges = site.expiry = None
        elif not request.is_data:
            site.challenges, site.expiry = self._network.challenges_by_head, None
        return site

    def _await_turn(self, request: InterceptedRequest, visit: Visit) -> None:
        if visit.site.origin == self._site.origin or self._on_idle is not None:
            self._send(request, visit, None, lambda: None)
        else:
            self._network.others.ask(visit.site, visit.url, partial(self._send, request, visit))

    def _send(
        self, request: InterceptedRequest, visit: Visit, refusal: str | None, release: Callable[[], object]
    ) -> None:
        self._rested_s, self._resting_since = self.rested_s, None
        if self._on_idle is None and refusal is None and self._network.may_send():
            self._is_in_flight = True
            self._network.engine.start(visit.call(partial(self._on_step, request, release)))
            return
        release()
        if self._on_idle is None and refusal is not None:
            self._refuse(request, refusal)
        elif self._on_idle is None:
            self._fail_page(Outcome.RETRY, Reason.RENDER_FAILED, "the master fell silent while it was drawn")

    def _on_step(self, request: InterceptedRequest, release: Callable[[], object], visit: Visit) -> None:
        release()
        self._is_in_flight = False
        report, is_own_host = visit.report, host_of(visit.site.origin) == self._host
        if is_own_host:
            self._next_at = monotonic() + self._delay_s
        self.keep_cookies(visit.site.cookie_changes)
        self._new_cookies += visit.site.cookie_changes
        if self._on_idle is not None:
            self._on_idle()
        elif visit.needs_fetching:
            self._begin(request, visit.url, visit.options)
        elif report is None:
            if _is_code(request):
                self._network.cache.put((self._site.origin, visit.url), visit.reply)
            self._answer(request, visit.reply)
        elif report.final is not None:
            self._begin(request, report.final.url, report.final.options or PLAIN)
        elif is_own_host and (visit.pushback or report.outcome in (Outcome.RETRY, Outcome.EXPIRED)):
            self._visit.pushback, self._visit.retry_after_s = visit.pushback, visit.retry_after_s
            self._fail_page(report.outcome, report.reason, f"{report.detail} (on its request for {_shown(visit.url)})")
        elif report.outcome == Outcome.RETRY and request.is_data:
            self._fail_page(Outcome.RETRY, report.reason, f"its request for {_shown(visit.url)} failed")
        elif report.reason == f"http_{visit.reply.status}":
            self._answer(request, visit.reply)
        else:
            self._refuse(request, report.reason)

    def _fail_page(self, outcome: Outcome, reason: str | None, detail: str) -> None:
        self._visit.refuse(outcome, reason or Reason.RENDER_FAILED, detail)
        self._on_failure()

    def _refuse(self, request: InterceptedRequest, why: str | None) -> None:
        self.first_refusal = self.first_refusal or f"{_shown(request.url)} ({why})"
        self._answer(request, None)

    def _answer(self, request: InterceptedRequest, reply: Reply | None) -> None:
        cookies, self._new_cookies = self._new_cookies, []
        request.answer(Answer(reply, cookies))
        self._is_serving = False
        self._network.reactor.call_later(0, self._serve_next)


def _is_code(request: InterceptedRequest) -> bool:
    return not request.is_data and request.options.method == "GET"


def _shown(url: str) -> str:
    """Without the query, in which a script may have put a token."""
    return url.partition("?")[0][:200]
