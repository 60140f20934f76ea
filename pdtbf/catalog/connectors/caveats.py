"""What `type: product` does not tell: it calls whatever can be ordered in stock, and has no field for the condition.

Structured data decides where it speaks, and otherwise the words near the product's title do.
"""

import re

from pdtbf.parse.offers import Offer
from pdtbf.parse.product.evidence import Evidence
from pdtbf.parse.product.vocabulary import IN_STOCK

_YET_TO_COME = re.compile(
    r"\b(?:pre[- ]?(?:order|sale)|back[- ]?order(?:ed)?|made[- ]?to[- ]?order|vorbestell\w+|précommande\w*|preventa"
    r"|pré-venda|preordin\w+|предзаказ|под заказ)\b|预售|預購|予約受付"
)
_SECOND_HAND = re.compile(
    r"(?:(?:item )?condition|zustand|état|estado|condizion[ei]|состояние)[\s:-]+(?:(?:certified|seller|lightly) )?"
    r"(?:used|pre-?owned|second.?hand|refurbished|renewed|open.box|damaged|gebraucht|generalüberholt|(?:d.)?occasion"
    r"|reconditionné|usado|reacondicionado|usato|б/у)\b"
)
# In pieces of text from the title on, and in a piece's characters: a longer one is prose.
_REACH, _MAX_CHARS = 80, 80


def is_yet_to_come(evidence: Evidence) -> bool:
    if (offer := _offer(evidence)) and offer.availability:
        return _YET_TO_COME.match(offer.availability) is not None
    pieces = _pieces(evidence)
    buttons = evidence.view.buy_buttons if evidence.view else []
    labels = [(each.text.strip() or each.attr("value") or "")[:_MAX_CHARS].lower() for each in buttons]
    if labels and all(map(_YET_TO_COME.search, labels)):
        return True
    # "3 in stock (can be backordered)" is in stock.
    return any(map(_YET_TO_COME.search, pieces)) and not any(map(IN_STOCK.search, pieces))


def is_second_hand(evidence: Evidence) -> bool:
    if (offer := _offer(evidence)) and offer.item.get("itemCondition"):
        return not offer.is_new
    # The label, its colon and its value may each be a piece.
    pieces = _pieces(evidence)
    return any(_SECOND_HAND.match(" ".join(pieces[start : start + 3])) for start in range(len(pieces)))


def _offer(evidence: Evidence) -> Offer | None:
    return next((offers[0] for _, offers in evidence.marked.offers), None)


def _pieces(evidence: Evidence) -> list[str]:
    """The product's own short ones. A link's words are about another page."""
    if (view := evidence.view) is None:
        return []
    near = zip(view.lowered[view.start : view.start + _REACH], view.nodes[view.start :], strict=False)
    return [
        text for text, node in near if len(text) <= _MAX_CHARS and view.is_own(node) and not view.part(node).is_link
    ]
