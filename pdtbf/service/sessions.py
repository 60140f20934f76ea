"""The crawl's one login: made before the first page, and again whenever a page shows that it has lapsed."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from time import monotonic, time
from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from pdtbf.auth.cookies import Cookie
from pdtbf.config import Source
from pdtbf.config.redact import is_credential
from pdtbf.frontier.frontier import Frontier
from pdtbf.monitor.console import say
from pdtbf.protocol.work import Outcome, Page
from pdtbf.scope import ChosenHosts
from pdtbf.service.roster import Roster
from pdtbf.urls import host_of

if TYPE_CHECKING:
    from pdtbf.auth.solvers import Solver

# In any stretch of `lease_s`.
_MAX_LOGINS = 5


class Sessions:
    def __init__(
        self,
        source: Source,
        frontier: Frontier,
        roster: Roster,
        call_soon: Callable[[Callable[[], None]], object],
        on_change: Callable[[], None],
    ) -> None:
        self._source = source
        self._config = config = source.config
        self._frontier = frontier
        self._roster = roster
        self._call_soon = call_soon
        self._on_change = on_change
        self._hosts = ChosenHosts(config)
        self._solver: Solver | None = None
        self._is_logging_in = False
        self._logins: deque[float] = deque(maxlen=_MAX_LOGINS)
        self._logged_in_at = float("-inf")
        fields = config.login.fields if config.login else {}
        who = sorted(pair for pair in fields.items() if not is_credential(pair[0]))
        self._account = xxh3_64_hexdigest(repr((frontier.ledger.meta["salt"], who)).encode())
        self._has_session = frontier.ledger.meta.get("logged_in") == self._account
        # A kept session is trusted only if the config says how to tell that it has lapsed.
        self.needs_login = config.login is not None and not (self._has_session and config.login.expired)
        if config.auth.cookies_file is not None:
            self._import_cookies(config.auth.cookies_file)

    def inspect(self, pages: list[Page]) -> None:
        """Comes before the pages are claimed."""
        if self._config.login is None or self.needs_login or monotonic() < self._frontier.outcomes.next_login_at:
            return
        for page in pages:
            grant = self._frontier.leases.out.get(page.id) if page.outcome == Outcome.EXPIRED else None
            # A page that was leased under an earlier session says nothing about this one.
            if grant is not None and grant.granted_at >= self._logged_in_at:
                self.needs_login = True
                say("The session has expired. Logging in again; the pages affected will be fetched again.")
                return

    def tend(self) -> None:
        """Starts a login that is due once the site's requests have ended, whose replies could undo its cookies."""
        if not self.needs_login or self._is_logging_in:
            return
        for client in self._roster.clients.values():
            if any(grant.slots and grant.lane.host.name in self._hosts for grant in client.grants.values()):
                return
        assert self._config.login is not None
        self._is_logging_in = True
        delay_s = self._frontier.queues.host(host_of(self._config.login.url)).throttle.delay_s
        arguments = (list(self._frontier.cookies.jar), delay_s)
        threading.Thread(target=self._log_in, args=arguments, name="pdtbf-login", daemon=True).start()

    def _log_in(self, cookies: list[Cookie], delay_s: float) -> None:
        try:
            from pdtbf.auth.login import log_in
            from pdtbf.auth.solvers import load_solver

            self._solver = self._solver or load_solver(self._config, self._source.folder)
            changes = log_in(self._config, self._solver, cookies, delay_s, again=bool(self._has_session or cookies))
        except Exception as error:
            self._call_soon(partial(_raise, error))
        else:
            self._call_soon(partial(self._on_logged_in, changes))

    def _on_logged_in(self, changes: list[Cookie]) -> None:
        frontier = self._frontier
        assert self._config.login is not None
        self._logged_in_at = now = monotonic()
        self.needs_login = self._is_logging_in = False
        self._has_session = True
        frontier.cookies.update(changes, time())
        frontier.ledger.set_meta("logged_in", self._account)
        frontier.outcomes.counts["logins"] += 1
        frontier.outcomes.session += 1
        # Pages that no login opens must not get the account locked. They wait, and share the next login.
        self._logins.append(now)
        if len(self._logins) == _MAX_LOGINS:
            frontier.outcomes.next_login_at = self._logins[0] + self._config.lease_s
        throttle = frontier.queues.host(host_of(self._config.login.url)).throttle
        throttle.rest(now, throttle.delay_s)
        self._on_change()

    def _import_cookies(self, path: str) -> None:
        from pdtbf.auth.cookie_file import read_cookie_file

        ledger = self._frontier.ledger
        cookies = read_cookie_file(path)
        # An unchanged file must not undo what the site has set since.
        stamp = xxh3_64_hexdigest(repr(cookies).encode())
        if ledger.meta.get("cookies_file") != stamp:
            ledger.set_meta("cookies_file", stamp)
            # A browser's export holds every site's sessions, and those of other sites are not ours to store.
            self._frontier.cookies.update([each for each in cookies if self._may_need(each)], time())

    def _may_need(self, cookie: Cookie) -> bool:
        config = self._config
        if "*" in config.scope.hosts or any(task.start_urls_file for task in config.tasks):
            return True
        return self._hosts.is_related_to(cookie.domain)


def _raise(error: Exception) -> None:
    raise error
