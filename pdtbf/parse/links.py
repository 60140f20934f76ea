"""From a page's hrefs to requests, with an account of each one that is dropped."""

import re
from collections.abc import Container, Hashable, Sequence

import msgspec

from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN, Links, Options
from pdtbf.base.urls import cut_fragments, normalize, origin_of, route_of
from pdtbf.config.patterns import Pattern
from pdtbf.parse.charsets import encode_query
from pdtbf.parse.page import Extraction, Page, Record
from pdtbf.parse.settled import SettledLinks, Unsettled

MAX_LINKS_PER_PAGE = 100_000
_MAX_REPORTED_CHARS = 2000

# An href that needs no URL parser: perhaps a host or steps up, then a path and query that would stay as they are.
_PLAIN = re.compile(
    r"(?:((?:https?:)?//[^/]++(?=/))|((?:\.\./)*+))"
    r"(/?(?:[\w~-][\w.~%,+=-]*+(?:/|(?![^?#])))*+(?:\?[\w.~%,+=&-]*+)?)(?:#|\Z)",
    re.A,
).match
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*+):")
_C0_AND_SPACE = "".join(map(chr, range(0x21)))

Patterns = Sequence[Pattern]


def resolve_hrefs(hrefs: list[str], base: str, encoding: str) -> list[str]:
    """For each href its URL, or else Reason.NOT_HTTP or Reason.BAD_URL."""
    origin = origin_of(base)
    own_host = (origin, origin[origin.index("//") :])
    folders = base.partition("?")[0][len(origin) :].split("/")[:-1]

    def resolve(href: str) -> str:
        if plain := _PLAIN(href):
            host, ups, path = plain.groups()
            if host in own_host or (ups == "" and path.startswith("/")):
                return origin + path
            if host is None and path[:1] not in ("", "?", "/"):
                return f"{origin}{'/'.join(folders[: max(1, len(folders) - len(ups) // 3)])}/{path}"
        if href.startswith("#"):
            return base
        clean = href.strip(_C0_AND_SPACE).replace("\n", "").replace("\r", "").replace("\t", "")
        scheme = _SCHEME.match(clean)
        if scheme and scheme[1].lower() not in ("http", "https"):
            return Reason.NOT_HTTP
        return normalize(encode_query(clean, encoding), base) or Reason.BAD_URL

    hrefs = cut_fragments(hrefs)
    urls = {href: resolve(href) for href in set(hrefs)}
    return list(map(urls.__getitem__, hrefs))


def encode_carry(carry: Record) -> bytes | None:
    return msgspec.json.encode(carry, order="sorted") if carry else None


class LinkCollector:
    """Gathers the requests of one page in `result`."""

    __slots__ = (
        "_depth", "_page", "_room", "_routed", "_settled", "carry", "dropped", "nofollow", "result", "task_id",
        "task_ids",
    )  # fmt: skip

    def __init__(
        self,
        page: Page,
        task_id: str,
        task_ids: Container[str],
        carry: Record,
        settled: SettledLinks | None = None,
        depth: int = 0,
        routed: Container[str] = (),
    ) -> None:
        """The pages of the `routed` tasks may be named by a fragment."""
        self.result = Extraction()
        self.task_id = task_id
        self.task_ids = task_ids
        # What earlier levels handed to this page.
        self.carry = carry
        # The records that lack a required field.
        self.dropped: list[Record] = []
        # The hrefs that the page asks crawlers not to follow.
        self.nofollow: Container[str] | None = None
        self._page = page
        self._routed = routed
        self._settled = settled
        self._depth = depth
        self._room = MAX_LINKS_PER_PAGE

    def resolve(self, task: str, hrefs: list[str]) -> list[str]:
        """The distinct http(s) URLs among `hrefs`."""
        resolved = resolve_hrefs(hrefs, self._page.base, self._page.encoding)
        if task in self._routed:
            pairs = zip(resolved, hrefs, strict=True)
            resolved = [url if isinstance(url, Reason) else url + route_of(href) for url, href in pairs]
        return self._distinct(task, hrefs, resolved)

    def followable(self, task: str, hrefs: list[str]) -> list[str]:
        """Skips those of the page's own links that it marks `nofollow`."""
        if (nofollow := self.nofollow) is None:
            return hrefs
        self._skip(task, self.resolve(task, [href for href in hrefs if href in nofollow]), Reason.NOFOLLOW)
        return [href for href in hrefs if href not in nofollow]

    def add(self, task: str, urls: list[str], options: Options, allow: Patterns = (), deny: Patterns = ()) -> list[str]:
        """Returns the URLs that became requests."""
        if allow or deny:
            kept: list[str] = []
            refused: list[str] = []
            for url in urls:
                allowed = not allow or any(pattern.search(url) for pattern in allow)
                (kept if allowed and not any(pattern.search(url) for pattern in deny) else refused).append(url)
            self._skip(task, refused, Reason.FOLLOW_FILTER)
            urls = kept
        if len(urls) > self._room:
            self._skip(task, urls[self._room :], Reason.TOO_MANY_LINKS)
            urls = urls[: self._room]
        if urls:
            self._room -= len(urls)
            links = self.result.links
            shared = None if options is PLAIN or options == PLAIN else options
            if links and links[-1].task == task and links[-1].options == shared:
                links[-1].urls.extend(urls)
            else:
                links.append(Links(task, list(urls), shared))
        return urls

    def add_plain(self, entry: Hashable, task: str, hrefs: list[str], allow: Patterns, deny: Patterns) -> None:
        """Bare GETs. Those that are settled cost no step of Python. `entry` stands for `task`, `allow` and `deny`."""
        page, result = self._page, self.result
        if self._settled is None or len(hrefs) > self._room or task in self._routed:
            self.add(task, self.resolve(task, hrefs), PLAIN, allow, deny)
            return
        context = (entry, page.encoding, self._depth)
        fingerprints, not_http, hrefs = self._settled.sift(context, page.base, hrefs)
        self._room -= len(fingerprints)
        result.settled += fingerprints
        if not_http:
            result.count(Reason.NOT_HTTP.value, not_http)
        if hrefs:
            resolved = resolve_hrefs(hrefs, page.base, page.encoding)
            requested = self.add(task, self._distinct(task, hrefs, resolved), PLAIN, allow, deny)
            result.unsettled.append(Unsettled(context, page.base, task, hrefs, resolved, requested))

    def _distinct(self, task: str, hrefs: list[str], resolved: list[str]) -> list[str]:
        urls = dict.fromkeys(resolved)
        if Reason.NOT_HTTP in urls:
            del urls[Reason.NOT_HTTP]
            self.result.count(Reason.NOT_HTTP.value, resolved.count(Reason.NOT_HTTP))
        if Reason.BAD_URL in urls:
            del urls[Reason.BAD_URL]
            bad = dict.fromkeys(href for href, url in zip(hrefs, resolved, strict=True) if url is Reason.BAD_URL)
            self._skip(task, [href[:_MAX_REPORTED_CHARS] for href in bad], Reason.BAD_URL)
        return list(urls)

    def _skip(self, task: str, urls: list[str], reason: Reason) -> None:
        listed = urls[: MAX_LINKS_PER_PAGE - len(self.result.skipped)]
        self.result.skipped += [(task, url, reason) for url in listed]
        if len(listed) < len(urls):
            self.result.count(reason.value, len(urls) - len(listed))
