"""Reads typed values out of a shop's JSON. What is wrong is refused, with the item and the field named,
unless a listing can do without it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

from pdtbf.catalog.listings import MAX_LISTINGS, SECOND_HAND, Listing, ScanError
from pdtbf.catalog.money import MAX_AMOUNT, currencies
from pdtbf.catalog.terms import Outcome, Stock

_Value = TypeVar("_Value")
_DECIMAL = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}")
_FLAGS = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_STOCK_WORDS = {
    **dict.fromkeys(("instock", "available", "lowstock", "unlimited", "有货", "现货"), Stock.IN_STOCK),
    **dict.fromkeys(("outofstock", "soldout", "缺货", "无货", "售罄"), Stock.OUT_OF_STOCK),
    **dict.fromkeys(("unavailable", "discontinued", "inactive", "disabled", "下架"), Stock.UNAVAILABLE),
    **dict.fromkeys(("unknown", "preorder", "backorder"), Stock.UNKNOWN),
}


def as_number(value: Any) -> Decimal | None:
    """Of a JSON number, or of digits with at most a point. "1,299" is none: it has two readings."""
    if isinstance(value, str):
        return Decimal(value.strip()) if _DECIMAL.fullmatch(value.strip()) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(repr(value) if isinstance(value, float) else value)
    return number if number.is_finite() and number.adjusted() < 30 else None


def as_amount(value: Any) -> Decimal | None:
    number = as_number(value)
    return abs(number) if number is not None and 0 <= number <= MAX_AMOUNT else None


def as_quantity(value: Any) -> int | None:
    """In whole units. Goods sold by weight or length have fractions, and half a unit is not "sold out"."""
    if (number := as_number(value)) is None:
        return None
    return int(number) or (number > 0) - (number < 0)


def stock_of_word(word: str) -> Stock | None:
    return _STOCK_WORDS.get(re.sub(r"[\s_-]", "", word.lower()))


def stock_of_count(count: int | None, *, unlimited: int | None = None) -> Stock:
    if count is None or count < 0:
        return Stock.IN_STOCK if count is not None and count == unlimited else Stock.UNKNOWN
    return Stock.IN_STOCK if count else Stock.OUT_OF_STOCK


def brief(value: Any) -> str:
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    text = repr(value[:200]) if isinstance(value, str) else "null" if value is None else str(value).lower()
    return text if len(text) <= 80 else text[:77] + "..."


class Fields:
    """One JSON object. Where a method takes several names, the first that has a value counts."""

    def __init__(self, values: Any, where: str, prefix: str = "") -> None:
        if not isinstance(values, dict):
            raise ScanError(Outcome.API_CHANGED, f"{where} is {brief(values)}, and should be an object")
        self.values: dict[str, Any] = values
        self.where = where
        self._prefix = prefix
        self._position = where

    @property
    def optional(self) -> "Extras":
        return Extras(self)

    def key(self, *names: str) -> str:
        """Required text, by which later errors name this item."""
        key = self.required(*names)
        self.where += f" ({brief(key)})"
        return key

    def required(self, *names: str) -> str:
        if text := self.text(*names):
            return text
        raise self.wrong(names[0], "give it some text")

    def text(self, *names: str) -> str:
        name, value = self.first(*names)
        if isinstance(value, bool | dict | list):
            raise self.wrong(name, "use text")
        return "" if value is None else str(value).strip()

    def amount(self, *names: str) -> Decimal | None:
        name, value = self.first(*names)
        if (amount := as_amount(value)) is None and value is not None:
            raise self.wrong(name, f"use a plain number from 0 to {MAX_AMOUNT:,}, as in 1299.50")
        return amount

    def integer(self, *names: str) -> int | None:
        name, value = self.first(*names)
        if value is None:
            return None
        if (number := as_number(value)) is None or number != number.to_integral_value():
            raise self.wrong(name, "use a whole number")
        return int(number)

    def count(self, name: str) -> int:
        """Required."""
        if (number := self.integer(name)) is None or number < 0:
            raise self.wrong(name, "use a whole number, 0 or more")
        return number

    def currency(self, name: str, default: str | None = None) -> str:
        if (code := self.text(name).upper() or default) is None or code not in currencies():
            raise self.wrong(name, "use an ISO 4217 code, such as USD or CNY")
        return code

    def part(self, name: str) -> "Fields":
        """A nested object, empty if there is none. PHP writes an empty one as []."""
        value = self.values.get(name) or {}
        if not isinstance(value, dict):
            raise self.wrong(name, "use an object")
        return Fields(value, self.where, f"{self._prefix}{name}.")

    def array(self, name: str) -> list[Any]:
        """Required: a missing list is never an empty shop."""
        if not isinstance(value := self.values.get(name), list):
            raise self.wrong(name, "use an array", Outcome.API_CHANGED)
        return value

    def parts(self, name: str) -> Iterator["Fields"]:
        """The objects of an array that may be missing."""
        for number, value in enumerate(self.array(name) if self.values.get(name) else ()):
            yield Fields(value, self.where, f"{self._prefix}{name}[{number}].")

    def first(self, *names: str) -> tuple[str, Any]:
        for name in names:
            value = self.values.get(name)
            if value is not None and not (isinstance(value, str) and not value.strip()):
                return name, value
        return names[0], None

    def wrong(self, name: str, remedy: str, outcome: Outcome = Outcome.PARSE_ERROR) -> ScanError:
        found = brief(self.values[name]) if name in self.values else "missing"
        field = f"field '{self._prefix}{name}'"
        advice = "" if self._prefix else f"In {self._position}, {field} is wrong: {remedy}."
        return ScanError(outcome, f"{self.where}: {field} is {found}; {remedy}", advice=advice)


class Extras:
    """The fields of an object that a listing can do without. An odd one counts as missing."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields

    def text(self, *names: str) -> str:
        return next(filter(None, (_unless_odd(self._fields.text, name) for name in names)), "")

    def integer(self, name: str) -> int | None:
        return _unless_odd(self._fields.integer, name)

    def quantity(self, *names: str) -> int | None:
        return as_quantity(self._fields.first(*names)[1])

    def flag(self, name: str) -> bool | None:
        return _FLAGS.get(str(self._fields.values.get(name)).strip().lower())

    def part(self, name: str) -> "Extras":
        return (_unless_odd(self._fields.part, name) or Fields({}, "")).optional

    def parts(self, name: str) -> list["Extras"]:
        """PHP writes an array that has gaps as an object."""
        found = self._fields.values.get(name)
        values = found.values() if isinstance(found, dict) else found if isinstance(found, list) else ()
        return [Fields(each if isinstance(each, dict) else {}, "").optional for each in values]

    def value(self, name: str) -> Any:
        return self._fields.values.get(name)


def _unless_odd(read: Callable[[str], _Value], name: str) -> _Value | None:
    try:
        return read(name)
    except ScanError:
        return None


class Shelf:
    """One source's listings, each key once."""

    def __init__(self) -> None:
        self.by_key: dict[str, Listing] = {}

    def add(self, listing: Listing, item: Fields, key_field: str) -> None:
        if listing.key in self.by_key:
            raise item.wrong(key_field, "an earlier item has the same, so give each its own")
        self.put(listing)

    def put(self, listing: Listing) -> None:
        """In place of any other with its key."""
        self.by_key[listing.key] = listing
        check_size(len(self.by_key))

    @property
    def listings(self) -> list[Listing]:
        return list(self.by_key.values())


def check_size(listings: int) -> None:
    if listings > MAX_LISTINGS:
        raise ScanError(Outcome.FAILED, f"it has over {MAX_LISTINGS:,} listings; split it into several sources")


def distinct(listings: list[Listing]) -> Iterator[Listing]:
    """Sites repeat a product in teasers, and give one sku or mpn to several, so a key alone is no identity."""
    on_own_page = {(each.key, each.url) for each in listings if each.url == each.page}
    by_key: dict[str, dict[str, Listing]] = defaultdict(dict)
    for listing in sorted(listings, key=lambda each: (each.price, each.stock != Stock.IN_STOCK)):
        if listing.url == listing.page or (listing.key, listing.url) not in on_own_page:
            twin = by_key[listing.key].get(listing.name, listing)
            by_key[listing.key][listing.name] = min(twin, listing, key=_flaws)
    for by_name in by_key.values():
        for name, listing in by_name.items():
            listing.stem = listing.key
            listing.key += f"#{name}" if len(by_name) > 1 else ""
            yield listing


def _flaws(listing: Listing) -> tuple[bool, bool, bool]:
    """What keeps it from setting a lowest price."""
    return not listing.price, listing.category.startswith(SECOND_HAND), listing.stock != Stock.IN_STOCK
