"""The crawl's one login: made before the first page, and again whenever a page shows that it has lapsed."""

import contextlib
import time
from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from pdtbf.auth import is_secret_field
from pdtbf.auth.cookie_file import has_any_host, read_cookie_file, why_useless
from pdtbf.auth.solvers import Solver, load_solver
from pdtbf.base.log import say
from pdtbf.base.secrets import is_credential
from pdtbf.base.urls import host_of
from pdtbf.config import Source
from pdtbf.config.schema import LoginStep
from pdtbf.config.scope import ChosenHosts, limits_for
from pdtbf.coordinator.storage import Runner
from pdtbf.fetch.blocking import BlockingClient
from pdtbf.frontier import Frontier, Grant
from pdtbf.net.cookies import Cookie
from pdtbf.state.crawl_db import CrawlDb

if TYPE_CHECKING:
    from pdtbf.auth.login import LoginResult


class Logins:
    def __init__(self, source: Source, db: CrawlDb, frontier: Frontier, runner: Runner) -> None:
        self._source = source
        self._config = config = source.config
        self._db = db
        self._frontier = frontier
        self._runner = runner
        self._hosts = ChosenHosts(config)
        self._is_logging_in = False
        first, *later = config.login.forms if config.login else (LoginStep(),)
        # A stored session is known by this, so a first form keeps the narrower test that it has always had.
        who = sorted(pair for pair in first.fields.items() if not is_credential(pair[0]))
        who += sorted(pair for step in later for pair in step.fields.items() if not is_secret_field(pair[0]))
        self._account = xxh3_64_hexdigest(repr((db.meta.salt, who)).encode())
        # A kept session is trusted only if the config says how to tell that it has lapsed.
        can_tell = config.login is not None and bool(config.login.expired or config.login.logged_in)
        self._is_logged_in = db.meta.logged_in == self._account and can_tell
        if config.auth.cookies_file is not None:
            self._import_cookies(config.auth.cookies_file)

    @property
    def is_due(self) -> bool:
        return self._config.login is not None and (not self._is_logged_in or self._frontier.session_has_lapsed)

    def start(self, grants: Iterable[Grant], now: float) -> None:
        """Logs in once the site's requests have ended, whose replies could undo its cookies, and its rest too."""
        assert self._config.login is not None
        name = host_of(self._config.login.url)
        host = self._frontier.host(name)
        if self._is_logging_in or (host and host.rests_until > now) or any(each.host in self._hosts for each in grants):
            return
        if self._frontier.session_has_lapsed:
            say("The session has expired. Logging in again; the pages affected will be fetched again.")
        self._is_logging_in = True
        delay_s = (host or limits_for(self._config.politeness, name)).delay_s
        log_in = partial(self._log_in, list(self._db.cookies), delay_s)
        self._runner.in_thread(log_in, partial(self._on_logged_in, name))

    @cached_property
    def _solver(self) -> Solver:
        return load_solver(self._config, self._source.folder)

    def _log_in(self, cookies: list[Cookie], delay_s: float) -> tuple["LoginResult", list[Cookie]]:
        from pdtbf.auth.login import log_in

        meta = self._db.meta
        with contextlib.closing(BlockingClient(self._config, cookies, delay_s)) as client:
            again = bool(meta.logged_in == self._account or cookies)
            return log_in(client, self._solver, again=again, known=meta.login_page), client.sites.cookie_changes

    def _on_logged_in(self, host: str, result: tuple["LoginResult", list[Cookie]], now: float) -> None:
        session, changes = result
        self._is_logged_in, self._is_logging_in = True, False
        self._db.put_cookies(changes)
        self._db.meta.logged_in, self._db.meta.login_page = self._account, session.portrait
        self._db.counts["logins"] += 1
        if session.doubt is not None:
            say(f"The login may have failed: {session.doubt}", level="warning")
            self._db.note_sign("login_unconfirmed", "", session.doubt)
        self._frontier.begin_session(host, now)

    def _import_cookies(self, path: str) -> None:
        config, cookies = self._config, read_cookie_file(path)
        if config.login is None and (fault := why_useless(cookies, config, time.time())):
            self._db.note_sign("no_cookies", "", f"{path} {fault}")
        # An unchanged file must not undo what the site has set since.
        if self._db.meta.cookies_file != (stamp := xxh3_64_hexdigest(repr(cookies).encode())):
            self._db.meta.cookies_file = stamp
            # A browser's export holds every site's sessions, and those of other sites are not ours to store.
            is_broad = has_any_host(config)
            self._db.put_cookies([each for each in cookies if is_broad or self._hosts.is_related_to(each.domain)])
