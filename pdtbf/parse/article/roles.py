"""What an element's tag, role and class names say that it is for. It is a hint: the text has the last word."""

import re
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain, islice

from turbohtml import Element

from pdtbf.parse.styling import HIDING_STYLE, NAME_WORD


class BoxRole(IntEnum):
    """Of two that an element claims, the later holds."""

    # One of a row of summaries of other pages. Its shape shows that, and not its names.
    TEASER = auto()
    # Furniture, unless it only wraps a heading.
    HEADER = auto()
    CAPTION = auto()
    # Menus, adverts, buttons for sharing, bylines: whatever stands around a text.
    FURNITURE = auto()
    HIDDEN = auto()
    # About cookies. These last two can be longer than the text, and are all but never it.
    NOTICE = auto()
    COMMENTS = auto()


def _each(role: BoxRole, words: str) -> dict[str, BoxRole]:
    return dict.fromkeys(words.split(), role)


HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
_BY_TAG = _each(BoxRole.FURNITURE, "nav aside footer form dialog") | {
    "header": BoxRole.HEADER,
    "figcaption": BoxRole.CAPTION,
    "noscript": BoxRole.HIDDEN,
}
_BY_ARIA = _each(
    BoxRole.FURNITURE, "navigation banner contentinfo complementary search dialog alertdialog menu toolbar"
)
_BY_WORD = (
    _each(
        BoxRole.FURNITURE,
        "nav navbar navbox navheader menu pagination pager prev previous skip jump toc aside rail "
        "masthead toolbar widget catlinks noprint nocontent "
        "ad ads adv sponsor sponsored promo promotion banner cta "
        "share shares sharing follow subscribe subscription signup login donate "
        "recommended recommendations popular trending recirc teaser readmore "
        "modal popup overlay "
        "byline author authors bio meta metadata date timestamp tags categories copyright disclaimer feedback "
        "slideshow carousel player pullquote btn button",
    )
    | _each(BoxRole.COMMENTS, "comment comments commentlist disqus replies respond")
    | _each(BoxRole.NOTICE, "cookie cookies consent gdpr")
    | _each(BoxRole.CAPTION, "caption credit credits")
    | _each(BoxRole.HEADER, "header")
    | _each(BoxRole.HIDDEN, "editsection headerlink viewcode")
)
# Long enough to be told inside a word, as in "relatedposts".
_FURNITURE_STEM = re.compile("navigation|breadcrumb|sidebar|footer|advert|social|newsletter|related|gallery")
_HIDING_CLASSES = frozenset({"hidden", "hide", "sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"})
# Notes belong to the text, though many manuals write them as <aside>.
_NOTES = frozenset({"note", "footnote", "footnotes", "admonition", "callout", "tip", "warning", "topic"})
# Their classes describe data, as in <td class="date">.
_TABLE_PARTS = frozenset({"thead", "tbody", "tfoot", "tr", "th", "td", "dt", "dd", "caption"})
# These tell what a post is about or what stands beside it, or are a style sheet's own syntax.
_SAYS_NOTHING = re.compile(
    r"(?:tag|category|topic)-|(?:.*[-_])?(?:has|with|no|is|not)[-_A-Z]|.*[a-z](?:Has|With|No|Is|Not)[A-Z]|.*[:\[]"
)
_SECTION = re.compile(r"\b(?:ref)?sect(?:ion|\d)\b")
_TELLING = "[hidden], [aria-hidden], [role], [style*=none i], [style*=hidden i]"
_MAX_NAME_CHARS = 500
_NEVER_IN_SECTIONS = "form, input, textarea, time, [class*=comment i]:not(pre *, code *)"
_MIN_PEERS = 3
_SIBLINGS_READ = 12


class Roles:
    """Of one page's elements, most of which share their classes with others."""

    def __init__(self, body: Element) -> None:
        self._by_names: dict[str, BoxRole | None] = {"": None}
        # One query finds the few with these attributes, far sooner than each element could be asked.
        self._told = {node: role for node in body.select(_TELLING) if (role := _by_attributes(node))}

    def of(self, node: Element, tag: str) -> BoxRole | None:
        told = self._told.get(node)
        if told is BoxRole.HIDDEN or tag in _TABLE_PARTS:
            return told
        classes = node.attr("class") or ""
        if tag == "aside" and _NOTES.intersection(NAME_WORD.findall(f"{classes} {node.attr('role')}")):
            return None
        role = self._named(classes) or _BY_TAG.get(tag) or told
        if role is None and (name := node.attr("id")) and (role := self._named(name)):
            role = None if _is_anchor(node, name, classes) or self._names_a_subject(node, name, classes) else role
        return None if role is BoxRole.HEADER and tag in HEADINGS else role

    def _names_a_subject(self, node: Element, name: str, classes: str) -> bool:
        """Whether its id is like a section's title, or like the ids of the other entries in a row."""
        if node.tag != "section" and not classes:
            return False
        around = chain(islice(node.previous_siblings, _SIBLINGS_READ), islice(node.next_siblings, _SIBLINGS_READ))
        peers = (each for each in around if isinstance(each, Element) and each.tag == node.tag)
        ids = (each.attr("id") for each in peers if (each.attr("class") or "") == classes)
        is_in_a_row = sum(not self._named(each) for each in ids if each) >= _MIN_PEERS
        if not (is_in_a_row or _is_titled(node, name)) or node.select_one(_NEVER_IN_SECTIONS) is not None:
            return False
        return 4 * sum(len(link.text) for link in node.select("a[href]")) < len(node.text)

    def _named(self, names: str) -> BoxRole | None:
        if names in self._by_names:
            return self._by_names[names]
        found = None
        for name in names[:_MAX_NAME_CHARS].split():
            # "hidden md:block" is hidden only on small screens.
            if (role := _by_name(name)) and not (role is BoxRole.HIDDEN and ":" in names):
                found = _stronger(found, role)
        self._by_names[names] = found
        return found


def _by_attributes(node: Element) -> BoxRole | None:
    hidden, aria = node.attr("hidden"), node.attr("role")
    if hidden is not None or node.attr("aria-hidden") == "true" or HIDING_STYLE.search(node.attr("style") or ""):
        # A reader can open a tab, and the browser's search opens the rest.
        return None if aria == "tabpanel" or hidden == "until-found" else BoxRole.HIDDEN
    return _BY_ARIA.get(aria or "")


# The pages of a site share their names.
@lru_cache(maxsize=4096)
def _by_name(name: str) -> BoxRole | None:
    if name in _HIDING_CLASSES:
        return BoxRole.HIDDEN
    found = BoxRole.FURNITURE if _FURNITURE_STEM.search(name.lower()) else None
    for word in NAME_WORD.findall(name):
        if role := _BY_WORD.get(word.lower()):
            found = _stronger(found, role)
    return None if found is None or _SAYS_NOTHING.match(name) else found


def _stronger(one: BoxRole | None, other: BoxRole) -> BoxRole:
    return other if one is None or other > one else one


def _is_anchor(node: Element, name: str, classes: str) -> bool:
    """Whether its id is made from a heading's words, as that of a manual's section on comments or cookies is."""
    if node.tag in HEADINGS or node.tag in ("a", "span") or _SECTION.search(classes):
        return True
    heading = next((each for each in node if isinstance(each, Element) and each.tag in HEADINGS), None)
    return heading is not None and any(link.attr("href") == f"#{name}" for link in heading.select("a"))


def _is_titled(node: Element, name: str) -> bool:
    """Furniture is named in a word or two. A section's id repeats its heading, or is a longer phrase."""
    first = next((each for each in node if isinstance(each, Element)), None)
    if node.tag != "section" or first is None or first.tag not in HEADINGS:
        return False
    words, title = (set(map(str.lower, NAME_WORD.findall(text))) for text in (name, first.text))
    return bool(words & title) if len(words) > 2 else len(words) == 2 and words <= title
