"""Amounts and currencies. An amount is a Decimal from the feed to the page, and never converted."""

from decimal import Decimal
from functools import cache

DECIMAL_PLACES = 6
DIGITS = 18
MAX_AMOUNT = Decimal(10) ** (DIGITS - DECIMAL_PLACES) - 1
SMALLEST_STEP = Decimal(1).scaleb(-DECIMAL_PLACES)


@cache
def currencies() -> frozenset[str]:
    from babel.numbers import list_currencies

    # ISO 4217's codes for "no currency" and for testing.
    return frozenset(list_currencies()) - {"XXX", "XTS"}


def amount_text(amount: Decimal, currency: str | None) -> str:
    """With the currency's usual decimals, and more where the amount has more."""
    whole, _, fraction = f"{amount:f}".partition(".")
    fraction = fraction.rstrip("0").ljust(_usual_decimals(currency), "0")
    return f"{whole}.{fraction}" if fraction else whole


@cache
def _usual_decimals(currency: str | None) -> int:
    from babel.numbers import get_currency_precision

    return get_currency_precision(currency) if currency else 2
