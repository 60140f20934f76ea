"""Made-up shops as Merchant JSON feeds, the same on every run."""

import json
import random
import string

SHOPS = 100
PRODUCTS = 1000
# The nth product is sold 1/n as often as the first, which therefore has an eighth of all offers.
_POPULARITY = [1 / n for n in range(1, PRODUCTS + 1)]
_TERMS = ("1 month", "3 months", "1 year", "family plan 年卡", "student 月卡", "trial", "gift code", "lifetime")
_DESCRIPTION = (
    "Delivered by e-mail within ten minutes of payment. 质保7天，支持换货。 Region free; one device at a time."
)


def products():
    return [
        {"slug": f"tool-{n}", "name": f"Brand{n % 40} Tool {n}", "brand": f"Brand{n % 40}"} for n in range(PRODUCTS)
    ]


def rare_words(shop, number):
    """A Latin and a Chinese word that hardly another offer has."""
    dice = random.Random(f"{shop}/{number}")
    han = (chr(dice.randrange(0x4E00, 0x5A00)) for _ in range(2))
    return "".join(dice.choices(string.ascii_lowercase, k=8)), "".join(han)


def _title(shop, number, product, term):
    """Three in four share their words, and make large groups. The rest are each a group, and fill the search index."""
    ending = "licence 正版" if number % 4 else " ".join(rare_words(shop, number))
    return f"Brand{product % 40} Tool {product}, {term}, {ending}"


def feed(shop, size, raise_by=0):
    dice = random.Random(shop)
    items = [
        {
            "id": number,
            "name": _title(shop, number, product, dice.choice(_TERMS)),
            "description": f"{_DESCRIPTION} Batch {dice.randrange(5)}.",
            "url": f"https://shop{shop}.example/p/{number}",
            "price": f"{dice.uniform(5, 500) + raise_by:.2f}",
            "currency": "USD" if shop % 5 else "CNY",
            "stock": dice.randrange(10),
        }
        for number, product in enumerate(dice.choices(range(PRODUCTS), _POPULARITY, k=size))
    ]
    return json.dumps({"shop": {"name": f"Shop {shop}"}, "items": items}).encode()
