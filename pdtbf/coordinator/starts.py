"""A config's start URLs as links, in batches, so that millions of them never sit in memory together."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import islice

from pdtbf.base.reasons import Reason
from pdtbf.base.request import Links, Options
from pdtbf.base.urls import normalize, without_userinfo
from pdtbf.config.schema import Config, Task
from pdtbf.config.scope import MAX_URL_CHARS
from pdtbf.config.url_file import UrlRow, read_url_file, url_file_of
from pdtbf.dedup.fingerprint import Fingerprinter, derived
from pdtbf.parse import Rules
from pdtbf.parse.links import encode_carry
from pdtbf.parse.paginate import Paginator
from pdtbf.protocol.work import Link

BATCH_LINKS = 5000
_HASH_ROUTE = re.compile(r"#(?:!/?|/)[^/]")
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
        yield from map(row_linker(task, fingerprints), read_url_file(spec))


def row_linker(task: Task, fingerprints: Fingerprinter) -> Callable[[UrlRow], Link]:
    """What gives the request for a row of the task's list."""
    task_id, paginator = task.task_id, Paginator(task.paginate, ()) if task.paginate else None

    def link_of(row: UrlRow) -> Link:
        url, is_url, carry = row
        if not is_url or len(url) > MAX_URL_CHARS:
            url, reason = url[: MAX_URL_CHARS + 1], Reason.URL_TOO_LONG if is_url else Reason.BAD_URL
            return Link(derived(fingerprints.of(task_id, url), reason), task_id, url, None, reason)
        options = Options(carry=encode_carry(carry)) if carry else None
        if paginator is not None:
            [(_, [url], options)] = paginator.first_pages(Links(task_id, [url], options))
        return Link(fingerprints.of(task_id, url, options), task_id, url, options)

    return link_of


def hash_routes(task: Task) -> list[str]:
    """The start URLs that name a page by what follows their `#`, which no server is sent."""
    return [without_userinfo(start.url) for start in task.starts if _HASH_ROUTE.search(start.url)]
