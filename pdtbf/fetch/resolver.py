"""Looks names up on a wide pool of threads, so that a hanging name holds up no other."""

import queue
import socket
import threading
from collections.abc import Callable, Sequence
from functools import partial

from pdtbf.reactor import Reactor

MAX_THREADS = 1024
_IDLE_THREAD_S = 30

# Blocks, and returns a name's addresses or raises OSError.
Lookup = Callable[[str], Sequence[str]]
Answer = Sequence[str] | OSError


def system_lookup(host: str) -> list[str]:
    # Given as bytes, the name skips Python's IDNA codec, which refuses some that browsers accept.
    return [str(info[4][0]) for info in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]


class Resolver:
    """Starts a thread only when all are busy. They are daemons, so a lookup never delays the exit."""

    def __init__(self, reactor: Reactor, lookup: Lookup) -> None:
        self._reactor = reactor
        self._lookup = lookup
        self._waiting: dict[str, list[Callable[[Answer], None]]] = {}
        self._jobs: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = 0
        self._unfinished = 0

    def resolve(self, host: str, on_answer: Callable[[Answer], None]) -> None:
        """Runs `on_answer` later, from the reactor. Those who ask for one name at once share a lookup."""
        if host in self._waiting:
            self._waiting[host].append(on_answer)
            return
        self._waiting[host] = [on_answer]
        with self._lock:
            self._unfinished += 1
            short_of_threads = self._threads < min(self._unfinished, MAX_THREADS)
            self._threads += short_of_threads
        self._jobs.put(host)
        if short_of_threads:
            try:
                threading.Thread(target=self._serve, name="pdtbf-dns", daemon=True).start()
            except RuntimeError:  # The system's limit on threads: the name waits for one that exists.
                with self._lock:
                    self._threads -= 1

    def close(self) -> None:
        self._waiting.clear()
        for _ in range(self._threads):
            self._jobs.put(None)

    def _serve(self) -> None:
        while (host := self._next_job()) is not None:
            answer: Answer
            try:
                answer = self._lookup(host) or OSError("it has no address")
            except OSError as exc:
                answer = exc
            with self._lock:
                self._unfinished -= 1
            self._reactor.call_from_thread(partial(self._deliver, host, answer))

    def _next_job(self) -> str | None:
        while True:
            try:
                return self._jobs.get(timeout=_IDLE_THREAD_S)
            except queue.Empty:
                with self._lock:
                    if self._threads > self._unfinished:
                        self._threads -= 1
                        return None

    def _deliver(self, host: str, answer: Answer) -> None:
        for on_answer in self._waiting.pop(host, ()):
            on_answer(answer)
