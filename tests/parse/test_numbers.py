import json
import random
from decimal import Decimal

import pytest
from babel import Locale, localedata
from babel.numbers import (
    format_compact_currency,
    format_compact_decimal,
    format_currency,
    format_decimal,
    get_group_symbol,
)

from pdtbf.parse.numbers import read_number
from tests.parse.running import field, records

# As a price and as a float, and cut off as an int.
EVERY_KIND = {
    "CHF 2’450.30": 2450.3,
    "CHF-2'450.30": -2450.3,
    "Fr. 12.–": 12,
    "-$1,200.00": -1200,
    "$-5": -5,
    "−4,5 €": -4.5,
    "€ -5,00": -5,
    "€ 5,00-": -5,
    "- $5.00": -5,
    "Mug - $5": 5,
    "($1,200.00)": -1200,
    "$(1,200)": -1200,
    "(1 200,00 €)": -1200,
    "Mug ($5.00)": 5,
    "£0.125": 0.125,
    "0,125": 0.125,
    "2,345,678.901": 2345678.901,
    "2.345.678,901": 2345678.901,
    "1\xa0234\u202f567,5": 1234567.5,
    "1'234.567,89": 1234567.89,
    "₹12,34,567.50": 1234567.5,
    "Rs. 1,499/-": 1499,
    "Rs.499": 499,
    "¥1,000-": 1000,
    "Rp 15.000": 15000,
    "Rp15.000,-": 15000,
    "$15.000": 15000,
    "1.299 €": 1299,
    "€1,299": 1299,
    "1.299,00 €": 1299,
    "KWD 1.250": 1.25,
    "1,250 DT": 1.25,
    "$3.499/gal": 3.499,
    "1,799 €/l": 1.799,
    "1234.500": 1234.5,
    "10.000,-": 10000,
    "12,-": 12,
    "1.299,- Kč": 1299,
    "12€99": 12.99,
    "12 € 99": 12.99,
    "1 299€00": 1299,
    "12'50 €": 12.5,
    "12€15€": 12,
    "$12$15": 12,
    "10€ 20% off": 10,
    "$.99": 0.99,
    "١٬٢٣٤٫٥٠ ر.س.\u200f": 1234.5,
    "\u200f\u200e-1,234.50\xa0\u200f₪": -1234.5,
    "۱۲۰٬۰۰۰ تومان": 120000,
    "१,२३,४५६": 123456,
    "￥１，２３４": 1234,
    "12.5k": 12500,
    "$1.2bn": 1.2e9,
    "£5m": 5e6,
    "1,5 Mio. €": 1.5e6,
    "1,2 млн ₽": 1.2e6,
    "45 k€": 45000,
    "₹2.5 lakh": 250000,
    "₹1.2 Cr": 1.2e7,
    "3万円": 30000,
    "1.5万": 15000,
    "1億2000万円": 1.2e8,
    "3万5千円": 35000,
    "2千5百万": 2.5e7,
    "3万9,800円": 39800,
    "1만 2천원": 12000,
    "5000万": 5e7,
    "$10-15k": 10000,
    "$5-$10": 5,
    "10 – 20 €": 10,
    "5€-9€": 5,
    "$5 m²": 5,
    "1.2.3": None,
    "12.03.2024": None,
    "$1.299": None,
    "3万5": None,
    "1e999": None,
    "9" * 401: None,
    "none": None,
    "": None,
}
COUNTS = {
    "1,234 reviews": 1234,
    "1.5M views": 1.5e6,
    "1.5m followers": 1.5e6,
    "1.2 B": 1.2e9,
    "1.5 L $3": 1.5,
    "2.3B": 2.3e9,
    "10K+": 10000,
    "3 million": 3e6,
    "(123)": 123,
    "(1,234)": 1234,
    "(1,200.00)": -1200,
    "SKU-12": 12,
    "−4,5 °C": -4.5,
    "about .5": 0.5,
    "4.5 out of 5": 4.5,
    "2024 100": 2024,
    "5'11\"": 5,
    "1½ cups": 1.5,
    "1 3/4 in": 1.75,
    "1.5e3": 1500,
    "1.5 × 10³": 1500,
    "10⁶": 1e6,
    "50%": 50,
    **{f"5{gap}{unit}": 5 for gap in ("", " ") for unit in ("km", "kg", "MB", "m", "m²", "mm", "kW", "Mbps", "G", "L")},
    **dict.fromkeys(("5 B", "5 K", "5 T", "5 mi", "5 miles", "5 min", "5千米", "5兆字节", "5 Monate", "5 k/h"), 5),
    "2700K": 2700,
}
PRICES = {
    "2 for $5": 5,
    "Pack of 3 $12": 12,
    "3 pcs, 12,50 €": 12.5,
    "Pack of 3 € 12,50": 12.5,
    "12,50 € 15,00 €": 12.5,
    "100 € 2 left": 100,
    "Save 20% 15.99": 15.99,
    "Was $20 Now $15": 15,
    "iPhone 15 USD 799": 799,
    "500 g 3.99": 3.99,
    "5m cable $3": 3,
    "2 x 129 zł": 129,
    "$ 1,299 . 99": 1299.99,
    "12 ,99 €": 12.99,
    "12 zł 99 gr": 12.99,
    "Qty 2$10": 10,
    "Prix : 12€99": 12.99,
    "1.5 L": 1.5,
    "99¢": 0.99,
    "50p": 0.5,
    "Free": 0,
    "Free shipping": None,
    "50% off": None,
    "3 of 12": None,
}


@pytest.mark.parametrize(
    ("cases", "kinds"), [(EVERY_KIND, ("price", "float", "int")), (COUNTS, ("float", "int")), (PRICES, ("price",))]
)
def test_numbers_as_a_reader_reads_them(cases, kinds):
    for kind in kinds:
        cast = int if kind == "int" else float
        expected = {text: repr(None if number is None else cast(number)) for text, number in cases.items()}
        assert {text: repr(read_number(text, kind)) for text in cases} == expected


@pytest.mark.parametrize(
    ("html", "price"),
    [
        ("<sup>$</sup><span>24</span><sup>99</sup>", 24.99),
        ("<span>24</span>\n <sup>99</sup>\n <span>€</span>", 24.99),
        ("24<sup>99</sup>", 24.99),
        ("1.299<sup>99</sup> €", 1299.99),
        ("1 299<sup>,99 zł</sup>", 1299.99),
        ("24<sup>€99</sup>", 24.99),
        ("$1,299<span class=c>99</span>", 1299.99),
        ("<span>$</span><span>24<span>.</span></span> <span>99</span>", 24.99),
        ("<span>24</span> <small>.99</small>", 24.99),
        ("<div>$24</div><div class=price-cents>99</div>", 24.99),
        ("<span>$24.99</span><span aria-hidden=true>$<b>24</b><b>99</b></span>", 24.99),
        ("<b>$</b><b>1,2</b><b>99</b>", 1299),
        ("<b>$12</b>.<b>50</b>", 12.5),
        ("$24<sup>1</sup>", 24),
        ("$24<sup><a href=#n>12</a></sup>", 24),
        ("$24.99<sup>12</sup>", 24.99),
        ("<div>24</div><div>99</div><div>€</div>", 24.99),
        ("<div>$</div><div>24</div><div>.99</div>", 24.99),
        ("<p>3</p><p>12 €</p>", 12),
        ("$24<sup>99*</sup>", 24.99),
        ("<span>$10</span><span>2 left</span>", 10),
        ("<span>$10</span><span>20% off</span>", 10),
        ("<span>1</span><span>299 руб.</span>", 1299),
        ("$5<br>2 left", 5),
        ("$5<br>200 left", 5),
        ("<p>$5</p><p>20</p>", 5),
        ("<b>$5</b> <b>20</b> left", 5),
        ("<b>$5</b> <b>20%</b> off", 5),
        ("<table><td>5 €<td>20</table>", 5),
        ("<del>$30</del> <ins>$24</ins>", 24),
        ("<s>$30</s> -20%", 30),
        ("<i hidden>$1</i>$2", 2),
        ("<i hidden>$1</i> 3 left", 1),
    ],
)
def test_prices_in_markup(html, price):
    spec = {"select": "main", "as": "price"}
    assert field(f"<main>{html}</main>", spec) == price
    if "</" in html:
        assert field(json.dumps({"main": html}), spec, "json") == price


@pytest.mark.parametrize(
    ("language", "text", "spec", "number"),
    [
        ("", "1.234", {"as": "float"}, 1.234),
        ("", "1.234", {"as": "int"}, 1234),
        ("en", "1.234", {"as": "int"}, 1),
        ("de-DE", "1.234", {"as": "float"}, 1234.0),
        ("de", "1,234", {"as": "float"}, 1.234),
        ("de-CH", "1.234", {"as": "float"}, 1.234),
        ("en", "1.299 €", {"as": "price"}, 1299.0),
        ("en", "$3.499", {"as": "price"}, 3.499),
        ("es_CL", "$3.499", {"as": "price"}, 3499.0),
        ("en", "1.234", {"as": "int", "decimal": ","}, 1234),
        ("de", "1.299 €", {"as": "price", "decimal": "."}, 1.299),
        ("", "12.50", {"as": "float", "decimal": ","}, None),
        ("tr", "12 B", {"as": "int"}, 12000),
        ("", "2<sup>31</sup>", {"as": "int"}, 2**31),
        ("", "1,234<sup>2</sup>", {"as": "int"}, 1234),
        ("", "45<sup>2</sup>", {"as": "int"}, None),
        ("", "$24<sup>99</sup>", {"as": "float"}, 24.99),
        ("", "<b>1</b><b>23</b>", {"as": "int"}, 123),
        ("", "was $30, is $24<b>99</b>", {"as": "price", "regex": "is (.*)"}, 24.99),
        ("", "12345678901234567890123456789012", {"as": "int"}, 12345678901234567890123456789012),
    ],
)
def test_what_settles_a_doubt(language, text, spec, number):
    assert repr(field(f"<html lang='{language}'><p>{text}", {"select": "p", **spec})) == repr(number)


def test_what_a_program_wrote_has_a_decimal_point():
    page = (
        '<html lang=de><b data-p=12.500></b><script type=application/ld+json>{"@type": "Offer", "p": "12.500"}</script>'
    )
    rules = [
        {"type": "css", "content": {"x": {"select": "b::attr(data-p)", "as": "price"}}},
        {"type": "xpath", "content": {"x": {"select": "//@data-p", "as": "price"}}},
        {"type": "css", "content": {"x": {"select": "script", "json": "p", "as": "price"}}},
        {"type": "structured", "content": {"x": {"select": "p", "as": "price"}}},
    ]
    assert records(page, *rules) == [{"x": 12.5}] * 4


def _in_own_digits(text, locale):
    zero = {"arab": "٠", "arabext": "۰", "beng": "০", "deva": "०", "mymr": "၀", "tibt": "༠", "nkoo": "߀", "adlm": "𞥐"}
    first = ord(zero.get(locale.default_numbering_system, "0"))
    return text.translate({ord("0") + digit: first + digit for digit in range(10)})


@pytest.mark.slow
@pytest.mark.parametrize("step", [17, pytest.param(1, marks=pytest.mark.slow)])
def test_every_locale_s_decimals_and_sums_come_back(step):
    draw = random.Random(1)
    wrong = []
    for locale in map(Locale.parse, sorted(localedata.locale_identifiers())[::step]):
        # Toki Pona puts a space after every two digits. Babel takes a pair of Swiss apostrophes for quotes.
        if locale.language == "tok" or get_group_symbol(locale) == "'":
            continue
        for _ in range(3):
            cents = draw.randrange(10 ** draw.randint(1, 10)) * 10 + draw.randint(1, 9)
            number = Decimal(cents * draw.choice((1, -1))) / 100
            own = {"locale": locale, "numbering_system": "default"}
            currency = draw.choice(("USD", "EUR", "GBP", "CHF", "INR", "BRL"))
            for kind, text in (
                ("float", format_decimal(number, locale=locale)),
                ("float", _in_own_digits(format_decimal(number, **own), locale)),
                ("price", format_currency(number, currency, locale=locale)),
                ("price", _in_own_digits(format_currency(number, currency, format_type="accounting", **own), locale)),
            ):
                if read_number(text, kind) != float(number):
                    wrong.append((str(locale), text))
            whole = abs(cents) + 1000
            if read_number(text := format_decimal(whole, locale=locale), "int") != whole:
                wrong.append((str(locale), text))
    assert wrong == []


COMPACT_LANGUAGES = "en de fr es pt it nl pl cs sk hu ro sv da nb fi tr id vi ru uk bg el hi ar fa he th ja zh ko"


@pytest.mark.parametrize("language", COMPACT_LANGUAGES.split())
def test_compact_forms_come_back(language):
    draw = random.Random(language)
    wrong = []
    for power in range(3, 12):
        number = draw.randint(21, 99) * 10 ** (power - 1)
        options = {"locale": language, "fraction_digits": 2}
        for kind, text in (
            ("int", format_compact_decimal(number, format_type="short", **options)),
            ("int", format_compact_decimal(number, format_type="long", **options)),
            ("price", format_compact_currency(number, "EUR", **options)),
        ):
            if read_number(text, kind, None, lambda: language) != number:
                wrong.append((text, number))
    assert wrong == []


def test_no_text_makes_it_raise():
    pieces = [*"0019.,' -()^$€%¢万千億½e·٫kM\n/", "²", "000", "10^", "×", "KWD", " to "]
    draw = random.Random(2)
    for _ in range(5000):
        text = "".join(draw.choices(pieces, k=draw.randint(1, 9)))
        assert isinstance(
            read_number(text, draw.choice(("price", "float")), draw.choice((None, ",", "."))), float | None
        )


@pytest.mark.parametrize(
    ("markup", "price"),
    {
        "Regular price $20.00 USD Unit price $2.00 / per 100g": 20,
        "Regular price $20.00 or 4 payments of $5.00": 20,
        "List price: $20.00 + $4.99 shipping": 20,
        "Originally $30, now $24": 24,
        "Reg. $30 Sale $24": 24,
        "$5 off: $19": 19,
        "<span>$25.00</span> <span>L</span>": 25,
        "£25 L": 25,
        "₹25 L": 2_500_000,
        "$25 M size": 25,
        "$25 M": None,
        "$1.5 M": 1_500_000,
        "$15 B&amp;W": 15,
        "Price:-Rs.499": 499,
        "Price:-499/-": 499,
        "$10.00–": 10,
        "<del>$30.00</del> - <ins>$20.00</ins>": 20,
        "<del>30,00 €</del><span class=screen-reader-text>Preis war: 30,00 €</span> <ins>24,00 €</ins>": 24,
        "<span>$699</span> <span>128GB</span>": 699,
        "<div>$</div><div>24</div><div>99</div>": 24.99,
        "24 99 €": 24.99,
        "Call 555-1234 for price": None,
    }.items(),
)
def test_a_price_among_what_shops_put_beside_it(markup, price):
    assert field(f"<div id=x>{markup}</div>", {"select": "#x", "as": "price"}) == price


@pytest.mark.parametrize(("text", "number"), [("512B", 512), ("12B Baker St", 12), ("2T", 2), ("2B views", 2 * 10**9)])
def test_a_letter_that_is_part_of_a_name_is_no_multiplier(text, number):
    assert read_number(text, "int") == number
