"""Builds a request's headers and reads a reply's."""

import re
from collections.abc import Iterable, Mapping

from pdtbf.config.schema import Fetch
from pdtbf.errors import ConfigError
from pdtbf.fetch.exchange import Reply

HeaderList = list[tuple[bytes, bytes]]

is_token = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_find_control = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]").search

ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
ACCEPT_ENCODING = "gzip, deflate, br, zstd"
# Headers copied from a browser include these, but only the engine knows how it frames a request.
_FRAMING = frozenset({"content-length", "transfer-encoding", "expect"})

# Header names as servers spell them -> in lower case, or "" for one that is not a name.
_names: dict[str, str] = {}
_MAX_NAMES = 1024
_MAX_CACHED_NAME_CHARS = 64


def header_problem(name: str, value: str) -> str | None:
    """What keeps a header from being sent. Never quotes the value, which may be a secret."""
    if not is_token(name):
        return f"{name!r} is not a valid header name; use letters, digits and hyphens, with no colon"
    if _find_control(value):
        return f"the value of the header {name} has a line break or control character; remove it"
    return None


def check_settings(settings: Fetch) -> None:
    if problem := header_problem("User-Agent", settings.user_agent):
        raise ConfigError(problem, ("fetch", "user_agent"))
    for name, value in settings.headers.items():
        if problem := header_problem(name, value):
            raise ConfigError(problem, ("fetch", "headers", name))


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


def read_head(status: int, lines: Iterable[str]) -> Reply:
    """A reply with these header lines, skipping those that a browser skips."""
    headers: dict[str, str] = {}
    cookies: list[str] = []
    for line in lines:
        spelled, _, value = line.partition(":")
        name = _names.get(spelled)
        if name is None:
            name = _learn_name(spelled)
        if not name:
            continue
        value = value.strip(" \t\r")
        if name == "set-cookie":
            cookies.append(value)
        elif name not in headers or name == "content-type":
            headers[name] = value
        elif name != "location":
            headers[name] += f", {value}"
    return Reply(status, headers, cookies)


def _learn_name(spelled: str) -> str:
    name = spelled.rstrip(" \t")
    name = name.lower() if is_token(name) else ""
    if len(spelled) <= _MAX_CACHED_NAME_CHARS:
        if len(_names) >= _MAX_NAMES:
            _names.clear()
        _names[spelled] = name
    return name
