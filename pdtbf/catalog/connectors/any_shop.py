"""A shop with no API or feed: its pages are found by sitemaps or else by links, and read as `type: product` does."""

import heapq
import itertools
import re
from collections import Counter
from collections.abc import Iterable

from pdtbf.base.request import PLAIN
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import host_of, origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog.connectors import schema_org
from pdtbf.catalog.connectors.caveats import is_second_hand, is_yet_to_come
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Shelf, as_amount, distinct, stock_of_word
from pdtbf.catalog.connectors.pages import Faults, follow, visit
from pdtbf.catalog.connectors.replies import challenge, looks_like_challenge
from pdtbf.catalog.listings import SECOND_HAND, Listing, PageError, Scan, ScanError
from pdtbf.catalog.money import currencies
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.terms import Kind, Outcome, Stock
from pdtbf.net.exchange import Reply
from pdtbf.parse.directives import RobotsTags, canonical_of
from pdtbf.parse.links import MAX_LINKS_PER_PAGE, resolve_hrefs
from pdtbf.parse.page import Document, Page, RuleError
from pdtbf.parse.product import evidence_of_product, findings_of
from pdtbf.parse.product.evidence import Evidence

MAX_PAGES = 5000
MAX_DEPTH = 50
# Of one path, counting only those that show no product: filters and sort orders multiply without end.
MAX_QUERIES = 200
MAX_WAITING = 50_000
# It ends by itself after this share of the source's time, so that a large shop is read in part and not refused.
TIME_SHARE = 0.8
_TILL = r"(?:cart|basket|checkout|account|wishlist|compare)"
_ACT = r"(?:add|buy|change|update|remove|delete|clear)"
# Links that act rather than show, and files. Shops sell baskets and carts too, so such a word alone is not enough.
_NO_PRODUCT = re.compile(
    r"^(?:/[a-z]{2}(?:[-_][a-z]{2})?)?/(?:(?:checkout|(?:my-)?account)(?:[/?]|$)|(?:cart|wishlist|compare)/?(?:\?|$))"
    rf"|[/=]{_TILL}(?:\.php|\.aspx|/\d+:\d|(?:[/?&.].{{0,80}})?[/?&=]{_ACT}(?![a-z-]))"
    r"|[/=](?:(?:log|sign)[-_]?(?:in|out)|wp-admin|wp-login)(?:\.php|\.html?|\.aspx)?(?:[/?&]|$)"
    r"|add[-_]?to[-_]?(?:cart|basket|wishlist)|[?&]action=(?:add|buy|remove|delete)"
    r"|\.(?:jpe?g|png|gif|webp|avif|svg|ico|pdf|zip|gz|mp[34]|webm|css|js|docx?|xlsx?|exe|dmg)(?:\?|$)",
    re.I,
)


def read(client: Client, url: str) -> Scan:
    origin = origin_of(url)
    faults = Faults(client, origin)
    crawl = _Crawl(client, origin, faults)
    crawl.run(sorted(_sitemap_pages(client, origin), key=lambda page: "product" not in page), by_links=False)
    if by_links := not crawl.listings:
        crawl = _Crawl(client, origin, faults)
        crawl.start_at(url)
    shelf = Shelf()
    for listing in distinct(crawl.listings):
        listing.page = crawl.asked_as[listing.page]
        shelf.put(listing)
    notes = [f"skipped {counted(crawl.skipped, 'product')} with no name, price or currency."] if crawl.skipped else []
    if not shelf.by_key:
        raise faults.first or ScanError(
            Outcome.API_CHANGED,
            f"{redact_uri(url)} leads to no product with a price and a currency in {counted(crawl.asked, 'page')}; "
            "write a crawl for it, with `render` if scripts draw its pages, or `currency` if they name none",
        )
    token = digest_token(Kind.CRAWL, origin)
    scan = Scan(kind=Kind.CRAWL, token=token, name=host_of(origin), url=origin, listings=shelf.listings)
    # A page of links hides more than its own product.
    if by_links and faults.by_page:
        crawl.shortfall = crawl.shortfall or "its crawl may have missed links"
    if crawl.shortfall:
        scan.outcome, scan.is_partial = Outcome.PARTIAL_SUCCESS, True
        notes.insert(0, f"{crawl.shortfall}; items known before keep their last price.")
    scan.silent_pages, scan.note = crawl.silent, " ".join(notes)
    faults.record_in(scan)
    return scan


def _sitemap_pages(client: Client, origin: str) -> list[str]:
    try:
        entries = schema_org.site_entries(client, origin)
        return schema_org.all_pages(client, entries) if entries else []
    except ScanError as error:
        if not (error.is_lasting or isinstance(error, PageError)):
            raise
        return []


class _Crawl:
    def __init__(self, client: Client, origin: str, faults: Faults) -> None:
        self._client = client
        self._faults = faults
        self._origin = origin
        self._tags = RobotsTags(client.settings.fetch.user_agent)
        # Addresses with no query come first, and then the shallowest.
        self._waiting: list[tuple[bool, int, int, str]] = []
        self._seen: set[str] = set()
        self._done: set[str] = set()
        self._barren_queries: Counter[str] = Counter()
        self.listings: list[Listing] = []
        # Each product page's address before redirects, since that is the one which may fall silent.
        self.asked_as: dict[str | None, str] = {}
        self.silent: set[str] = set()
        self.asked = self.skipped = 0
        # Why it may have missed products, if it may.
        self.shortfall = ""

    def start_at(self, url: str) -> None:
        """The shop's own address must answer: its refusal says more than "no products" would."""
        self._seen.add(url)
        self.asked += 1
        self._read(url, *follow(self._client, url), links_at=1)
        self.run([f"{self._origin}/"], by_links=True)

    def run(self, urls: Iterable[str], *, by_links: bool) -> None:
        self._add(urls, 0)
        while self._waiting:
            _, depth, _, url = heapq.heappop(self._waiting)
            if url in self._done or not self._client.allows(url):
                continue
            if "?" in url and self._barren_queries[url.partition("?")[0]] >= MAX_QUERIES:
                self.shortfall = f"its crawl stopped at {MAX_QUERIES} queries of {url.partition('?')[0]}"
                continue
            if self.asked >= MAX_PAGES or self._client.share_of_time_used > TIME_SHARE:
                self.shortfall = f"its crawl stopped at its limit of pages or time, after {counted(self.asked, 'page')}"
                return
            self.asked += 1
            with self._faults.of_page(url):
                found = visit(self._client, url)
                if found.reply:
                    self._read(url, found.url, found.reply, depth + 1 if by_links else None)
                elif not found.is_gone:
                    self.silent.add(url)
        self._faults.check_shop()

    def _add(self, urls: Iterable[str], depth: int) -> None:
        for url in urls:
            if url in self._seen or not url.startswith(f"{self._origin}/"):
                continue
            if _NO_PRODUCT.search(url.removeprefix(self._origin)):
                continue
            if depth > MAX_DEPTH or len(self._seen) >= MAX_WAITING:
                self.shortfall = f"its crawl stopped at {MAX_DEPTH} links deep, or at {MAX_WAITING:,} addresses"
                return
            self._seen.add(url)
            heapq.heappush(self._waiting, ("?" in url, depth, len(self._seen), url))

    def _read(self, asked_as: str, url: str, reply: Reply, links_at: int | None) -> None:
        """`links_at` is the depth of the page's links, if they are to be followed."""
        if url in self._done:
            if url in self.silent:
                self.silent.add(asked_as)
            return
        self._done.add(url)
        try:
            page = Page(Document(url, reply.body, reply.headers.get("content-type", ""), headers=reply.headers))
            evidence = evidence_of_product(page)
            listing = _listing(evidence, page) if evidence else None
            if links_at is not None:
                self._add(self._links(page), links_at)
        except RuleError:
            evidence = listing = None
        if listing:
            self.listings.append(listing)
            self.asked_as[url], self._faults.witness = asked_as, url
            return
        if looks_like_challenge(reply):
            raise challenge(url)
        self.skipped += evidence is not None
        self.silent |= {url, asked_as}
        self._barren_queries[asked_as.partition("?")[0]] += "?" in asked_as

    def _links(self, page: Page) -> list[str]:
        nofollow = self._tags.read(page)[1] or ()
        anchors = itertools.islice(page.root.find_all("a", "href") if page.root else (), MAX_LINKS_PER_PAGE)
        hrefs = [href for anchor in anchors if (href := anchor.attribute("href") or "") not in nofollow]
        return resolve_hrefs(hrefs, page.base, page.encoding)


def _listing(evidence: Evidence, page: Page) -> Listing | None:
    values = {name: each.value for name, each in (findings_of(evidence) or {}).items()}
    price, currency = as_amount(values.get("price")), str(values.get("currency"))
    if not values.get("name") or price is None or currency not in currencies():
        return None
    canonical = canonical_of(page, PLAIN)
    url = canonical if canonical and origin_of(canonical) == origin_of(page.url) else page.url
    stock = stock_of_word(str(values.get("availability"))) or Stock.UNKNOWN
    if stock == Stock.IN_STOCK and is_yet_to_come(evidence):
        stock = Stock.UNKNOWN
    return Listing(
        key=next((f"{each}:{values[each]}" for each in ("sku", "gtin") if each in values), f"url:{url}"),
        name=str(values["name"]),
        url=url,
        page=page.url,
        price=price,
        currency=currency,
        stock=stock,
        category=SECOND_HAND if is_second_hand(evidence) else "",
        description=str(values.get("description", "")),
    )
