"""A download whose 2xx body goes to the call's stream.

The transport only queues what arrives, and waits while the queue is full. The reactor decodes and writes it a few
milliseconds at a time, so that the stream is used from one thread and a body that expands a thousandfold delays nobody.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from time import monotonic

from pdtbf.base.reasons import Reason
from pdtbf.net.codings import CodingError, parse_codings
from pdtbf.net.exchange import BodyStream, Call, Reply
from pdtbf.net.reactor import Reactor, Timer
from pdtbf.net.stream_codings import StreamDecoder, TooLargeError
from pdtbf.net.transfer import Download, stated_length

MIN_BYTES_PER_S = 1024
_QUEUE_BYTES = 256 * 1024
_TURN_S = 0.005


class StreamedDownload(Download):
    """Only `begin`, `feed`, `is_full` and `wait_for_room` may be used from a transport's thread."""

    def __init__(self, call: Call, stream: BodyStream, max_bytes: int, timeout_s: float, reactor: Reactor) -> None:
        if call.budget is not None:
            call.budget.release(call.claimed_bytes)
        super().__init__(replace(call, budget=None, claimed_bytes=0), max_bytes)
        self._stream = stream
        self._is_gzip_file = call.url.partition("?")[0].lower().endswith((".gz", ".tgz", ".svgz"))
        self._reactor = reactor
        self._timeout_s = timeout_s
        self._deadline = monotonic() + timeout_s
        self._timer: Timer | None = None
        self._end: Callable[[Reason | None], None] = lambda fault: None
        self._queue: deque[bytes] = deque()
        # Each count is written by one thread.
        self._fed_bytes = self._taken_bytes = 0
        self._decoder: StreamDecoder | None = None
        self._pieces: Iterator[bytes] | None = None
        self._on_room: Callable[[], object] | None = None
        self._is_posted = self._has_begun = self._is_over = False

    @property
    def is_streaming(self) -> bool:
        return self._decoder is not None

    @property
    def is_full(self) -> bool:
        return self._fed_bytes - self._taken_bytes >= _QUEUE_BYTES

    def watch(self, end: Callable[[Reason | None], None]) -> None:
        """Keeps the call's time. `end` must end the transfer; it gets no fault if the reply already has one."""
        self._end = end
        if self._timer is None:
            self._timer = self._reactor.call_later(self._deadline - monotonic(), self._check_time)

    def wait_for_room(self, on_room: Callable[[], object]) -> None:
        """The reactor calls it once all that was fed has been written, unless the call ends first."""
        self._on_room = on_room
        self._post()

    def begin(self, head: Reply) -> bool:
        if not 200 <= head.status < 300:
            return super().begin(head)
        self.head = head
        length, limit = stated_length(head.headers), self._stream.max_bytes
        if self._refuses(head, length):
            return False
        if head.status == 206:
            return self._fail(Reason.INCOMPLETE, "the server sent only a part of the file, with status 206")
        is_empty = length == 0 or head.status == 204 or self._call.method == "HEAD"
        codings = [] if is_empty else parse_codings(head.headers.get("content-encoding", ""))
        if not is_empty and not codings and length is not None and length > limit:
            return self._fail_too_large_a_file()
        try:
            self._decoder = StreamDecoder(codings, limit, is_gzip_file=self._is_gzip_file)
        except CodingError as exc:
            return self._fail(Reason.BAD_ENCODING, str(exc))
        self._post()
        return True

    def feed(self, chunk: bytes) -> bool:
        if self._decoder is None:
            return super().feed(chunk)
        self._queue.append(chunk)
        self._fed_bytes += len(chunk)
        self._post()
        return True

    def finish(self, fault: Reason | None = None, detail: str = "") -> Reply:
        if self._decoder is None or self.head is None:
            reply = super().finish(fault, detail)
        else:
            reply = self.head
            if fault is not None:
                self._fail(fault, detail)
            elif not self._decoder.is_whole:
                self._fail(Reason.INCOMPLETE, "the compressed body stops before its end")
        self.discard()
        return reply

    def discard(self) -> None:
        self._is_over = True
        self._queue.clear()
        self._pieces = self._on_room = None
        self._end = lambda fault: None
        if self._timer is not None:
            self._timer.cancel()
        super().discard()

    def _post(self) -> None:
        if not self._is_posted:
            self._is_posted = True
            self._reactor.call_from_thread(self._take_turn)

    def _take_turn(self) -> None:
        self._is_posted = False
        if self._is_over:
            return
        # Read before the queue is, since another thread may feed and then wait.
        on_room, started_at = self._on_room, monotonic()
        try:
            is_drained = self._write(started_at + _TURN_S)
        except OSError as exc:
            self._fail(Reason.DISK_ERROR, exc.strerror or str(exc))
        except CodingError as exc:
            self._fail(Reason.BAD_ENCODING, str(exc))
        except TooLargeError:
            self._fail_too_large_a_file()
        else:
            # Our own slowness is not held against the server.
            self._allow(monotonic() - started_at if is_drained and on_room is None else self._timeout_s)
            if not is_drained:
                self._post()
            elif on_room is not None:
                self._on_room = None
                on_room()
            return
        self._end(None)

    def _write(self, until: float) -> bool:
        """Returns whether nothing is left to write."""
        if self._decoder is None:
            return True
        if not self._has_begun:
            self._has_begun = True
            self._allow(self._timeout_s)
            self._stream.begin()
        while self._pieces is not None or self._queue:
            if self._pieces is None:
                data = b"".join([self._queue.popleft() for _ in range(len(self._queue))])
                self._taken_bytes += len(data)
                self._allow(len(data) / MIN_BYTES_PER_S)
                self._pieces = self._decoder.pieces(data)
            for piece in self._pieces:
                if piece:
                    self._stream.write(piece)
                if monotonic() > until or self._is_over:
                    return False
            self._pieces = None
        return True

    def _allow(self, more_s: float) -> None:
        self._deadline = min(self._deadline + more_s, monotonic() + self._timeout_s)

    def _check_time(self) -> None:
        left_s = self._deadline - monotonic()
        if left_s > 0 or self._is_posted:
            self._timer = self._reactor.call_later(left_s, self._check_time)
        else:
            self._end(Reason.TIMEOUT)

    def _fail_too_large_a_file(self) -> bool:
        size_mb = self._stream.max_bytes / 2**20
        return self._fail(Reason.TOO_LARGE, f"the file is over {size_mb:.7g} MB; raise fetch.max_file_mb to accept it")
