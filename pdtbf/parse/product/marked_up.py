"""The page's own product among its structured data, which often describes others too."""

import html
import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import Any

from pdtbf.base.urls import normalize
from pdtbf.parse.automatic import Finding
from pdtbf.parse.offers import PRODUCT_TYPES, Offer, OfferReader, comparable, term_of
from pdtbf.parse.page import Page
from pdtbf.parse.product.view import Node, fit_in_title, words_of
from pdtbf.parse.structured import SYNTAX_NAMES, StructuredItem, extract_items, listed

# These are products only when they are offered.
_GOODS = frozenset({"book", "car", "vehicle", "motorcycle", "videogame", "softwareapplication", "musicalbum", "drug"})
# The properties through which a page's own product is reached. Lists, reviews and related products use others.
_WAYS_IN = ("mainEntity", "about", "object", "itemOffered", "mainContentOfPage")
_OF_NO_USE = frozenset(
    {"reviews", "reviewbody", "rating", "reviewrating", "aggregaterating", "comment", "articlebody", "text", "seller"}
    | {"breadcrumb", "breadcrumblist", "itemlistelement", "isrelatedto", "issimilarto", "additionalproperty"}
    | {"sitenavigationelement", "wpheader", "wpfooter", "wpsidebar", "postaladdress", "searchaction", "author"}
)
OPEN_GRAPH = SYNTAX_NAMES["opengraph"]
_ARTICLES = ("article", "newsarticle", "blogposting", "review")
_LONE_PRICE = "[itemprop=price], [property=price], [property='schema:price'], [property='v:price']"
_SAME = 0.6
_SEPARATOR = re.compile(r" [|–—―·•»:-]+ ")


def source_of(item: StructuredItem) -> str:
    return SYNTAX_NAMES.get(item.get("@source", ""), "structured data")


def strings_in(value: Any, keys: tuple[str, ...] = ("name", "value")) -> Iterator[str]:
    """A property may be repeated, or be an object with a name, and its text may be escaped once too often."""
    for each in listed(value):
        if isinstance(each, dict):
            each = next(filter(None, map(each.get, keys)), None)
        if isinstance(each, str | int) and not isinstance(each, bool) and (text := html.unescape(str(each)).strip()):
            yield text


class MarkedUp:
    def __init__(self, page: Page, root: Node) -> None:
        page_title = " ".join(title.text.split()) if (title := root.select_one("title")) else ""
        headings = [text for node in root.select("h1")[:10] if (text := node.text.strip())]
        self._page = page
        items = extract_items(page.root, page.base, page.reading, _OF_NO_USE)
        self.open_graph = next((item for item in items if item.get("@source") == "opengraph"), {})
        self.types = {term_of(name) for item in items for name in strings_in(item.get("@type"))}
        self.titles = [*strings_in(self.open_graph.get("title")), page_title, _SEPARATOR.split(page_title)[0]]
        self._headings = [words_of(each) for each in (*headings, *self.titles)]
        self._fits: dict[str, float] = {}
        self._has_heading = bool(headings)
        self._reader = OfferReader(items, self.amount, date.today())
        found = [each for item in items for each in self._products_in(item)]
        self.lists_others = len({next(strings_in(each.get("name")), "") for each in found}) > 1
        self._found, self._root = found, root
        self._shown_price: float | None = None
        self._loose = [item for item in items if term_of(item.get("@type")) in ("offer", "aggregateoffer")]
        self._take(self._own(found))

    def _take(self, products: list[StructuredItem]) -> None:
        # Every description of the page's product: one in each syntax, or one for each variant.
        self.products = products
        self.variants = [
            variant | {"@source": product["@source"]}
            for product in self.products
            for variant in self._reader.nodes(product.get("hasVariant"))
        ]
        # The only one, or the one that the page asks for or shows.
        self.variant = self.variants[0] if len(self.variants) == 1 else {}
        self.names = list(dict.fromkeys(filter(None, map(self.name_of, self.products))))
        # Each syntax's comparable offers.
        self.offers = [(source, offers) for source, offers in self._offers() if offers]

    def recognize_by(self, price: float) -> None:
        """A page's only product may have a name for machines that is unlike its heading."""
        if not self.products and not self.lists_others:
            offers = (offer for each in self._found for offer in self._reader.offers_of(each))
            if any(offer.price and float(offer.price) == price for offer in offers):
                self._take(self._found)
        # It may also open on a variant that is sold out, and so not among its comparable offers.
        elif self.offers and all(float(each.price or 0) != price for _, offers in self.offers for each in offers):
            self._shown_price = price
            self._take(self.products)

    def values(self, *names: str) -> Iterator[Finding]:
        for item in (self.variant, *self.products, self.open_graph):
            yield from (Finding(value, source_of(item)) for name in names for value in strings_in(item.get(name)))

    def shared_by_offers(self, *names: str) -> Iterator[Finding]:
        for source, offers in self.offers:
            for name in names:
                if len(values := {value for offer in offers for value in strings_in(offer.item.get(name))}) == 1:
                    yield Finding(values.pop(), source)

    @property
    def says_product(self) -> bool:
        return any(
            "product" in each.lower() and "group" not in each for each in strings_in(self.open_graph.get("type"))
        )

    @property
    def is_an_article(self) -> bool:
        return not self.types.isdisjoint(_ARTICLES)

    @property
    def may_be_an_article(self) -> bool:
        """Blogging software tells Open Graph so of every page, a shop's included."""
        return self.is_an_article or self.open_graph.get("type") == "article"

    def amount(self, value: Any) -> Decimal | None:
        """Shops write 0 for a price that they do not tell."""
        first = next(iter(listed(value)), None)
        if first is None or isinstance(first, bool):
            return None
        number = self._page.reading.number(first, "price", None, self._page.language, True)
        return Decimal(str(number)) if number and number > 0 else None

    def name_of(self, product: StructuredItem) -> str:
        """Sloppy microdata gives a product the names of its brand and its neighbours too."""
        return max(strings_in(product.get("name")), key=self.fit, default="")

    def _offers(self) -> Iterator[tuple[str, list[Offer]]]:
        for source in ("json-ld", "microdata"):
            owners = [each for each in (*self.products, *self.variants) if each["@source"] == source]
            # A price may stand on the product itself, or an offer beside it.
            strays = [*owners, *(each for each in self._loose if each["@source"] == source and len(self._loose) == 1)]
            offers = self._asked_for([(owner, offer) for owner in owners for offer in self._reader.offers_of(owner)])
            offers = offers or self._reader.offers_of(
                {"offers": [each for each in strays if "price" in each or "lowPrice" in each or "availability" in each]}
            )
            if offers:
                yield SYNTAX_NAMES[source], comparable(offers)

        def first(*names: str) -> Any:
            return next(
                filter(None, (self.open_graph.get(lead + name) for name in names for lead in ("product:", ""))), None
            )

        offer = {
            "price": first("sale_price:amount", "price:amount"),
            "priceCurrency": first("price:currency", "sale_price:currency"),
            "availability": first("availability"),
        }
        if any(offer.values()):
            yield OPEN_GRAPH, self._reader.offers_of({"offers": offer})
        elif not self._found and not self._loose and len(prices := self._root.select(_LONE_PRICE)) == 1:
            # It is RDFa, or a redesign has lost the item around it.
            yield "microdata", self._reader.offers_of({"offers": {"price": prices[0].attr("content")}})

    def _asked_for(self, offers: list[tuple[StructuredItem, Offer]]) -> list[Offer]:
        """Where each variant has a URL, and the page asks for one or shows its price, the others do not count."""
        urls = [offer.item.get("url") or owner.get("url") for owner, offer in offers]
        if len(offers) > 1 and all(urls):
            here = [pair for pair, url in zip(offers, urls, strict=True) if self._is_here(url)]
            here = here or [
                pair for pair in offers if pair[1].is_new and float(pair[1].price or 0) == self._shown_price
            ]
            if len(here) == 1:
                [(owner, offer)] = offers = here
                self.variant = self.variant or owner | {"sku": offer.item.get("sku") or owner.get("sku")}
        return [offer for _, offer in offers]

    def _is_here(self, url: Any) -> bool:
        """A link may add parameters to a variant's own, such as where it was clicked."""
        path, _, query = self._page.url.partition("?")
        urls = ((normalize(each, self._page.base) or "").partition("?") for each in strings_in(url))
        return any(
            its_path == path and {*its_query.split("&")} <= {*query.split("&")} for its_path, _, its_query in urls
        )

    def _products_in(self, item: StructuredItem) -> Iterator[StructuredItem]:
        inner = [(item, each) for way in _WAYS_IN for each in self._reader.nodes(item.get(way))]
        for outer, each in [({}, item), *inner]:
            types = {term_of(name) for name in strings_in(each.get("@type"))}
            if "itemOffered" in outer:
                each = {"offers": outer} | each
            if types & PRODUCT_TYPES or (types & _GOODS and "offers" in each):
                yield each | {"@source": item["@source"]}

    def fit(self, name: str) -> float:
        if name not in self._fits:
            own = words_of(name)
            self._fits[name] = max(fit_in_title(own, each) for each in self._headings)
        return self._fits[name]

    def _own(self, found: list[StructuredItem]) -> list[StructuredItem]:
        def fit(product: StructuredItem) -> float:
            return self.fit(self.name_of(product)) + 0.5 * self._is_here(product.get("url"))

        fits = [fit(product) for product in found]
        best = max(fits, default=0)
        if best < (0.25 if not self.lists_others else 0.4 if self.says_product else _SAME):
            is_nameless = not any(map(self.name_of, found)) and len(found) == 1
            is_alone = not self.lists_others and (
                self.says_product or not (self._has_heading or self.may_be_an_article)
            )
            return found if is_nameless or is_alone else []
        leader = found[fits.index(best)]
        name = words_of(self.name_of(leader))
        # In the leader's syntax, a like name is a like product. In the other, it is the same one, named otherwise.
        own = [each for each in found if each["@source"] == leader["@source"] and words_of(self.name_of(each)) == name]
        others = [
            (score, each) for score, each in zip(fits, found, strict=True) if each["@source"] != leader["@source"]
        ]
        if others and ((other := max(others, key=lambda pair: pair[0]))[0] >= _SAME or len(others) == 1):
            own.append(other[1])
        return sorted(own, key=lambda each: (each["@source"] != "json-ld", "offers" not in each))
