"""What the dispatcher and a transport hand each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pdtbf.config.schema import Fetch
from pdtbf.fetch.download import Download
from pdtbf.fetch.exchange import Call
from pdtbf.fetch.headers import HeaderList
from pdtbf.fetch.proxies import Proxy
from pdtbf.reactor import Reactor
from pdtbf.reasons import Reason


@dataclass(slots=True)
class Route:
    """The way to one origin."""

    host: str
    port: int
    is_tls: bool
    # Passed by the guard, and in the order to try them. Empty behind a proxy.
    addresses: tuple[str, ...] = ()
    expires_at: float = 0

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(slots=True, eq=False)
class Transfer:
    call: Call
    route: Route
    # Calls in a row with equal headers share this list, so a transport may compare it by identity.
    headers: HeaderList
    download: Download
    started_at: float
    # What is left of the call's time.
    timeout_s: float
    # One of these two is set. A transport connects to it, and never resolves the URL's host.
    address: str | None = None
    proxy: Proxy | None = None
    # The addresses to fall back on and, while there are any, how long to try this one.
    spare_addresses: tuple[str, ...] = ()
    connect_timeout_s: float | None = None


# Reason.CONNECT means that nothing was sent, so the request may go to another address.
# The text is the cause alone, such as "connection refused".
OnDone = Callable[[Transfer, Reason | None, str], None]


class Transport(Protocol):
    """Carries transfers with one HTTP library."""

    def send(self, transfer: Transfer) -> None:
        """Feeds the transfer's download, then reports to its `OnDone`: later, from the reactor."""

    def abort_all(self) -> None: ...

    def close(self) -> None: ...


# The number is how many idle connections may be kept.
OpenTransport = Callable[[Fetch, Reactor, OnDone, int], Transport]
