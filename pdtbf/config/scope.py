"""Which URLs a crawl may visit, which hosts the user chose, and the limits that apply to each."""

from collections import Counter
from collections.abc import Container, Mapping
from functools import lru_cache
from typing import NamedTuple

from pdtbf.base.reasons import Reason
from pdtbf.base.request import Options, is_start
from pdtbf.base.urls import host_of, normalize, origin_of
from pdtbf.config.patterns import Pattern, PatternTimeout
from pdtbf.config.schema import Config, Politeness

MAX_URL_CHARS = 16_384
# A path that repeats a segment more often than this is a relative link feeding on itself.
MAX_SEGMENT_REPEATS = 8
_MEMO_ORIGINS = 100_000


def matches_host(patterns: Container[str], host: str) -> str | None:
    """The most specific of `patterns` that covers the host: itself, `*.` and a suffix, or `*`."""
    if host in patterns:
        return host
    suffix = host
    while suffix:
        if f"*.{suffix}" in patterns:
            return f"*.{suffix}"
        suffix = suffix.partition(".")[2]
    return "*" if "*" in patterns else None


def www_twin(host: str) -> str:
    return host[4:] if host.startswith("www.") else f"www.{host}"


def named_hosts(config: Config) -> set[str]:
    """The hosts that the config spells out, which may have private addresses."""
    hosts = {host for host in (*config.scope.hosts, *config.politeness.hosts) if "*" not in host}
    for task in config.tasks:
        urls = [start.url for start in task.starts]
        urls += [entry.url for entry in task.follow if entry.url]
        urls += [*task.sitemaps, *([config.login.url] if config.login else [])]
        hosts.update(host_of(url) for url in map(normalize, urls) if url)
    return {host for host in hosts if "{" not in host}


class ChosenHosts:
    """The hosts that the user picked, as opposed to any that `*`, a link or a redirect lets in."""

    def __init__(self, config: Config) -> None:
        named = named_hosts(config)
        self._patterns = (named | set(map(www_twin, named)) | set(config.scope.hosts)) - {"*"}

    def __contains__(self, host: object) -> bool:
        return matches_host(self._patterns, str(host)) is not None

    def is_related_to(self, domain: str) -> bool:
        """Whether the domain is one of them, or lies above or below one."""
        names = (pattern.removeprefix("*.").strip("[]") for pattern in self._patterns)
        return any(f".{name}".endswith(f".{domain}") or domain.endswith(f".{name}") for name in names)


class CrawlScope:
    """The admission check, for the master, for redirects, for `try` and for `why`."""

    def __init__(self, config: Config, start_hosts: Mapping[str, bool] | None = None) -> None:
        """`start_hosts` says of each whether the user wrote it, rather than a start URL's redirect."""
        scope = config.scope
        self._patterns = frozenset(scope.hosts)
        self._allow = [Pattern(each, ("scope", "allow", n)).search for n, each in enumerate(scope.allow)]
        self._deny = [Pattern(each, ("scope", "deny", n)).search for n, each in enumerate(scope.deny)]
        self._max_depth = scope.max_depth
        self._timeout = ""
        self.start_hosts = dict(start_hosts or {})
        self._covers = lru_cache(_MEMO_ORIGINS)(self._is_in_scope)

    def add_start_host(self, host: str, *, named: bool) -> bool:
        """Returns whether that is news. With `scope.hosts`, only those are in scope."""
        if self.start_hosts.get(host, -1) >= named or (self._patterns and not named):
            return False
        self.start_hosts[host] = named
        self._covers.cache_clear()
        return True

    def refusal(self, url: str, depth: int, options: Options | None) -> Reason | None:
        if options is not None and options.file:
            return self.refusal_on_its_host(url, depth, options)
        if not self._covers(origin_of(url)):
            return Reason.OUT_OF_SCOPE
        is_too_deep = self._max_depth is not None and depth > self._max_depth
        return self.refusal_on_its_host(url, depth, options) or (Reason.TOO_DEEP if is_too_deep else None)

    def refusal_on_its_host(self, url: str, depth: int, options: Options | None) -> Reason | None:
        """Enough for a redirect within an origin, which changes neither host nor depth."""
        if len(url) > MAX_URL_CHARS:
            return Reason.URL_TOO_LONG
        if options is not None and options.file:
            # Scope chooses pages. A page's files are wanted wherever they are.
            return None
        if url.count("/") > MAX_SEGMENT_REPEATS + 2 and _repeats(url):
            return Reason.REPEATING_PATH
        try:
            if self._deny and any(search(url) for search in self._deny):
                return Reason.DENIED
            # `allow` picks among links. It would be a trap if it also cut off the way to them.
            leads_the_way = options is not None and (options.sitemap or options.page is not None)
            if self._allow and not leads_the_way and not is_start(depth, options):
                return None if any(search(url) for search in self._allow) else Reason.NOT_ALLOWED
        except PatternTimeout as error:
            self._timeout = str(error)
            return Reason.PATTERN_TIMEOUT
        return None

    def detail_of(self, reason: str) -> str:
        """For the refusal that it has just given."""
        return self._timeout if reason is Reason.PATTERN_TIMEOUT else ""

    def _is_in_scope(self, origin: str) -> bool:
        host = host_of(origin)
        if self._patterns:
            return matches_host(self._patterns, host) is not None
        return host in self.start_hosts or www_twin(host) in self.start_hosts


def _repeats(url: str) -> bool:
    segments = Counter(url.partition("?")[0].split("/")[3:])
    return any(count > MAX_SEGMENT_REPEATS for count in segments.values())


class Limits(NamedTuple):
    per_host: int
    delay_s: float
    robots: bool


def limits_for(settings: Politeness, host: str) -> Limits:
    """The crawl's settings, with the host's overrides applied."""
    if not (settings.hosts and (pattern := matches_host(settings.hosts, host))):
        return Limits(settings.per_host, settings.delay_s, settings.robots)
    own = settings.hosts[pattern]
    return Limits(*(getattr(settings if getattr(own, name) is None else own, name) for name in Limits._fields))
