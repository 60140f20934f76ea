"""Turns hrefs into URLs, remembering each under the least of the base URL that its result depends on."""

import re
import string

from pdtbf.parse.charsets import encode_query
from pdtbf.urls import normalize, origin_of

# Results that are not URLs. They are true, so that one `or` tells any hit from a miss.
NOT_HTTP = "not http"
INVALID = "invalid"

MAX_REMEMBERED = 65_536
_MAX_REMEMBERED_CHARS = 300

# Paths that the URL parser would leave as they are.
_PLAIN_PATH = re.compile(r"(?:/[\w~-][\w.~-]*+)++/?", re.A)
_PATH_BYTES = (string.ascii_letters + string.digits + "/._~-\n").encode()
_FRAGMENT = re.compile("#.*")
_MANY_FRAGMENTS = 8
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*+):")
_C0_AND_SPACE = "".join(map(chr, range(0x21)))

_Table = dict[str, str]


def _only_plain_paths(lines: str) -> bool:
    if not lines.startswith("/") or not lines.isascii() or "//" in lines or "/." in lines:
        return False
    return not lines.encode().translate(None, _PATH_BYTES) and lines.count("\n") == lines.count("\n/")


class LinkResolver:
    """Holds about MAX_REMEMBERED hrefs at most, and starts afresh when full."""

    def __init__(self) -> None:
        self._tables: dict[tuple[str, str], _Table] = {}
        self._size = 0

    def resolve(self, hrefs: list[str], base: str, encoding: str) -> list[str]:
        """For each href, its URL, NOT_HTTP or INVALID."""
        origin = origin_of(base)
        joined = "\n".join(hrefs)
        # Where every link is a plain path, no look-up is as quick as making the URLs anew.
        if _only_plain_paths(joined) and joined.count("\n") == len(hrefs) - 1:
            return (origin + joined.replace("\n", "\n" + origin)).split("\n")
        if self._size >= MAX_REMEMBERED:
            self._tables.clear()
            self._size = 0
        path = base.partition("?")[0]
        by_origin = self._table(origin, encoding)
        by_directory = self._table(path[: path.rfind("/") + 1], encoding)

        def learn(href: str) -> str:
            table: _Table | None = by_origin
            if _PLAIN_PATH.fullmatch(href):
                url = origin + href
            elif href.startswith("#"):
                return base
            else:
                clean = href.strip(_C0_AND_SPACE).replace("\n", "").replace("\r", "").replace("\t", "")
                scheme = _SCHEME.match(clean)
                if scheme and scheme[1].lower() not in ("http", "https"):
                    url = NOT_HTTP
                else:
                    url = normalize(encode_query(clean, encoding), base) or INVALID
                    if not clean.startswith(("/", "http://", "https://")):
                        # `?page=2`, and `http:?page=2` too, keep the base's whole path.
                        table = None if scheme or clean[:1] in "?#" else by_directory
            if table is not None and len(href) + len(url) <= 2 * _MAX_REMEMBERED_CHARS:
                table[href] = url
                self._size += 1
            return url

        in_origin, in_directory = by_origin.get, by_directory.get
        if joined.count("#") > _MANY_FRAGMENTS and joined.count("\n") == len(hrefs) - 1:
            # An index or a table of contents has thousands of links to a few pages.
            hrefs = _FRAGMENT.sub("#", joined).split("\n")
            urls = {href: in_origin(href) or in_directory(href) or learn(href) for href in set(hrefs)}
            return list(map(urls.__getitem__, hrefs))
        return [in_origin(href) or in_directory(href) or learn(href) for href in hrefs]

    def _table(self, prefix: str, encoding: str) -> _Table:
        table = self._tables.get((prefix, encoding))
        if table is None:
            table = self._tables[prefix, encoding] = {}
            self._size += 1 + len(prefix) // _MAX_REMEMBERED_CHARS
        return table
