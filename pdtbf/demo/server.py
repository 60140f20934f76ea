"""Just enough HTTP/1.1 to serve the practice shop on loopback faster than a crawl can read it."""

import asyncio
import socket
from http import HTTPStatus
from typing import cast

from pdtbf.demo.pages import Reply, render

MAX_HEAD_BYTES = 64 * 1024


def serve(listener: socket.socket) -> None:
    """Serves the shop on a bound and listening socket until the process is ended."""
    asyncio.run(_serve(listener))


async def _serve(listener: socket.socket) -> None:
    # asyncio calls listen() again, and its default backlog of 100 is too short for many workers at once.
    loop = asyncio.get_running_loop()
    server = await loop.create_server(_Connection, sock=listener, backlog=socket.SOMAXCONN)
    await server.serve_forever()


class _Connection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._unread = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # asyncio sets this itself only when the listener was made with an explicit IPPROTO_TCP.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def data_received(self, data: bytes) -> None:
        *heads, self._unread = (self._unread + data).split(b"\r\n\r\n")
        for head in heads:
            if not self._transport.is_closing():
                self._answer(head.decode("latin-1"))
        if len(self._unread) > MAX_HEAD_BYTES and not self._transport.is_closing():
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE)

    # A client that sends requests and reads no replies must not fill this process's memory.
    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def _answer(self, head: str) -> None:
        request_line, _, headers = head.partition("\r\n")
        match request_line.split(" "):
            case ["GET" | "HEAD" as method, target, "HTTP/1.0" | "HTTP/1.1" as version]:
                close = version == "HTTP/1.0" or "connection: close" in headers.lower()
                self._send(render(target), close=close, with_body=method == "GET")
            case [_, _, "HTTP/1.0" | "HTTP/1.1"]:
                self._refuse(HTTPStatus.METHOD_NOT_ALLOWED)
            case _:
                self._refuse(HTTPStatus.BAD_REQUEST)

    def _refuse(self, status: HTTPStatus) -> None:
        # Request bodies are never read, so the start of the next request is unknown: close.
        self._send(Reply(f"{status.phrase}\n", "text/plain", status), close=True, with_body=True)

    def _send(self, reply: Reply, *, close: bool, with_body: bool) -> None:
        body = reply.text.encode()
        head = (
            f"HTTP/1.1 {reply.status.value} {reply.status.phrase}\r\n"
            f"Content-Type: {reply.content_type}; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\n"
            "Allow: GET, HEAD\r\n"
            f"Connection: {'close' if close else 'keep-alive'}\r\n\r\n"
        )
        self._transport.write(head.encode() + (body if with_body else b""))
        if close:
            self._transport.close()
