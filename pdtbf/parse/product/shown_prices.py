"""The sums of money near a product's title, each scored by how likely it is to be the price."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from pdtbf.parse.number_words import CURRENCY
from pdtbf.parse.numbers import read_number
from pdtbf.parse.product import vocabulary as words
from pdtbf.parse.product.view import Vicinity

# The score at which a sum is taken for the price, and that at which it outweighs data that the page does not show.
LIKELY, SURE = 3, 4.5
_MAX_SUMS = 24
# In pieces of text.
_NEIGHBOURS = 8
_MAX_TEXT_CHARS = 120
_DIGIT = re.compile(r"\d")
_AMOUNT = re.compile(r"(?<![\d.,])(?:\d{1,3}(?: \d{3}(?!\d))+|\d+)(?:[.,'’]\d+)*+(?:[.,:][-–—]+)?")
_BESIDE_DIGITS = re.compile(r"\D{0,5}\d[\d.,' ]*\D{0,8}")
_SIGN = re.compile(CURRENCY)
_SIGN_BEFORE = re.compile(rf"({CURRENCY}) ?\Z")
_SIGN_AFTER = re.compile(rf" ?({CURRENCY})(\d\d(?![\d.,]))?")
# As in "US $5" and "$5 CAD".
_COUNTRY_BEFORE = re.compile(r"\b(?:US|CA?|AU|NZ|HK|SG|NT|MX)\Z")
_CODE_AFTER = re.compile(r"(?:USD|CAD|AUD|NZD|SGD|HKD|TWD|MXN|CLP|ARS|COP)\b")
_WHOLE = re.compile(r"\D{0,5}(?:\d{1,3}(?:[., ]\d{3})+|\d+)(?: ?[.,€])?")
_CENTS = re.compile(r"([.,€]? ?)(\d\d)(\D{0,5})")
_LABEL_CHARS = 60
_BLOCKS = frozenset({"div", "p", "li", "a", "button", "h1", "h2", "h3"})


@dataclass(slots=True)
class Sum:
    amount: float
    # As written, or "".
    sign: str
    # Its first and last piece of the view.
    first: int
    last: int
    lead: str
    tail: str
    score: float = 0
    is_former: bool = False
    # It is an instalment, postage, a saving or a price by weight.
    is_other: bool = False
    # It belongs to another product.
    is_elsewhere: bool = False

    @property
    def is_before_tax(self) -> bool:
        return words.BEFORE_TAX.search(f"{self.lead[-16:]} | {self.tail[:16]}") is not None

    @property
    def may_be_price(self) -> bool:
        return not (self.is_former or self.is_other or self.is_elsewhere)


def find_sums(view: Vicinity, language: Callable[[], str], expected: float | None) -> list[Sum]:
    """`expected` is the one price that the structured data gives. Once the page bears it out, no more are needed."""
    sums: list[Sum] = []
    best = None
    for each in islice(_sums(view, language), _MAX_SUMS):
        _judge(each, view)
        sums.append(each)
        if each.may_be_price and (best is None or each.score > best.score):
            best = each
        if each is best and each.amount == expected and each.score >= LIKELY and not each.is_before_tax:
            break
        # Judging is the costly part, and after a good sum and its neighbours only other products' are left.
        if best and best.score >= SURE and each.first > max(best.last, view.start) + _NEIGHBOURS:
            break
        if best and len(sums) > 5 and all(other.is_elsewhere and other.first > view.start for other in sums[-6:]):
            break
    # Templates call a price "standard" or "original" even when no other replaces it.
    for each in sums:
        if each.is_former and not view.part(view.nodes[each.first]).is_struck:
            near = (other for other in sums if abs(other.first - each.first) <= _NEIGHBOURS and not other.is_other)
            each.is_former = any(other.amount < each.amount for other in near)
            each.score -= 1
    # A style sheet may be all that strikes out the dearer of two neighbours.
    for pair in pairwise(each for each in sums if each.may_be_price):
        low, high = sorted(pair, key=lambda each: each.amount)
        is_close = (
            pair[1].first - pair[0].last <= 3 and _are_alike(low.sign, high.sign) and abs(low.score - high.score) < 2
        )
        is_doubted = low.is_before_tax or words.FORMER_LEAD.search(low.lead)
        if is_close and not is_doubted and 0.2 * high.amount < low.amount < high.amount:
            high.score = min(high.score, low.score - 0.1)
    return sums


def _are_alike(sign: str, other: str) -> bool:
    """Often only one of two sums says which dollar it is in."""
    return sign == other or any(
        one == "$" and ("$" in two or _CODE_AFTER.match(two)) for one, two in ((sign, other), (other, sign))
    )


def _sums(view: Vicinity, language: Callable[[], str]) -> Iterator[Sum]:
    texts, done = view.texts, -1
    for index, text in enumerate(texts):
        if index <= done or len(text) > _MAX_TEXT_CHARS or not _DIGIT.search(text):
            continue
        # Most numbers have no currency anywhere near, and are not called a price.
        if not _may_be_a_sum(view, index):
            continue
        text, first, last = _joined(view, index, done)
        matches = list(_AMOUNT.finditer(text))
        begun = 0
        for match in matches:
            if match.start() < begun:
                continue
            before = _SIGN_BEFORE.search(text, max(begun, match.start() - 9), match.start())
            after = None if before else _SIGN_AFTER.match(text, match.end())
            start, end = before.start() if before else match.start(), after.end() if after else match.end()
            sign = signed[1] if (signed := before or after) else ""
            if not sign and not (len(matches) == 1 and _is_named_a_price(view, index, text, match)):
                continue
            # A minus marks a saving, but not the far end of a range.
            if text[:start] in ("-", "−"):
                continue
            if amount := read_number(text[start:end], "price", None, language):
                lead = text[begun:start].strip() or ("" if begun else _label(view, first, -1))
                tail = text[end:].strip() or _label(view, last, 1)
                if sign == "$" and (country := _COUNTRY_BEFORE.search(lead)):
                    sign = country[0] + sign
                elif sign == "$" and (code := _CODE_AFTER.match(tail)):
                    sign = code[0]
                yield Sum(amount, sign, first, last, lead.lower(), tail.lower())
            begun, done = end, last


def _may_be_a_sum(view: Vicinity, index: int) -> bool:
    """Looks only beside the digits, since the pattern for a currency is slow."""
    text, texts = view.texts[index], view.texts
    near = _BESIDE_DIGITS.findall(text)
    if len(text) < 20:
        near += (texts[index - 1][-5:], *(each[:8] for each in texts[index + 1 : index + 4] if len(each) < 20))
    return _SIGN.search("|".join(near)) is not None or (len(text) < 20 and view.is_named_a_price(index))


def _joined(view: Vicinity, index: int, done: int) -> tuple[str, int, int]:
    """A sum's currency and cents often have elements of their own."""
    texts, first, last = view.texts, index, index
    text = texts[index]

    def following() -> str:
        return texts[last + 1] if last + 1 < len(texts) and view.shared_by(index, last + 1, 3) else ""

    if _WHOLE.fullmatch(text):
        if following() in (".", ",", "€") and last + 2 < len(texts) and _CENTS.fullmatch(texts[last + 2]):
            text, last = text + texts[last + 1], last + 1
        if (cents := _CENTS.fullmatch(following())) and (not cents[3].strip(" *") or _SIGN.search(cents[3])):
            euro = "€" if text.endswith("€") or "€" in cents[1] else ""
            whole = text.rstrip("., €")
            text, last = f"{whole}{',' if '.' in whole[-4:] else '.'}{cents[2]}{cents[3]}{euro}", last + 1
    if not _SIGN.search(text):
        if (
            text[0].isdigit()
            and index - 1 > done
            and _is_sign(texts[index - 1])
            and view.shared_by(index, index - 1, 3)
        ):
            text, first = texts[index - 1] + text, index - 1
        elif (rest := following()) and _SIGN.match(rest) and not _DIGIT.search(rest[:6]):
            text, last = f"{text} {rest}", last + 1
    return text, first, last


def _is_sign(text: str) -> bool:
    return _SIGN_BEFORE.search(text, max(0, len(text) - 9)) is not None and not _DIGIT.search(text[-6:])


def _label(view: Vicinity, index: int, step: int) -> str:
    """The words beside a sum. Those that only happen to come next, as "Free shipping" may, are a block apart."""
    other = index + step
    if not 0 <= other < len(view.texts) or len(text := view.texts[other]) > _LABEL_CHARS:
        return ""
    node, shared = view.nodes[other], view.shared_by(index, other, 4)
    if shared is None or node == view.title:
        return ""
    if text.endswith(":"):
        return text if step < 0 else ""
    is_inline = node == shared or node.tag not in _BLOCKS
    return text if is_inline and len("".join(shared.text[:5000].split())) < 2 * _LABEL_CHARS else ""


def _is_named_a_price(view: Vicinity, index: int, text: str, amount: re.Match[str]) -> bool:
    """For a number with no currency that we know."""
    rest = text[: amount.start()] + text[amount.end() :]
    is_bare = len(rest) <= 6 and not re.search(r"[%(x×/-]", rest) and not words.MEASURE.search(rest.lower())
    is_bare &= sum(map(str.isdigit, amount[0])) < 8 and not re.match(words.SKU_LABEL, rest.lower())
    return is_bare and view.is_named_a_price(index)


def _judge(found: Sum, view: Vicinity) -> None:
    node = view.nodes[found.last if _DIGIT.search(view.texts[found.last]) else found.first]
    if not _DIGIT.search(node.text):
        node = view.nodes[found.first + 1]
    part, names = view.part(node), view.names_around(node, 4)
    # The nearest name that says anything decides, since a wrapper is often named for all that it holds.
    is_current = False
    for name in names[:3]:
        found.is_former, found.is_other = bool(words.FORMER_NAME.search(name)), bool(words.OTHER_NAME.search(name))
        is_current = bool(words.CURRENT_NAME.search(name) and words.PRICE_NAME.search(" ".join(names)))
        if found.is_former or found.is_other or is_current:
            break
    found.is_former |= part.is_struck
    # "As low as $1 per piece" holds for a large order.
    found.is_other |= part.is_an_extra or (found.lead.endswith("as low as") and found.tail.startswith("per "))
    found.is_other |= bool(words.OTHER_LEAD.search(found.lead) or words.OTHER_TAIL.match(found.tail))
    found.is_elsewhere = part.is_elsewhere or part.is_in_card
    distance = found.first - view.start
    named = next((level for level, name in enumerate(names) if words.PRICE_NAME.search(name)), None)
    rest = len(view.texts[found.first]) + len(view.texts[found.last]) * (found.last > found.first)
    found.score = (
        5
        - math.log1p(distance / 6 if distance >= 0 else -distance / 2)
        - (0.15 if distance >= 0 else 0.35) * part.remoteness
        + (0 if named is None else 1.5 if named < 2 else 1)
        + 0.7 * is_current
        + 0.7 * bool(named is None and words.PRICE_NAME.search(found.lead))
        + 1.0 * any(map(view.says_buy, range(max(0, found.last - 3), min(found.last + 25, len(view.texts)))))
        - 1.0 * (not found.sign)
        - 1.0 * any("unit" in name for name in names[:2])
        - 2.5 * part.is_hidden
        - 1.5 * part.is_link
        # "Regular price" is the price, too, where nothing is on sale.
        - 1.5 * bool(words.FORMER_LEAD.search(found.lead))
        - 1.2 * found.is_before_tax
        - (0 if rest < 25 or distance == 0 else 1 if rest < 50 else 2.5)
    )
