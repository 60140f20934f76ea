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
_STARTS, _ENDS = ("validFrom", "availabilityStarts"), ("validThrough", "availabilityEnds", "priceValidUntil")
_HANDED_ON = ("priceCurrency", "availability", "itemCondition", *_STARTS, *_ENDS)
_AT_HAND = frozenset({"instock", "limitedavailability", "onlineonly"})
_SOLD_OUT = frozenset({"outofstock", "soldout", "discontinued", "oos"})
_SECOND_HAND = re.compile("used|refurbished|damaged")
# What is paid when a sale is over.
_REGULAR = frozenset({"listprice", "strikethroughprice"})
# Prices that are shown for comparison, and that nobody pays.
_NOT_PAID = _REGULAR | {"msrp", "srp", "minimumadvertisedprice", "invoiceprice"}
_NOT_THE_GOODS = frozenset({"deliverychargespecification", "paymentchargespecification", "offerforlease"})
_PARTS_OF_A_PRICE = frozenset({"installment", "subscription", "downpayment", "activationfee", "cleaningfee"})
# GoodRelations' words, which follow a prefix or a `#`.
_NOT_A_SALE = ("leaseout", "repair", "maintain", "dispose", "buy")
_TRADE = ("business", "reseller", "publicinstitution")
_NOT_FOR_ALL_AT_ONCE = ("validForMemberTier", "billingDuration", "billingIncrement", "billingStart")
# With UN/CEFACT's codes for one, a piece and each.
_PIECES = frozenset({"", "c62", "h87", "ea", "pce", "each", "piece", "item", "unit", "pc", "pcs"})
# Spans of time and measures, as those codes and as words. A price's other units, such as "box", name what is sold.
_RATE = re.compile(
    r"(?<![^\W\d])(?:ann|mon|wee|hur|kgm|grm|mgm|lbr|onz|ltr|mlt|clt|oza|gll|mtr|cmt|mtk|mtq|fot|ftk"
    r"|(?:year|month|week|day|hour)(?:s|ly)?|daily|annual(?:ly)?|yr|mo|monat|jahr|mois|m[eê]se?|maand"
    r"|[km]?g|kilos?|(?:kilo)?gram(?:me?)?s?|lbs?|oz|ounces?|[mc]?l|c?m[23²³]?|ft|(?:milli)?(?:lit|met)(?:er|re)s?)\b"
)
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# An amount, and the offer or the specification that gives its terms.
_Price = tuple[Decimal, StructuredItem]


@dataclass(frozen=True, slots=True)
class Offer:
    price: Decimal | None
    # As written, in upper case.
    currency: str
    # Schema.org's word as `term_of` gives it, such as `instock`, or "".
    availability: str
    is_new: bool
    # Its dates hold today, and no specification shows its price to be some other kind.
    is_firm: bool
    # None if it does not say.
    includes_tax: bool | None
    item: StructuredItem

    @property
    def is_sold_out(self) -> bool:
        return self.availability in _SOLD_OUT


def comparable(offers: list[Offer]) -> list[Offer]:
    """The cheapest first. An offer with a drawback counts only where there is no better kind."""
    # Shops show 0 for "ask us".
    priced = [offer for offer in offers if offer.price] or offers
    names_tax = any(offer.includes_tax for offer in priced)

    def drawbacks(offer: Offer) -> tuple[bool, ...]:
        lacks_tax = names_tax and offer.includes_tax is False
        return not offer.is_firm, not offer.is_new, offer.is_sold_out, offer.availability not in _AT_HAND, lacks_tax

    best = min(map(drawbacks, priced), default=None)
    kept = [offer for offer in priced if drawbacks(offer) == best]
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
        for node in self.nodes(next(filter(None, map(owner.get, _OFFERS)), None)):
            offer = inherited | node
            inner = [] if depth else list(self._offers(node, {name: offer.get(name) for name in _HANDED_ON}, 1))
            if any(each.price is not None for each in inner):
                yield from inner
            elif self._is_for_one(offer):
                availability = term_of(offer.get("availability"))
                is_new, holds = not _SECOND_HAND.search(term_of(offer.get("itemCondition"))), self._holds_today(offer)
                prices: list[tuple[Decimal | None, StructuredItem]] = [*self._prices(offer)]
                for price, terms in prices or [(None, offer)]:
                    currency = terms.get("priceCurrency") or offer.get("priceCurrency") or offer.get("currency")
                    is_firm = holds and (terms is offer or self._is_firm(price, terms))
                    includes_tax = _includes_tax(terms if "valueAddedTaxIncluded" in terms else offer)
                    yield Offer(price, text_of(currency).upper(), availability, is_new, is_firm, includes_tax, offer)

    def _prices(self, offer: StructuredItem) -> list[_Price]:
        amounts = (self._read_amount(offer.get(name)) for name in ("price", "lowPrice", "Price"))
        own = next((each for each in amounts if each is not None), None)
        specifications = self.nodes(offer.get("priceSpecification"))
        stated = [
            (price, each) for each in specifications if (price := self._read_amount(each.get("price"))) is not None
        ]
        prices = [each for each in stated if self._is_paid(*each)]
        if own is not None:
            prices = self._own_and_higher(own, offer, stated, prices)
        if prices and not any(each is offer or self._holds_today(each) for _, each in prices):
            regular = [(price, each) for price, each in stated if term_of(each.get("priceType")) in _REGULAR]
            prices += [(price, each | {"priceType": None}) for price, each in regular]
        return [each for each in prices if self._is_paid(each[0], offer)]

    def _own_and_higher(
        self, own: Decimal, offer: StructuredItem, stated: list[_Price], paid: list[_Price]
    ) -> list[_Price]:
        """An offer's own price with its terms, and the specified prices that it gives way to."""
        # A specification of the same amount says what it is. A list price or a unit price may equal it by chance.
        same = [each for price, each in stated if price == own and not _is_for_comparison(each)]
        terms = next((each for each in same if self._is_firm(own, each)), same[0] if same else offer)
        if same and offer.get("priceCurrency"):
            terms = terms | {"priceCurrency": offer["priceCurrency"]}
        if self._is_firm(own, terms) and _includes_tax(terms) is not False:
            return [(own, terms)]
        # A sale that is over, an instalment or a price before tax gives way only to a higher price.
        return [(own, terms), *((price, each) for price, each in paid if price > own and (same or _includes_tax(each)))]

    def _is_firm(self, price: Decimal | None, terms: StructuredItem) -> bool:
        return price is not None and self._holds_today(terms) and self._is_paid(price, terms)

    def _is_paid(self, price: Decimal, terms: StructuredItem) -> bool:
        volumes = self.nodes(terms.get("eligibleTransactionVolume"))
        needs_more = any((self._read_amount(each.get("minPrice", each.get("price"))) or 0) > price for each in volumes)
        return not needs_more and _is_the_whole_price(terms) and self._is_for_one(terms)

    def _holds_today(self, terms: StructuredItem) -> bool:
        firsts, lasts = (
            [day[0] for name in names if (value := terms.get(name)) and (day := _DAY.match(text_of(value)))]
            for names in (_STARTS, _ENDS)
        )
        return max(firsts, default="") <= self._today <= min(lasts, default=self._today)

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
    customers = [term_of(each) for each in listed(terms.get("eligibleCustomerType"))]
    unit = text_of(terms.get("unitCode") or terms.get("unitText"))
    return not (
        not _NOT_THE_GOODS.isdisjoint(map(term_of, listed(terms.get("@type"))))
        or (customers and all(each.endswith(_TRADE) for each in customers))
        or _RATE.search(unit[:_MAX_TERM_CHARS].lower())
        or term_of(terms.get("priceType")) in _NOT_PAID
        or term_of(terms.get("priceComponentType")) in _PARTS_OF_A_PRICE
        or term_of(terms.get("businessFunction")).endswith(_NOT_A_SALE)
        or any(map(terms.get, _NOT_FOR_ALL_AT_ONCE))
    )


def _is_for_comparison(terms: StructuredItem) -> bool:
    return "referenceQuantity" in terms or term_of(terms.get("priceType")) in _NOT_PAID


def _includes_tax(terms: StructuredItem) -> bool | None:
    said = terms.get("valueAddedTaxIncluded")
    return said if isinstance(said, bool) else _TRUTHS.get(term_of(said))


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
