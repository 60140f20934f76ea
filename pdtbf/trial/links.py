"""Which of a page's links a crawl would keep, and why it would drop the others."""

from collections.abc import Iterator, Mapping

from pdtbf.auth.matches import Expiry, is_logout
from pdtbf.config.schema import Config
from pdtbf.fetch.robots import Robots
from pdtbf.monitor.advice import advice_for
from pdtbf.parse.document import Extraction
from pdtbf.reasons import Reason
from pdtbf.request import PLAIN, Options
from pdtbf.scope import UrlFilter, matches_host, www_twin
from pdtbf.trial.wording import listing
from pdtbf.urls import host_of, origin_of
from pdtbf.wording import counted


class LinkJudge:
    """Judges as if the page were a start URL, so a link's depth is the least that it could be."""

    def __init__(self, config: Config, start_hosts: set[str], robots: Mapping[str, Robots | None]) -> None:
        self._hosts = set(config.scope.hosts) or start_hosts | set(map(www_twin, start_hosts))
        self._filter = UrlFilter(config.scope)
        self._max_depth = config.scope.max_depth
        self._expiry = Expiry(config) if config.login else None
        self._robots = robots

    def lines(self, found: Extraction, *, whole: bool) -> Iterator[str]:
        kept: dict[str, str] = {}
        dropped: dict[str, dict[str, None]] = {}
        for _, url, skip in found.skipped:
            dropped.setdefault(skip, {})[url] = None
        for links in found.links:
            options = links.options or PLAIN
            for url in links.urls:
                if reason := self._refusal(url, options):
                    dropped.setdefault(reason, {})[url] = None
                else:
                    kept[f"{_request(url, options)} -> {links.task}"] = origin_of(url)
        yield f"Links kept: {len(kept):,}"
        yield from listing(list(kept), 2, whole=whole)
        if unread := set(kept.values()) - set(self._robots):
            yield f"  (robots.txt was not read for {counted(len(unread), 'site')} among these)"
        not_http = found.counts.get(Reason.NOT_HTTP, 0)
        yield f"Links dropped: {sum(map(len, dropped.values())) + not_http:,}"
        for name, urls in dropped.items():
            yield _heading(name, len(urls))
            yield from listing(list(urls), 4, whole=whole)
        if not_http:
            yield _heading(Reason.NOT_HTTP, not_http)

    def _refusal(self, url: str, options: Options) -> Reason | None:
        depth = 0 if options.same_depth else 1
        if matches_host(self._hosts, host_of(url)) is None:
            return Reason.OUT_OF_SCOPE
        if reason := self._filter.refusal(url, depth, options):
            return reason
        if self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP
        if (robots := self._robots.get(origin_of(url))) is not None and not robots.allows(url):
            return Reason.ROBOTS
        if self._expiry is not None and (self._expiry.is_login_page(url) or is_logout(url)):
            return Reason.LOGIN_PAGE
        return None


def _request(url: str, options: Options) -> str:
    # A body may hold a secret, so only its size is shown.
    body = f" ({counted(len(options.body), 'byte')})" if options.body else ""
    return url if options.method == "GET" else f"{options.method} {url}{body}"


def _heading(reason: str, count: int) -> str:
    advice = advice_for(reason)
    return f"  {reason} ({count:,})" + (f": {advice.meaning}" if advice else "")
