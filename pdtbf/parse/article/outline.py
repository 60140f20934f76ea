"""A page as a flat list of boxes that know how much text they hold. Making it is the only walk over the page."""

import re
from collections.abc import Iterable
from itertools import islice

from turbohtml import Element, Node, Text

from pdtbf.base.urls import host_of, normalize
from pdtbf.parse.article.roles import HEADINGS, BoxRole, Roles

NEVER_TEXT = frozenset(
    {"script", "style", "svg", "iframe", "noembed", "noframes", "object", "video", "audio", "canvas", "template"}
    | {"select", "textarea", "input", "datalist", "title", "rt", "rp"}
)
INLINE = frozenset(
    {"a", "abbr", "acronym", "b", "bdi", "bdo", "big", "cite", "code", "data", "del", "dfn", "em", "font", "i", "ins"}
    | {"kbd", "label", "mark", "math", "nobr", "q", "ruby", "s", "samp", "small", "span", "strike", "strong", "sub"}
    | {"sup", "time", "tt", "u", "var", "picture", "button"}
)
WRITTEN = HEADINGS | {"p", "li", "dt", "dd", "pre", "blockquote", "td", "th", "caption", "summary"}
_SKIPPED = NEVER_TEXT | {"br", "wbr", "hr", "source", "meta", "link", "col"}
_SMALL = 300
_MAX_LINKS_READ = 20
# Each try at summing up reads all that is inside, so deep nesting would multiply the cost.
_MAX_SUMMED_DEPTH = 24
# The classes inside these are a highlighter's, for which "comment" means something else.
_VERBATIM = frozenset({"pre", "code", "math"})
# One of these says as much as two or three letters.
_DENSE_SCRIPT = re.compile(r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_MAX_PHRASE_CHARS = 150
_ENDS_IN_A_WORD = re.compile(r"[^\W_][,(]?\Z")
_CLOSES_A_CLAUSE = re.compile(r"[.,;!?)。，、！？]")


class Box:
    """An element that starts a line or has a role, with sizes in letters. `boxes[index + 1 : end]` are inside it."""

    __slots__ = (
        *("end", "has_image", "index", "links", "node", "own", "own_links", "paragraphs", "parent", "prose"),
        *("role", "score", "size", "tag", "written"),
    )

    def __init__(self, node: Element, tag: str, parent: "Box | None", index: int, role: BoxRole | None) -> None:
        self.node = node
        self.tag = tag
        if parent:
            self.parent: Box = parent
        self.index = index
        self.end = index + 1
        self.role = role
        self.has_image = False
        # The text that is in no box further down, and how much of it is in links.
        self.own = self.own_links = 0
        # With the boxes further down, but for those that have a role. `written` is in tags for text, such as <p>.
        self.size = self.links = self.prose = self.paragraphs = self.written = 0
        self.score = 0.0

    def holds(self, other: "Box") -> bool:
        return self.index <= other.index < self.end


def size_of(text: str) -> int:
    text = " ".join(text.split())
    return len(text) if text.isascii() else len(text) + 2 * sum(map(len, _DENSE_SCRIPT.findall(text)))


def outline_of(body: Element) -> list[Box]:
    """In the page's order, with the body first. That one has no `parent`."""
    role_of = Roles(body).of
    boxes = [Box(body, "body", None, 0, None)]
    # For each open element: its children to come, its box, and whether it is in a link and in a box with a role.
    stack = [(iter(body), boxes[0], False, False)]
    while stack:
        children, box, in_link, in_role = stack[-1]
        for node in children:
            if type(node) is Text:
                if not (text := node.data).isspace():
                    box.own += (size := size_of(text))
                    box.own_links += size * in_link
            elif type(node) is Element and (tag := node.tag) not in _SKIPPED:
                if tag == "img":
                    box.has_image = True
                    continue
                # In a heading, a button opens the section.
                role = BoxRole.HIDDEN if tag == "button" and box.tag not in HEADINGS else role_of(node, tag)
                if role and tag in INLINE and role is not BoxRole.HIDDEN and _is_in_a_sentence(node):
                    role = None
                inner = box
                if role or tag not in INLINE:
                    boxes.append(inner := Box(node, tag, box, len(boxes), role))
                if tag in _VERBATIM:
                    inner.own += (size := size_of(node.text))
                    inner.own_links += size * in_link
                elif not ((role or (in_role and tag == "ul")) and len(stack) < _MAX_SUMMED_DEPTH and _sum_up(inner)):
                    is_link = in_link or (tag == "a" and _leads_away(node, box))
                    stack.append((iter(node), inner, is_link, in_role or role is not None))
                    break
        else:
            stack.pop()
            box.end = len(boxes)
    return boxes


def _is_in_a_sentence(node: Element) -> bool:
    """Whether the words beside it run on through it, so that cutting it would leave a hole."""
    parent = node.parent
    is_wrapped = isinstance(parent, Element) and parent.tag in INLINE and len(parent.children) == 1
    outer = parent if parent is not None and is_wrapped else node
    after = outer.next_sibling
    if not isinstance(after, Text) or not (start := after.data.lstrip()[:1]):
        return False
    is_led_into = _ENDS_IN_A_WORD.search(_nearest_words(outer.previous_siblings)[-2:]) is not None
    runs_on = start.islower() or (is_led_into and (start.isalnum() or _CLOSES_A_CLAUSE.match(start) is not None))
    return runs_on and len(node.text) < _MAX_PHRASE_CHARS


def _nearest_words(siblings: Iterable[Node]) -> str:
    for each in islice(siblings, 2):
        if isinstance(each, Element) and each.tag not in INLINE:
            break
        if words := each.text.strip():
            return words
    return ""


def _sum_up(box: Box) -> bool:
    """Measures a menu or a small piece of furniture as a whole. They have most of a page's elements."""
    node = box.node
    if (
        box.role in (BoxRole.HEADER, BoxRole.CAPTION)
        or node.select_one("h1, h2, blockquote, pre, th, script, style") is not None
    ):
        return False
    size = size_of(node.text)
    linked = size_of(" ".join([link.text for link in node.select("a")]))
    if size - linked > (_SMALL if box.role else 0.2 * size):
        return False
    box.own, box.own_links = size, min(size, linked)
    return True


def _leads_away(link: Element, box: Box) -> bool:
    href = link.attr("href")
    return href is not None and not (box.tag in HEADINGS and href.startswith("#"))


def cites(node: Element, page_url: str) -> bool:
    """Whether its links lead to other sites, as sources do. One for sharing has this page's address in it."""
    own = host_of(page_url).removeprefix("www.")
    urls = (normalize(link.attr("href") or "", page_url) for link in node.select("a[href]")[:_MAX_LINKS_READ])
    return all(url and own not in url for url in urls)
