"""One leased URL on its way to a page: cookies, robots.txt and the redirects that stay on its origin.

No I/O here. The owner sends `call()`, and hears through `on_step` whether to send another.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from pdtbf.auth.cookies import Cookie, Jar, parse_set_cookie
from pdtbf.fetch.exchange import Call, Reply
from pdtbf.fetch.redirects import MAX_HOPS, REDIRECT_STATUSES, after_redirect, without_credentials
from pdtbf.fetch.robots import Robots
from pdtbf.protocol.work import Item, Link, Outcome, Page, Pushback
from pdtbf.reasons import TRANSIENT, Reason
from pdtbf.request import PLAIN
from pdtbf.scope import UrlFilter
from pdtbf.urls import origin_of, resolve_location

_NO_REPLY = Reply()
_SKIPS = (Reason.PRIVATE_ADDRESS, Reason.UNUSABLE_TYPE)
_PUSHBACKS: dict[Reason | int, Pushback] = {
    Reason.CONNECT: Pushback.GONE,
    Reason.DNS: Pushback.GONE,
    Reason.PROXY: Pushback.GONE,
    Reason.TIMEOUT: Pushback.STRUGGLING,
    503: Pushback.STRUGGLING,
    429: Pushback.TOO_FAST,
}


@dataclass(slots=True, kw_only=True)
class Site:
    """What the visits of one lease share."""

    origin: str
    task: str
    headers: dict[str, str]
    jar: Jar | None
    cookie_changes: list[Cookie]
    robots: Robots | None
    url_filter: UrlFilter
    retry_statuses: tuple[int, ...]
    wants_type: Callable[[str], bool]


class Visit:
    """When it is over, either `page` says why there is nothing to parse, or `reply` is the page at `url`."""

    __slots__ = (
        "_on_step", "fetched_at", "item", "options", "page", "pushback", "reply", "retry_after_s", "site", "url",
    )  # fmt: skip

    def __init__(self, site: Site, item: Item, on_step: Callable[["Visit", bool], None]) -> None:
        self.site = site
        self.item = item
        self.url = item.url
        self.options = item.options or PLAIN
        self.page: Page | None = None
        self.reply = _NO_REPLY
        self.fetched_at = 0.0
        self.pushback = Pushback.NONE
        self.retry_after_s = 0.0
        self._on_step = on_step
        if site.robots is not None and not site.robots.allows(item.url):
            self.refuse(Outcome.SKIPPED, Reason.ROBOTS, "")

    def call(self) -> Call:
        site, options = self.site, self.options
        headers = site.headers
        if options.request_url is not None and origin_of(options.request_url) != site.origin:
            headers = without_credentials(headers)
        if options.headers:
            headers = _merged(headers, options.headers)
        if site.jar is not None and (cookies := site.jar.header_for(self.url, time.time())):
            own = [value for name, value in headers.items() if name.lower() == "cookie"]
            headers = _merged(headers, {"Cookie": "; ".join([*own, cookies])})
        wants_type = None if options.sitemap else site.wants_type
        return Call(self.url, self._on_reply, options.method, options.body, headers or None, wants_type)

    def refuse(self, outcome: Outcome, reason: str, detail: str) -> Page:
        if self.url != self.item.url:
            detail = f"redirected to {self.url}: {detail}".removesuffix(": ")
        self.page = Page(self.item.id, outcome, reason=reason, detail=detail)
        return self.page

    def hop(self, status: int, target: str) -> Page:
        """Sends the rest of the way through the master, which has the target's slots and robots.txt."""
        if self.options.hops >= MAX_HOPS:
            return self.refuse(Outcome.FAILED, Reason.TOO_MANY_REDIRECTS, f"more than {MAX_HOPS} redirects")
        final = Link(
            self.item.fingerprint,
            self.site.task,
            target,
            after_redirect(self.url, self.options, status, target),
        )
        self.page = Page(self.item.id, Outcome.HOP, final=final)
        return self.page

    def _on_reply(self, reply: Reply) -> None:
        site = self.site
        if reply.set_cookies and site.jar is not None:
            now = time.time()
            for header in reply.set_cookies:
                cookie = parse_set_cookie(header, self.url, now)
                if cookie is not None and site.jar.put(cookie, now):
                    site.cookie_changes.append(cookie)
        if reply.fault is None and 200 <= reply.status < 300:
            self.reply = reply
        elif reply.fault is None and reply.status in REDIRECT_STATUSES and "location" in reply.headers:
            self._redirect(reply.status, reply.headers["location"])
            self._on_step(self, self.page is not None)
            return
        else:
            self._fail(reply)
        self._on_step(self, True)

    def _redirect(self, status: int, location: str) -> None:
        site = self.site
        target = resolve_location(location, self.url)
        if target is None:
            self.refuse(Outcome.FAILED, Reason.BAD_REDIRECT, f"{location[:200]!r} is no http or https URL")
        elif origin_of(target) != site.origin or self.options.hops >= MAX_HOPS:
            self.hop(status, target)
        else:
            self.options, self.url = after_redirect(self.url, self.options, status, target), target
            reason = site.url_filter.refusal(target, self.item.depth, self.options)
            if reason is None and site.robots is not None and not site.robots.allows(target):
                reason = Reason.ROBOTS
            if reason is not None:
                self.refuse(Outcome.SKIPPED, reason, "")

    def _fail(self, reply: Reply) -> None:
        self.pushback = _PUSHBACKS.get(reply.fault or reply.status, Pushback.NONE)
        if reply.fault is not None:
            outcome = Outcome.RETRY if reply.fault in TRANSIENT else Outcome.FAILED
            self.refuse(Outcome.SKIPPED if reply.fault in _SKIPS else outcome, reply.fault, reply.detail)
            return
        retry = reply.status in self.site.retry_statuses
        if (retry or self.pushback) and "retry-after" in reply.headers:
            self.retry_after_s = retry_after_s(reply.headers, time.time())
            self.pushback = self.pushback or Pushback.STRUGGLING
        outcome = Outcome.RETRY if retry else Outcome.FAILED
        self.refuse(outcome, f"http_{reply.status}", f"the site answered with status {reply.status}")


def retry_after_s(headers: dict[str, str], now: float) -> float:
    value = headers["retry-after"].strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    from email.utils import mktime_tz, parsedate_tz

    try:
        until, sent = parsedate_tz(value), parsedate_tz(headers.get("date", ""))
        # Against the site's own clock, which may be far from ours.
        wait_s = mktime_tz(until) - (mktime_tz(sent) if sent else now) if until else 0
    except (ValueError, OverflowError):
        return 0
    return min(max(wait_s, 0), 1e9)


def _merged(headers: dict[str, str], overrides: dict[str, str]) -> dict[str, str]:
    names = {name.lower() for name in overrides}
    return {name: value for name, value in headers.items() if name.lower() not in names} | overrides
