"""As much of HTTP/1.1 as the dashboard needs: one request without a body on each connection."""

import re
from dataclasses import dataclass
from http import HTTPStatus

MAX_HEAD_BYTES = 32 * 2**10
_REQUEST_LINE = re.compile(r"([A-Z]+) (/[^ ?]*)(?:\?\S*)? HTTP/1\.[01]")
_HEADER_LINE = re.compile(r"([\w!#$%&'*+.^`|~-]+):(.*)")
_EVERY_REPLY = (
    "Connection: close",
    "Cache-Control: no-store",
    # Trusted Types make the browser refuse any string as markup, should the script ever try.
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy: same-origin",
    "Cross-Origin-Resource-Policy: same-origin",
    "Referrer-Policy: same-origin",
    "X-Content-Type-Options: nosniff",
    "X-Frame-Options: DENY",
)


class Rejection(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        super().__init__(why)
        self.status = status


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    # By lower-case name.
    headers: dict[str, str]


def parse_request(head: bytes) -> Request:
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    if (start := _REQUEST_LINE.fullmatch(first)) is None:
        raise Rejection(HTTPStatus.BAD_REQUEST, "This is not an HTTP/1.1 request.")
    headers: dict[str, str] = {}
    for line in lines:
        if (header := _HEADER_LINE.fullmatch(line)) is None:
            raise Rejection(HTTPStatus.BAD_REQUEST, "A header is malformed.")
        name, value = header[1].lower(), header[2].strip(" \t")
        # Joined, a repeated Host or Origin matches nothing that is allowed.
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    if headers.get("content-length", "0") != "0" or "transfer-encoding" in headers:
        raise Rejection(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The dashboard takes no request body. Send none.")
    return Request(start[1], start[2], headers)


def reply_head(status: HTTPStatus, media_type: str, length: int | None) -> bytes:
    """With no length, the body lasts until the connection closes."""
    lines = [f"HTTP/1.1 {status.value} {status.phrase}", f"Content-Type: {media_type}; charset=utf-8", *_EVERY_REPLY]
    if length is not None:
        lines.append(f"Content-Length: {length}")
    return "\r\n".join([*lines, "", ""]).encode()


def reply(status: HTTPStatus, media_type: str, body: bytes) -> bytes:
    return reply_head(status, media_type, len(body)) + body
