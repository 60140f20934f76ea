"""Fetches the pages that a sitemap or a link names. Most are no products, so one that says no fails no scan."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from pdtbf.base.urls import origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.replies import challenge, looks_like_challenge
from pdtbf.catalog.listings import PageError, Scan, ScanError
from pdtbf.catalog.terms import Outcome
from pdtbf.net.exchange import Reply

MAX_REDIRECTS = 5
# After so many faults in a row, it asks whether the shop still answers at all.
FAULTS_PER_CHECK = 5
# A cache may answer that for a shop that is down.
MAX_FAULTS_IN_A_ROW = 100


class Visit(NamedTuple):
    # After redirects.
    url: str
    reply: Reply | None
    # With no reply: the shop says that there is no such page. Any other refusal may hide a product.
    is_gone: bool = False


def follow(client: Client, url: str) -> tuple[str, Reply]:
    """Takes redirects within the site, each as a request of its own, so under robots.txt and the pace."""
    asked = [url]
    while True:
        try:
            return asked[-1], client.get(asked[-1])
        except PageError as error:
            target = error.location
            if not target or origin_of(target) != origin_of(url) or target in asked or len(asked) > MAX_REDIRECTS:
                raise
            asked.append(target)


def visit(client: Client, url: str) -> Visit:
    """Raises what may be about the whole site: an outage, a refusal, a rate limit, a challenge, or a spent budget."""
    try:
        return Visit(*follow(client, url))
    except PageError as error:
        if error.is_a_refusal:
            raise
        return Visit(url, None, error.outcome == Outcome.NOT_FOUND)


class Faults:
    """Tells a page's own outage or refusal from the shop's, by asking again for a page that worked."""

    def __init__(self, client: Client, origin: str) -> None:
        self._client = client
        # The latest page with a product, once there is one.
        self.witness = f"{origin}/"
        self.by_page: dict[str, ScanError] = {}
        self._in_a_row = 0

    @property
    def first(self) -> ScanError | None:
        return next(iter(self.by_page.values()), None)

    @contextlib.contextmanager
    def of_page(self, url: str) -> Iterator[None]:
        """Around the reading of one page. A fault of the whole shop comes out, and a challenge is always one."""
        try:
            yield
        except ScanError as error:
            if not error.is_a_refusal and error.outcome != Outcome.NETWORK_ERROR:
                raise
            self.by_page[url] = error
            self._in_a_row += 1
            if self._in_a_row >= MAX_FAULTS_IN_A_ROW and not error.is_a_refusal:
                raise
            if self._in_a_row % FAULTS_PER_CHECK == 0:
                self.check_shop()
        else:
            self._in_a_row = 0
            self.by_page.pop(url, None)

    def check_shop(self) -> None:
        """If the last page had a fault, raises unless the shop still answers."""
        if self._in_a_row and (reply := visit(self._client, self.witness).reply) and looks_like_challenge(reply):
            raise challenge(self.witness)

    def record_in(self, scan: Scan) -> None:
        if self.by_page:
            scan.outcome = Outcome.PARTIAL_SUCCESS
            scan.note = f"could not read {counted(len(self.by_page), 'page')} ({self.first}). {scan.note}".strip()
            scan.silent_pages |= self.by_page.keys()
