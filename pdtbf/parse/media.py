"""What kind of thing a reply is, from its Content-Type or, failing that, its first bytes."""

import re
from enum import Enum, auto
from functools import lru_cache


class Kind(Enum):
    HTML = auto()
    XML = auto()
    JSON = auto()
    TEXT = auto()
    BINARY = auto()
    # The server does not know; the body decides.
    UNLABELLED = auto()


_ESSENCE = re.compile(r"\s*([\w.+-]+)/([\w.+-]+)")
_CHARSET = re.compile(r"""[;,\s]charset\s*=\s*["']?([^"';\s]*)""", re.I)
_TEXT_SUBTYPE = re.compile(r"javascript|ecmascript|json|csv|yaml|urlencoded")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_SNIFFED_BYTES = 1024


@lru_cache(maxsize=1024)
def read_content_type(header: str) -> tuple[Kind, str | None]:
    """The kind and the charset label that a Content-Type header gives."""
    charset = _CHARSET.search(header)
    essence = _ESSENCE.match(header.lower())
    return _kind(*essence.groups()) if essence else Kind.UNLABELLED, charset[1] if charset else None


def _kind(major: str, minor: str) -> Kind:
    if minor in ("unknown", "octet-stream"):
        return Kind.UNLABELLED
    if major not in ("text", "application"):
        return Kind.BINARY
    if minor == "html":
        return Kind.HTML
    if minor == "xml" or minor.endswith("+xml"):
        return Kind.XML
    if minor == "json" or minor.endswith("+json"):
        return Kind.JSON
    return Kind.TEXT if major == "text" or _TEXT_SUBTYPE.search(minor) else Kind.BINARY


def sniff(body: bytes) -> Kind:
    start = body[:_SNIFFED_BYTES]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        start = start.decode("utf-16", "ignore").encode()
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if start.startswith(b"<"):
        return Kind.XML if start.startswith(b"<?xml") and b"<html" not in start else Kind.HTML
    if start.startswith(b"%pdf-") or _CONTROL_BYTE.search(start):
        return Kind.BINARY
    return Kind.JSON if start.startswith((b"{", b"[")) else Kind.TEXT
