"""The one request state machine: a URL on its way to a page, through cookies, robots.txt and redirects.

It does no I/O. Its owner sends `call()` for as long as it `needs_fetching`. The owners are a worker's
downloader, the renderer for a page's own requests, and the blocking client for `try` and the login.
"""

import time
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from pdtbf.base.files import cannot_be_a_page
from pdtbf.base.reasons import TRANSIENT, Reason
from pdtbf.base.request import PLAIN, Options
from pdtbf.base.secrets import without_credentials
from pdtbf.base.urls import origin_of, resolve_location, route_of, without_route
from pdtbf.config.patterns import PatternTimeout
from pdtbf.fetch.robots import robots_text
from pdtbf.fetch.site import Site, merged
from pdtbf.net.cookies import parse_set_cookie
from pdtbf.net.exchange import BodyStream, Call, Reply, retry_after_s
from pdtbf.parse.charsets import Kind, read_content_type, sniff
from pdtbf.parse.page import Document, Page
from pdtbf.parse.unreadable import says_nothing_is_there
from pdtbf.protocol.work import Body, Item, Link, Outcome, PageReport, Pushback, unpack

MAX_HOPS = 20
# The count of pages that were stored though they offer a login.
GUEST_PAGES = "guest_pages"
_NO_REPLY = Reply()
# What the sitemap protocol allows.
SITEMAP_BYTES = 50 * 2**20
_ENDS_THE_SESSION = "fetching it would end the session, or seem to"
_ASKS_FOR_LOGIN = "it asks for a login even after several new ones"
# With these, WordPress and others refuse a page number that is too high.
_PAST_THE_END = (400, 416, 422)
_MAX_ERROR_BYTES = 1000
# Beyond this, browsers send the origin alone.
_MAX_REFERER_CHARS = 4096
_SKIPS = (Reason.PRIVATE_ADDRESS, Reason.UNUSABLE_TYPE)
_PUSHBACKS: dict[Reason | int, Pushback] = {
    Reason.CONNECT: Pushback.GONE,
    Reason.DNS: Pushback.GONE,
    Reason.PROXY: Pushback.GONE,
    Reason.TIMEOUT: Pushback.STRUGGLING,
    503: Pushback.STRUGGLING,
    429: Pushback.TOO_FAST,
}


class Visit:
    """When it is over, either `report` says why there is nothing to parse, or `reply` is the page at `url`."""

    __slots__ = (
        "_on_step", "fetched_at", "item", "options", "pushback", "reply", "report", "retry_after_s", "sign", "site",
        "stream", "url",
    )  # fmt: skip

    def __init__(self, site: Site, item: Item) -> None:
        self.site = site
        self.item = item
        self.url = item.url
        self.options = item.options or PLAIN
        self.report: PageReport | None = None
        self.reply = _NO_REPLY
        self.fetched_at = 0.0
        # Where the body of a file goes.
        self.stream: BodyStream | None = None
        self.pushback = Pushback.NONE
        self.retry_after_s = 0.0
        # What the renderer has to say of the page's actions, for `PageReport.sign`.
        self.sign: str | None = None
        try:
            self._begin()
        except PatternTimeout as error:
            self.refuse(Outcome.FAILED, Reason.PATTERN_TIMEOUT, str(error))

    @property
    def needs_fetching(self) -> bool:
        return self.report is None and self.reply is _NO_REPLY

    @property
    def is_under_way(self) -> bool:
        return self.options.hops > (self.item.options or PLAIN).hops

    @property
    def document(self) -> Document:
        reply, headers = self.reply, self.reply.headers
        return Document(self.url, reply.body, headers.get("content-type", ""), self.options, reply.status, headers)

    def call(self, on_step: Callable[["Visit"], None]) -> Call:
        site, options, self._on_step = self.site, self.options, on_step
        url = without_route(self.url) if "#" in self.url else self.url
        headers = site.headers_for(url, options)
        if self.item.referer is not None and (referer := _referer(self.item.referer, url)):
            headers = merged({"Referer": referer}, headers)
        if self._is_conditional():
            validators = {"If-None-Match": self.item.etag, "If-Modified-Since": self.item.modified}
            headers = headers | {name: value for name, value in validators.items() if value}
        if options.sitemap:
            return Call(url, self._on_reply, headers=headers or None, room_bytes=SITEMAP_BYTES)
        if options.file:
            return Call(url, self._on_reply, headers=headers or None, stream=self.stream)
        # A listing may end with an empty reply of another type.
        wants_type = site.wants_type if options.page is None else None
        call = Call(url, self._on_reply, options.method, options.body, headers or None, wants_type)
        call.decodes_late = site.decodes_late
        return call

    def decode(self) -> None:
        if self.reply.decode is not None:
            self.reply.decode()
            if self.reply.fault is not None:
                self._fail(self.reply)

    def refuse(self, outcome: Outcome, reason: str, detail: str) -> PageReport:
        if self.url != self.item.url:
            detail = f"redirected to {self.url}: {detail}".removesuffix(": ")
        self.report = PageReport(self.item.id, outcome, reason=reason, detail=detail)
        return self.report

    def hop(self, status: int, target: str) -> PageReport:
        """Sends the rest of the way through the master, which has the target's slots and robots.txt."""
        if self.site.expiry is not None and self.site.expiry.leads_to_login(target):
            return self._lapse()
        if self.options.hops >= MAX_HOPS:
            return self.refuse(Outcome.FAILED, Reason.TOO_MANY_REDIRECTS, f"more than {MAX_HOPS} redirects")
        final = Link(
            self.item.fingerprint, self.site.task, target, _after_redirect(self.url, self.options, status, target)
        )
        self.report = PageReport(self.item.id, Outcome.HOP, final=final)
        return self.report

    def refresh(self, target: str) -> PageReport:
        """For a page whose meta refresh redirects."""
        return self.hop(303, target)

    def alias_of(self, canonical: str) -> Link | None:
        """For a page that names another URL as its own: the hop to it, if that can lead to a page of this crawl."""
        site, options = self.site, self.options
        # The way has led back to where it began.
        if options.alias in (self.url, canonical) or options.hops >= MAX_HOPS // 2:
            return None
        if not site.may_stand_for(canonical, self.item.depth):
            return None
        options = replace(_after_redirect(self.url, options, 303, canonical), alias=options.alias or self.url)
        return Link(self.item.fingerprint, site.task, canonical, options)

    def screen(self, page: Page, counts: Counter[str]) -> PageReport | None:
        """For the page as the rules will get it, be it fresh, cached or drawn. Refuses one that is not for members."""
        if (expiry := self.site.expiry) is None:
            return None
        if expiry.turns_away(page):
            return self._lapse()
        if expiry.lacks_mark(page) and not self.options.sitemap:
            return self._lapse("it does not match login.logged_in, even after several new logins")
        if expiry.seems_for_guests(page):
            counts[GUEST_PAGES] += 1
        return None

    def screen_file(self, read_start: Callable[[], bytes]) -> None:
        """For a whole download. A page that came in its place would stay for good, as no file is fetched twice."""
        site, reply = self.site, self.reply
        if read_content_type(reply.headers.get("content-type", ""))[0] is not Kind.HTML:
            return
        # Scripts often send a real file under their default type.
        if sniff(start := read_start()) is not Kind.HTML:
            return
        page = Reply(reply.status, reply.headers, body=start)
        if site.challenges is not None and site.challenges.matches(self.url, page, None):
            self._meet_challenge()
        elif site.expiry is not None and site.expiry.matches(self.url, page, None, is_read_later=False):
            self._lapse()
        elif cannot_be_a_page(self.options.request_url or self.item.url):
            self.refuse(Outcome.FAILED, Reason.NOT_A_FILE, "the reply is an HTML page")

    def _begin(self) -> None:
        site, item = self.site, self.item
        if item.body is not None:
            self._replay(item.body)
        elif reason := site.refusal(item.url, item.depth):
            self.refuse(Outcome.SKIPPED, reason, _ENDS_THE_SESSION if reason is Reason.LOGIN_PAGE else "")
        elif self.options.sitemap and site.packed_robots is not None and item.url == f"{site.origin}/robots.txt":
            self.reply = Reply(200, {"content-type": "text/plain"}, body=robots_text(site.packed_robots))

    def _is_conditional(self) -> bool:
        return bool(self.item.etag or self.item.modified) and not self.options.hops

    def _replay(self, body: Body) -> None:
        reply = unpack(body)
        if reply is None:
            self.refuse(Outcome.FAILED, Reason.BAD_ENCODING, "its copy in the cache is damaged")
            return
        self.reply, self.fetched_at, self.sign = reply, body.fetched_at, body.sign
        if (body.url, body.method) != (self.url, self.options.method):
            status = 307 if body.method == self.options.method else 303
            self.options, self.url = _after_redirect(self.url, self.options, status, body.url), body.url

    def _on_reply(self, reply: Reply) -> None:
        try:
            self._judge(reply)
        except PatternTimeout as error:
            self.refuse(Outcome.FAILED, Reason.PATTERN_TIMEOUT, str(error))
        self._on_step(self)

    def _judge(self, reply: Reply) -> None:
        site = self.site
        if reply.set_cookies and site.jar is not None:
            now = time.time()
            for header in reply.set_cookies:
                cookie = parse_set_cookie(header, without_route(self.url), now)
                if cookie is not None and site.jar.put(cookie, now):
                    site.cookie_changes.append(cookie)
        location = reply.location
        target = None if location is None else resolve_location(location, self.url)
        if reply.fault is not None:
            self._fail(reply)
        elif site.challenges is not None and site.challenges.matches(self.url, reply, target):
            self._meet_challenge()
        elif site.expiry is not None and site.expiry.matches(self.url, reply, target, site.decodes_late):
            self._lapse()
        elif 200 <= reply.status < 300:
            self.reply = reply
        elif reply.status == 304 and self._is_conditional():
            self.report = PageReport(self.item.id, Outcome.UNCHANGED)
        elif location is not None and not self._is_accepted(reply):
            self._redirect(reply, location, target)
        elif self.options.sitemap and self.url.endswith("/robots.txt") and reply.status in (404, 410):
            self.reply = Reply(200, {"content-type": "text/plain"})
        elif site.expiry is not None and site.expiry.hides_page(self.url, reply):
            # If new logins change nothing, the status was true.
            self._lapse(f"the site answered with status {reply.status}", f"http_{reply.status}")
        elif self._is_accepted(reply):
            self.reply = reply
            self._heed(reply)
        else:
            self._fail(reply)

    def _is_accepted(self, reply: Reply) -> bool:
        options = self.options
        if reply.status not in self.site.accept_statuses or options.sitemap or options.file:
            return False
        # An error page must not take the place of the alias that named it as canonical.
        return options.alias in (None, self.url)

    def _heed(self, reply: Reply) -> None:
        """Notes whether the host asks for fewer requests."""
        self.pushback = _PUSHBACKS.get(reply.status, Pushback.NONE)
        if (self.pushback or reply.status in self.site.retry_statuses) and "retry-after" in reply.headers:
            self.retry_after_s = retry_after_s(reply.headers, time.time())
            self.pushback = self.pushback or Pushback.STRUGGLING

    def _redirect(self, reply: Reply, location: str, target: str | None) -> None:
        site, status = self.site, reply.status
        if target is not None and "#" in self.url:
            # A browser keeps its fragment, unless the redirect has one.
            target += route_of(location if "#" in location else self.url)
        if target is None:
            self.reply = reply
            self.refuse(Outcome.FAILED, Reason.BAD_REDIRECT, f"{location[:200]!r} is no http or https URL")
        elif origin_of(target) != site.origin or self.options.hops >= MAX_HOPS:
            self.hop(status, target)
        else:
            self.options, self.url = _after_redirect(self.url, self.options, status, target), target
            out_of_scope = site.scope and site.scope.refusal_on_its_host(target, self.item.depth, self.options)
            if reason := out_of_scope or site.refusal(target, 0):
                self.refuse(Outcome.SKIPPED, reason, site.scope.detail_of(reason) if site.scope else "")

    def _meet_challenge(self) -> None:
        self.pushback = Pushback.CHALLENGE
        self.refuse(Outcome.RETRY, Reason.CHALLENGE, "the site sent a challenge page instead")

    def _lapse(self, detail: str = _ASKS_FOR_LOGIN, reason: str = Reason.LOGIN_FAILED) -> PageReport:
        self.site.has_lapsed = True
        return self.refuse(Outcome.EXPIRED, reason, detail)

    def _fail(self, reply: Reply) -> PageReport:
        # A login and a page's scripts have a use for an error page.
        self.reply = reply
        if reply.fault is not None:
            self.pushback = _PUSHBACKS.get(reply.fault, Pushback.NONE)
            outcome = Outcome.RETRY if reply.fault in TRANSIENT else Outcome.FAILED
            return self.refuse(Outcome.SKIPPED if reply.fault in _SKIPS else outcome, reply.fault, reply.detail)
        may_be_the_end = self.options.page is not None and reply.status in _PAST_THE_END
        if may_be_the_end and says_nothing_is_there(reply.body[:_MAX_ERROR_BYTES].decode("latin-1")):
            return self.refuse(Outcome.SKIPPED, Reason.PAST_LAST_PAGE, f"the site said so, with status {reply.status}")
        self._heed(reply)
        outcome = Outcome.RETRY if reply.status in self.site.retry_statuses else Outcome.FAILED
        return self.refuse(outcome, f"http_{reply.status}", f"the site answered with status {reply.status}")


def _referer(page: str, url: str) -> str | None:
    """By the default policy of browsers, strict-origin-when-cross-origin."""
    if origin_of(page) == origin_of(url):
        return without_route(page) if len(page) <= _MAX_REFERER_CHARS else f"{origin_of(page)}/"
    return None if page.startswith("https:") and url.startswith("http:") else f"{origin_of(page)}/"


def _after_redirect(url: str, options: Options, status: int, target: str) -> Options:
    """As the Fetch standard has it."""
    method, body, headers = options.method, options.body, options.headers
    if (status == 303 and method != "HEAD") or (status in (301, 302) and method == "POST"):
        method, body = "GET", None
        headers = {name: value for name, value in headers.items() if not name.lower().startswith("content-")}
    if origin_of(target) != origin_of(url):
        headers = without_credentials(headers)
    return replace(
        options,
        method=method,
        body=body,
        headers=headers,
        request_url=options.request_url or url,
        hops=options.hops + 1,
    )
