"""Which URLs a crawl may visit. The master asks for every link, a worker for every redirect it follows."""

import re
from collections import Counter
from collections.abc import Container

from pdtbf.config.schema import Config, Scope, StartUrl
from pdtbf.reasons import Reason
from pdtbf.request import Options
from pdtbf.urls import host_of, normalize

MAX_URL_CHARS = 16_384
# A path that repeats a segment more often than this is a relative link feeding on itself.
MAX_SEGMENT_REPEATS = 8


def is_start(depth: int, options: Options | None) -> bool:
    """A start URL, or a hop of its redirects."""
    return depth == 0 and not (options is not None and options.same_depth)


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
        urls = [each.url if isinstance(each, StartUrl) else each for each in task.start_urls]
        urls += [entry.url for entry in task.follow if entry.url]
        urls += [*task.sitemaps, *([config.login.url] if config.login else [])]
        hosts.update(host_of(url) for url in map(normalize, urls) if url)
    return {host for host in hosts if "{" not in host}


class ChosenHosts:
    """The hosts that the user picked, as opposed to any that `*`, a link or a redirect lets in."""

    def __init__(self, config: Config) -> None:
        named = named_hosts(config)
        self._patterns = (named | set(map(www_twin, named)) | set(config.scope.hosts)) - {"*"}

    def __contains__(self, host: str) -> bool:
        return matches_host(self._patterns, host) is not None

    def is_related_to(self, domain: str) -> bool:
        """Whether the domain is one of them, or lies above or below one."""
        names = (pattern.removeprefix("*.").strip("[]") for pattern in self._patterns)
        return any(f".{name}".endswith(f".{domain}") or domain.endswith(f".{name}") for name in names)


class UrlFilter:
    """Every rule of scope that needs nothing but the URL."""

    def __init__(self, settings: Scope) -> None:
        self._allow = [re.compile(pattern).search for pattern in settings.allow]
        self._deny = [re.compile(pattern).search for pattern in settings.deny]

    def refusal(self, url: str, depth: int, options: Options | None) -> Reason | None:
        if len(url) > MAX_URL_CHARS:
            return Reason.URL_TOO_LONG
        if url.count("/") > MAX_SEGMENT_REPEATS + 2 and _repeats(url):
            return Reason.REPEATING_PATH
        if self._deny and any(search(url) for search in self._deny):
            return Reason.DENIED
        if self._allow and not any(search(url) for search in self._allow):
            # `allow` picks among links. It would be a trap if it also cut off the way to them.
            leads_the_way = options is not None and (options.sitemap or options.page is not None)
            if not leads_the_way and not is_start(depth, options):
                return Reason.NOT_ALLOWED
        return None


def _repeats(url: str) -> bool:
    segments = Counter(url.partition("?")[0].split("/")[3:])
    return any(count > MAX_SEGMENT_REPEATS for count in segments.values())
