"""A config's start URLs as links, in batches, so that millions of them never sit in memory together."""

import os
import re
from collections.abc import Iterator
from itertools import islice

from pdtbf.base.log import say
from pdtbf.base.reasons import Reason
from pdtbf.base.request import Links, Options
from pdtbf.base.urls import normalize, without_userinfo
from pdtbf.config.schema import Config, Task
from pdtbf.config.scope import MAX_URL_CHARS
from pdtbf.config.url_file import ListRow, UrlList, url_file_of
from pdtbf.config.url_layout import route_in
from pdtbf.dedup.fingerprint import Fingerprinter, derived
from pdtbf.parse import Rules
from pdtbf.parse.links import encode_carry
from pdtbf.parse.paginate import Paginator
from pdtbf.protocol.work import Link

BATCH_LINKS = 5000
_HASH_ROUTE = re.compile(r"#(?:!/?|/)[^/]")
_ROUTE_LEFT_OUT = (
    "The list has URLs with a route such as {route}, which is for the page's script and was left out. "
    "To crawl those pages, use --render or `render: true`."
)
_SITEMAP = Options(sitemap=True)


def start_batches(config: Config, rules: Rules, secrets: dict[str, str] | None = None) -> Iterator[list[Link]]:
    """`secrets` count by name in fingerprints."""
    fingerprints = Fingerprinter(config.dedup, secrets)
    for task in config.tasks:
        for links in (_in_config(task, rules, fingerprints), _in_file(task, fingerprints)):
            while batch := list(islice(links, BATCH_LINKS)):
                yield batch


def start_files_stamp(config: Config) -> str:
    """Changes when a `start_urls_file` does. Empty if there is none."""
    stamps = []
    for spec in filter(None, map(url_file_of, config.tasks)):
        try:
            stat = os.stat(spec.path)
        except OSError:
            stamps.append("missing")
        else:
            stamps.append(f"{stat.st_size}:{stat.st_mtime_ns}")
    return " ".join(stamps)


def _in_config(task: Task, rules: Rules, fingerprints: Fingerprinter) -> Iterator[Link]:
    sitemaps = Links(task.task_id, [url for url in map(normalize, task.sitemaps) if url], _SITEMAP)
    for task_id, urls, options in (*rules.start_links(task.task_id), sitemaps):
        for url in urls:
            yield Link(fingerprints.of(task_id, url, options), task_id, url, options)


def _in_file(task: Task, fingerprints: Fingerprinter) -> Iterator[Link]:
    if (spec := url_file_of(task)) is not None:
        yield from (link for _, link in listed_links(task, UrlList(spec), fingerprints))


def listed_links(task: Task, urls: UrlList, fingerprints: Fingerprinter) -> Iterator[tuple[ListRow, Link]]:
    """Each row of the task's list, with its request."""
    task_id, paginator = task.task_id, Paginator(task.paginate, ()) if task.paginate else None
    has_routes, has_warned = task.has_routes, False
    for row in urls:
        url, is_url, carry = urls.as_start(row)
        if is_url and (route := route_in(row.written)):
            if has_routes:
                url += route
            elif not has_warned:
                has_warned = True
                say(_ROUTE_LEFT_OUT.format(route=route[:200]), level="warning")
        if not is_url or len(url) > MAX_URL_CHARS:
            url, reason = url[: MAX_URL_CHARS + 1], Reason.URL_TOO_LONG if is_url else Reason.BAD_URL
            yield row, Link(derived(fingerprints.of(task_id, url), reason), task_id, url, None, reason)
            continue
        options = Options(carry=encode_carry(carry)) if carry else None
        if paginator is not None:
            [(_, [url], options)] = paginator.first_pages(Links(task_id, [url], options))
        yield row, Link(fingerprints.of(task_id, url, options), task_id, url, options)


def hash_routes(task: Task) -> list[str]:
    """The start URLs that name a page by what follows their `#`, which no server is sent."""
    if task.has_routes:
        return []
    return [without_userinfo(start.url) for start in task.starts if _HASH_ROUTE.search(start.url)]
