from decimal import Decimal

import pytest

from pdtbf.catalog.classifier import Classifier
from pdtbf.catalog.listings import Listing, Scan
from pdtbf.catalog.money import amount_text
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.settings.schema import DeliveryForm, Product, Settings
from pdtbf.catalog.terms import Kind

CLASSIFIER = Classifier(
    Settings(
        products=(
            Product(slug="pro", name="Inkwell Pro", match=("inkwell pro", "墨水专业版"), exclude=("case",)),
            Product(slug="pro-max", name="Inkwell Pro Max", exclude=("sleeve",)),
            Product(slug="orbit-4", name="Orbit 4"),
            Product(slug="orbit-4-plus", name="Orbit 4+"),
        ),
        delivery_forms=(
            DeliveryForm(name="trial", match=("trial",), comparable=False),
            DeliveryForm(name="key", match=("key",)),
        ),
    )
)


def classify(name, price=Decimal(1), **more):
    return CLASSIFIER.classify(Listing(key="k", name=name, price=price, **more))


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("ＩＮＫＷＥＬＬ　ｐｒｏ", "pro"),
        ("【秒发】Inkwell-Pro直充1个月", "pro"),
        ("Inkwell™ Pro®", "pro"),
        ("Ink\u200bwell Pro", "pro"),
        ("正版墨水专业版月卡", "pro"),
        ("Inkwell Pro showcase edition", "pro"),
        ("Inkwell Pro Case", None),
        ("Inkwell Professional", None),
        ("Inkwell Pro Max", "pro-max"),
        ("Inkwell Pro Max sleeve", None),
        ("Orbit4", "orbit-4"),
        ("Orbit 4+ 256 GB", "orbit-4-plus"),
        ("Orbit 4.5", None),
        ("Orbit 40", None),
    ],
)
def test_titles(title, slug):
    verdict = classify(title)
    assert (verdict and (verdict.slug, verdict.doubt)) == (slug and (slug, None))


def test_the_title_outranks_the_category_and_a_description_only_raises_a_question():
    assert classify("Orbit 4", category="Inkwell Pro")[:2] == ("orbit-4", None)
    assert classify("1 month", category="Inkwell Pro")[:2] == ("pro", None)
    assert classify("Inkwell Pro", description="In case of trouble, no trial")[:4] == ("pro", None, None, True)
    assert classify("Quill", description="Better than Inkwell Pro")[:2] == ("pro", "description_only")
    assert classify("Inkwell Pro and Orbit 4")[:2] == ("pro", "several_products")
    assert classify("Inkwell", category="Pro tools") is None


def test_the_first_form_in_the_config_wins_and_no_price_is_not_comparable():
    assert classify("Inkwell Pro key, trial")[2:4] == ("trial", False)
    assert [classify("Inkwell Pro key", price).comparable for price in (None, 0, 1)] == [False, False, True]


def test_normalising_leaves_storable_text_safe_links_and_distinct_keys():
    keys = ["a b", "a  b", "x" * 600 + "1", "x" * 600 + "2"]
    listings = [Listing(key=key, name="\x1b[32mA\0 \ud83d\u202eB\n C", url="javascript:alert(1)") for key in keys]
    scan = Scan(kind=Kind.CRAWL, token="t", name="", url="https://shop.example", listings=listings)
    normalise(scan, allow_private=False)
    assert {(each.name, each.url) for each in listings} == {("A B C", "https://shop.example/")}
    assert len({each.key for each in listings}) == 4
    assert max(len(each.key) for each in listings) < 600


@pytest.mark.parametrize(
    ("amount", "currency", "text"),
    [("88.000000", "CNY", "88.00"), ("1850", "JPY", "1850"), ("1.5", "KWD", "1.500"), ("0.0125", "USD", "0.0125")],
)
def test_amounts_have_their_currencys_decimals_and_lose_none(amount, currency, text):
    assert amount_text(Decimal(amount), currency) == text
