"""What a page's three sources say, and the two verdicts that take all of them: is it a product, and at what price?"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlsplit

from pdtbf.parse.automatic import Finding
from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.offers import term_of
from pdtbf.parse.page import Page
from pdtbf.parse.product import vocabulary as words
from pdtbf.parse.product.marked_up import MarkedUp, strings_in
from pdtbf.parse.product.shown_facts import (
    OUT_OF_STOCK,
    has_a_sold_out_button,
    is_shown_as_a_code,
    labelled_values,
    shown_stock,
)
from pdtbf.parse.product.shown_prices import LIKELY, SURE, Sum, find_sums
from pdtbf.parse.product.state import SKU_KEYS, STOCK_KEYS, State
from pdtbf.parse.product.view import Vicinity, find_title

SCRIPT, SIGN = "a script's data", "the price's sign"
# What templates write where they have nothing.
_NO_VALUE = re.compile(r"n/?a|none|null|undefined|false|default|0+|\W*|\$\w+|.*\{\{.*|https?://.*", re.I)
_URL_CODE = re.compile(r"(?<![%A-Za-z\d])[A-Za-z]*+\d[A-Za-z\d]*+")
_NAMES_AN_ID = re.compile(
    r"(?<![a-z])(?<!category.)(?<!cat.)(?<!brand.)(?<!store.)(?<!shop.)(?<!user.)"
    r"(sku|asin|product|id.product|id|(?:p|prod|product|item|goods|article|ad|listing|offer|lot).?"
    r"""(?:id|no|code|number))["']?\s?(?:[:=]|(?:id="[^"]*" )?value=)\s?\[?["']?\Z""",
    re.I,
)
_CODES = ("sku", "mpn", "gtin", "gtin8", "gtin12", "gtin13", "gtin14")
# A listing has a button for each of its products.
_MAX_BUY_BUTTONS = 4
# In pieces of text after the title.
_REACH_OF_COUNTS = 10


class Price(NamedTuple):
    amount: Finding
    # As written, or "".
    currency: Finding


def has_value(finding: Finding) -> bool:
    return bool(finding.value) and not (isinstance(finding.value, str) and _NO_VALUE.fullmatch(finding.value[:300]))


class Evidence:
    def __init__(self, page: Page, root: HtmlElement) -> None:
        self.page, self.root = page, root
        self.marked = marked = MarkedUp(page, root.node)
        heading = find_title(root, marked.names + marked.titles)
        stated = {each.amount.value for each in self._stated_prices}
        is_told = bool(stated) and any(map(has_value, marked.values("sku")))
        self.view = Vicinity(heading[0], is_a_glance=is_told) if heading else None
        self.heading_fit = heading[1] if heading else 0
        expected = stated.pop() if len(stated) == 1 else None
        self.sums = find_sums(self.view, page.language, expected) if self.view else []
        likely = (each for each in self.sums if each.may_be_price and each.score >= LIKELY)
        self.shown = max(likely, key=lambda each: each.score, default=None)
        if self.shown:
            marked.recognize_by(self.shown.amount)

    @property
    def _stated_prices(self) -> list[Price]:
        return [
            Price(Finding(float(offer.price), source), Finding(offer.currency, source))
            for source, offers in self.marked.offers
            for offer in offers
            if offer.price
        ]

    def is_of_a_product(self) -> bool:
        marked, view, shown = self.marked, self.view, self.shown
        heading = " ".join(view.lowered[view.start : view.end]) if view else ""
        if (marked.lists_others or not marked.products) and words.OTHER_PAGE.fullmatch(heading[:200]):
            return False
        # A category may call itself a product, for the sake of search engines.
        is_listing = shown is None and sum(each.is_elsewhere for each in self.sums[:6]) >= 4
        if marked.products:
            listed = {each.amount for each in self.sums if each.is_elsewhere}
            is_an_entry = marked.lists_others or any(each.amount.value in listed for each in self._stated_prices)
            if is_listing and is_an_entry and max(map(marked.fit, marked.names), default=0) < 0.8:
                return False
            kinds = {term_of(offer.item.get("@type")) for _, offers in marked.offers for offer in offers}
            if kinds:
                # A price comparer lists sellers where a category lists products, but only a product has a code.
                return not is_listing or kinds != {"aggregateoffer"} or any(map(has_value, marked.values(*_CODES)))
        if marked.products or marked.says_product:
            is_offered = shown is not None or bool(self._stated_prices)
            return is_offered or (not is_listing and bool(self._can_be_bought() or self._is_sold_out() or self.price))
        if view is None or shown is None:
            is_on_sale = not marked.is_an_article and (self._can_be_bought() or self._is_sold_out())
            if is_on_sale and (any(self.labelled("sku")) or (not is_listing and self.price)):
                return True
            is_stocked = not is_listing and next(self.state.values((*SKU_KEYS, *STOCK_KEYS)), None) is not None
            return is_stocked and bool(self.price or any(self.state.prices()))
        # A front page features a product under a heading of its own.
        if urlsplit(self.page.url)[2:4] == ("/", "") and any(
            node.closest("h2, h3") for node in view.nodes[view.end : shown.first]
        ):
            return False
        if self._can_be_bought() or marked.offers:
            return True
        if marked.is_an_article:
            return False
        if any(view.is_own(view.nodes[index]) for index in view.matching(words.CONTACT, 40)):
            return True
        counts = view.matching(words.COUNT_OF_PRODUCTS, 60, _REACH_OF_COUNTS)
        if shown.first < view.start - 2 or any(index >= view.end for index in counts):
            return False
        is_its_only_sum = all(each.amount == shown.amount for each in self.sums if each.may_be_price)
        signs = (
            is_its_only_sum and self.heading_fit >= 0.7 and shown.score >= SURE + 0.5,
            next(self.labelled("sku"), None),
            self.shown_stock,
            next(self.ids_in_url(), None),
        )
        return sum(map(bool, signs)) >= (1 if shown.score >= SURE and not marked.may_be_an_article else 2)

    def _can_be_bought(self) -> bool:
        if (view := self.view) is None or len(view.places_of_buying) > _MAX_BUY_BUTTONS:
            return False
        # A review's "Buy now" leads to a shop.
        return any(not (self.marked.is_an_article and view.part(each).is_link) for each in view.buy_buttons)

    def _is_sold_out(self) -> bool:
        return self.shown_stock is not None and self.shown_stock.value == OUT_OF_STOCK

    def refusal_to_sell(self) -> Finding | None:
        return self.shown_stock if self.view and has_a_sold_out_button(self.view) and self._is_sold_out() else None

    @cached_property
    def price(self) -> Price | None:
        shown, stated = self.shown, self._stated_prices
        if shown and (same := next((each for each in stated if each.amount.value == shown.amount), None)):
            return same
        if stated:
            if not self._belies(stated[0].amount.value):
                return stated[0]
        elif in_state := self._price_in_state():
            return in_state
        return Price(Finding(shown.amount, "the sum near the title"), Finding(shown.sign, SIGN)) if shown else None

    def _belies(self, stated: float) -> bool:
        """Structured data often keeps the price from before a sale, or the one without tax."""
        shown, view = self.shown, self.view
        if not (shown and view and shown.score >= SURE and self.heading_fit >= 0.7):
            return False
        if seen := self._sums_of(stated):
            if shown.amount < stated:
                return all(each.is_former for each in seen)
            return all(each.is_before_tax for each in seen) and not shown.is_before_tax and shown.amount < 1.3 * stated
        # It may be shown in some form that was not read as a sum.
        numbers = re.findall(r"\d+", re.sub(r"(?<=\d)[., '](?=\d{3}\b)", "", "|".join(view.texts)))
        return shown.score >= SURE + 1 and (str(int(stated)) not in numbers or stated < 10)

    def _price_in_state(self) -> Price | None:
        shown = self.shown
        for amount, is_certain in self._amounts_in_state():
            seen = self._sums_of(amount)
            is_confirmed = any(each.may_be_price and (not shown or each.score > shown.score - 1) for each in seen)
            if (is_confirmed and not (shown and shown.amount < amount)) or (is_certain and not seen and not shown):
                return Price(Finding(amount, SCRIPT), Finding(seen[0].sign if seen else "", SIGN))
        return None

    def _amounts_in_state(self) -> Iterator[tuple[float, bool]]:
        """A whole number may be in cents, so it counts only if the page shows it."""
        for written, is_in_cents in self.state.prices():
            if amount := self.marked.amount(written):
                is_whole = str(written).isdecimal()
                if not is_in_cents:
                    yield float(amount), not is_whole
                if is_whole:
                    yield float(amount / 100), is_in_cents

    def _sums_of(self, amount: float) -> list[Sum]:
        return [each for each in self.sums if each.amount == amount and not each.is_elsewhere]

    @cached_property
    def state(self) -> State:
        heading = [self.view.title.text] if self.view else []
        return State(self.root.node, self.marked.names + heading + self.marked.titles)

    @cached_property
    def shown_stock(self) -> Finding | None:
        return shown_stock(self.view) if self.view else None

    def labelled(self, kind: str) -> Iterator[Finding]:
        return labelled_values(self.view, kind) if self.view else iter(())

    def in_state(self, *keys: str) -> Iterator[Finding]:
        for value in self.state.values(keys):
            yield from (Finding(text, SCRIPT) for text in strings_in(value))

    def ids_in_url(self) -> Iterator[Finding]:
        """The parts of the URL that the page's source calls a product's id, as in `data-product-id="123"`."""
        parts, source = urlsplit(self.page.url), self.page.text
        for code in reversed(_URL_CODE.findall(f"{parts.query}/{parts.path}")[-6:]):
            for each in dict.fromkeys((code, re.split(r"\D", code)[-1])):
                mentions = islice(re.finditer(rf"""{each}["'<,;}}\s]""", source), 200 * (len(each) > 3))
                keys = (_NAMES_AN_ID.search(source, max(0, match.start() - 60), match.start()) for match in mentions)
                if key := next(filter(None, keys), None):
                    yield Finding(each, f"the URL, and {key[1]!r} in the page")
                elif self.view and len(each) > 4 and is_shown_as_a_code(self.view, each):
                    yield Finding(each, "the URL, and a label in the page")
