"""The hosts that are in scope, which grow as start URLs are loaded and redirected."""

from pdtbf.config.schema import Config
from pdtbf.frontier.ledger import Ledger
from pdtbf.reasons import Reason
from pdtbf.scope import matches_host, named_hosts, www_twin
from pdtbf.urls import host_of

_MEMO_ORIGINS = 100_000


class HostScope:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._ledger = ledger
        self._patterns = frozenset(config.scope.hosts)
        self._in_config = named_hosts(config)
        self._start_hosts: dict[str, int] = dict(ledger.db.execute("SELECT host, named FROM start_hosts"))
        self._memo: dict[str, bool] = {}

    def covers(self, origin: str) -> bool:
        covered = self._memo.get(origin)
        if covered is None:
            if len(self._memo) >= _MEMO_ORIGINS:
                self._memo.clear()
            host = host_of(origin)
            if self._patterns:
                covered = matches_host(self._patterns, host) is not None
            else:
                covered = host in self._start_hosts or www_twin(host) in self._start_hosts
            self._memo[origin] = covered
        return covered

    def is_named(self, host: str) -> bool:
        return host in self._in_config or bool(self._start_hosts.get(host))

    def add_start_host(self, host: str, *, named: bool) -> None:
        if self._start_hosts.get(host, -1) >= named or (self._patterns and not named):
            return
        self._start_hosts[host] = named
        self._ledger.with_next_commit("INSERT OR REPLACE INTO start_hosts VALUES (?, ?)", host, named)
        if not self._patterns:
            self._memo.clear()
            # Links to it may have been skipped already; which came first must not decide the crawl.
            fates = self._ledger.fates
            if fates.counts[fates.skipped(Reason.OUT_OF_SCOPE)]:
                self._ledger.set_meta("review_skipped", True)
