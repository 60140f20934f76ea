"""What an engine and its transport hand each other: a request on its way, and its reply as it arrives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Protocol

from pdtbf.base.reasons import Reason
from pdtbf.net.budget import FREE_BYTES
from pdtbf.net.codings import CodingError, decode, parse_codings
from pdtbf.net.exchange import Call, HeaderList, Reply
from pdtbf.net.settings import Proxy
from pdtbf.net.tls import CIPHERS

# More than this waits in a temporary file, so that many huge replies at once do not fill the memory.
IN_MEMORY_BYTES = 512 * 1024
_WRITE_BYTES = 256 * 1024
# An unwanted body up to this size is read anyway: that is cheaper than a new connection.
DRAIN_BYTES = 32 * 1024

REPEATABLE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "PUT", "DELETE"})

_BODY_FAULTS = frozenset({Reason.INCOMPLETE, Reason.BAD_ENCODING, Reason.TOO_LARGE})


class Download:
    """`begin`, then `feed` until either returns False or the body ends, then `finish`.

    The body is kept as it came. A compressed one is test-decoded each time it grows fourfold, which
    stops a bomb early and keeps nothing of what it expands to.
    """

    __slots__ = (
        "_call", "_check_at", "_chunks", "_claimed", "_file", "_is_cut", "_limit", "_look_at", "_max_bytes", "_size",
        "head",
    )  # fmt: skip

    def __init__(self, call: Call, max_bytes: int) -> None:
        self.head: Reply | None = None
        self._call = call
        self._max_bytes = max_bytes = call.room_bytes if call.room_bytes > max_bytes else max_bytes
        self._limit = limit = max_bytes if call.cut_at_bytes is None else call.cut_at_bytes
        self._check_at = limit if limit < IN_MEMORY_BYTES else IN_MEMORY_BYTES
        # Up to this size, a chunk needs only to be kept.
        self._look_at = limit if limit < FREE_BYTES else FREE_BYTES
        self._claimed = call.claimed_bytes
        self._chunks: list[bytes] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._is_cut = False

    def begin(self, head: Reply) -> bool:
        """Takes the status and headers. Returns whether to read on."""
        self.head = head
        call, headers = self._call, head.headers
        length = stated_length(headers)
        if self._refuses(head, length):
            return length is not None and length <= DRAIN_BYTES
        if length is None or length <= self._look_at or call.method == "HEAD" or head.status in (204, 304):
            return True
        if length > self._limit and call.cut_at_bytes is None and "content-encoding" not in headers:
            return self._fail_too_large()
        # A compressed body may need the room that was claimed for it once it is decoded.
        length = max(min(length, self._limit), self._claimed if "content-encoding" in headers else 0)
        return self._claim(length) or self._put_off(length)

    def feed(self, chunk: bytes) -> bool:
        """Takes the next bytes of the body. Returns whether to read on."""
        self._chunks.append(chunk)
        self._size = size = self._size + len(chunk)
        if size <= self._look_at:
            return True
        if self._claimed < min(size, self._limit) and not self._claim(min(self._next_claim(), self._limit)):
            return self._put_off(None)
        self._look_at = min(self._claimed, self._check_at, max(IN_MEMORY_BYTES, size + _WRITE_BYTES))
        try:
            if size > IN_MEMORY_BYTES:
                self._spill()
            return size <= self._check_at or self._check_size()
        except OSError as exc:
            return self._fail(
                Reason.INCOMPLETE,
                f"a large body could not be kept in a temporary file ({exc.strerror}); "
                "set TMPDIR to a writable folder with free space",
            )

    def finish(self, fault: Reason | None = None, detail: str = "") -> Reply:
        """The outcome, given the engine's own fault if it met one. A fault keeps the status and headers."""
        reply = self.head
        if reply is None:
            self.discard()
            return Reply(fault=fault or Reason.BAD_REPLY, detail=detail or "the server sent no final reply")
        if fault is Reason.TIMEOUT and reply.fault is None and self._was_crowded():
            self._put_off(self._claimed if stated_length(reply.headers) else None)
        if reply.fault is None:
            if fault is None and "content-encoding" not in reply.headers and self._size <= self._limit:
                reply.body = self._received()
            elif fault is None and self._call.decodes_late and 200 <= reply.status < 300:
                reply.body, reply.decode = self._received(), self._decode_late
            else:
                self._settle(reply, self._received, None if self._is_cut else fault, detail)
                if len(reply.body) > max(self._claimed, FREE_BYTES) and not self._claim(len(reply.body)):
                    self._put_off(len(reply.body))
        self._chunks.clear()
        if self._file is not None or self._claimed:
            self.discard()
        if reply.fault in _BODY_FAULTS and reply.location is not None:
            reply.fault, reply.detail, reply.flaw = None, "", "redirect_body_unreadable"
            reply.needs_bytes = 0
        return reply

    def discard(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
        self._claim(0)

    def _refuses(self, head: Reply, length: int | None) -> bool:
        headers, wants_type = head.headers, self._call.wants_type
        if length is None and "," in headers.get("content-length", "") and "transfer-encoding" not in headers:
            self._fail(Reason.BAD_REPLY, "the reply has Content-Length headers that disagree")
        elif wants_type is not None and 200 <= head.status < 300 and not wants_type(headers.get("content-type", "")):
            self._fail(Reason.UNUSABLE_TYPE, f"no rule can read the type {headers.get('content-type', '')[:100]!r}")
        else:
            return False
        return True

    def _claim(self, size: int) -> bool:
        """Makes the claim this large in all, if there is room."""
        budget, more = self._call.budget, size - self._claimed
        if budget is not None and more < 0:
            budget.release(-more)
        elif budget is not None and more and not budget.claim(more):
            return False
        self._claimed = size
        return True

    def _was_crowded(self) -> bool:
        """Whether it shared the line with more large bodies than fit, and so may have been slow through our fault."""
        call = self._call
        return call.budget is not None and call.budget.waiting > 0 and self._claimed > 0 and not call.claimed_bytes

    def _next_claim(self) -> int:
        """While room is short, a large body claims all that it is likely to need, so that it is put off early."""
        budget, step = self._call.budget, self._size * 9 // 8
        return budget.guess(step) if budget and budget.waiting and self._size > IN_MEMORY_BYTES else step

    def _put_off(self, size: int | None) -> bool:
        """A body that outgrew the claim made for it gets the most that it can need, so this cannot go on for ever."""
        call = self._call
        assert self.head is not None and call.budget is not None
        if size is None:
            size = self._limit if call.claimed_bytes else call.budget.guess(2 * self._size)
        self.head.body, self.head.needs_bytes = b"", size
        self._chunks.clear()
        self.discard()
        return self._fail(Reason.INCOMPLETE, "there was no room for the body")

    def _decode_late(self) -> None:
        reply = self.head
        assert reply is not None
        received, reply.body, reply.decode = reply.body, b"", None
        self._settle(reply, lambda: received, None, "")

    def _settle(self, reply: Reply, received: Callable[[], bytes], fault: Reason | None, detail: str) -> None:
        codings = parse_codings(reply.headers.get("content-encoding", ""))
        if fault is not None and not (fault is Reason.INCOMPLETE and codings and self._size):
            self._fail(fault, detail)
            return
        if not self._size:
            return
        try:
            body, whole, flaw = decode(received(), codings, self._limit)
        except CodingError as exc:
            self._fail(fault or Reason.BAD_ENCODING, detail if fault else str(exc))
            return
        if len(body) > self._limit:
            if self._call.cut_at_bytes is None:
                self._fail_too_large()
            else:
                reply.body = body[: self._limit]
        elif fault is not None:
            # Some servers state the length of the body as it was before they compressed it.
            if whole and len(body) == stated_length(reply.headers):
                reply.body, reply.flaw = body, "length_of_decoded_body"
            else:
                self._fail(fault, detail)
        elif whole:
            reply.body, reply.flaw = body, flaw
        else:
            self._fail(Reason.INCOMPLETE, "the compressed body stops before its end")

    def _check_size(self) -> bool:
        assert self.head is not None
        codings = parse_codings(self.head.headers.get("content-encoding", ""))
        try:
            size = len(decode(self._received(), codings, self._limit).data) if codings else self._size
        except CodingError as exc:
            return self._fail(Reason.BAD_ENCODING, str(exc))
        if size > self._limit:
            self._is_cut = self._call.cut_at_bytes is not None
            return False if self._is_cut else self._fail_too_large()
        # Compression adds a little to what it cannot shrink. Beyond that, the stream is padding without end.
        most = max(self._limit, self._max_bytes) * 17 // 16 + 1024 if codings else self._limit
        self._check_at = min(4 * self._size, most)
        return self._size <= most or self._fail_too_large()

    def _spill(self) -> None:
        if self._file is None:
            import tempfile

            self._file = tempfile.TemporaryFile(buffering=0, prefix="pdtbf-")  # noqa: SIM115
        data = b"".join(self._chunks)
        self._chunks.clear()
        while data:
            data = data[self._file.write(data) :]

    def _received(self) -> bytes:
        if self._file is None:
            return b"".join(self._chunks)
        self._file.seek(0)
        return b"".join([self._file.read(), *self._chunks])

    def _fail_too_large(self) -> bool:
        return self._fail(
            Reason.TOO_LARGE,
            f"the body is over {self._max_bytes / 2**20:.4g} MB; raise fetch.max_body_mb to accept it",
        )

    def _fail(self, fault: Reason, detail: str) -> bool:
        assert self.head is not None
        if self.head.fault is None:
            self.head.fault, self.head.detail = fault, detail
        return False


def stated_length(headers: dict[str, str]) -> int | None:
    text = headers.get("content-length", "")
    if "," in text:
        values = {value.strip() for value in text.split(",")}
        text = values.pop() if len(values) == 1 else ""
    return int(text) if text.isdecimal() and len(text) < 20 and "transfer-encoding" not in headers else None


@dataclass(slots=True)
class Route:
    """The way to one origin."""

    host: str
    port: int
    is_tls: bool
    # Its host is in fetch.insecure_hosts.
    is_insecure: bool = False
    # Passed by the guard, and in the order to try them. Empty behind a proxy.
    addresses: tuple[str, ...] = ()
    expires_at: float = 0
    ciphers: str = CIPHERS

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
    # What is left of the call's time. A streamed download keeps its own, so there it bounds only the connecting.
    timeout_s: float
    # One of these two is set. A transport connects to it, and never resolves the URL's host.
    address: str | None = None
    proxy: Proxy | None = None
    # The addresses to fall back on and, while there are any, how long to try this one.
    spare_addresses: tuple[str, ...] = ()
    connect_timeout_s: float | None = None
    ciphers: str = CIPHERS
    offers_http2: bool = True
    # Set by the transport: HTTP/2 failed before any reply, and the request can safely be sent again.
    may_fall_back: bool = False


# Reason.CONNECT means that nothing was sent, so the request may go to another address.
# The text is the cause alone, such as "connection refused".
OnDone = Callable[[Transfer, Reason | None, str], None]


class Transport(Protocol):
    """Carries transfers with one HTTP library."""

    def send(self, transfer: Transfer) -> None:
        """Feeds the transfer's download, then reports to its `OnDone`: later, from the reactor."""

    def abort(self, transfer: Transfer) -> None:
        """Ends it without a report, if it is still under way."""

    def abort_all(self) -> None: ...

    def close(self) -> None: ...
