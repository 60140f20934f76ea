"""Pages with Schema.org JSON-LD: one page, a sitemap's pages, or a whole site's by way of its sitemaps."""

import re
from collections import deque
from collections.abc import Iterator

from pdtbf.base.request import Links
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import host_of, origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Shelf, distinct
from pdtbf.catalog.connectors.json_ld import read_products
from pdtbf.catalog.connectors.pages import Faults, follow, visit
from pdtbf.catalog.connectors.replies import challenge, looks_like_challenge
from pdtbf.catalog.listings import Listing, PageError, Scan, ScanError
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.terms import Kind, Outcome
from pdtbf.net.exchange import Reply
from pdtbf.parse.charsets import Kind as MediaKind
from pdtbf.parse.charsets import read_content_type, to_utf8
from pdtbf.parse.page import Document, RuleError
from pdtbf.parse.sitemaps import read_sitemap

MAX_SITEMAPS = 1000
MAX_PAGES = 50_000
_DTD = re.compile(rb"<!(?:DOCTYPE|ENTITY)", re.I)
# Sitemap addresses, and page addresses.
Entries = tuple[list[str], list[str]]


def read(client: Client, url: str) -> Scan:
    origin, shelf, faults = origin_of(url), Shelf(), Faults(client, origin_of(url))
    pages = dict(_products_by_page(client, url, faults))
    skipped = sum(found.count(None) for found in pages.values())
    asked_as = {each.page: page for page, found in pages.items() for each in found if each}
    for listing in distinct([each for found in pages.values() for each in found if each]):
        # Before redirects, since that is the address which may fall silent.
        listing.page = asked_as[listing.page]
        shelf.put(listing)
    if not shelf.by_key:
        # Nothing in these pages could tell an empty shop from a redesign or a bot filter.
        raise faults.first or ScanError(
            Outcome.API_CHANGED, f"{redact_uri(url)} leads to no Product JSON-LD with a price and a currency"
        )
    note = f"skipped {counted(skipped, 'product')} with no name, price or single currency." if skipped else ""
    token = digest_token(Kind.SCHEMA_ORG, origin)
    scan = Scan(kind=Kind.SCHEMA_ORG, token=token, name=host_of(origin), url=origin, listings=shelf.listings, note=note)
    scan.silent_pages = {page for page, found in pages.items() if not found}
    faults.record_in(scan)
    return scan


def products_in(reply: Reply, url: str) -> list[Listing | None]:
    label = read_content_type(reply.headers.get("content-type", ""))[1]
    found = read_products(to_utf8(reply.body, MediaKind.HTML, label, url)[0], url)
    if not found and looks_like_challenge(reply):
        raise challenge(url)
    return found


def sitemap_links(reply: Reply, url: str) -> list[Links] | None:
    """None if it is no sitemap or feed. An empty body is none: it would pass for a list of nothing."""
    try:
        document = Document(url, reply.body, reply.headers.get("content-type", ""))
        return read_sitemap("", document).links if reply.body.strip() else None
    except RuleError:
        return None


def sitemap_entries(reply: Reply, url: str) -> Entries | None:
    """Those on the same origin."""
    if (groups := sitemap_links(reply, url)) is None:
        return None
    if _DTD.search(reply.body):
        raise ScanError(Outcome.PARSE_ERROR, f"{redact_uri(url)} declares a DTD or entities; a sitemap needs neither")
    entries: Entries = ([], [])
    for links in groups:
        addresses = entries[0] if links.options and links.options.sitemap else entries[1]
        addresses.extend(each for each in links.urls if origin_of(each) == origin_of(url))
    return entries


def site_entries(client: Client, origin: str) -> Entries | None:
    """From the sitemaps that robots.txt names, or else from /sitemap.xml."""
    robots = client.robots(origin)
    if named := [each for each in (robots.sitemaps if robots else ()) if each.startswith(f"{origin}/")]:
        return named, []
    url = f"{origin}/sitemap.xml"
    try:
        return _fetch_sitemap(client, url)
    except PageError:
        return None


def pages_of_sitemap(client: Client, url: str) -> Entries:
    if (entries := _fetch_sitemap(client, url)) is None:
        raise ScanError(Outcome.PARSE_ERROR, f"{redact_uri(url)} is named as a sitemap, and is none")
    return entries


def _fetch_sitemap(client: Client, url: str) -> Entries | None:
    url, reply = follow(client, url)
    if (entries := sitemap_entries(reply, url)) is None and looks_like_challenge(reply):
        raise challenge(url)
    return entries


def _products_by_page(client: Client, url: str, faults: Faults) -> Iterator[tuple[str, list[Listing | None]]]:
    origin = origin_of(url)
    is_root = url in (origin, f"{origin}/")
    entries = site_entries(client, origin) if is_root else None
    if entries is None:
        reply = client.get(url)
        if (entries := sitemap_entries(reply, url)) is None:
            yield url, products_in(reply, url)
            return
    has_products = False
    for page in all_pages(client, entries):
        with faults.of_page(page):
            url_now, answer, is_gone = visit(client, page)
            found = products_in(answer, url_now) if answer else []
            if any(found):
                has_products, faults.witness = True, url_now
            if not is_gone:
                yield page, found
    faults.check_shop()
    # A shop of one page may leave that page out of its sitemap.
    if is_root and not has_products:
        yield url, products_in(client.get(url), url)


def all_pages(client: Client, entries: Entries) -> list[str]:
    waiting, pages = deque(entries[0]), dict.fromkeys(entries[1])
    read_already: set[str] = set()
    while waiting and len(waiting) + len(read_already) <= MAX_SITEMAPS and len(pages) <= MAX_PAGES:
        if (sitemap := waiting.popleft()) not in read_already:
            read_already.add(sitemap)
            more, their_pages = pages_of_sitemap(client, sitemap)
            waiting += more
            pages |= dict.fromkeys(their_pages)
    if waiting or len(pages) > MAX_PAGES:
        limits = f"{MAX_SITEMAPS:,} sitemaps or {MAX_PAGES:,} pages"
        raise ScanError(Outcome.FAILED, f"it has over {limits}; name its products' sitemap, or write a crawl")
    return [page for page in pages if client.allows(page)]
