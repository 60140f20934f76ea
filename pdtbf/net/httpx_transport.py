"""Carries transfers with httpx, on a thread with an asyncio loop of its own.

httpx scans its whole pool for every request, so each request in flight has a pool of one connection.
Its transport layer is used directly: cookies, redirects and decoding are done elsewhere.
"""

import asyncio
import base64
import contextlib
import os
import re
import ssl
import threading
from collections import OrderedDict
from collections.abc import Iterator
from functools import cache, partial
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

import h2.errors
import h2.events
import h2.exceptions
import httpcore  # noqa: F401 - httpx would import it after the fork, once in each worker.
import httpx
import socksio
from hyperframe.frame import GoAwayFrame

from pdtbf.base.reasons import Reason
from pdtbf.config.schema import Fetch
from pdtbf.net.exchange import read_head
from pdtbf.net.reactor import Reactor
from pdtbf.net.settings import Proxy, ca_file
from pdtbf.net.streaming import StreamedDownload
from pdtbf.net.tls import ANY_STRENGTH, CIPHERS, TlsProblem, client_context, tls_problem, unchecked_context
from pdtbf.net.transfer import REPEATABLE_METHODS, OnDone, Transfer

_KEEP_ALIVE_S = 118
_READ_BYTES = 32 * 1024
# httpx lets some errors of the libraries under it through.
_ERRORS = (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, h2.exceptions.H2Error, socksio.SOCKSError)

# The first class that fits counts. Any other error breaks off an exchange, or a connection that is being made.
_FAULTS: dict[type[Exception], Reason] = {
    httpx.ConnectTimeout: Reason.CONNECT,
    httpx.TimeoutException: Reason.TIMEOUT,
    TimeoutError: Reason.TIMEOUT,
    httpx.ProxyError: Reason.PROXY,
    socksio.SOCKSError: Reason.PROXY,
    httpx.InvalidURL: Reason.BAD_URL,
    httpx.UnsupportedProtocol: Reason.BAD_URL,
}
_BROKEN_OFF = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)
# These are no errors. They stand in the chain of causes because anyio was waiting when the real one came.
_WAITING = (ssl.SSLWantReadError, ssl.SSLWantWriteError)
# With these the server says that it did not act on the request (RFC 9113, section 8.7).
_REFUSALS = (h2.errors.ErrorCodes.REFUSED_STREAM, h2.errors.ErrorCodes.HTTP_1_1_REQUIRED)

_Way = tuple[str, int, bool, str | None, Proxy | None, bool]


class _VerbatimUrl(httpx.URL):
    """Keeps httpx from normalising the path and query again, by rules that are not a browser's."""

    target = b"/"

    @property
    def raw_path(self) -> bytes:
        return self.target


class _Slot(httpx.AsyncHTTPTransport):
    """A pool of one connection. httpx has no public way to that connection's state."""

    _is_going_away = False

    @property
    def is_reusable(self) -> bool:
        """Not if bytes followed the body, since httpx would read them as the next reply."""
        has_surplus = any(parser.trailing_data[0] for parser in self._parsers("_h11_state"))
        return not has_surplus and not self._is_going_away

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            # asyncio reads ahead of us, by 256 KiB at a time. A thousand connections would hold more than the budget.
            with contextlib.suppress(AttributeError):
                info["return_value"]._stream._transport.max_size = _READ_BYTES
        elif event == "http2.send_connection_init.complete":
            for parser in self._parsers("_h2_state"):
                handlers = parser._frame_dispatch_table
                handlers[GoAwayFrame] = partial(self._on_goaway, parser, handlers[GoAwayFrame])

    def _on_goaway(self, parser: Any, end_connection: Any, frame: GoAwayFrame) -> Any:
        """h2 reads nothing after a GOAWAY, yet a server may send one before its last reply, and nginx does."""
        self._is_going_away = True
        if frame.error_code or frame.last_stream_id < parser.highest_outbound_stream_id:
            return end_connection(frame)
        return [], []

    def _parsers(self, name: str) -> Iterator[Any]:
        for connection in self._pool.connections:
            while inner := getattr(connection, "_connection", None):
                connection = inner
            if parser := getattr(connection, name, None):
                yield parser


class HttpxTransport:
    """`_live` belongs to the reactor's thread; `_tasks` and `_idle` belong to the loop's."""

    def __init__(self, settings: Fetch, reactor: Reactor, on_done: OnDone, idle_connections: int) -> None:
        self._trusted = ca_file(settings)
        self._reactor = reactor
        self._on_done = on_done
        self._max_idle = idle_connections
        self._live: set[Transfer] = set()
        self._tasks: dict[asyncio.Task[None], Transfer] = {}
        self._idle: OrderedDict[_Way, list[_Slot]] = OrderedDict()
        self._idle_count = 0
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="pdtbf-httpx", daemon=True)
        self._thread.start()

    def send(self, transfer: Transfer) -> None:
        self._live.add(transfer)
        self._loop.call_soon_threadsafe(self._spawn, transfer)

    def abort(self, transfer: Transfer) -> None:
        if transfer in self._live:
            self._live.remove(transfer)
            self._loop.call_soon_threadsafe(self._cancel_tasks, transfer)

    def abort_all(self) -> None:
        if self._live:
            self._live.clear()
            self._loop.call_soon_threadsafe(self._cancel_tasks)

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self.abort_all()
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _deliver(self, transfer: Transfer, fault: Reason | None, cause: str) -> None:
        if transfer in self._live:
            self._live.remove(transfer)
            self._on_done(transfer, fault, cause)
        else:
            transfer.download.discard()

    def _spawn(self, transfer: Transfer) -> None:
        task = self._loop.create_task(self._carry(transfer))
        self._tasks[task] = transfer
        task.add_done_callback(self._tasks.pop)

    def _cancel_tasks(self, only: Transfer | None = None) -> None:
        for task, transfer in self._tasks.items():
            if only is None or only is transfer:
                task.cancel()

    async def _shut_down(self) -> None:
        # A cancellation that lands while anyio is connecting can be lost, so it is repeated.
        while self._tasks:
            self._cancel_tasks()
            await asyncio.wait(self._tasks, timeout=0.1)
        for slots in self._idle.values():
            for slot in slots:
                await slot.aclose()
        await self._loop.shutdown_asyncgens()

    async def _carry(self, transfer: Transfer) -> None:
        fault: Reason | None = None
        cause = ""
        try:
            async with asyncio.timeout(transfer.timeout_s if transfer.call.stream is None else None):
                await self._exchange(transfer)
        except asyncio.CancelledError:
            transfer.download.discard()
            raise
        except _ERRORS as exc:
            fault, cause = httpx_fault(exc, has_head=transfer.download.head is not None)
            transfer.may_fall_back = transfer.download.head is None and _may_fall_back(exc, transfer.call.method)
        except Exception as exc:  # Nobody awaits this task: without a reply, the call would hang for ever.
            fault, cause = Reason.BAD_REPLY, f"httpx failed with {type(exc).__name__}: {exc}"
        self._reactor.call_from_thread(partial(self._deliver, transfer, fault, cause))

    async def _exchange(self, transfer: Transfer) -> None:
        route = transfer.route
        way = (route.host, route.port, route.is_tls, transfer.address, transfer.proxy, transfer.offers_http2)
        request = _build_request(transfer)
        if way in self._idle:
            try:
                await self._use(self._take_idle(way), way, request, transfer)
                return
            except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                # The server closed a kept connection just as it was used again (RFC 9112, 9.3.1).
                if transfer.download.head is not None or request.method not in REPEATABLE_METHODS:
                    raise
        slot = self._open_slot(transfer)
        request.extensions["trace"] = slot.trace
        await self._use(slot, way, request, transfer)

    async def _use(self, slot: _Slot, way: _Way, request: httpx.Request, transfer: Transfer) -> None:
        try:
            is_reusable = await _download(await slot.handle_async_request(request), transfer)
        except BaseException:
            await slot.aclose()
            raise
        if not is_reusable or not slot.is_reusable:
            await slot.aclose()
            return
        self._idle.setdefault(way, []).append(slot)
        self._idle.move_to_end(way)
        self._idle_count += 1
        if self._idle_count > self._max_idle:
            await self._take_idle(next(iter(self._idle))).aclose()

    def _take_idle(self, way: _Way) -> _Slot:
        slot = self._idle[way].pop()
        if not self._idle[way]:
            del self._idle[way]
        self._idle_count -= 1
        return slot

    def _open_slot(self, transfer: Transfer) -> _Slot:
        proxy = None
        if transfer.proxy:
            context = _tls(self._trusted, CIPHERS, "proxy") if transfer.proxy.url.startswith("https:") else None
            proxy = httpx.Proxy(transfer.proxy.url, auth=transfer.proxy.credentials, ssl_context=context)
        trusted = self._trusted if transfer.route.is_tls else None
        purpose = "HTTP/2" if transfer.offers_http2 else "HTTP/1.1"
        return _Slot(
            verify=_tls(trusted, transfer.ciphers, purpose, transfer.route.is_insecure),
            trust_env=False,
            http2=transfer.offers_http2,
            proxy=proxy,
            limits=httpx.Limits(max_connections=1, keepalive_expiry=_KEEP_ALIVE_S),
        )


@cache
def _tls(trusted: str | None, ciphers: str, purpose: str, is_insecure: bool = False) -> ssl.SSLContext:
    """One for each purpose, since httpx writes its protocols into it. Plain HTTP's trusts nobody, so loads nothing."""
    if is_insecure:
        context, ciphers = unchecked_context(), ciphers + ANY_STRENGTH
    else:
        context = client_context(trusted) if trusted else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(ciphers)
    return context


def _build_request(transfer: Transfer) -> httpx.Request:
    call, route = transfer.call, transfer.route
    parts = urlsplit(call.url)
    url = _VerbatimUrl(scheme=parts.scheme, host=transfer.address or route.host, port=route.port)
    target = call.url.partition("#")[0][len(parts.scheme) + len("://") + len(parts.netloc) :]
    url.target = (target if target.startswith("/") else f"/{target}").encode()

    given = {name.lower() for name, _ in transfer.headers}
    headers = [] if b"host" in given else [(b"Host", parts.netloc.rpartition("@")[2].encode())]
    headers += transfer.headers
    if parts.username is not None and b"authorization" not in given:
        secret = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers.append((b"Authorization", b"Basic " + base64.b64encode(secret)))
    if call.body is not None or call.method in ("POST", "PUT", "PATCH"):
        headers.append((b"Content-Length", b"%d" % len(call.body or b"")))

    extensions: dict[str, object] = {"timeout": {"connect": transfer.connect_timeout_s}}
    if transfer.address:
        extensions["sni_hostname"] = route.host.removesuffix(".")
    stream = httpx.ByteStream(call.body or b"")
    request = httpx.Request(call.method, url, headers=headers, stream=stream, extensions=extensions)
    request.url = url  # The constructor made a plain copy.
    return request


async def _download(response: httpx.Response, transfer: Transfer) -> bool:
    """Returns whether the reply was read to its end."""
    download = transfer.download
    try:
        if transfer.proxy and response.status_code == 407:
            raise httpx.ProxyError("it answered 407")
        lines = [name + b":" + value for name, value in response.headers.raw]
        if not download.begin(read_head(response.status_code, lines)):
            return False
        async for chunk in response.aiter_raw():
            if not download.feed(chunk):
                return False
            if isinstance(download, StreamedDownload) and download.is_full:
                room = asyncio.Event()
                download.wait_for_room(partial(asyncio.get_running_loop().call_soon_threadsafe, room.set))
                await room.wait()
        return True
    finally:
        await response.aclose()


def httpx_fault(exc: Exception, *, has_head: bool) -> tuple[Reason, str]:
    cause = str(exc) or "the connection was lost"
    if fault := next((fault for kind, fault in _FAULTS.items() if isinstance(exc, kind)), None):
        return fault, "no answer" if fault is Reason.CONNECT else cause
    if has_head:
        return Reason.INCOMPLETE, cause
    if isinstance(exc, httpx.LocalProtocolError):
        # httpcore blames itself for all that h2 objects to, the server's frames too. Its words may quote a header.
        if isinstance(_http2_cause(exc), h2.exceptions.H2Error):
            return Reason.BAD_REPLY, "the exchange broke the rules of HTTP/2"
        return Reason.BAD_URL, "httpx cannot send this URL"
    is_connecting = isinstance(exc, httpx.ConnectError)
    for inner in _causes(exc):
        if isinstance(inner, _BROKEN_OFF):
            cause = "the connection was closed"
        elif isinstance(inner, ssl.SSLError):
            if isinstance(inner, _WAITING):
                continue
            cause = re.sub(r"^\[.*?\] | \(_ssl.c:\d+\)$", "", str(inner))
            # In TLS 1.3 a client takes the handshake for done before the server has judged it.
            if tls_problem(cause) is TlsProblem.CLIENT_CERTIFICATE or (is_connecting and "internal error" not in cause):
                return Reason.TLS, cause
        elif isinstance(inner, OSError) and inner.errno and inner.errno > 0:
            cause = os.strerror(inner.errno).lower()
    return Reason.CONNECT if is_connecting else Reason.BAD_REPLY, cause


def _may_fall_back(exc: Exception, method: str) -> bool:
    cause = _http2_cause(exc)
    return cause is not None and (method in REPEATABLE_METHODS or getattr(cause, "error_code", None) in _REFUSALS)


def _http2_cause(exc: Exception) -> object:
    """The error or event of h2 that this one stands for, if any."""
    found = (each for inner in _causes(exc) for each in (inner, *inner.args))
    return next((each for each in found if isinstance(each, h2.exceptions.H2Error | h2.events.Event)), None)


def _causes(exc: BaseException | None) -> Iterator[BaseException]:
    while exc is not None:
        yield exc
        exc = exc.exceptions[0] if isinstance(exc, BaseExceptionGroup) else exc.__cause__ or exc.__context__
