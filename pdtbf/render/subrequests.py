"""Answers one page's requests through the engine: one at a time, in the slot that the page was fetched in."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic

from pdtbf.auth.cookies import Cookie, Jar, parse_set_cookie
from pdtbf.auth.matches import is_logout
from pdtbf.fetch.exchange import Call, Engine, Reply
from pdtbf.fetch.redirects import MAX_HOPS, REDIRECT_STATUSES, after_redirect
from pdtbf.fetch.site_headers import for_request, merged, with_cookies
from pdtbf.fetch.visit import Visit
from pdtbf.protocol.work import Outcome
from pdtbf.reactor import Reactor
from pdtbf.reasons import TRANSIENT, Reason
from pdtbf.render.code_cache import CodeCache
from pdtbf.render.messages import Answer, Wish
from pdtbf.render.other_origins import OtherOrigins
from pdtbf.request import Options
from pdtbf.urls import host_of, normalize, origin_of, resolve_location

MAX_REQUESTS = 300


@dataclass(frozen=True, slots=True, kw_only=True)
class Network:
    """What a worker's pages share."""

    engine: Engine
    reactor: Reactor
    cache: CodeCache
    others: OtherOrigins
    # False once the master may have given our slots to others.
    may_send: Callable[[], bool]


class Subrequests:
    """`on_failure` is called once the visit has been given the `page` that says why it cannot be drawn."""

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
        self._queue: deque[Wish] = deque()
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

    def add(self, wish: Wish) -> None:
        if self._on_idle is not None:
            return
        self._count += 1
        if self._count > MAX_REQUESTS:
            self._visit.refuse(Outcome.FAILED, Reason.RENDER_FAILED, f"it made more than {MAX_REQUESTS} requests")
            self._on_failure()
            return
        self._queue.append(wish)
        self._serve_next()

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
            wish = self._queue.popleft()
            self._begin(wish, normalize(wish.url), wish.options)

    def _begin(self, wish: Wish, url: str | None, options: Options) -> None:
        site = self._site
        if url is None:
            self._refuse(wish, Reason.NOT_HTTP)
        elif cached := _is_code(wish) and self._network.cache.get((site.origin, url)):
            self._answer(wish, cached)
        elif site.expiry is not None and is_logout(url):
            self._refuse(wish, Reason.LOGIN_PAGE)
        elif origin_of(url) == site.origin and site.robots is not None and not site.robots.allows(url):
            self._refuse(wish, Reason.ROBOTS)
        elif host_of(url) != self._host and wish.is_data and not self._takes_data_from(host_of(url)):
            self._refuse(wish, "its host is not in render.hosts")
        else:
            self._rest(url, partial(self._await_turn, wish, url, options))

    def _rest(self, url: str, then: Callable[[], None]) -> None:
        wait_s = max(0, self._next_at - monotonic()) if host_of(url) == self._host else 0
        self._resting_since = monotonic()
        self._network.reactor.call_later(wait_s, then)

    def _await_turn(self, wish: Wish, url: str, options: Options) -> None:
        if origin_of(url) == self._site.origin or self._on_idle is not None:
            self._send(wish, url, options, None, lambda: None)
        else:
            self._network.others.ask(url, partial(self._send, wish, url, options))

    def _send(self, wish: Wish, url: str, options: Options, refusal: str | None, release: Callable[[], None]) -> None:
        self._rested_s, self._resting_since = self.rested_s, None
        if self._on_idle is not None:
            release()
        elif refusal is not None:
            release()
            self._refuse(wish, refusal)
        elif not self._network.may_send():
            release()
            self._visit.refuse(Outcome.RETRY, Reason.RENDER_FAILED, "the master fell silent while it was drawn")
            self._on_failure()
        else:
            self._is_in_flight = True
            on_reply = partial(self._on_reply, wish, url, options, release)
            self._network.engine.start(Call(url, on_reply, options.method, options.body, self._headers(url, options)))

    def _headers(self, url: str, options: Options) -> dict[str, str]:
        site, headers = self._site, options.headers
        if origin_of(url) == site.origin:
            first = Options(request_url=self._visit.options.request_url)
            # What a script sets wins, as a request's own headers do.
            headers = merged(for_request(site.headers, site.origin, first), headers)
        elif agent := [value for name, value in site.headers.items() if name.lower() == "user-agent"]:
            headers = merged(headers, {"User-Agent": agent[0]})
        if cookies := self.jar.header_for(url, time.time()):
            headers = with_cookies(headers, cookies)
        return headers

    def _on_reply(self, wish: Wish, url: str, options: Options, release: Callable[[], None], reply: Reply) -> None:
        release()
        self._is_in_flight = False
        if host_of(url) == self._host:
            self._next_at = monotonic() + self._delay_s
        if self._site.jar is not None:
            cookies = [each for header in reply.set_cookies if (each := parse_set_cookie(header, url, time.time()))]
            self.keep_cookies(cookies)
            self._new_cookies += cookies
        location = reply.headers.get("location") if reply.status in REDIRECT_STATUSES else None
        target = None if location is None else resolve_location(location, url)
        if self._on_idle is not None:
            self._on_idle()
        elif self._spoils_page(wish, url, reply, target):
            self._on_failure()
        elif reply.fault is not None:
            self._refuse(wish, reply.fault)
        elif location is None:
            if _is_code(wish):
                self._network.cache.put((self._site.origin, url), reply)
            self._answer(wish, reply)
        elif target is None or options.hops >= MAX_HOPS:
            self._refuse(wish, Reason.BAD_REDIRECT if target is None else Reason.TOO_MANY_REDIRECTS)
        else:
            # Chromium would follow it on its own network, where nothing is intercepted.
            self._begin(wish, target, after_redirect(url, options, reply.status, target))

    def _spoils_page(self, wish: Wish, url: str, reply: Reply, target: str | None) -> bool:
        is_passing = reply.fault in TRANSIENT or reply.status in self._site.retry_statuses
        if host_of(url) == self._host:
            return self._visit.fails_with_part(url, reply, target, is_passing=is_passing, is_data=wish.is_data)
        if is_passing and wish.is_data:
            reason = reply.fault or f"http_{reply.status}"
            self._visit.refuse(Outcome.RETRY, reason, f"its request for {_shown(url)} failed")
            return True
        return False

    def _refuse(self, wish: Wish, why: str) -> None:
        self.first_refusal = self.first_refusal or f"{_shown(wish.url)} ({why})"
        self._answer(wish, None)

    def _answer(self, wish: Wish, reply: Reply | None) -> None:
        cookies, self._new_cookies = self._new_cookies, []
        wish.answer(Answer(reply, cookies))
        self._is_serving = False
        self._network.reactor.call_later(0, self._serve_next)


def _is_code(wish: Wish) -> bool:
    return not wish.is_data and wish.options.method == "GET"


def _shown(url: str) -> str:
    """Without the query, in which a script may have put a token."""
    return url.partition("?")[0][:200]
