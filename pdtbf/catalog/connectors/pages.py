"""Fetches the pages that a sitemap or a link names. Most are no products, so one that says no fails no scan."""

from typing import NamedTuple

from pdtbf.base.urls import origin_of
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.listings import PageError
from pdtbf.catalog.terms import Outcome
from pdtbf.net.exchange import Reply

MAX_REDIRECTS = 5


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
    """Raises only what is about the whole site: an outage, a rate limit, a challenge, or the end of the budget."""
    try:
        return Visit(*follow(client, url))
    except PageError as error:
        return Visit(url, None, error.outcome == Outcome.NOT_FOUND)
