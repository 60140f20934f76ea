"""Reads a Schema.org product's offers: what one buyer pays today for one. It serves `type: product` and the catalog."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pdtbf.parse.page import RuleError
from pdtbf.parse.structured import StructuredItem, listed, type_name

PRODUCT_TYPES = frozenset({"product", "individualproduct", "productgroup", "productmodel", "someproducts"})
# References can make a small page stand for a huge one.
MAX_PROPERTIES_READ = 2_000_000
_MAX_DEPTH = 3
_MAX_TERM_CHARS = 200
# The last is from the vocabulary that came before Schema.org, as `currency` is.
_OFFERS = ("offers", "Offers", "offer", "offerDetails")
_SOLD_OUT = frozenset({"outofstock", "soldout", "discontinued", "oos"})
_SECOND_HAND = re.compile("used|refurbished|damaged")
# Prices that are shown for comparison, and that nobody pays.
_NOT_PAID = frozenset({"listprice", "strikethroughprice", "msrp", "srp", "minimumadvertisedprice", "invoiceprice"})
_NOT_THE_GOODS = frozenset({"deliverychargespecification", "paymentchargespecification"})
_PARTS_OF_A_PRICE = frozenset({"installment", "subscription", "downpayment", "activationfee", "cleaningfee"})
# GoodRelations' words, which follow a prefix or a `#`.
_NOT_A_SALE = ("leaseout", "repair", "maintain", "dispose", "buy")
_NOT_FOR_ALL_AT_ONCE = ("validForMemberTier", "billingDuration", "billingIncrement", "billingStart")
# With UN/CEFACT's codes for one, a piece and each.
_PIECES = frozenset({"", "c62", "h87", "ea", "pce", "each", "piece", "item", "unit", "pc", "pcs"})
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, slots=True)
class Offer:
    price: Decimal | None
    # As written, in upper case.
    currency: str
    # Schema.org's word as `term_of` gives it, such as `instock`, or "".
    availability: str
    is_new: bool
    item: StructuredItem

    @property
    def is_sold_out(self) -> bool:
        return self.availability in _SOLD_OUT


def comparable(offers: list[Offer]) -> list[Offer]:
    """The cheapest first. A used or sold-out offer counts only where there is no better kind."""
    # Shops show 0 for "ask us".
    priced = [offer for offer in offers if offer.price] or offers
    best = min(((not offer.is_new, offer.is_sold_out) for offer in priced), default=None)
    kept = [offer for offer in priced if (not offer.is_new, offer.is_sold_out) == best]
    return sorted(kept, key=lambda offer: (offer.price or 0, offer.availability != "instock"))


class OfferReader:
    """For one page's items, among which it follows `@id` references."""

    def __init__(self, items: list[StructuredItem], read_amount: Callable[[Any], Decimal | None], today: date) -> None:
        self._read_amount = read_amount
        self._today = today.isoformat()
        self._by_id: dict[str, StructuredItem] = {}
        self._room = MAX_PROPERTIES_READ
        stack: list[Any] = list(items)
        while stack:
            value = stack.pop()
            if isinstance(value, dict) and isinstance(value.get("@id"), str):
                self._by_id.setdefault(value["@id"], {}).update(value)
            stack += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()

    def nodes(self, value: Any) -> Iterator[StructuredItem]:
        """The objects that a property's value holds or refers to."""
        for each in listed(value):
            node = {"@id": each} if isinstance(each, str) else each
            whole = self._by_id.get(str(node.get("@id")), {}) | node if isinstance(node, dict) else {}
            self._room -= len(whole) + 1
            if self._room < 0:
                raise RuleError(f"a page's offers have over {MAX_PROPERTIES_READ:,} properties")
            if whole:
                yield whole

    def offers_of(self, product: StructuredItem) -> list[Offer]:
        return list(self._offers(product, {"itemCondition": product.get("itemCondition")}, 0))

    def _offers(self, owner: StructuredItem, inherited: StructuredItem, depth: int) -> Iterator[Offer]:
        """An AggregateOffer's own offers speak for it, and take from it what they do not say."""
        nodes = list(self.nodes(next(filter(None, map(owner.get, _OFFERS)), None)))
        for node in list(filter(self._holds_today, nodes)) or nodes:
            offer = inherited | node
            handed_on = {name: offer.get(name) for name in ("priceCurrency", "availability", "itemCondition")}
            inner = [] if depth else list(self._offers(node, handed_on, 1))
            if any(each.price is not None for each in inner):
                yield from inner
            elif self._is_for_one(offer):
                availability = term_of(offer.get("availability"))
                is_new = not _SECOND_HAND.search(term_of(offer.get("itemCondition")))
                prices: list[tuple[Decimal | None, StructuredItem]] = [*self._prices(offer)]
                for price, terms in prices or [(None, offer)]:
                    currency = terms.get("priceCurrency") or offer.get("priceCurrency") or offer.get("currency")
                    yield Offer(price, text_of(currency).upper(), availability, is_new, offer)

    def _prices(self, offer: StructuredItem) -> list[tuple[Decimal, StructuredItem]]:
        for name in ("price", "lowPrice", "Price"):
            if (own := self._read_amount(offer.get(name))) is not None:
                return [(own, offer)] if _is_the_whole_price(offer) else []
        terms = list(self.nodes(offer.get("priceSpecification")))
        # Shops leave the date of their only price to run out. Beside another price, a date means what it says.
        current = terms if len(terms) == 1 else filter(self._holds_today, terms)
        paid = (each for each in current if _is_the_whole_price(each) and self._is_for_one(each))
        return [(price, each) for each in paid if (price := self._read_amount(each.get("price"))) is not None]

    def _holds_today(self, terms: StructuredItem) -> bool:
        first = _DAY.match(text_of(terms.get("validFrom") or terms.get("availabilityStarts")))
        last = _DAY.match(text_of(terms.get("validThrough") or terms.get("availabilityEnds")))
        return not (first and first[0] > self._today) and not (last and last[0] < self._today)

    def _is_for_one(self, terms: StructuredItem) -> bool:
        for quantity in self.nodes(terms.get("eligibleQuantity")):
            # A bare `value` is often the stock. It is the size of a pack only where a price is given for it.
            is_a_pack = term_of(terms.get("@type")).endswith("pricespecification")
            if (self._read_amount(quantity.get("minValue", quantity.get("value") if is_a_pack else 1)) or 1) > 1:
                return False
        return all(
            (self._read_amount(quantity.get("value")) or 1) == 1
            and text_of(quantity.get("unitCode") or quantity.get("unitText")).lower() in _PIECES
            for quantity in self.nodes(terms.get("referenceQuantity"))
        )


def _is_the_whole_price(terms: StructuredItem) -> bool:
    return not (
        term_of(terms.get("@type")) in _NOT_THE_GOODS
        or term_of(terms.get("priceType")) in _NOT_PAID
        or term_of(terms.get("priceComponentType")) in _PARTS_OF_A_PRICE
        or term_of(terms.get("businessFunction")).endswith(_NOT_A_SALE)
        or any(map(terms.get, _NOT_FOR_ALL_AT_ONCE))
    )


def term_of(value: Any) -> str:
    """A member of an enumeration, however it is spelt: `https://schema.org/InStock` and `in stock` give `instock`."""
    first = value[0] if isinstance(value, list) and value else value
    return _term(text_of(first)[-_MAX_TERM_CHARS:]) if first else ""


@lru_cache(maxsize=256)
def _term(text: str) -> str:
    return re.sub(r"[\W_]", "", type_name(text).rstrip("/").rpartition("/")[2]).lower()


def text_of(value: Any, depth: int = 0) -> str:
    if depth < _MAX_DEPTH and isinstance(value, list):
        return ", ".join(filter(None, (text_of(each, depth + 1) for each in value)))
    if depth < _MAX_DEPTH and isinstance(value, dict):
        return text_of(value.get("name") or value.get("@id"), depth + 1)
    return str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else ""
