"""Lays out a price history as a step line in a box of 100 by 100. Floats place it; the labels stay decimal."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from pdtbf.catalog.reading.models import PricePoint


@dataclass(frozen=True, slots=True)
class Chart:
    currency: str
    path: str
    dots: list[tuple[float, float]]
    # Each grid line's height, and its price.
    levels: list[tuple[float, str]]
    first: str
    last: str
    points: list[PricePoint]


def charts(history: list[PricePoint], until: datetime) -> list[Chart]:
    """One for each currency that ever had a price."""
    codes = dict.fromkeys(point.currency for point in history if point.lowest_price)
    return [_chart([point for point in history if point.currency == code], until) for code in codes]


def _chart(points: list[PricePoint], until: datetime) -> Chart:
    texts = sorted({point.lowest_price for point in points if point.lowest_price}, key=Decimal)
    low, high, begin = float(texts[0]), float(texts[-1]), points[0].at
    span = max(until - begin, timedelta(seconds=1))

    def height(price: str) -> float:
        return round(88 - 76 * (float(price) - low) / (high - low), 2) if high > low else 50

    lefts = [round(min(100 * (point.at - begin) / span, 100), 2) for point in points]
    path, dots, is_drawing = "", [], False
    for point, left, right in zip(points, lefts, [*lefts[1:], 100], strict=True):
        if point.lowest_price:
            y = height(point.lowest_price)
            path += f"V{y}H{right}" if is_drawing else f"M{left} {y}H{right}"
            dots.append((left, y))
        is_drawing = bool(point.lowest_price)
    style = "%Y-%m-%d" if span.days >= 2 else "%Y-%m-%d %H:%M UTC" if span >= timedelta(hours=1) else "%H:%M:%S UTC"
    levels = [(height(text), text) for text in dict.fromkeys((texts[0], texts[-1]))]
    return Chart(points[0].currency, path, dots, levels, f"{begin:{style}}", f"{until:{style}}", points)
