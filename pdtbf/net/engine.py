"""The engine: it finds a checked way to each host, hands the transfer to an HTTP library, and words its faults."""

import contextlib
import itertools
import resource
import socket
import sys
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from urllib.parse import urlsplit

from pdtbf.base.errors import ConfigError
from pdtbf.base.reasons import Reason
from pdtbf.base.request import is_token
from pdtbf.base.secrets import Secrets
from pdtbf.base.urls import host_of
from pdtbf.config.schema import Fetch
from pdtbf.config.scope import matches_host
from pdtbf.net.addresses import AddressGuard, DnsAnswer, Lookup, Resolver, is_public, parse_literal, system_lookup
from pdtbf.net.exchange import Call, request_headers
from pdtbf.net.reactor import Reactor, Timer
from pdtbf.net.settings import check_ca_file, parse_proxies
from pdtbf.net.streaming import MIN_BYTES_PER_S, StreamedDownload
from pdtbf.net.tls import CIPHERS_WITHOUT_DHE, NGINX_WANTS_CERTIFICATE, TlsProblem, tls_problem
from pdtbf.net.transfer import Download, OnDone, Route, Transfer, Transport

MAX_ROUTES = 20_000
ROUTE_TTL_S = 300
UNKNOWN_NAME_TTL_S = 10
MAX_IDLE_CONNECTIONS = 2048
ADDRESSES_PER_FAMILY = 3
# The longest wait for a step that has an alternative: another address, or the proxy's own resolver.
FALLBACK_AFTER_S = 5

# macOS reports no hard limit, yet refuses more than the second.
_OPEN_FILES = (16_384, 10_240)


class Engine:
    """A call is either in `_waiting`, for a name or to be refused, or with the transport.

    A streamed call is also in `_streamed`, from its sending until its body is written.
    """

    def __init__(self, settings: Fetch, guard: AddressGuard, reactor: Reactor, *, lookup: Lookup | None = None) -> None:
        """`lookup` replaces the system's name resolution."""
        self._guard = guard
        self._reactor = reactor
        self._resolver = Resolver(reactor, lookup or system_lookup)
        self._user_agent = settings.user_agent
        self._timeout_s = settings.timeout_s
        self._fallback_s = min(FALLBACK_AFTER_S, settings.timeout_s / 3)
        self._max_bytes = int(settings.max_body_mb * 2**20)
        self._proxies = itertools.cycle(parse_proxies(settings.proxies)) if settings.proxies else None
        self._insecure_hosts = frozenset(settings.insecure_hosts)
        self._routes: dict[str, Route] = {}
        self._unknown_names: dict[str, tuple[float, OSError]] = {}
        self._waiting: dict[Transfer, Timer] = {}
        self._streamed: dict[Transfer, StreamedDownload] = {}
        self._last_extra: dict[str, str] | None = None
        self._last_headers = request_headers(self._user_agent, {})
        idle_connections = min(MAX_IDLE_CONNECTIONS, open_files_limit() // 2)
        self._transport = _import_transport(settings)(settings, reactor, self._on_done, idle_connections)

    def start(self, call: Call) -> None:
        """The call's `on_reply` runs exactly once, later, from the reactor, and may start others."""
        now = monotonic()
        origin = call.url[: call.url.find("/", 8) + 1] or call.url
        route = self._routes.get(origin)
        if call.stream is None:
            download = Download(call, self._max_bytes)
        else:
            download = StreamedDownload(call, call.stream, self._max_bytes, self._timeout_s, self._reactor)
        transfer = Transfer(call, route or _NOWHERE, self._last_headers, download, now, self._timeout_s)
        if (call.headers != self._last_extra or call.method != "GET") and not self._prepare(transfer):
            return
        if route is not None and now < route.expires_at:
            self._send(transfer, route.addresses)
        else:
            self._find_route(transfer, origin)

    def abort_all(self) -> None:
        """Ends every call now, without running its `on_reply`. The engine stays usable."""
        for transfer, timer in self._waiting.items():
            timer.cancel()
            transfer.download.discard()
        self._waiting.clear()
        while self._streamed:
            self._streamed.popitem()[1].discard()
        self._transport.abort_all()

    def close(self) -> None:
        self.abort_all()
        self._transport.close()
        self._resolver.close()

    def _prepare(self, transfer: Transfer) -> bool:
        call = transfer.call
        try:
            if not is_token(call.method):
                raise ValueError(f"{call.method!r} is not an HTTP method; use one such as GET or POST")
            transfer.headers = request_headers(self._user_agent, call.headers or {})
        except ValueError as exc:
            self._refuse(transfer, Reason.BAD_REQUEST, str(exc))
            return False
        self._last_extra = None if call.headers is None else dict(call.headers)
        self._last_headers = transfer.headers
        return True

    def _find_route(self, transfer: Transfer, origin: str) -> None:
        if not origin.startswith(("http://", "https://")):
            self._refuse(transfer, Reason.NOT_HTTP, "only http and https URLs are fetched")
            return
        try:
            parts = urlsplit(origin)
            host, port, is_tls = parts.hostname, parts.port, parts.scheme == "https"
        except ValueError:
            host = None
        if not host or not host.isascii() or not host.isprintable() or port == 0:
            self._refuse(transfer, Reason.BAD_URL, "the URL has no valid host and port")
            return
        is_insecure = bool(self._insecure_hosts and matches_host(self._insecure_hosts, host_of(origin)))
        transfer.route = Route(host, port or (443 if is_tls else 80), is_tls, is_insecure)

        unknown = self._unknown_names.get(host)
        if literal := parse_literal(host):
            self._follow_answer(transfer, origin, [literal])
        elif self._proxies and self._guard.trusts(host):
            self._follow_answer(transfer, origin, [])
        elif unknown and transfer.started_at < unknown[0]:
            self._follow_answer(transfer, origin, unknown[1])
        else:
            wait_s = self._fallback_s if self._proxies else self._timeout_s
            on_answer = partial(self._on_answer, transfer, origin)
            silence = TimeoutError(f"no answer in {wait_s:.3g} s")
            self._waiting[transfer] = self._reactor.call_later(wait_s, partial(on_answer, silence))
            self._resolver.resolve(host, on_answer)

    def _on_answer(self, transfer: Transfer, origin: str, answer: DnsAnswer) -> None:
        timer = self._waiting.pop(transfer, None)
        if timer is None:
            return
        timer.cancel()
        now = monotonic()
        if isinstance(answer, socket.gaierror) and answer.errno == socket.EAI_NONAME:
            if len(self._unknown_names) >= MAX_ROUTES:
                self._unknown_names.clear()
            self._unknown_names[transfer.route.host] = (now + UNKNOWN_NAME_TTL_S, answer)
        transfer.timeout_s = transfer.started_at + self._timeout_s - now
        self._follow_answer(transfer, origin, answer)

    def _follow_answer(self, transfer: Transfer, origin: str, answer: DnsAnswer) -> None:
        route = transfer.route
        if isinstance(answer, OSError):
            if not self._proxies:
                cause = answer.strerror or answer
                self._refuse(transfer, Reason.DNS, f"the name {route.host} could not be resolved: {cause}")
                return
            answer = []  # The proxy may know a name that we do not.
        refused = [] if self._guard.trusts(route.host) else [a for a in answer if not is_public(a)]
        # A proxy chooses the address itself, so there one private address among many is too many.
        if refused and (self._proxies or len(refused) == len(answer)):
            subject = route.host if route.host == refused[0] else f"{route.host} is at {refused[0]}, which"
            self._refuse(
                transfer,
                Reason.PRIVATE_ADDRESS,
                f"{subject} is not a public address; name the host in scope.hosts, or set fetch.allow_private",
            )
            return
        earlier = self._routes.pop(origin, None)
        if not self._proxies:
            route.addresses = _in_order_to_try([a for a in answer if a not in refused], earlier)
        route.expires_at = monotonic() + ROUTE_TTL_S
        if len(self._routes) >= MAX_ROUTES:
            self._routes = dict(itertools.islice(self._routes.items(), MAX_ROUTES // 2, None))
        self._routes[origin] = route
        self._send(transfer, route.addresses)

    def _send(self, transfer: Transfer, addresses: tuple[str, ...]) -> None:
        if self._proxies:
            transfer.proxy = next(self._proxies)
        else:
            transfer.address = addresses[0]
            transfer.spare_addresses = spare = addresses[1:]
            transfer.connect_timeout_s = self._fallback_s if spare else None
        transfer.ciphers = transfer.route.ciphers
        if type(transfer.download) is StreamedDownload:
            if transfer.route.is_tls:
                # A paused HTTP/2 stream goes on arriving, and libcurl keeps up to 10 MB of each in memory.
                transfer.offers_http2 = False
            self._streamed[transfer] = transfer.download
            transfer.download.watch(partial(self._end_streamed, transfer))
        self._transport.send(transfer)

    def _end_streamed(self, transfer: Transfer, fault: Reason | None) -> None:
        self._transport.abort(transfer)
        download = self._streamed.pop(transfer)
        detail = "" if fault is None else self._describe(transfer, fault, "")
        if fault is not None and download.is_streaming:
            detail = (
                f"the file from {transfer.route} stalled for {self._timeout_s:g} s, or came at under "
                f"{MIN_BYTES_PER_S} bytes a second; fetch.timeout_s sets the limit"
            )
        transfer.call.on_reply(download.finish(fault, detail))

    def _refuse(self, transfer: Transfer, fault: Reason, detail: str) -> None:
        def reply() -> None:
            del self._waiting[transfer]
            transfer.call.on_reply(transfer.download.finish(fault, detail))

        self._waiting[transfer] = self._reactor.call_later(0, reply)

    def _on_done(self, transfer: Transfer, fault: Reason | None, cause: str) -> None:
        if self._streamed and (download := self._streamed.get(transfer)):
            if fault is None and download.is_streaming:
                download.wait_for_room(partial(self._end_streamed, transfer, None))
                return
            del self._streamed[transfer]
        if fault is None:
            reply = transfer.download.finish()
            if reply.status == 400 and NGINX_WANTS_CERTIFICATE in reply.body[:512]:
                reply.fault = Reason.TLS
                reply.detail = self._describe(transfer, Reason.TLS, NGINX_WANTS_CERTIFICATE.decode())
            transfer.call.on_reply(reply)
            return
        transfer.timeout_s = transfer.started_at + self._timeout_s - monotonic()
        if (addresses := _another_way(transfer, fault, cause)) is not None and transfer.timeout_s > 0:
            self._send(transfer, addresses)
            return
        if fault is Reason.CONNECT and transfer.proxy:
            fault = Reason.PROXY
        transfer.call.on_reply(transfer.download.finish(fault, self._describe(transfer, fault, cause)))

    def _describe(self, transfer: Transfer, fault: Reason, cause: str) -> str:
        route, proxy = transfer.route, transfer.proxy
        if proxy and proxy.credentials:
            cause = Secrets([proxy.credentials], 1).replace(cause, lambda *_: "***")
        cause = cause[:200]
        match fault:
            case Reason.CONNECT if "refused" in cause.lower():
                return f"connection refused by {route}"
            case Reason.CONNECT:
                return f"could not connect to {route}: {cause}"
            case Reason.PROXY if proxy:
                return f"the proxy {proxy.url} did not reach {route}: {cause}; check fetch.proxies"
            case Reason.TLS:
                problem = tls_problem(cause)
                peer = f"{route} or the proxy {proxy.url}" if proxy and proxy.url.startswith("https:") else route
                return f"no TLS session with {peer}: {problem.meaning} ({cause}); {problem.remedy}"
            case Reason.TIMEOUT:
                return f"no whole reply from {route} in {self._timeout_s:g} s; fetch.timeout_s sets the limit"
            case Reason.INCOMPLETE:
                return f"the body from {route} was cut off: {cause}"
            case Reason.BAD_REPLY:
                return f"no valid HTTP reply from {route}: {cause}"
        return cause


_NOWHERE = Route("", 0, False)


def _another_way(transfer: Transfer, fault: Reason, cause: str) -> tuple[str, ...] | None:
    """Changes what may have caused the fault, if anything is left to change. Returns the addresses to try then."""
    route, address = transfer.route, transfer.address
    if fault is Reason.CONNECT and address:
        route.addresses = (*(a for a in route.addresses if a != address), address)
        return transfer.spare_addresses or None
    if fault is Reason.TLS and transfer.ciphers != CIPHERS_WITHOUT_DHE and tls_problem(cause) is TlsProblem.WEAK_DHE:
        route.ciphers = CIPHERS_WITHOUT_DHE
    elif transfer.may_fall_back and transfer.offers_http2:
        transfer.offers_http2 = False
    else:
        return None
    return (address, *transfer.spare_addresses) if address else ()


def _in_order_to_try(addresses: Sequence[str], earlier: Route | None) -> tuple[str, ...]:
    """IPv4 and IPv6 in turn, so that a family without a route costs one attempt."""
    # The address in use stays first, and with it its open connections.
    in_use = [a for a in earlier.addresses[:1] if a in addresses] if earlier else []
    unique = list(dict.fromkeys(addresses))
    ipv4 = [a for a in unique if ":" not in a][:ADDRESSES_PER_FAMILY]
    ipv6 = [a for a in unique if ":" in a][:ADDRESSES_PER_FAMILY]
    in_turn = [a for pair in itertools.zip_longest(ipv4, ipv6) for a in pair if a]
    return tuple(dict.fromkeys(in_use + in_turn))


def open_files_limit() -> int:
    """Raises the soft limit as far as is wanted and allowed. The usual 256 or 1,024 are too few for a broad crawl."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _OPEN_FILES:
        wanted = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= wanted:
            return wanted
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            return wanted
    return soft


def preload(settings: Fetch, platform: str = sys.platform) -> None:
    """Checks the settings and imports their HTTP library. Starts no thread, so it is safe before a fork."""
    parse_proxies(settings.proxies)
    check_ca_file(settings)
    # On macOS, loading libcurl starts Apple's frameworks, which can crash a forked child that then looks a name up.
    if platform != "darwin" or settings.engine != "curl":
        _import_transport(settings)


def _import_transport(settings: Fetch) -> Callable[[Fetch, Reactor, OnDone, int], Transport]:
    """The number is how many idle connections may be kept."""
    if settings.engine == "httpx":
        from pdtbf.net.httpx_transport import HttpxTransport

        return HttpxTransport
    try:
        from pdtbf.net.curl_transport import CurlTransport
    except ImportError as exc:
        raise ConfigError(
            f"the curl engine cannot be loaded ({exc}); reinstall pycurl, or set fetch.engine to httpx",
            ("fetch", "engine"),
        ) from exc
    return CurlTransport
