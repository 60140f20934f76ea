"""F1, as the two benchmarks define it."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from statistics import fmean
from typing import Any

PRODUCT_FIELDS = ("price", "sku", "availability")
_AS_ANNOTATED = {"in_stock": "InStock", "out_of_stock": "OutOfStock"}


def is_right(field: str, value: Any, accepted: list[str]) -> bool:
    if field == "price":
        return Decimal(str(value)) in map(Decimal, accepted)
    return (_AS_ANNOTATED[value] if field == "availability" else value) in accepted


def field_f1(field: str, records: Sequence[dict[str, Any]], truths: Sequence[dict[str, Any]]) -> float:
    pairs = [(record.get(field), truth.get(field)) for record, truth in zip(records, truths, strict=True)]
    right = sum(is_right(field, value, accepted) for value, accepted in pairs if value is not None and accepted)
    return 2 * right / (sum((value is not None) + bool(accepted) for value, accepted in pairs) or 1)


def overlap(text: str, truth: str) -> tuple[float | None, float | None]:
    """Precision and recall of one page, in runs of four words. Each is None if it would divide by nothing."""
    given, wanted = _runs(text), _runs(truth)
    shared = (given & wanted).total()
    return (shared / given.total() if given else None), (shared / wanted.total() if wanted else None)


def text_f1(texts: Sequence[str], truths: Sequence[str]) -> float:
    columns = zip(*map(overlap, texts, truths), strict=True)
    precision, recall = (fmean([each for each in column if each is not None] or [0]) for column in columns)
    return 2 * precision * recall / (precision + recall or 1)


def _runs(text: str) -> Counter[tuple[str, ...]]:
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[start : start + 4]) for start in range(max(len(words) - 3, bool(words))))
