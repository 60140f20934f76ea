"""`type: product`: weighs a page's structured data, its scripts' state and what it shows, in that order of trust."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from typing import Any
from urllib.parse import urlsplit

from pdtbf.base.urls import normalize
from pdtbf.parse.automatic import Finding, Findings
from pdtbf.parse.html_tree import HtmlElement, parse_fragment
from pdtbf.parse.images import real_image
from pdtbf.parse.offers import Offer, term_of
from pdtbf.parse.page import Page
from pdtbf.parse.product.currencies import currency_of, declared_currency
from pdtbf.parse.product.marked_up import MarkedUp, source_of, strings_in
from pdtbf.parse.product.shown_facts import IN_STOCK, OUT_OF_STOCK, labelled_values, shown_stock
from pdtbf.parse.product.shown_prices import LIKELY, SURE, find_sums
from pdtbf.parse.product.state import SKU_KEYS, STOCK_KEYS, State
from pdtbf.parse.product.view import View, find_title
from pdtbf.parse.text import line_of, lines_of

_MAX_IMAGES = 50
_CAN_BE_ORDERED = re.compile(
    "instock|limited|onlineonly|instoreonly|preorder|presale|backorder|madetoorder|^available|^true"
)
_GTINS = ("gtin13", "gtin", "gtin12", "gtin14", "gtin8", "isbn", "ean", "product:ean", "product:upc", "upc")
_NO_VALUE = re.compile(r"n/?a|none|null|undefined|false|default|0+|\W*|\$\w+|.*\{\{.*|https?://.*", re.I)
_URL_CODE = re.compile(r"(?<![%A-Za-z\d])[A-Za-z]*\d[A-Za-z\d]*")
_NAMES_AN_ID = re.compile(
    r"""(?<![a-z])(sku|asin|product|(?:p|prod|product|item|goods|article|ad|listing|offer|lot).?(?:id|no|code|number)|id.product)"""
    r"""["']?\s?(?:[:=]|(?:id="[^"]*" )?value=)\s?\[?["']?\Z""",
    re.I,
)
_ARTICLES = frozenset({"article", "newsarticle", "blogposting", "review"})
_SCRIPT = "a script's data"


def read_product(page: Page) -> Findings:
    if not isinstance(page.root, HtmlElement):
        return None
    product = _Product(page, page.root)
    if not product.is_one():
        return None
    found = {
        "name": product.names(),
        "price": [product.price[0]] if product.price else [],
        "currency": product.currencies(),
        "availability": product.availabilities(),
        "sku": (each for each in product.skus() if len(each.value) <= 64),
        "gtin": product.gtins(),
        "brand": product.brands(),
        "description": product.descriptions(),
        "images": product.images(),
    }
    firsts = {name: next(filter(_has_value, findings), None) for name, findings in found.items()}
    return {name: finding for name, finding in firsts.items() if finding is not None}


def _has_value(finding: Finding) -> bool:
    return bool(finding.value) and not (isinstance(finding.value, str) and _NO_VALUE.fullmatch(finding.value[:300]))


class _Product:
    """Each field's method gives its findings from the best down, and does no more work than is asked of it."""

    def __init__(self, page: Page, root: HtmlElement) -> None:
        self._page, self._root = page, root
        title = root.node.select_one("title")
        headings = [node.text for node in root.node.select("h1")[:10]]
        self._marked = marked = MarkedUp(page, headings, title.text if title else "")
        self._offers = list(marked.offers())
        self._own_names = list(dict.fromkeys(filter(None, map(marked.name_of, marked.products))))
        heading = find_title(root, self._own_names + marked.titles)
        is_told = any(offer.price for offer in self._all_offers()) and any(map(_has_value, self._stated("sku")))
        self._view = View(heading[0], is_a_glance=is_told) if heading else None
        self._heading_fit = heading[1] if heading else 0
        self._sums = find_sums(self._view, page.language) if self._view else []
        self._shown = max((each for each in self._sums if each.may_be_price), key=lambda each: each.score, default=None)

    def is_one(self) -> bool:
        marked, view = self._marked, self._view
        is_shown = self._shown is not None and self._shown.score >= LIKELY
        # A category may call itself a product, for the sake of search engines.
        is_listing = not is_shown and sum(each.is_elsewhere for each in self._sums[:6]) >= 4
        if marked.products:
            is_single = any(term_of(offer.item.get("@type")) != "aggregateoffer" for offer in self._all_offers())
            if is_listing and marked.lists_others and max(map(marked.fit, self._own_names), default=0) < 0.8:
                return False
            if is_single or (self._offers and not is_listing):
                return True
        can_be_bought = view is not None and len(view.buy_buttons) > 0 and len(view.places_of_buying) <= 4
        if marked.products or marked.says_product:
            is_priced = any(offer.price for offer in self._all_offers())
            return (
                is_shown or is_priced or (not is_listing and (can_be_bought or self._is_sold_out() or bool(self.price)))
            )
        if view is not None and is_shown:
            if can_be_bought or self._offers:
                return True
            is_article = bool(marked.types & _ARTICLES) or marked.open_graph.get("type") == "article"
            is_sure = self._shown is not None and self._shown.score >= SURE and self._shown.first >= view.start - 2
            return (
                is_sure
                and not is_article
                and bool(
                    next(labelled_values(view, "sku"), None) or shown_stock(view) or next(_ids_in_url(self._page), None)
                )
            )
        return not is_listing and bool(
            self.price and next(self._state.values((*SKU_KEYS, *STOCK_KEYS)), None) is not None
        )

    def _is_sold_out(self) -> bool:
        return self._view is not None and (stock := shown_stock(self._view)) is not None and stock.value == OUT_OF_STOCK

    @cached_property
    def _state(self) -> State:
        names = self._own_names + ([self._view.title.text] if self._view else []) + self._marked.titles
        return State(self._root.node, names)

    def _all_offers(self) -> Iterator[Offer]:
        return (offer for _, offers in self._offers for offer in offers)

    @cached_property
    def price(self) -> tuple[Finding, Finding] | None:
        """With its currency as written."""
        shown = self._shown if self._shown and self._shown.score >= LIKELY else None
        stated = [
            (Finding(float(offer.price), source), Finding(offer.currency, source))
            for source, offers in self._offers
            for offer in offers
            if offer.price
        ]
        if shown and (same := next((each for each in stated if each[0].value == shown.amount), None)):
            return same
        if stated:
            # Structured data often keeps the price from before a sale, or the one without tax.
            seen = [each for each in self._sums if each.amount == stated[0][0].value and not each.is_elsewhere]
            if not shown or shown.score < SURE or self._heading_fit < 0.7 or not all(each.is_former for each in seen):
                return stated[0]
        else:
            for amount, is_certain in self._amounts_in_state():
                seen = [each for each in self._sums if each.amount == amount and not each.is_elsewhere]
                is_confirmed = any(each.may_be_price and (not shown or each.score > shown.score - 1) for each in seen)
                if (is_confirmed and not (shown and shown.amount < amount)) or (is_certain and not seen and not shown):
                    return Finding(amount, _SCRIPT), Finding(seen[0].sign if seen else "", "the price's sign")
        return (
            (Finding(shown.amount, "the sum shown near the title"), Finding(shown.sign, "the price's sign"))
            if shown
            else None
        )

    def _amounts_in_state(self) -> Iterator[tuple[float, bool]]:
        """A whole number may be in cents, so it is certain only if the page shows it."""
        for written, is_in_cents in self._state.prices():
            if amount := self._marked.amount(written):
                is_whole = str(written).isdecimal()
                if not is_in_cents:
                    yield float(amount), not is_whole
                if is_whole:
                    yield float(amount / 100), is_in_cents

    def currencies(self) -> Iterator[Finding]:
        if self.price is None:
            return
        stated = [Finding(offer.currency, source) for source, offers in self._offers for offer in offers[:1]]
        own = self.price[1]
        shown = [Finding(each.sign, "the price's sign") for each in self._sums if each.amount == self.price[0].value]
        if code := currency_of(own.value, self._page):
            yield own._replace(value=code)
        for written, source in stated + shown:
            yield Finding(currency_of(written, self._page), source)
        if not any(each.value for each in (own, *shown)):
            yield Finding(declared_currency(self._page), _SCRIPT)
            if len(signs := {each.sign for each in self._sums if each.sign}) == 1:
                yield Finding(currency_of(signs.pop(), self._page), "the page's other sums")

    def availabilities(self) -> Iterator[Finding]:
        for source, offers in self._offers:
            if offers[0].is_sold_out:
                yield Finding(OUT_OF_STOCK, source)
            if any(_CAN_BE_ORDERED.search(offer.availability) for offer in offers):
                yield Finding(IN_STOCK, source)
        if self._view and (shown := shown_stock(self._view)):
            yield shown
        for value in self._state.values(STOCK_KEYS):
            if value is False or term_of(value) in ("outofstock", "soldout"):
                yield Finding(OUT_OF_STOCK, _SCRIPT)
            if value is True or term_of(value) == "instock":
                yield Finding(IN_STOCK, _SCRIPT)
        if self.price:
            yield Finding(IN_STOCK, "a price, with no sign of being sold out")

    def names(self) -> Iterator[Finding]:
        for product in self._marked.products:
            yield Finding(" ".join(self._marked.name_of(product).split()), source_of(product))
        if self._heading_fit < 0.3:
            yield from self._stated("title")
        if self._view:
            yield Finding(line_of(HtmlElement(self._view.title, self._root.tree)), "the heading")
        yield from self._stated("title")

    def skus(self) -> Iterator[Finding]:
        """The shop's own code for the product, or failing that the id under which it lists it."""
        in_url = set(re.split(r"[^a-z\d]+", self._page.url.lower()))
        labelled = self._labelled("sku")
        stated = [each for each in self._stated("sku") if _has_value(each)]
        if stated and stated[0].value.lower() in self._page.url.lower():
            yield stated[0]
        if first := next(labelled, None):
            if first.value.lower() in in_url:
                yield first
        yield from stated
        for source, offers in self._offers:
            if len(codes := {code for offer in offers for code in strings_in(offer.item.get("sku"))}) == 1:
                yield Finding(codes.pop(), source)
        if first:
            yield first
        for value, source in self._stated("productID", "productId", "productGroupID"):
            yield Finding(re.sub(r"\A(?:sku|mpn|isbn|upc):", "", value).split()[0], source)
        yield from self._in_state(*SKU_KEYS)
        yield from _ids_in_url(self._page)
        yield from self._stated("product:retailer_item_id", "product:retailer_part_no")
        yield from self._labelled("model")

    def gtins(self) -> Iterator[Finding]:
        offered = (
            Finding(code, source)
            for source, offers in self._offers
            if len(offers) == 1
            for name in _GTINS
            for code in strings_in(offers[0].item.get(name))
        )
        for value, source in chain(self._stated(*_GTINS), offered, self._labelled("gtin")):
            if _is_gtin(digits := re.sub(r"[ -]", "", value)):
                yield Finding(digits, source)

    def brands(self) -> Iterator[Finding]:
        for value, source in chain(self._stated("brand", "manufacturer", "product:brand"), self._labelled("brand")):
            # Microdata on a whole line takes its label in.
            yield Finding(" ".join(value.rpartition(": ")[2].split()), source)
        if "_state" in vars(self):
            yield from self._in_state("brand", "vendor")

    def descriptions(self) -> Iterator[Finding]:
        def in_markup(findings: Iterator[Finding]) -> Iterator[Finding]:
            return (
                each._replace(value=lines_of(parse_fragment(each.value))) if "<" in each.value else each
                for each in findings
            )

        stated = list(self._stated("description"))
        yield from in_markup(each for each in stated if each.source != "Open Graph")
        for node in self._root.node.select(":is(div, p, section):is([class*=description i], [id*=description i])")[:20]:
            if (
                self._view
                and not self._view.part(node).holds_title
                and self._view.is_own(node)
                and len(node.text.strip()) > 30
            ):
                yield Finding(lines_of(HtmlElement(node, self._root.tree)), "the part named description")
        yield from in_markup(iter(stated))

    def images(self) -> Iterator[Finding]:
        for item in (*self._marked.products, *self._marked.variants[:1], self._marked.open_graph):
            images = item.get("image")
            addresses = [
                each.get("contentUrl") or each.get("url") if isinstance(each, dict) else each
                for each in (images if isinstance(images, list) else [images])
            ]
            yield Finding(self._urls(list(strings_in(addresses))), source_of(item))
        if self._view:
            name = " ".join(self._view.title.text.split()).lower()
            named = [
                node for node in self._root.node.select("img[alt]") if (node.attr("alt") or "").strip().lower() == name
            ]
            addresses = [real_image(HtmlElement(node, self._root.tree)) for node in named[:_MAX_IMAGES]]
            yield Finding(self._urls(addresses), "the pictures that bear its name")

    def _urls(self, addresses: list[Any]) -> list[str]:
        urls = (normalize(each, self._page.base) for each in addresses[:_MAX_IMAGES] if each)
        return list(dict.fromkeys(filter(None, urls)))

    def _stated(self, *names: str) -> Iterator[Finding]:
        for item in (*self._marked.products, self._marked.open_graph):
            yield from (Finding(value, source_of(item)) for name in names for value in strings_in(item.get(name)))

    def _labelled(self, kind: str) -> Iterator[Finding]:
        return labelled_values(self._view, kind) if self._view else iter(())

    def _in_state(self, *keys: str) -> Iterator[Finding]:
        return (Finding(text, _SCRIPT) for value in self._state.values(keys) for text in strings_in(value))


def _is_gtin(digits: str) -> bool:
    if not (digits.isascii() and digits.isdecimal() and len(digits) in (8, 12, 13, 14)):
        return False
    return sum(int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(reversed(digits))) % 10 == 0


def _ids_in_url(page: Page) -> Iterator[Finding]:
    """The parts of the URL that the page's source calls a product's id, as in `data-product-id="123"`."""
    parts = urlsplit(page.url)
    for code in reversed(_URL_CODE.findall(f"{parts.query}/{parts.path}")[-6:]):
        for candidate in dict.fromkeys((code, re.split(r"\D", code)[-1])):
            for match in (
                islice(re.finditer(rf"""{candidate}["'<,;}}\s]""", page.text), 200) if len(candidate) > 3 else ()
            ):
                key = _NAMES_AN_ID.search(page.text, max(0, match.start() - 60), match.start())
                if key:
                    yield Finding(candidate, f"the URL, and {key[1]!r} in the page")
                    break
