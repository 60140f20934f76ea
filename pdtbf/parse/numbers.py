"""Finds the number or the price in a piece of text."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

# A space or an apostrophe continues a number only before a group of exactly three digits.
_NUMBER = re.compile(
    r"((?<!\w)[-−])?((?:\d|(?<![\w.,])[.,](?=\d))(?:\d|[.,](?=\d)|[ '’](?=\d{3}(?!\d)))*+)"
    r"([eE][-+]?\d{1,3}(?!\w))?"
)
_NOT_DIGIT = re.compile(r"\D")
_MAX_DIGITS = 400


def find_number(text: str, decimal: str | None) -> Decimal | None:
    match = _NUMBER.search(text)
    if match is None or len(match[2]) > _MAX_DIGITS:
        return None
    whole, _, fraction = match[2].partition(decimal or _decimal_mark(match[2]))
    sign = "-" if match[1] else ""
    whole, fraction = _NOT_DIGIT.sub("", whole), _NOT_DIGIT.split(fraction)[0]
    return Decimal(f"{sign}0{whole}.{fraction}{match[3] or ''}")


def _decimal_mark(digits: str) -> str:
    if "." in digits and "," in digits:
        return max(".,", key=digits.rfind)
    if digits.count(".") > 1:
        return ","
    whole, _, fraction = digits.partition(",")
    return "," if digits.count(",") == 1 and (len(fraction) != 3 or whole in ("", "0")) else "."


def number_reader(kind: str, decimal: str | None) -> Callable[[object], int | float | None]:
    """The conversion for `as: int`, `float` or `price`."""
    if kind == "price":
        from price_parser.parser import Price

    def read(value: object) -> int | float | None:
        number: Decimal | int | float | None
        if isinstance(value, str):
            text = " ".join(value.split())
            if kind == "price":
                number = Price.fromstring(text, decimal_separator=decimal).amount
            else:
                number = find_number(text, decimal)
        else:
            number = value if isinstance(value, int | float) else None
        if number is None or not math.isfinite(Decimal(number)):
            return None
        return int(number) if kind == "int" else float(number)

    return read
