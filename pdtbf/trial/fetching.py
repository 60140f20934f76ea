"""Fetching one page as the crawl would: its engine, guard, robots.txt, headers and login."""

import contextlib
import time
from functools import partial
from pathlib import Path

from pdtbf.auth.cookies import Cookie, Jar, parse_set_cookie
from pdtbf.auth.matches import Challenges, Expiry
from pdtbf.config import Source
from pdtbf.config.schema import Config
from pdtbf.errors import PdtbfError, UsageError
from pdtbf.fetch import open_engine
from pdtbf.fetch.exchange import Call, Reply
from pdtbf.fetch.guard import AddressGuard
from pdtbf.fetch.redirects import MAX_HOPS, REDIRECT_STATUSES, after_redirect
from pdtbf.fetch.robots import Robots
from pdtbf.fetch.robots_fetch import RobotsFetch, unpack_robots
from pdtbf.fetch.site_headers import SiteHeaders, with_cookies
from pdtbf.fetch.visit import Site, Visit
from pdtbf.frontier.politeness import limits_for
from pdtbf.monitor.advice import advice_for
from pdtbf.parse.document import Document
from pdtbf.protocol.work import Item, RobotsResult
from pdtbf.reactor import Reactor
from pdtbf.reasons import Reason
from pdtbf.render.needs import check_browser
from pdtbf.request import PLAIN, Options
from pdtbf.scope import UrlFilter, named_hosts
from pdtbf.urls import host_of, origin_of, resolve_location

_FILE_TYPES = {".html": "text/html", ".htm": "text/html", ".xml": "application/xml", ".json": "application/json"}


def read_file(path: Path, url: str, config: Config) -> Document:
    limit = int(config.fetch.max_body_mb * 2**20)
    try:
        with path.open("rb") as file:
            body = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give a saved page, or a URL.") from error
    if len(body) > limit:
        raise UsageError(f"{path} is over {config.fetch.max_body_mb:g} MB. Raise fetch.max_body_mb.")
    return Document(url, body, _FILE_TYPES.get(path.suffix.lower(), ""))


class Visitor:
    def __init__(self, source: Source, first_url: str, start_hosts: set[str]) -> None:
        """`first_url` may be private, because the user spelled it out. Only `start_hosts` get credentials."""
        self._config = config = source.config
        self._start_hosts = start_hosts
        self._headers = SiteHeaders(config)
        self._jar = Jar()
        for cookie in _first_cookies(source):
            self._jar.put(cookie, time.time())
        self._reactor = Reactor()
        guard = AddressGuard(config.fetch.allow_private, named_hosts(config) | start_hosts | {host_of(first_url)})
        self._engine = open_engine(config.fetch, guard, self._reactor)
        self._reply = Reply()
        self._has_asked = config.login is not None
        # By origin, for those visited. None: nothing is forbidden.
        self.robots: dict[str, Robots | None] = {}

    def close(self) -> None:
        with contextlib.closing(self._reactor):
            self._engine.close()

    def open(self, url: str, options: Options) -> Document:
        while True:
            self._reply = reply = self._exchange(url, options)
            location = reply.headers.get("location") if reply.status in REDIRECT_STATUSES else None
            target = None if location is None else resolve_location(location, url)
            if reply.fault is not None:
                raise _failure(url, reply.fault, reply.detail)
            if Challenges(self._config).matches(url, reply, target):
                raise _failure(url, Reason.CHALLENGE)
            if 200 <= reply.status < 300:
                return Document(url, reply.body, reply.headers.get("content-type", ""), options)
            if target is None:
                raise _failure(url, f"http_{reply.status}" if location is None else Reason.BAD_REDIRECT)
            url, options = target, after_redirect(url, options, reply.status, target)

    def draw(self, document: Document, task_id: str) -> Document:
        """The page last opened, after its scripts have run. If they go to another page, that one is drawn."""
        check_browser(self._config)
        from pdtbf.render.renderer import Renderer

        with contextlib.closing(Renderer(self._config, self._engine, self._reactor, lambda: True)) as renderer:
            while True:
                visit = self._visit(document, task_id)
                drawn: list[Visit] = []
                renderer.render(visit, _manners(self._config, document.url)[1], partial(drawn.append, visit))
                while not drawn:
                    self._reactor.run_once(1)
                if visit.page is None:
                    content_type = visit.reply.headers.get("content-type", "")
                    return Document(document.url, visit.reply.body, content_type, document.options)
                if visit.page.final is None:
                    raise _failure(document.url, visit.page.reason or Reason.RENDER_FAILED, visit.page.detail)
                document = self.open(visit.page.final.url, visit.page.final.options or PLAIN)

    def _visit(self, document: Document, task_id: str) -> Visit:
        config, origin = self._config, origin_of(document.url)
        site = Site(
            origin=origin,
            task=task_id,
            headers=self._headers.for_origin(origin, named=host_of(origin) in self._start_hosts),
            jar=self._jar if config.fetch.cookies else None,
            cookie_changes=[],
            robots=self.robots[origin],
            packed_robots=None,
            challenges=Challenges(config),
            expiry=Expiry(config) if config.login else None,
            url_filter=UrlFilter(config.scope),
            retry_statuses=config.fetch.retry_statuses,
            wants_type=lambda content_type: True,
        )
        visit = Visit(site, Item(0, document.url, b"", 0, document.options), lambda visit, is_over: None)
        visit.reply = self._reply
        return visit

    def _exchange(self, url: str, options: Options) -> Reply:
        if options.hops > MAX_HOPS:
            raise _failure(url, Reason.TOO_MANY_REDIRECTS)
        origin = origin_of(url)
        if origin not in self.robots:
            self.robots[origin] = self._read_robots(origin)
        if (robots := self.robots[origin]) is not None and not robots.allows(url):
            raise _failure(url, Reason.ROBOTS)
        headers = self._headers.for_request(origin, options, named=host_of(url) in self._start_hosts)
        if cookies := self._jar.header_for(url, time.time()):
            headers = with_cookies(headers, cookies)
        self._pause(origin)
        reply: Reply = self._reactor.wait_for(
            lambda on_reply: self._engine.start(Call(url, on_reply, options.method, options.body, headers))
        )
        for header in reply.set_cookies if self._config.fetch.cookies else ():
            if cookie := parse_set_cookie(header, url, time.time()):
                self._jar.put(cookie, time.time())
        return reply

    def _read_robots(self, origin: str) -> Robots | None:
        obeys, delay_s = _manners(self._config, origin)
        if not obeys:
            return None
        agent = self._config.fetch.user_agent
        self._pause(origin)
        result: RobotsResult = self._reactor.wait_for(
            lambda done: RobotsFetch(self._engine, self._reactor, agent, delay_s, done).start(f"{origin}/robots.txt")
        )
        if result.reason:
            raise _failure(origin, result.reason, result.detail)
        return unpack_robots(result.rules, agent) if result.rules else None

    def _pause(self, origin: str) -> None:
        if self._has_asked:
            time.sleep(_manners(self._config, origin)[1])
        self._has_asked = True


def _manners(config: Config, origin: str) -> tuple[bool, float]:
    """Whether robots.txt is obeyed there, and the pause between requests."""
    _, delay_s, obeys = limits_for(config.politeness, host_of(origin))
    return obeys, delay_s


def _first_cookies(source: Source) -> list[Cookie]:
    config = source.config
    cookies: list[Cookie] = []
    if config.auth.cookies_file is not None:
        from pdtbf.auth.cookie_file import read_cookie_file

        cookies += read_cookie_file(config.auth.cookies_file)
    if config.login is not None:
        from pdtbf.auth.login import log_in
        from pdtbf.auth.solvers import load_solver

        delay_s = _manners(config, config.login.url)[1]
        cookies += log_in(config, load_solver(config, source.folder), cookies, delay_s, again=False)
    return cookies


def _failure(url: str, reason: str, detail: str = "") -> PdtbfError:
    text = f"Cannot fetch {url}: {reason}."
    if advice := advice_for(reason):
        text += f" {detail[:1].upper() + detail[1:] or advice.meaning}. {advice.remedy}."
    return PdtbfError(text)
