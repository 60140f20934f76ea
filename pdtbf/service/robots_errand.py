"""The master fetching a robots.txt itself, which it does only on behalf of plain clients."""

import threading
from collections.abc import Callable
from functools import partial

from pdtbf.config.schema import Config
from pdtbf.fetch import open_engine
from pdtbf.fetch.guard import AddressGuard
from pdtbf.fetch.robots_fetch import RobotsFetch
from pdtbf.protocol.work import Lease, RobotsResult
from pdtbf.reactor import Reactor
from pdtbf.scope import named_hosts
from pdtbf.urls import host_of


class RobotsErrands:
    def __init__(self, config: Config, call_soon: Callable[[Callable[[], None]], object]) -> None:
        self._user_agent = config.fetch.user_agent
        self._call_soon = call_soon
        self._reactor = Reactor()
        self._guard = AddressGuard(config.fetch.allow_private, named_hosts(config))
        self._engine = open_engine(config.fetch, self._guard, self._reactor)
        threading.Thread(target=self._run, name="pdtbf-robots", daemon=True).start()

    def fetch(self, lease: Lease, on_result: Callable[[RobotsResult], None]) -> None:
        def done(result: RobotsResult) -> None:
            self._call_soon(partial(on_result, result))

        def start() -> None:
            if lease.named:
                self._guard.allow_host(host_of(lease.origin))
            fetch = RobotsFetch(self._engine, self._reactor, self._user_agent, lease.delay_s, done)
            fetch.start(f"{lease.origin}/robots.txt")

        self._reactor.call_from_thread(start)

    def _run(self) -> None:
        try:
            while True:
                self._reactor.run_once(60)
        except Exception as error:
            self._call_soon(partial(_raise, error))


def _raise(error: Exception) -> None:
    raise error
