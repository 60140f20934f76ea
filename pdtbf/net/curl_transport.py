"""Carries transfers with libcurl's multi interface, driven by the reactor."""

import contextlib
import math
import os
import re
import select
from functools import lru_cache
from time import monotonic

import pycurl

from pdtbf.base.reasons import Reason
from pdtbf.config.schema import Fetch
from pdtbf.net.exchange import HeaderList, Reply, read_head
from pdtbf.net.reactor import READ, WRITE, Reactor, Timer
from pdtbf.net.settings import Proxy, ca_file
from pdtbf.net.streaming import StreamedDownload
from pdtbf.net.tls import ANY_STRENGTH, CIPHERS, TlsProblem, tls_problem
from pdtbf.net.transfer import REPEATABLE_METHODS, OnDone, Transfer

_POLL_EVENTS = {pycurl.POLL_IN: READ, pycurl.POLL_OUT: WRITE, pycurl.POLL_INOUT: READ | WRITE}
_READABLE = READ | select.POLLHUP | select.POLLERR
_STOP_WRITING = 0
_STATUS_LINE = re.compile(rb"\s*HTTP/\S*\s+(\d{3})", re.IGNORECASE)
# How libcurl and OpenSSL word a connection that was closed without ending TLS first.
_BARE_CLOSE = re.compile("close_notify|unexpected eof", re.IGNORECASE)

# How they word a handshake that the other end, or the network, broke off.
_BROKEN_OFF = re.compile(
    "reset by peer|broken pipe|unexpected eof|close.notify|SSL_ERROR_(SYSCALL|ZERO_RETURN)|connection (was )?closed"
    r"|closed abruptly|(recv|send) failure|alert internal error|lib\(0\)",
    re.IGNORECASE,
)
# The server has said that it did not act on the request (RFC 9113, section 8.7).
_REFUSED_STREAM = re.compile("REFUSED_STREAM|HTTP_1_1_REQUIRED|Connection died, tried")

_E_HTTP2 = (16, 92)
# By the numbers of libcurl-errors(3), since pycurl lacks names for some. A code that is not here breaks off an exchange
# (16, 18, 23, 27, 52, 55, 56, 65, 80, 92, 99), or belongs to a protocol or an option that is never used.
_FAULTS = {
    1: Reason.BAD_REPLY,  # UNSUPPORTED_PROTOCOL: also a reply with no status line
    2: Reason.CONNECT,  # FAILED_INIT: this machine is short of something
    3: Reason.BAD_URL,  # URL_MALFORMAT
    4: Reason.BAD_REQUEST,  # NOT_BUILT_IN
    5: Reason.PROXY,  # COULDNT_RESOLVE_PROXY
    6: Reason.DNS,  # COULDNT_RESOLVE_HOST
    7: Reason.CONNECT,  # COULDNT_CONNECT
    8: Reason.BAD_REPLY,  # WEIRD_SERVER_REPLY
    28: Reason.TIMEOUT,  # OPERATION_TIMEDOUT
    35: Reason.TLS,  # SSL_CONNECT_ERROR, unless the handshake was broken off
    43: Reason.BAD_REQUEST,  # BAD_FUNCTION_ARGUMENT
    45: Reason.CONNECT,  # INTERFACE_FAILED
    53: Reason.TLS,  # SSL_ENGINE_NOTFOUND
    54: Reason.TLS,  # SSL_ENGINE_SETFAILED
    58: Reason.TLS,  # SSL_CERTPROBLEM
    59: Reason.TLS,  # SSL_CIPHER
    60: Reason.TLS,  # PEER_FAILED_VERIFICATION
    61: Reason.BAD_REPLY,  # BAD_CONTENT_ENCODING: of a Transfer-Encoding, since libcurl decodes nothing else here
    66: Reason.TLS,  # SSL_ENGINE_INITFAILED
    77: Reason.TLS,  # SSL_CACERT_BADFILE
    82: Reason.TLS,  # SSL_CRL_BADFILE
    83: Reason.TLS,  # SSL_ISSUER_ERROR
    89: Reason.CONNECT,  # NO_CONNECTION_AVAILABLE
    90: Reason.TLS,  # SSL_PINNEDPUBKEYNOTMATCH
    91: Reason.TLS,  # SSL_INVALIDCERTSTATUS
    97: Reason.PROXY,  # PROXY
    98: Reason.TLS,  # SSL_CLIENTCERT
    100: Reason.BAD_REPLY,  # TOO_LARGE: a header
    101: Reason.TLS,  # ECH_REQUIRED
}


def curl_fault(code: int, message: str, *, has_head: bool) -> Reason:
    if code == pycurl.E_SSL_CONNECT_ERROR and _BROKEN_OFF.search(message):
        return Reason.CONNECT
    if code in _FAULTS:
        return _FAULTS[code]
    if has_head:
        return Reason.INCOMPLETE
    # In TLS 1.3 a client takes the handshake for done before the server has judged it.
    return Reason.TLS if tls_problem(message) is TlsProblem.CLIENT_CERTIFICATE else Reason.BAD_REPLY


class _Handle:
    """A reused easy handle. It remembers its options, so that most requests set only their URL."""

    def __init__(self, trusted: str) -> None:
        self.transfer: Transfer | None = None
        self._lines: list[bytes] = []
        self._headers: HeaderList | None = None
        self._way: tuple[str | None, Proxy | None, str, bool, bool] | None = None
        self._timeouts: tuple[float, float | None, bool] | None = None
        self._is_plain_get = True
        self._is_insecure = False
        self.curl = curl = pycurl.Curl()
        curl.setopt(pycurl.NOSIGNAL, 1)
        curl.setopt(pycurl.PROTOCOLS, pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS)
        curl.setopt(pycurl.HTTP_CONTENT_DECODING, 0)
        curl.setopt(pycurl.PATH_AS_IS, 1)
        curl.setopt(pycurl.BUFFERSIZE, 128 * 1024)
        curl.setopt(pycurl.CAINFO, os.fsencode(trusted))
        curl.setopt(pycurl.PROXY_CAINFO, os.fsencode(trusted))
        # With a CA folder set as well, libcurl would parse the whole bundle again for each connection.
        curl.unsetopt(pycurl.CAPATH)
        curl.unsetopt(pycurl.PROXY_CAPATH)
        # Empty strings, unlike no value, keep libcurl from reading http_proxy and no_proxy.
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.NOPROXY, "")
        curl.setopt(pycurl.HEADERFUNCTION, self._lines.append)

    def load(self, transfer: Transfer) -> None:
        self.transfer = transfer
        curl, call = self.curl, transfer.call
        curl.setopt(pycurl.URL, call.url.encode())
        way = (transfer.address, transfer.proxy, transfer.ciphers, transfer.offers_http2, transfer.route.is_insecure)
        if way != self._way:
            self._set_way(*way)
            self._way = way
        timeouts = (transfer.timeout_s, transfer.connect_timeout_s, call.stream is not None)
        if timeouts != self._timeouts:
            # 0 would mean no limit.
            timeout_ms = max(1, math.ceil(transfer.timeout_s * 1000))
            curl.setopt(pycurl.TIMEOUT_MS, timeout_ms if call.stream is None else 0)
            curl.setopt(pycurl.WRITEFUNCTION, self._on_body if call.stream is None else self._on_streamed_body)
            curl.setopt(pycurl.CONNECTTIMEOUT_MS, math.ceil((timeouts[1] or 0) * 1000) or timeout_ms)
            self._timeouts = timeouts
        if transfer.headers is not self._headers:
            self._set_headers(transfer.headers)
        is_plain_get = call.method == "GET" and call.body is None
        if not (is_plain_get and self._is_plain_get):
            self._set_method(call.method, call.body)
            self._is_plain_get = is_plain_get

    def unload(self) -> Transfer:
        transfer = self.transfer
        assert transfer is not None
        self.transfer = None
        self._lines.clear()
        return transfer

    def outcome(self, code: int, message: str) -> tuple[Reason | None, str]:
        transfer, curl = self.transfer, self.curl
        assert transfer is not None
        download = transfer.download
        tunnel_status = curl.getinfo(pycurl.HTTP_CONNECTCODE) if transfer.proxy else 0
        if code and tunnel_status >= 300:
            return Reason.PROXY, f"it answered {tunnel_status}"
        if download.head is None and (head := self._read_head(skip=1 if tunnel_status else 0)):
            download.begin(head)
        if transfer.proxy and download.head and download.head.status == 407:
            return Reason.PROXY, "it answered 407"
        if not code:
            return None, ""
        if code == pycurl.E_RECV_ERROR and _BARE_CLOSE.search(message) and self._ends_by_closing(download.head):
            return None, ""
        fault = curl_fault(code, message, has_head=download.head is not None)
        if code == pycurl.E_COULDNT_CONNECT and (errno := curl.getinfo(pycurl.OS_ERRNO)):
            return fault, os.strerror(errno).lower()
        if fault is Reason.TIMEOUT and transfer.spare_addresses and not curl.getinfo(pycurl.REQUEST_SIZE):
            return Reason.CONNECT, "no answer"
        if fault is Reason.BAD_REPLY and download.head is None and transfer.route.is_tls:
            # libcurl repeats a request that met a stale connection, unless that was HTTP/2 and had unread bytes.
            is_stale = code in (pycurl.E_SEND_ERROR, pycurl.E_RECV_ERROR) and not curl.getinfo(pycurl.NUM_CONNECTS)
            is_repeatable = (is_stale or code in _E_HTTP2) and transfer.call.method in REPEATABLE_METHODS
            transfer.may_fall_back = is_repeatable or bool(_REFUSED_STREAM.search(message))
        return fault, message or f"libcurl error {code}"

    def _ends_by_closing(self, head: Reply | None) -> bool:
        return (
            head is not None
            and head.headers.keys().isdisjoint(("content-length", "transfer-encoding"))
            and self.curl.getinfo(pycurl.INFO_HTTP_VERSION) <= pycurl.CURL_HTTP_VERSION_1_1
        )

    def _set_way(
        self, address: str | None, proxy: Proxy | None, ciphers: str, offers_http2: bool, is_insecure: bool
    ) -> None:
        curl = self.curl
        if is_insecure != self._is_insecure:
            # A proxy's certificate has options of its own, and is still checked.
            curl.setopt(pycurl.SSL_VERIFYPEER, 0 if is_insecure else 1)
            curl.setopt(pycurl.SSL_VERIFYHOST, 0 if is_insecure else 2)
            curl.setopt(pycurl.SSLVERSION, pycurl.SSLVERSION_TLSv1_0 if is_insecure else pycurl.SSLVERSION_DEFAULT)
            self._is_insecure = is_insecure
        ciphers += ANY_STRENGTH if is_insecure else ""
        curl.setopt(pycurl.SSL_CIPHER_LIST, None if ciphers == CIPHERS else ciphers)
        version = pycurl.CURL_HTTP_VERSION_2TLS if offers_http2 else pycurl.CURL_HTTP_VERSION_1_1
        curl.setopt(pycurl.HTTP_VERSION, version)
        if proxy:
            curl.setopt(pycurl.PROXY, proxy.url)
            user, password = (text.encode() for text in proxy.credentials) if proxy.credentials else (None, None)
            curl.setopt(pycurl.PROXYUSERNAME, user)
            curl.setopt(pycurl.PROXYPASSWORD, password)
        elif address:
            # Unlike RESOLVE, this holds whatever libcurl takes the URL's host to be, and cannot expire.
            curl.setopt(pycurl.CONNECT_TO, [f"::[{address}]:" if ":" in address else f"::{address}:"])
            # libcurl scans its whole name cache after every transfer, and here it needs none.
            curl.setopt(pycurl.DNS_CACHE_TIMEOUT, 0)

    def _set_headers(self, headers: HeaderList) -> None:
        # To libcurl "Name;" is an empty header, and "Name:" removes one that it would add by itself.
        lines = [name + b": " + value if value else name + b";" for name, value in headers]
        if not any(name.lower() == b"content-type" for name, _ in headers):
            lines.append(b"Content-Type:")
        self.curl.setopt(pycurl.HTTPHEADER, [*lines, b"Expect:"])
        self._headers = headers

    def _set_method(self, method: str, body: bytes | None) -> None:
        curl = self.curl
        curl.setopt(pycurl.POSTFIELDS, body or b"")
        curl.setopt(pycurl.NOBODY, method == "HEAD")
        if body is not None or method in ("POST", "PUT", "PATCH"):
            curl.setopt(pycurl.POST, 1)
        elif method != "HEAD":
            curl.setopt(pycurl.HTTPGET, 1)
        curl.setopt(pycurl.CUSTOMREQUEST, method)

    def _on_body(self, chunk: bytes) -> int | None:
        assert self.transfer is not None
        download = self.transfer.download
        if download.head is None:
            head = self._read_head()
            if head is None or not download.begin(head):
                return _STOP_WRITING
        return None if download.feed(chunk) else _STOP_WRITING

    def _on_streamed_body(self, chunk: bytes) -> int | None:
        assert self.transfer is not None
        download = self.transfer.download
        if isinstance(download, StreamedDownload) and download.is_full:
            download.wait_for_room(self._resume)
            return int(pycurl.WRITEFUNC_PAUSE)
        return self._on_body(chunk)

    def _resume(self) -> None:
        # Whatever goes wrong here ends the transfer, which reports it.
        with contextlib.suppress(pycurl.error):
            self.curl.pause(pycurl.PAUSE_CONT)

    def _read_head(self, skip: int = 0) -> Reply | None:
        """The last whole head. Those of interim replies and of a tunnel come before it, trailers after."""
        lines, head = self._lines, None
        start = 0
        while start < len(lines):
            end = _end_of_head(lines, start)
            if end is None:
                break
            status = _status_of(lines[start])
            if skip:
                skip -= 1
            elif status >= 200:
                head = read_head(status, lines[start + 1 : end])
            start = end + 1
        return head


def _end_of_head(lines: list[bytes], start: int) -> int | None:
    if b"\n" in lines:
        lines = [b"\r\n" if line == b"\n" else line for line in lines]
    try:
        return lines.index(b"\r\n", start)
    except ValueError:
        return None


@lru_cache(maxsize=64)
def _status_of(line: bytes) -> int:
    match = _STATUS_LINE.match(line)
    return int(match[1]) if match else 0


class CurlTransport:
    def __init__(self, settings: Fetch, reactor: Reactor, on_done: OnDone, idle_connections: int) -> None:
        self._reactor = reactor
        self._on_done = on_done
        self._trusted = ca_file(settings)
        self._busy: dict[pycurl.Curl, _Handle] = {}
        self._free: list[_Handle] = []
        self._watched: set[int] = set()
        self._aborts = 0
        # libcurl moves its deadline several times a request. Our timer is only ever moved earlier, and
        # on firing too soon it is set again.
        self._due_at = math.inf
        self._timer_at = math.inf
        self._timer: Timer | None = None
        self._multi = multi = pycurl.CurlMulti()
        multi.setopt(pycurl.M_MAXCONNECTS, idle_connections)
        multi.setopt(pycurl.M_PIPELINING, pycurl.PIPE_MULTIPLEX)
        multi.setopt(pycurl.M_SOCKETFUNCTION, self._on_socket_change)
        multi.setopt(pycurl.M_TIMERFUNCTION, self._on_deadline_change)

    def send(self, transfer: Transfer) -> None:
        handle = self._free.pop() if self._free else _Handle(self._trusted)
        try:
            handle.load(transfer)
        except (ValueError, TypeError, pycurl.error):
            # A URL with a NUL in it, or of megabytes. Without one, libcurl fails the transfer by itself.
            handle.curl.setopt(pycurl.URL, "")
        self._busy[handle.curl] = handle
        self._multi.add_handle(handle.curl)

    def abort(self, transfer: Transfer) -> None:
        if handle := next((each for each in self._busy.values() if each.transfer is transfer), None):
            self._release(handle)

    def abort_all(self) -> None:
        self._aborts += 1
        for handle in list(self._busy.values()):
            self._release(handle).download.discard()

    def close(self) -> None:
        self.abort_all()
        while self._free:
            self._free.pop().curl.close()
        self._multi.close()
        while self._watched:
            self._reactor.unwatch(self._watched.pop())
        if self._timer:
            self._timer.cancel()

    def _on_socket_change(self, what: int, fd: int, multi: object, data: object) -> None:
        if events := _POLL_EVENTS.get(what):
            self._watched.add(fd)
            self._reactor.watch(fd, events, self._on_ready)
        elif fd in self._watched:
            self._watched.remove(fd)
            self._reactor.unwatch(fd)

    def _on_deadline_change(self, delay_ms: int) -> None:
        self._due_at = math.inf if delay_ms < 0 else monotonic() + delay_ms / 1000
        if self._due_at < self._timer_at:
            self._set_timer()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_at = self._due_at
        self._timer = self._reactor.call_later(self._due_at - monotonic(), self._on_timer)

    def _on_timer(self) -> None:
        self._timer_at = math.inf
        if self._due_at <= monotonic():
            self._due_at = math.inf
            self._on_ready(pycurl.SOCKET_TIMEOUT, 0)
        elif self._due_at < math.inf:
            self._set_timer()

    def _on_ready(self, fd: int, events: int) -> None:
        action = (pycurl.CSELECT_IN if events & _READABLE else 0) | (pycurl.CSELECT_OUT if events & WRITE else 0)
        if self._multi.socket_action(fd, action)[1] >= len(self._busy):
            return
        _, succeeded, failed = self._multi.info_read()
        aborts = self._aborts
        for curl, code, message in [(curl, 0, "") for curl in succeeded] + failed:
            handle = self._busy[curl]
            fault, cause = handle.outcome(code, message)
            self._on_done(self._release(handle), fault, cause)
            if self._aborts != aborts:
                return

    def _release(self, handle: _Handle) -> Transfer:
        self._multi.remove_handle(handle.curl)
        del self._busy[handle.curl]
        transfer = handle.unload()
        if transfer.call.stream is None:
            self._free.append(handle)
        else:
            handle.curl.close()  # It may have been left paused.
        return transfer
