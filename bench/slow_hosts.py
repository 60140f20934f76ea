"""Serves the same few shop pages at many loopback addresses, each reply late. Prints its port when ready.

It is a bare selector loop because it shares the cores with the crawler being timed.
"""

import re
import selectors
import socket
import sys
from collections import deque
from contextlib import suppress
from time import monotonic

from bench import site

DELAY_S = 0.1
PAGES_PER_HOST = 10


def address(host: int) -> str:
    return f"127.1.{host // 250}.{host % 250 + 1}"


def serve(hosts: int) -> None:
    replies, missing = _replies(), _reply("404 Not Found", "text/plain", b"")
    selector = selectors.DefaultSelector()
    port = 0
    # A socket for each address, since one on the wildcard address could be reached from other machines.
    for host in range(hosts):
        listener = socket.create_server((address(host), port))
        port = listener.getsockname()[1]
        selector.register(listener, selectors.EVENT_READ)
    print(port, flush=True)
    due: deque[tuple[float, socket.socket, bytes]] = deque()
    while True:
        for key, _ in selector.select(max(0, due[0][0] - monotonic()) if due else None):
            peer, received = key.fileobj, key.data
            assert isinstance(peer, socket.socket)
            if received is None:
                connection = peer.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                selector.register(connection, selectors.EVENT_READ, bytearray())
                continue
            try:
                chunk = peer.recv(4096)
            except ConnectionError:
                chunk = b""
            received += chunk
            if not chunk:
                selector.unregister(peer)
                peer.close()
            elif received.endswith(b"\r\n\r\n"):
                due.append((monotonic() + DELAY_S, peer, replies.get(bytes(received.split(b" ", 2)[1]), missing)))
                received.clear()
        now = monotonic()
        while due and due[0][0] <= now:
            _, peer, reply = due.popleft()
            # The client may have gone. A reply fits the socket's buffer, so this does not block.
            with suppress(OSError):
                peer.sendall(reply)


def _replies() -> dict[bytes, bytes]:
    replies = {b"/robots.txt": _reply("200 OK", "text/plain", b"User-agent: *\nDisallow: /basket\n")}
    for number in range(PAGES_PER_HOST):
        page = site.page(number, site.MIN_PAGES)
        page = re.sub(rb"item-(\d+)\.html", lambda link: b"item-%d.html" % (int(link[1]) % PAGES_PER_HOST), page)
        replies[site.path(number).encode()] = _reply("200 OK", "text/html; charset=utf-8", page)
    return replies


def _reply(status: str, content_type: str, body: bytes) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


if __name__ == "__main__":
    serve(int(sys.argv[1]))
