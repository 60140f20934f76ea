"""Tries a source as the publisher would read it, so that what is approved can be published. It stores nothing."""

import threading

from pdtbf.catalog.connectors.client import Budget, Client
from pdtbf.catalog.connectors.dispatch import read_source
from pdtbf.catalog.listings import Scan
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.sources import Source
from pdtbf.catalog.terms import Kind


def try_source(
    settings: Settings,
    kind: Kind,
    url: str,
    *,
    ignores_robots: bool = False,
    budget: Budget | None = None,
    stop: threading.Event | None = None,
) -> Scan:
    """Raises ScanError. It contacts the shop, so the API process must not call it. It needs no database.

    A shop of kind `other` is crawled, and its scan's kind is `crawl`; the application keeps the kind `other`.
    With `ignores_robots` it may turn out to have an API that robots.txt kept the detector from asking. Then the
    scan has that API's kind, which the application should take.

    The default budget is the publisher's. A crawl that nears the end of its time gives a partial scan.
    """
    with Client(settings, budget, stop) as client:
        scan = read_source(Source(kind, url, ignores_robots=ignores_robots), client, None, rescan=True)
    normalise(scan, settings.allow_private)
    return scan
