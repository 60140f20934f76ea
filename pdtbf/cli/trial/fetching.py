"""Gets one page as the crawl would, or from a file."""

import contextlib
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from pdtbf.auth.cookie_file import read_cookie_file
from pdtbf.auth.login import log_in
from pdtbf.auth.solvers import load_solver
from pdtbf.base.errors import PdtbfError, UsageError
from pdtbf.base.log import say
from pdtbf.base.reasons import explain
from pdtbf.base.request import PLAIN, Options, is_start
from pdtbf.base.urls import host_of, origin_of
from pdtbf.config import Source
from pdtbf.config.schema import Config, Task
from pdtbf.config.scope import CrawlScope, limits_for
from pdtbf.fetch.blocking import BlockingClient
from pdtbf.fetch.site import Site
from pdtbf.fetch.visit import Visit
from pdtbf.frontier import SESSIONS_TO_FAIL
from pdtbf.parse.page import Document, Page
from pdtbf.protocol.work import Outcome, Portrait
from pdtbf.render import check_browser
from pdtbf.render.signs import ACTION_GAPS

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


class Trial:
    """Plays the master's part in fetching one page: robots.txt, the scope of each hop, and logging in."""

    def __init__(self, source: Source, scope: CrawlScope, url: str, tasks: Iterable[Task], *, is_start: bool) -> None:
        """The page is for one of `tasks`."""
        config = source.config
        self._accepted = tuple(status for task in tasks for status in task.accept_statuses)
        cookies = read_cookie_file(config.auth.cookies_file) if config.auth.cookies_file else []
        self.client = BlockingClient(config, cookies)
        # The user spelled it out, so it may be private. Only the start URLs' hosts get credentials.
        self.client.sites.guard.allow_host(host_of(url))
        self._solver = load_solver(config, source.folder)
        # A URL that no link could lead to is taken for a start URL, but adds no host to the scope of its links.
        self._depth = 0 if is_start or scope.refusal(url, 1, None) else 1
        self._scope = scope if is_start else CrawlScope(config, scope.start_hosts)
        self._logins = 0
        self._portrait: Portrait | None = None

    def open(self, url: str, options: Options) -> Visit:
        if self.client.config.login is not None and not self._logins:
            self._log_in()
        return self._settle(self.client.visit(self._site(url), url, options, self._depth))

    def read(self, visit: Visit, task: Task) -> Visit:
        """The page as the task's rules get it: drawn if they want that, and not one for guests."""
        while True:
            visit = self._draw(visit, task.task_id) if task.render else visit
            counts: Counter[str] = Counter()
            if visit.screen(Page(visit.document, task.encoding), counts) is None:
                if counts:
                    say("The page offers a login, as it would to a guest. If it should not, set login.logged_in.")
                return visit
            visit = self._settle(visit)

    def _draw(self, visit: Visit, task_id: str) -> Visit:
        """The page after its scripts have run. If they go to another page, that one is drawn."""
        client = self.client
        check_browser(client.config)
        from pdtbf.render.renderer import Renderer

        with contextlib.closing(Renderer(client.config, client.engine, client.reactor, lambda: True)) as renderer:
            while True:
                visit.site.task = task_id
                client.reactor.wait_for(partial(renderer.render, visit, client.delay_s(visit.site.origin)))
                if visit.report is None:
                    if visit.sign in ACTION_GAPS:
                        say(ACTION_GAPS[visit.sign].format(count="1 page", example=visit.url), level="warning")
                    return visit
                visit = self._settle(visit)

    def _settle(self, visit: Visit) -> Visit:
        report = visit.report
        if report is None:
            return visit
        if report.outcome == Outcome.EXPIRED and self._logins < SESSIONS_TO_FAIL:
            self._log_in()
            return self.open(visit.item.url, visit.item.options or PLAIN)
        if (hop := report.final) is None:
            detail = report.detail.removeprefix(f"redirected to {visit.url}").removeprefix(": ")
            raise failure(visit.url, report.reason or "", detail)
        if is_start(self._depth, hop.options):
            self._scope.add_start_host(host_of(hop.url), named=False)
        if reason := self._scope.refusal(hop.url, self._depth, hop.options):
            raise failure(hop.url, reason, self._scope.detail_of(reason))
        return self.open(hop.url, hop.options or PLAIN)

    def _site(self, url: str) -> Site:
        client, origin, host = self.client, origin_of(url), host_of(url)
        robots, named = client.robots[origin], bool(self._scope.start_hosts.get(host))
        if robots.rules is None and limits_for(client.config.politeness, host).robots:
            client.read_robots(origin, named=named)
        if robots.failure is not None:
            raise failure(origin, robots.failure.reason or "", robots.failure.detail)
        site = client.sites.open(origin, named=named, jar=client.jar, robots=robots.rules)
        site.expiry = site.expiry and site.expiry.knowing(self._portrait)
        site.accept_statuses = self._accepted
        return site

    def _log_in(self) -> None:
        session = log_in(self.client, self._solver, again=bool(self._logins), known=self._portrait)
        if session.doubt is not None:
            say(
                f"The login may have failed: {session.doubt} Check login.fields, and set login.logged_in.",
                level="warning",
            )
        self._portrait = session.portrait
        self._logins += 1


def failure(url: str, reason: str, detail: str = "") -> PdtbfError:
    text = f"Cannot fetch {url}: {reason}."
    detail, advice = explain(reason, detail)
    if advice:
        detail = "" if reason.startswith("http_") else detail
        text += f" {detail[:1].upper() + detail[1:] or advice.meaning}. {advice.remedy}."
    return PdtbfError(text)
