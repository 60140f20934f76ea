"""One HTTP request and its reply, and the building and reading of their headers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from pdtbf.base.reasons import Reason
from pdtbf.base.request import header_problem, is_token
from pdtbf.net.budget import BodyBudget

HeaderList = list[tuple[bytes, bytes]]
ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
ACCEPT_ENCODING = "gzip, deflate, br, zstd"
# Headers copied from a browser include these, but only the engine knows how it frames a request.
_FRAMING = frozenset({"content-length", "transfer-encoding", "expect"})
_MAX_MEMO_LINES = 4096
_MAX_MEMO_LINE_BYTES = 512
REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})


@dataclass(slots=True)
class Reply:
    """A whole reply or, when `fault` is set, the reason that there is none."""

    status: int = 0
    # Names in lower case, values decoded as Latin-1 so that no byte is lost. Set-Cookie is kept apart.
    headers: dict[str, str] = field(default_factory=dict)
    set_cookies: list[str] = field(default_factory=list)
    # With its Content-Encoding undone.
    body: bytes = b""
    fault: Reason | None = None
    # The fault in words, with no secret in it.
    detail: str = ""
    # A flaw that a browser forgives too, as a name to count it under, such as "gzip_trailer_cut".
    flaw: str | None = None
    # Set for a Call that `decodes_late`, while `body` is still as it came. It settles `body`, `fault` and `flaw`.
    decode: Callable[[], None] | None = None
    # If set, this is no reply: the call's budget had no room for the body. Ask again with this much claimed.
    needs_bytes: int = 0

    @property
    def location(self) -> str | None:
        """Where it redirects, as written, if it does."""
        return self.headers.get("location") if self.status in REDIRECT_STATUSES else None


class BodyStream(Protocol):
    """Takes a 2xx body as it arrives, on the reactor's thread. An OSError ends the call with Reason.DISK_ERROR."""

    @property
    def max_bytes(self) -> int: ...

    def begin(self) -> None:
        """A body starts, or starts again after a resend."""

    def write(self, chunk: bytes) -> None:
        """The next bytes, with their Content-Encoding undone. They are whole only if the reply has no fault."""


@dataclass(slots=True)
class Call:
    """One request. Redirects, cookies and robots.txt are the caller's business."""

    url: str
    on_reply: Callable[[Reply], None]
    method: str = "GET"
    body: bytes | None = None
    # Sent beside the engine's User-Agent, Accept and Accept-Encoding, or instead of them.
    headers: dict[str, str] | None = None
    # Given the Content-Type of a 2xx reply. False stops the download, with Reason.UNUSABLE_TYPE.
    wants_type: Callable[[str], bool] | None = None
    # Keep this many decoded bytes and drop the rest with no fault, as robots.txt is read.
    cut_at_bytes: int | None = None
    # Accept a body of this size even if `fetch.max_body_mb` is lower.
    room_bytes: int = 0
    # Leave a compressed 2xx body for Reply.decode. Pages that wait to be parsed then take a sixth of the memory.
    decodes_late: bool = False
    # Where a body claims its room, and how much has been claimed for it already.
    budget: BodyBudget | None = None
    claimed_bytes: int = 0
    # Takes a 2xx body in place of Reply.body. The call then needs no budget, and its timeout bounds only a stall.
    stream: BodyStream | None = None


def request_headers(user_agent: str, extra: Mapping[str, str]) -> HeaderList:
    """The defaults, overridden by `extra`. Raises ValueError for a header that cannot be sent."""
    merged = {
        "user-agent": (b"User-Agent", _encode(user_agent)),
        "accept": (b"Accept", ACCEPT.encode()),
        "accept-encoding": (b"Accept-Encoding", ACCEPT_ENCODING.encode()),
    }
    for name, value in extra.items():
        if problem := header_problem(name, value):
            raise ValueError(problem)
        if (lower := name.lower()) not in _FRAMING:
            merged[lower] = (name.encode(), _encode(value))
    return list(merged.values())


def _encode(value: str) -> bytes:
    # Latin-1 first, so that a cookie goes back as the bytes it came as.
    value = value.strip(" \t")
    try:
        return value.encode("latin-1")
    except UnicodeEncodeError:
        return value.encode("utf-8", "replace")


class _ParsedLines(dict[bytes, tuple[str, str]]):
    """Header line -> lower-case name and value; no name if it is not a header. Most lines recur."""

    def __missing__(self, line: bytes) -> tuple[str, str]:
        name, colon, value = line.decode("latin-1").partition(":")
        name = name.rstrip(" \t")
        field = (name.lower() if colon and is_token(name) else "", value.strip(" \t\r\n"))
        if len(line) <= _MAX_MEMO_LINE_BYTES:
            if len(self) >= _MAX_MEMO_LINES:
                self.clear()
            self[line] = field
        return field


_parse_line = _ParsedLines().__getitem__


def read_head(status: int, lines: list[bytes]) -> Reply:
    """A reply with these header lines, already unfolded, skipping those that a browser skips."""
    headers = dict(map(_parse_line, lines))
    if len(headers) == len(lines) and "" not in headers:
        return Reply(status, headers, [headers.pop("set-cookie")] if "set-cookie" in headers else [])

    headers, cookies = {}, []
    for name, value in map(_parse_line, lines):
        if not name:
            continue
        if name == "set-cookie":
            cookies.append(value)
        elif name not in headers or name == "content-type":
            headers[name] = value
        elif name != "location":
            headers[name] += f", {value}"
    return Reply(status, headers, cookies)


def retry_after_s(headers: dict[str, str], now: float) -> float:
    value = headers["retry-after"].strip()
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return min(float(value), 1e9)
    from email.utils import mktime_tz, parsedate_tz

    try:
        until, sent = parsedate_tz(value), parsedate_tz(headers.get("date", ""))
        # Against the site's own clock, which may be far from ours.
        wait_s = mktime_tz(until) - (mktime_tz(sent) if sent else now) if until else 0
    except (ValueError, OverflowError):
        return 0
    return min(max(wait_s, 0), 1e9)
