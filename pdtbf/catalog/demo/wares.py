"""What the demo's shops sell: some of the practice shop's items, at prices of their own that drift."""

import random
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from pdtbf.demo import items
from pdtbf.demo.catalogue import Product

_RANGES = ("Alder", "Fjord", "Juniper")
_GOODS = ("Desk Lamp", "Kettle", "Fountain Pen", "Turntable", "Chess Set", "Rucksack", "Teapot", "Writing Desk")


class Ware(NamedTuple):
    number: int
    title: str
    price: Decimal
    stock: int


# It names two products, so it waits for review.
DOUBTED = Ware(9000, "Spare lid for the Alder Kettle and the Alder Teapot", Decimal("4.50"), 7)


def products() -> list[dict[str, str]]:
    names = [(brand, f"{brand} {goods}") for brand in _RANGES for goods in _GOODS]
    return [{"slug": name.lower().replace(" ", "-"), "name": name, "brand": brand} for brand, name in names]


def wares(shop: str, price_factor: float, day: int) -> list[Ware]:
    lasting, daily = random.Random(shop), random.Random(f"{shop} {day}")
    found = []
    for number, item in enumerate(_items(), 1):
        if lasting.random() < 0.55:
            suffix, discount = lasting.choices(
                [("", 1), (" (gift-wrapped)", 1.1), (" (refurbished)", 0.5)], [16, 1, 1]
            )[0]
            price = item.price * price_factor * discount * lasting.uniform(0.9, 1.1) * daily.uniform(0.93, 1.07)
            found.append(Ware(number, item.title + suffix, Decimal(f"{price:.2f}"), lasting.randrange(9)))
    return found


@cache
def _items() -> list[Product]:
    names = {product["name"] for product in products()}
    return list({item.title: item for item in items() if item.title.partition(",")[0] in names}.values())
