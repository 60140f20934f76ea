"""Logging in through a site's form, once for the whole crawl. It blocks, so the master gives it a thread."""

import contextlib
import time
import urllib.request
from collections.abc import Iterable

from pdtbf.auth.cookies import Cookie, Jar, parse_set_cookie
from pdtbf.auth.forms import Form, Puzzle
from pdtbf.auth.matches import Expiry, page_of
from pdtbf.auth.solvers import Solver
from pdtbf.config.schema import Config
from pdtbf.errors import PdtbfError
from pdtbf.fetch import open_engine
from pdtbf.fetch.exchange import Call, Reply
from pdtbf.fetch.guard import AddressGuard
from pdtbf.fetch.redirects import MAX_HOPS, REDIRECT_STATUSES, after_redirect
from pdtbf.fetch.site_headers import SiteHeaders
from pdtbf.parse.refresh import refresh_target
from pdtbf.reactor import Reactor
from pdtbf.reasons import TRANSIENT
from pdtbf.request import PLAIN, Options
from pdtbf.scope import named_hosts
from pdtbf.urls import normalize, origin_of, resolve_location

_CAPTCHA_TRIES = 3


class _Setback(Exception):
    """The site or the network failed, so the login may work a little later."""


def log_in(config: Config, solver: Solver, cookies: Iterable[Cookie], delay_s: float, *, again: bool) -> list[Cookie]:
    """Returns the changes to the cookies. `again`: there was a session, which may turn out to be alive."""
    with (
        contextlib.closing(Reactor()) as reactor,
        contextlib.closing(_Browser(config, reactor, cookies, delay_s)) as browser,
    ):
        for attempt in range(config.fetch.retries + 1):
            try:
                _fill_in(config, solver, browser, again)
                return browser.changes
            except _Setback as setback:
                cause = setback
                time.sleep(min(0.5 * 2**attempt, 60) if attempt < config.fetch.retries else 0)
    raise PdtbfError(f"Cannot log in: {cause}. Check login.url and that the site is up, then run again.")


def _fill_in(config: Config, solver: Solver, browser: "_Browser", again: bool) -> None:
    login, expiry = config.login, Expiry(config)
    assert login is not None
    for _ in range(_CAPTCHA_TRIES):
        url, reply = browser.open(normalize(login.url) or login.url)
        form = Form.find(page_of(url, reply), login.form)
        if form is None:
            if again and reply.status < 300:
                return
            wanted = login.form or "form with a password field"
            raise PdtbfError(
                f"Cannot log in: {_place(url)} (status {reply.status}) has no {wanted}. "
                "Check login.url and login.form. If a script draws the form, use auth.cookies_file instead."
            )
        puzzle = form.puzzle(login.captcha, login.fields)
        answer = {puzzle.field: solver(*_image_of(puzzle, browser))} if puzzle else {}
        action, options = form.submission(login.fields | answer)
        if action is None or (url.startswith("https:") and action.startswith("http:")):
            raise PdtbfError(
                f"Cannot log in: the form at {_place(url)} would not be sent safely. Use auth.cookies_file."
            )
        url, reply = browser.open(action, options)
        page = page_of(url, reply)
        is_still_there = Form.find(page, login.form) is not None and expiry.is_login_page(url)
        asks_again = is_still_there or (login.expired is None and Form.find(page, login.form) is not None)
        if reply.status < 400 and not asks_again and not expiry.matches_reply(url, reply):
            return
        if puzzle is None:
            break
    raise PdtbfError(
        f"The site refused the login (it ended at {_place(url)} with status {reply.status}). Check the names and "
        f"values in login.fields{', and the CAPTCHA' if puzzle else ''}, then run the same command again."
    )


def _image_of(puzzle: Puzzle, browser: "_Browser") -> tuple[bytes, str]:
    if puzzle.image.startswith("data:"):
        try:
            with urllib.request.build_opener().open(puzzle.image) as inline:
                return inline.read(), inline.headers.get_content_type()
        except ValueError as error:
            raise _Setback("the CAPTCHA's inline image is damaged") from error
    _, reply = browser.open(puzzle.image)
    if reply.status >= 300:
        raise _Setback(f"the CAPTCHA's image has status {reply.status}")
    return reply.body, reply.headers.get("content-type", "")


def _place(url: str) -> str:
    """A query may hold the password."""
    return url.partition("?")[0]


class _Browser:
    """One request at a time, on the crawl's own engine, and so behind its guard and proxies."""

    def __init__(self, config: Config, reactor: Reactor, cookies: Iterable[Cookie], delay_s: float) -> None:
        self._reactor = reactor
        self._engine = open_engine(config.fetch, AddressGuard(config.fetch.allow_private, named_hosts(config)), reactor)
        self._headers = SiteHeaders(config)
        self._jar = Jar(cookies)
        self._delay_s = delay_s
        self.changes: list[Cookie] = []

    def open(self, url: str, options: Options = PLAIN) -> tuple[str, Reply]:
        while True:
            reply = self._exchange(url, options)
            location = reply.headers.get("location") if reply.status in REDIRECT_STATUSES else None
            target = None if location is None else resolve_location(location, url)
            status = reply.status
            if target is None and status == 200:
                status, target = 303, refresh_target(page_of(url, reply))
            if target is None:
                return url, reply
            options = after_redirect(url, options, status, target)
            if options.hops > MAX_HOPS:
                raise PdtbfError(f"Cannot log in: {_place(url)} redirects without end. Check login.url.")
            if options.body and origin_of(target) != origin_of(url):
                raise PdtbfError(
                    f"Cannot log in: the form is redirected to {origin_of(target)}. Use that in login.url."
                )
            url = target

    def close(self) -> None:
        self._engine.close()

    def _exchange(self, url: str, options: Options) -> Reply:
        time.sleep(self._delay_s)
        headers = self._headers.for_request(origin_of(url), options, named=False)
        if cookies := self._jar.header_for(url, time.time()):
            headers = headers | {"Cookie": cookies}
        reply: Reply = self._reactor.wait_for(
            lambda on_reply: self._engine.start(Call(url, on_reply, options.method, options.body, headers))
        )
        for header in reply.set_cookies:
            if (cookie := parse_set_cookie(header, url, time.time())) and self._jar.put(cookie, time.time()):
                self.changes.append(cookie)
        if reply.fault in TRANSIENT or reply.status >= 500 or reply.status == 429:
            raise _Setback(reply.detail or f"{_place(url)} answered with status {reply.status}")
        if reply.fault is not None:
            raise PdtbfError(f"Cannot log in: {reply.detail}.")
        return reply
