"""Finds out what kind of source an address is. The tests run in a fixed order, and the first match wins."""

import contextlib
import itertools

from pdtbf.base.urls import host_of, origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog.connectors import merchant_json, schema_org, shop_16688
from pdtbf.catalog.connectors.client import STRANGERS_REMEDY, Budget, Client
from pdtbf.catalog.connectors.dispatch import APIS, api_at
from pdtbf.catalog.connectors.pages import follow
from pdtbf.catalog.connectors.replies import json_of
from pdtbf.catalog.intake.messages import MAX_DETAIL_CHARS, Detection
from pdtbf.catalog.listings import Scan, ScanError, one_source
from pdtbf.catalog.platforms import platform_of, platform_origin, shop_code
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Kind, Outcome
from pdtbf.catalog.text import one_line
from pdtbf.net.exchange import Reply

BUDGET = Budget(reply_mb=16, source_mb=48, source_s=120, reply_remedy=STRANGERS_REMEDY, time_remedy=STRANGERS_REMEDY)
SAMPLE_SITEMAPS = 6
SAMPLE_PAGES = 8


def detect(settings: Settings, url: str) -> Detection:
    try:
        with Client(settings, BUDGET) as client, one_source():
            return _detect(client, url)
    except ScanError as error:
        return Detection(status="validation_failed", detail=one_line(str(error), MAX_DETAIL_CHARS), advice=error.advice)


def _detect(client: Client, url: str) -> Detection:
    origin, fetch, code = origin_of(url), client.settings.fetch, shop_code(url)
    if code and (platform_of(url) == Kind.LDXP or origin in fetch.ldxp_origins):
        return _found(Kind.LDXP, f"{platform_origin(url)}/shop/{code}", code, "It is scanned once it is approved.")
    if code and (platform_of(url) == Kind.SHOP_16688 or origin in fetch.origins_16688):
        scan = shop_16688.read(client, url)
        return _found_whole(scan, scan.url or url)
    # First, so that a site that cannot be reached is not taken for one that lacks each API.
    client.robots(origin)
    if kind := api_at(client, origin):
        return _found(kind, f"{origin}/", host_of(url), "Its API answers.")
    unasked = _forbidden_apis(client, origin)
    try:
        reply = client.get(url)
    except ScanError as error:
        if (line := client.forbidding_line(url)) in unasked:
            error.advice = f'The line "{line}" in its robots.txt forbids pdtbf to read that address.'
        raise
    if _is_feed(reply, url):
        # All of it is checked now: once approved, one bad item would hold up every publish.
        return _found_whole(merchant_json.scan_of_reply(reply, url, client.settings.allow_private), url)
    entries = schema_org.sitemap_entries(reply, url)
    if _leads_to_a_product(client, entries) if entries else any(schema_org.products_in(reply, url)):
        return _found(Kind.SCHEMA_ORG, url, host_of(url), "It has Product JSON-LD.")
    if not entries and _has_product_sitemap(client, origin):
        return _found(Kind.SCHEMA_ORG, f"{origin}/", host_of(url), "Its sitemap leads to Product JSON-LD.")
    if not unasked:
        return _found(Kind.OTHER, url, host_of(url), "It has no known API or feed, so it would need a crawl.")
    advice = " ".join(
        f'The line "{line}" in its robots.txt forbids asking whether it runs {" or ".join(names)}.'
        for line, names in unasked.items()
    )
    detail = f"{advice} If its owner agrees, record that when approving. Otherwise it would need a crawl."
    return _found(Kind.OTHER, url, host_of(url), detail).model_copy(update={"advice": advice})


def _forbidden_apis(client: Client, origin: str) -> dict[str, list[str]]:
    """The platforms by the line that forbids them. A line that matches a path of ours is safe to quote in a mail."""
    names: dict[str, list[str]] = {}
    for name, path, _ in APIS.values():
        if line := client.forbidding_line(origin + path):
            names.setdefault(line, []).append(name)
    return names


def _is_feed(reply: Reply, url: str) -> bool:
    try:
        feed = json_of(reply, url)
    except ScanError:
        if "json" in reply.headers.get("content-type", ""):
            raise
        return False
    items = feed.get("items") if isinstance(feed, dict) else feed
    return isinstance(items, list) and (not items or any(isinstance(each, dict) for each in items))


def _has_product_sitemap(client: Client, origin: str) -> bool:
    try:
        entries = schema_org.site_entries(client, origin)
        return entries is not None and _leads_to_a_product(client, entries)
    except ScanError as error:
        if error.outcome == Outcome.RATE_LIMITED:
            raise
        return False


def _leads_to_a_product(client: Client, entries: schema_org.Entries) -> bool:
    waiting, pages = entries
    for _ in range(SAMPLE_SITEMAPS):
        # From all over the list, because its first pages tend to be "About us" and the like.
        for page in itertools.islice(filter(client.allows, pages[:: len(pages) // SAMPLE_PAGES or 1]), SAMPLE_PAGES):
            with contextlib.suppress(ScanError):
                url, reply = follow(client, page)
                if any(schema_org.products_in(reply, url)):
                    return True
        if not waiting:
            break
        waiting.sort(key=lambda sitemap: "product" not in sitemap)
        more, pages = schema_org.pages_of_sitemap(client, waiting.pop(0))
        waiting += more
    return False


def _found_whole(scan: Scan, url: str) -> Detection:
    examples = "; ".join(listing.name[:100] for listing in scan.listings[:3])
    detail = counted(len(scan.listings), "listing") + (f", such as: {examples}" if examples else ".")
    return _found(scan.kind, url, scan.name, detail)


def _found(kind: Kind, url: str, name: str, detail: str) -> Detection:
    name, detail = one_line(name, 500), one_line(detail, MAX_DETAIL_CHARS)
    return Detection(status="pending_review", kind=kind, url=url, name=name, detail=detail)
