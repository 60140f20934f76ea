"""Reads a robots.txt by RFC 9309. Matching a rule never backtracks, however many wildcards it has."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

# RFC 9309 asks for at least 500 KiB.
ROBOTS_MAX_BYTES = 512 * 1024

_LINE = re.compile(
    rb"[ \t]*(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<disallow>diss?all?ow|diasllow|disallaw)"
    rb"|(?P<delay>crawl[- ]delay)|(?P<sitemap>site-?maps?))(?:[ \t]*:|[ \t])",
    re.IGNORECASE,
)
_BOM = re.compile(rb"\A\xef(?:\xbb\xbf?)?")
_AGENT = re.compile(rb"\*(?!\S)|[\w-]*")
_PATH_AND_QUERY = re.compile(r"(?:\w+://[^/?#]*)?/?([^#]*)")
# In a path these mean something else when they are not escaped: %, / and ?.
_DELIMITER = re.compile(rb"(%(?:25|2[fF]|3[fF]))")
_UNRESERVED_ESCAPE = re.compile(rb"%(?:2[DE]|3[0-9]|[46][1-9A-F]|[57][0-9A]|5F|7E)", re.IGNORECASE)
_PRODUCT = re.compile(r"(?:^|(?<=compatible;))\s*([\w-]+)|(?<=[\s(;])([\w-]+)/\d")
_BROWSER_PRODUCTS = frozenset({"mozilla", "applewebkit", "gecko", "chrome", "safari", "firefox", "version"})


@dataclass(slots=True)
class _Group:
    rules: list[tuple[str, bytes]] = field(default_factory=list)
    delay_s: float | None = None


class _Rule(NamedTuple):
    """Sorts by precedence: the longer rule wins, and of two as long, the one that allows."""

    octets: int
    allows: bool
    # The text before its first wildcard, and after each.
    start: bytes
    rest: list[bytes]
    is_anchored: bool
    written: bytes

    def matches_rest(self, target: bytes) -> bool:
        at = len(self.start)
        for piece in self.rest:
            if (at := target.find(piece, at)) < 0:
                return False
            at += len(piece)
        return not self.is_anchored or (target.endswith(self.rest[-1]) if self.rest else at == len(target))


class Robots:
    """What one robots.txt says to one crawler."""

    __slots__ = ("_forbidden_starts", "_rules", "crawl_delay_s", "sitemaps")

    def __init__(self, body: bytes, user_agent: str) -> None:
        self.sitemaps: list[str] = []
        names = [*product_tokens(user_agent), "*"]
        groups = self._read_groups(body, names)
        group = next((groups[name] for name in names if name in groups), _Group())
        self.crawl_delay_s = group.delay_s

        written = {(kind == "allow", path) for kind, path in group.rules if path.startswith((b"/", b"*"))}
        # As Google does: to allow a folder's index page is to allow the folder's own URL.
        written |= {
            (True, path.rpartition(b"/")[0] + b"/$")
            for allows, path in written
            if allows and path.endswith((b"/index.html", b"/index.htm"))
        }
        self._rules = sorted((_compile(*each) for each in written), reverse=True)
        self._forbidden_starts = tuple({rule.start for rule in self._rules if not rule.allows})

    @property
    def forbids_anything(self) -> bool:
        return bool(self._forbidden_starts)

    def allows(self, url: str) -> bool:
        return not self._forbidden_starts or self.forbidding_pattern(url) is None

    def forbidding_pattern(self, url: str) -> bytes | None:
        """What follows `Disallow:` in the line that forbids it, if one does."""
        if not (parts := _PATH_AND_QUERY.match(url)):
            return None
        target = b"/" + parts[1].encode("utf-8", "replace")
        if b"%" in target:
            path, mark, query = target.partition(b"?")
            # A rule with a wildcard for the "?" cannot know that it speaks of a query, so both spellings count.
            spellings = {_unescape_path(path) + mark + unquote_to_bytes(query), _unescape_path(target)}
        elif target.startswith(self._forbidden_starts) and target != b"/robots.txt":
            spellings = {target}
        else:
            return None
        for rule in self._rules:
            for spelling in spellings:
                if spelling.startswith(rule.start) and rule.matches_rest(spelling):
                    return None if rule.allows else rule.written
        return None

    def _read_groups(self, body: bytes, names: list[str]) -> dict[str, _Group]:
        groups: dict[str, _Group] = {}
        current: dict[str, _Group] = {}
        # A Crawl-delay does not end a group, but is meant only for the agents named just above it.
        just_named: dict[str, _Group] = {}
        has_rules = has_delay = False
        for kind, value in _records(body):
            if kind == "agent":
                if has_rules or has_delay:
                    just_named, has_delay = {}, False
                if has_rules:
                    current, has_rules = {}, False
                token = _AGENT.match(value)
                if token and (name := token[0].decode().lower()) in names:
                    current[name] = just_named[name] = groups.setdefault(name, _Group())
            elif kind == "sitemap":
                if value:
                    self.sitemaps.append(value.decode("utf-8", "replace"))
            elif kind == "delay":
                has_delay = True
                for group in just_named.values():
                    group.delay_s = _seconds(value, default=group.delay_s)
            else:
                has_rules = True
                for group in current.values():
                    group.rules.append((kind, value))
        return groups


def _records(body: bytes) -> Iterator[tuple[str, bytes]]:
    if len(body) >= ROBOTS_MAX_BYTES:
        # Half a rule would cover more than the whole one.
        body = body[: max(body.rfind(end, 0, ROBOTS_MAX_BYTES) for end in (b"\n", b"\r")) + 1]
    if body.startswith((b"\xff\xfe", b"\xfe\xff")):
        body = body.decode("utf-16", "replace").encode()
    for line in _BOM.sub(b"", body).splitlines():
        if (key := _LINE.match(line)) and key.lastgroup:
            yield key.lastgroup, line[key.end() :].partition(b"#")[0].strip()


def product_tokens(user_agent: str) -> list[str]:
    """The names we answer to: "shopbot" in "Mozilla/5.0 (compatible; ShopBot/2.1)"."""
    names = [(first or later).lower() for first, later in _PRODUCT.findall(user_agent)]
    return [name for name in names if name not in _BROWSER_PRODUCTS] or names[:1]


def _compile(allows: bool, pattern: bytes) -> _Rule:
    pieces, is_in_query = [], False
    for piece in pattern.removesuffix(b"$").split(b"*"):
        path, mark, query = (b"", b"", piece) if is_in_query else piece.partition(b"?")
        is_in_query = is_in_query or bool(mark)
        pieces.append(_unescape_path(path) + mark + unquote_to_bytes(query))
    # Measured in the spelling that section 2.2.2 compares: unreserved characters plain, and non-ASCII escaped.
    octets = len(_UNRESERVED_ESCAPE.sub(b"-", pattern)) + 2 * sum(byte > 127 for byte in pattern)
    return _Rule(octets, allows, pieces[0], pieces[1:], pattern.endswith(b"$"), pattern)


def _unescape_path(path: bytes) -> bytes:
    """To bytes and not to text, so that paths in any charset stay apart."""
    parts = _DELIMITER.split(path)
    return b"".join(part.upper() if index % 2 else unquote_to_bytes(part) for index, part in enumerate(parts))


def _seconds(value: bytes, default: float | None) -> float | None:
    try:
        seconds = float(value)
    except ValueError:
        return default
    return seconds if 0 <= seconds < math.inf else default
