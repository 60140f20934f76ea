"""`pdtbf check-links`: tasks that record each page's links, and those records joined with each link's outcome."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from pdtbf.base.reasons import Reason
from pdtbf.base.urls import normalize, origin_of, route_of, without_route
from pdtbf.config import Source
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.parse.links import resolve_hrefs
from pdtbf.state.history import History, UrlHistory
from pdtbf.state.records import iter_records

COLUMNS = ("page", "url", "text", "reason")
HASH_ROUTE = "hash_route"
_PAGES, _EXTERNAL = "pages", "external"
_RELATIONS = ("stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload", "manifest")
# Elements, the attribute that has their URL, and where their text is.
_SOURCES = (
    (
        'a[href]:not([href^="#"]), a[href^="#/"], a[href^="#!"]',
        "href",
        (":scope", "img::attr(alt)", "::attr(aria-label)", "::attr(title)"),
    ),
    ('area[href]:not([href^="#"])', "href", ("::attr(alt)",)),
    (", ".join(f'link[href][rel~="{name}" i]' for name in _RELATIONS), "href", ()),
    ("img[src], input[type=image][src]", "src", ("::attr(alt)",)),
    ("img[data-src]", "data-src", ("::attr(alt)",)),
    ("img[srcset], source[srcset]", "srcset", ("::attr(alt)",)),
    (
        ", ".join(f"{tag}[src]" for tag in ("script", "iframe", "frame", "embed", "video", "audio", "source", "track")),
        "src",
        (),
    ),
    ("video[poster]", "poster", ()),
    ("object[data]", "data", ()),
)
_CANDIDATE = r"(?:^|,)\s*([^\s,]\S*?)(?=,?\s|,?$)"
# With each of these the server gave the thing, whatever the crawl then made of it.
_ALIVE = frozenset(
    {"done", Reason.UNUSABLE_TYPE, Reason.TOO_LARGE, Reason.UNREADABLE, Reason.RULE_ERROR, Reason.RULE_TIMEOUT}
)
# Failures that say nothing about the link.
_UNTRIED = frozenset(
    {
        Reason.ROBOTS_UNREACHABLE,
        Reason.CHALLENGE,
        Reason.CRASHED_WORKER,
        Reason.OUT_OF_MEMORY,
        Reason.PATTERN_TIMEOUT,
        Reason.RENDER_TIMEOUT,
        Reason.RENDER_FAILED,
        "http_429",
    }
)
_REMEMBERED_URLS = 50_000


def site_pattern(start_urls: Sequence[str]) -> str:
    """Matches the URLs of these sites. Neither `www.` nor the scheme makes another site, but a port does."""
    sites = (origin_of(normalize(url) or url).partition("://")[2].removeprefix("www.") for url in start_urls)
    return rf"^https?://(?:www\.)?(?:{'|'.join(map(re.escape, dict.fromkeys(sites)))})/"


def link_tasks(task: dict[str, Any], site: str, *, external: bool) -> list[dict[str, Any]]:
    """`task` says where to start. Links are followed from the records, so that each record's URL is a request's."""
    follow: list[dict[str, Any]] = [{"field": "urls", "allow": [site]}]
    if external:
        follow.append({"field": "urls", "deny": [site], "task": _EXTERNAL})
    pages = task | {"task_id": _PAGES, "parse": [_rule(site, *each) for each in _SOURCES], "follow": follow}
    return [pages, {"task_id": _EXTERNAL}] if external else [pages]


def _rule(site: str, pattern: str, attribute: str, texts: Sequence[str]) -> dict[str, Any]:
    written = {"select": f"::attr({attribute})"}
    content = {
        # A redirect may end on another site, whose links are not ours to check.
        "own": {"response": "url", "regex": f"(?={site})(.)", "required": True},
        "urls": written | {"as": "url", "all": True} | ({"regex": _CANDIDATE} if attribute == "srcset" else {}),
        **({} if attribute == "srcset" else {"written": written | {"default": ""}}),
        **{f"text{n}": {"select": each, "default": ""} for n, each in enumerate(texts)},
    }
    return {"type": "css", "pattern": pattern, "content": content}


class DeadLinks:
    def __init__(self, source: Source, history: History, site: str) -> None:
        self._source, self._history = source, history
        self._is_own = re.compile(site).match
        self._tries_others = len(source.config.tasks) > 1
        self._fingerprints = Fingerprinter(source.config.dedup, source.identity_secrets)
        self._has_routes = source.config.tasks[0].has_routes
        self._verdict = lru_cache(_REMEMBERED_URLS)(self._look_up)
        self._starts = [self._requested(each.url) for each in source.config.tasks[0].starts]
        # Of the links met so far, each counted once a page: how many were tried, and why the others were not.
        self.checked = 0
        self.unchecked: Counter[str] = Counter()

    def moved_start(self) -> tuple[str, str] | None:
        """A start URL that redirects to another site, and where it ends."""
        for url in self._starts:
            end = self._end_of(url)
            if end is not None and not self._is_own(end.row.url):
                return url, end.row.url
        return None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for url in dict.fromkeys(self._starts):
            is_dead, reason = self._verdict(url)
            if is_dead:
                yield {"page": None, "url": self._history.shown(url), "text": None, "reason": reason}
        # A page's records are stored together.
        for page, records in groupby(iter_records(self._source.config, _PAGES), itemgetter("_url")):
            for url, text in self._links(page, records).items():
                is_dead, reason = self._verdict(url)
                if is_dead is None:
                    self.unchecked[reason] += 1
                    continue
                self.checked += 1
                if is_dead:
                    yield {"page": page, "url": url, "text": text, "reason": reason}

    def _look_up(self, url: str) -> tuple[bool | None, str]:
        """Whether it is dead, or None if that is not known; and the reason."""
        if normalize(url) is None:
            return True, Reason.BAD_URL.value
        if not (self._is_own(url) or self._tries_others):
            return None, Reason.OUT_OF_SCOPE.value
        end = self._end_of(url)
        if end is None:
            return None, "queued"
        if end.outcome in _ALIVE:
            # The server's answer says nothing about a page that only a script can show.
            return (None, HASH_ROUTE) if "#" in url and not self._has_routes else (False, end.outcome)
        return (end.status == "failed" and end.reason not in _UNTRIED) or None, end.outcome

    def _end_of(self, url: str) -> UrlHistory | None:
        task = _PAGES if self._is_own(url) else _EXTERNAL
        return self._history.end_of(self._fingerprints.of(task, url if self._has_routes else without_route(url)))

    def _links(self, page: str, records: Iterator[dict[str, Any]]) -> dict[str, str | None]:
        """Each URL once, with the first text that it was given."""
        links: dict[str, str | None] = {}
        for record in records:
            urls, written = list(map(self._requested, record["urls"])), record.get("written")
            if not urls and written and resolve_hrefs([written], page, "utf-8") == [Reason.BAD_URL]:
                urls = [written]
            text = next((value for name, value in record.items() if name.startswith("text") and value), None)
            for url in urls:
                links[url] = links.get(url) or text
        return links

    def _requested(self, url: str) -> str:
        """Without its fragment, unless that names a page."""
        plain = normalize(url) or url
        return plain + route_of(url) if self._is_own(plain) else plain
