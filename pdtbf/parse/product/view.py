"""What a reader sees around a product's title: the pieces of text in their order, and the parts that they stand in."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import turbohtml

from pdtbf.parse.html_tree import HtmlElement
from pdtbf.parse.product import vocabulary as words
from pdtbf.parse.styling import HIDING_STYLE, NAME_WORD
from pdtbf.parse.text import line_of

Node = turbohtml.Element

# How many pieces of text are read on each side of the title.
_BEFORE, _AFTER = 30, 400
# Enough to see whether the page bears out its structured data.
_GLANCE = 50
_REACH_OF_BUTTONS = 150
_MAX_NODES = 20_000
_MAX_TITLES = 300
# With its white space and any script in it.
_MAX_HEADING_CHARS = 20_000
_MAX_PIECE_CHARS = 300
_UNSEEN = frozenset({"script", "style", "noscript", "option", "title", "textarea", "iframe", "desc"})
_LESSER_TITLES = (
    "[itemprop=name], h2, h3, h4, td > b, td > strong, [class*=title i], [class*=name i], [id*=title i], [id*=name i]"
)
_PRODUCT_TITLE = re.compile(r"(?:product|item)[_-]*(?:title|name)(?![\w-])", re.I)
_LINKED_HEADING = ":is(h2, h3, h4) a[href], a[href] :is(h2, h3, h4)"
_LOGO = re.compile(r"logo(?![a-z])|site[_-]?(?:title|name)", re.I)
_HOME = re.compile(r"(?:https?://[^/]+)?/(?:index\.\w+)?|https?://[^/]+")
# Marks of direction and other characters of no width, which stand between labels and values.
_UNPRINTED = re.compile("[\u200b\u200e\u200f\ufeff]")
# A class such as `has-reviews` says what an element holds, and not what it is.
_SAYS_NOTHING = re.compile(r"(?:\A|--)(?:has|with|no)[-_](?!tax|vat)")
_CARD_TAGS = frozenset({"li", "div", "article", "a", "td", "tr", "table", "section", "figure", "form"})
_NAMING_ATTRIBUTES = ("class", "id", "itemprop", "data-testid", "data-test")
_DIGIT = re.compile(r"\d")
_CONTROLS = "button, input:is([type=submit], [type=button], [type=image]), a:is([class*=cart i], [class*=buy i])"
# Chinese, Japanese and Thai have no spaces, so each character counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u9fff]+")
_NO_PAGE = re.compile(r"\A\s*(?:#|javascript:|tel:|mailto:|\Z)|\.(?:jpe?g|png|webp|gif)\b", re.I)


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text[:_MAX_PIECE_CHARS].lower()))


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    """From 0 to 1, by the words that they share."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def fit_in_title(name: frozenset[str], title: frozenset[str]) -> float:
    """A page's title may add the shop's name and a slogan to the product's."""
    return max(likeness(name, title), 0.8 * len(name & title) / len(name) if len(name) > 2 else 0)


def find_title(root: HtmlElement, names: Iterable[str]) -> tuple[Node, float] | None:
    """The heading that is most like one of the names which the page gives itself, and how like it is."""
    wanted = [each for each in map(words_of, names) if each]

    def fit(node: Node, text: str) -> float:
        if not (own := words_of(text)) or len(text) > _MAX_PIECE_CHARS:
            return -1
        # A menu, a trail or a hidden copy may repeat the name. Small differences go to the first.
        best = round(max((fit_in_title(own, each) for each in wanted), default=0), 1)
        return best - 0.3 * bool(best and node.closest("nav, a[href], [class*=crumb i], [hidden]"))

    def best_of(nodes: Iterable[tuple[Node, str]]) -> tuple[Node, float] | None:
        return max(((node, fit(node, text)) for node, text in nodes), key=lambda pair: pair[1], default=None)

    mains = (node for node in root.node.select("h1")[:_MAX_TITLES] if not _is_logo(node))
    # One that is never closed holds the rest of the page.
    mains = (node for node in mains if node.find("h1") is None and len(node.text) < _MAX_HEADING_CHARS)
    heading = best_of((node, line_of(HtmlElement(node, root.tree))) for node in mains)
    if heading and heading[1] >= 0.4:
        return heading
    lesser = root.node.select(_LESSER_TITLES)[:_MAX_TITLES]
    others = ((node, " ".join(node.text[:2000].split())) for node in lesser if node.tag != "h1")
    if (other := best_of(others)) and other[1] >= 0.5 and not any(map(_is_card, _around(other[0], 4))):
        return other
    if heading and heading[1] > 0:
        return heading
    named = [node for node in lesser if _PRODUCT_TITLE.search(f"{node.attr('class')} {node.attr('id')}")]
    if len(named) == 1 and named[0].text.strip() and not (named[0].closest("a[href]") or named[0].find("a")):
        return named[0], 0
    return heading if heading and heading[1] > -1 else None


def _is_logo(heading: Node) -> bool:
    if any(
        _LOGO.search(f"{each.attr('class')} {each.attr('id')}") for each in _around(heading, 2) if each.tag != "body"
    ):
        return True
    link = heading.find("a")
    is_home = link is not None and _HOME.fullmatch(link.attr("href") or "") is not None
    return link is not None and is_home and link.text.strip() == heading.text.strip()


@dataclass(slots=True)
class Part:
    """An element, with what it takes from those around it up to the first that also holds the title."""

    names: str = ""
    # How many levels lie between the title and that first one.
    remoteness: int = 0
    is_hidden: bool = False
    is_struck: bool = False
    is_link: bool = False
    # It is ticked to be added, as gift wrap is.
    is_an_extra: bool = False
    is_elsewhere: bool = False
    is_in_card: bool = False
    holds_title: bool = False


class Vicinity:
    """The title's own pieces are those from `start` to `end`."""

    def __init__(self, title: Node, *, is_a_glance: bool) -> None:
        self.title = title
        before = list(islice(_pieces(title.preceding), _BEFORE))[::-1]
        inside = list(islice(_pieces(title.descendants), _GLANCE))
        pieces = [
            *before,
            *inside,
            *islice(_pieces(title.following), _GLANCE if is_a_glance else _AFTER),
        ]
        self.start, self.end = len(before), len(before) + len(inside)
        self.texts = [text for text, _ in pieces]
        self.nodes = [node for _, node in pieces]
        self.lowered = [text.lower() for text in self.texts]
        self._says_buy: dict[int, bool] = {}
        self._parts = {
            node: Part(remoteness=level, holds_title=True)
            for level, node in enumerate([title, *title.ancestors])
            if isinstance(node, Node)
        }

    def part(self, node: Node) -> Part:
        unknown = []
        while node not in self._parts:
            unknown.append(node)
            assert isinstance(node.parent, Node), "the root holds the title"
            node = node.parent
        part = self._parts[node]
        for node in reversed(unknown):
            part = self._parts[node] = _inside(part, node)
        return part

    def is_own(self, node: Node) -> bool:
        """Whether it is shown, and is about this page's product."""
        return not (self.part(node).is_hidden or self.is_of_another(node))

    def is_of_another(self, node: Node) -> bool:
        return (part := self.part(node)).is_elsewhere or part.is_in_card

    def within(self, levels: int) -> Node:
        """The element so many levels above the title, but short of the whole page."""
        return [self.title, *(each for each in _around(self.title, levels + 1) if each.tag not in ("body", "html"))][-1]

    @cached_property
    def scope(self) -> Node:
        """The part of the page in which the product's controls are looked for."""
        return _around(self.title, 9)[-1]

    def names_around(self, node: Node, levels: int) -> list[str]:
        """Of the element and those around it, nearest first."""
        return [self.part(each).names for each in _around(node, levels)]

    def shared_by(self, one: int, other: int, levels: int) -> Node | None:
        """The smallest element that holds both pieces, if it is within so many levels of each."""
        theirs = _around(self.nodes[other], levels)
        return next((node for node in _around(self.nodes[one], levels) if node in theirs), None)

    @cached_property
    def buy_buttons(self) -> list[Node]:
        """The product's own, in the page's order."""
        worded = [self.nodes[index] for index in self.places_of_buying]
        named = [node for node in self.scope.select(_CONTROLS)[:200] if _is_for_buying(node) and self.is_own(node)]
        return list(dict.fromkeys(node.closest("button, a") or node for node in worded + named))

    @cached_property
    def places_of_buying(self) -> list[int]:
        """The pieces that say "Add to cart"."""
        return list(filter(self.says_buy, range(min(len(self.texts), self.start + _REACH_OF_BUTTONS))))

    def says_buy(self, index: int) -> bool:
        if (says := self._says_buy.get(index)) is None:
            text = self.lowered[index]
            says = 1 < len(text) <= 40 and words.BUY.search(text) is not None and self.is_own(self.nodes[index])
            self._says_buy[index] = says
        return says

    def is_named_a_price(self, index: int) -> bool:
        names = (node.attr(name) or "" for node in _around(self.nodes[index], 2) for name in _NAMING_ATTRIBUTES)
        return words.PRICE_NAME.search(" ".join(names).lower()) is not None

    def matching(self, pattern: re.Pattern[str], max_chars: int, reach: int = _AFTER) -> Iterator[int]:
        pieces = islice(enumerate(self.lowered), self.start + reach)
        return (index for index, text in pieces if 1 < len(text) <= max_chars and pattern.search(text))


def _pieces(nodes: Iterable[object]) -> Iterator[tuple[str, Node]]:
    for node in islice(nodes, _MAX_NODES):
        if type(node) is turbohtml.Text and not (text := node.data).isspace():
            parent = node.parent
            if isinstance(parent, Node) and parent.tag not in _UNSEEN:
                text = text.strip()[: 4 * _MAX_PIECE_CHARS]
                if text := " ".join((text if text.isascii() else _UNPRINTED.sub("", text)).split()):
                    yield text[:_MAX_PIECE_CHARS], parent


def _inside(outer: Part, node: Node) -> Part:
    tag, classes, style = node.tag, node.attr("class") or "", node.attr("style") or ""
    written = " ".join(filter(None, map(node.attr, _NAMING_ATTRIBUTES)))
    names, is_named_elsewhere = _read_names(written[:_MAX_PIECE_CHARS])
    is_link = tag == "a" and is_page_link(node)
    # A class such as `hidden md:block` hides an element only on some screens.
    is_hidden = words.HIDDEN_NAME.search(classes) and not re.search(
        r"\b(?:sm|md|lg|xl)[:-](?:block|flex|inline)", classes
    )
    return Part(
        names=names,
        remoteness=outer.remoteness,
        is_hidden=bool(outer.is_hidden or is_hidden or node.attr("hidden") is not None or HIDING_STYLE.search(style)),
        is_struck=outer.is_struck or tag in ("del", "s", "strike") or "line-through" in style,
        is_link=outer.is_link or is_link,
        is_an_extra=outer.is_an_extra or (tag == "label" and node.select_one("[type=checkbox]") is not None),
        is_elsewhere=outer.is_elsewhere or tag in ("nav", "footer") or is_named_elsewhere,
        is_in_card=outer.is_in_card or (not outer.is_elsewhere and _is_card(node)),
    )


# The pages of a site share their names.
@lru_cache(maxsize=4096)
def _read_names(written: str) -> tuple[str, bool]:
    meant = " ".join(name for name in written.split() if not _SAYS_NOTHING.search(name))
    names = " ".join(NAME_WORD.findall(meant)).lower()
    return names, words.ELSEWHERE_NAME.search(names) is not None


def _around(node: Node, levels: int) -> list[Node]:
    """The element and those around it, nearest first."""
    return [node, *(each for each in islice(node.ancestors, levels - 1) if isinstance(each, Node))]


def _is_card(node: Node) -> bool:
    """A listing's entry for a product: one of a row of like elements that each lead to a page."""
    if node.tag not in _CARD_TAGS and "-" not in node.tag:
        return False
    # A list may have only one.
    if node.tag == "li" and node.select_one(_LINKED_HEADING) is not None and _teasing(node) == 2:
        return True
    classes = set((node.attr("class") or "").split())
    likes = own = 0
    for siblings in (node.next_siblings, node.previous_siblings):
        for other in islice((each for each in siblings if isinstance(each, Node)), 4):
            theirs = (other.attr("class") or "").split()
            is_same = classes == set(theirs)
            if other.tag == node.tag and (is_same or not classes.isdisjoint(theirs)):
                if not (own := own or _teasing(node)):
                    return False
                sign = min(own, _teasing(other))
                likes += sign if is_same or sign == 2 else 0
                if likes >= 2:
                    return True
    return False


def _teasing(node: Node) -> int:
    """2 for a picture that leads to a page, and 1 for a price beside any link, or beside a picture and a heading."""
    first = node if node.tag == "a" else node.select_one("a, img")
    if first is None or len(text := node.text) > 20_000 or len(text := "".join(text.split())) > 600:
        return 0
    links = [each for each in ([node] if node.tag == "a" else node.select("a[href]")[:8]) if is_page_link(each)]
    if not _DIGIT.search(text):
        return 0
    if not links:
        return int(all(node.select_one(part) is not None for part in ("h2, h3, h4", "img", "[class*=price i]")))
    return (
        2 if any(each.select_one("img, picture") for each in links) else int(bool(node.select_one("[class*=price i]")))
    )


def is_page_link(link: Node) -> bool:
    return _NO_PAGE.search(link.attr("href") or "") is None


def _is_for_buying(control: Node) -> bool:
    label = control.attr("value") or control.attr("aria-label") or control.attr("alt") or control.attr("title") or ""
    names = " ".join(control.attr(name) or "" for name in ("class", "id", "name", "src", "data-action"))
    label = " ".join((label if control.tag == "input" else control.text.strip() or label)[:200].split())
    if not label and control.attr("type") != "button" and (form := control.closest("form")) is not None:
        names += f" {form.attr('action')}"
    return bool(words.BUY.search(label.lower()) or words.BUY_NAME.search(names.lower()))
