"""Collects the requests that one page leads to, and accounts for those it drops."""

import re
from collections.abc import Container, Sequence
from typing import Any

import msgspec

from pdtbf.parse.document import Extraction, Record
from pdtbf.parse.links import INVALID, NOT_HTTP, LinkResolver
from pdtbf.parse.page import Page
from pdtbf.reasons import Reason
from pdtbf.request import PLAIN, Links, Options

MAX_LINKS_PER_PAGE = 100_000
_MAX_REPORTED_CHARS = 2000

Patterns = Sequence[re.Pattern[str]]


def encode_carry(carry: Record) -> bytes | None:
    return msgspec.json.encode(carry, order="sorted") if carry else None


class Outbox:
    __slots__ = ("_page", "_resolver", "_room", "carry", "result", "task_id", "task_ids")

    def __init__(
        self, page: Page, task_id: str, task_ids: Container[str], carry: Record, resolver: LinkResolver
    ) -> None:
        self.result = Extraction()
        self.task_id = task_id
        self.task_ids = task_ids
        # What earlier levels handed to this page.
        self.carry = carry
        self._page = page
        self._resolver = resolver
        self._room = MAX_LINKS_PER_PAGE

    def resolve(self, task: str, hrefs: list[str]) -> list[str]:
        """The distinct http(s) URLs among `hrefs`."""
        resolved = self._resolver.resolve(hrefs, self._page.base, self._page.encoding)
        urls: dict[str, Any] = dict.fromkeys(resolved)
        if NOT_HTTP in urls:
            del urls[NOT_HTTP]
            self.result.count(Reason.NOT_HTTP.value, resolved.count(NOT_HTTP))
        if INVALID in urls:
            del urls[INVALID]
            bad = dict.fromkeys(href for href, url in zip(hrefs, resolved, strict=True) if url == INVALID)
            self._skip(task, [href[:_MAX_REPORTED_CHARS] for href in bad], Reason.BAD_URL)
        return list(urls)

    def add(self, task: str, urls: list[str], options: Options, allow: Patterns = (), deny: Patterns = ()) -> None:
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
        if not urls:
            return
        self._room -= len(urls)
        links = self.result.links
        shared = None if options is PLAIN or options == PLAIN else options
        if links and links[-1].task == task and links[-1].options == shared:
            links[-1].urls.extend(urls)
        else:
            links.append(Links(task, urls, shared))

    def _skip(self, task: str, urls: list[str], reason: Reason) -> None:
        listed = urls[: MAX_LINKS_PER_PAGE - len(self.result.skipped)]
        self.result.skipped += [(task, url, reason) for url in listed]
        if len(listed) < len(urls):
            self.result.count(reason.value, len(urls) - len(listed))
