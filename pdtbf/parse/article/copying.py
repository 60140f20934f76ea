"""A copy of part of the page, without what was cut. Other rules share the page's tree, so it is never changed."""

import re
from collections.abc import Set
from copy import deepcopy

from turbohtml import Element

from pdtbf.parse.article.outline import NEVER_TEXT

_HEADING_LINKS = ":is(h1, h2, h3, h4, h5, h6) a[href^='#']"
_MAY_BE_MARKS = "a[href^='#'], :is(h1, h2, h3, h4, h5, h6) a[href*='#']"
_WORDY = re.compile(r"[^\W_]")
_LINE_NUMBERS = "td:is(.linenos, .gutter, .rouge-gutter), pre :is(.linenos, .lineno, .ln, .line-numbers-rows, button)"


def clean_copy(original: Element, cut: Set[Element], marked: Set[Element]) -> tuple[Element, set[Element]]:
    """Also gives the copies of the marked elements."""
    copy, copies = deepcopy(original), set()
    for element, twin in zip(original.select("*"), copy.select("*"), strict=True):
        if element in cut or element.tag in NEVER_TEXT:
            twin.extract()
        elif element in marked:
            copies.add(twin)
    # A wrapper, so that selectors see the copy itself.
    root = Element("div")
    if copy.tag in ("body", "td", "th", "li", "dd", "noscript"):
        copy.tag = "div"
    copy.wrap(root)
    root.remove(_LINE_NUMBERS)
    for link in root.select(_MAY_BE_MARKS):
        # Such as ¶ after a heading, or ↩ after a footnote. An operator in a manual is written as code.
        if not _WORDY.search(link.text) and link.select_one("img, code") is None and link.closest("pre, code") is None:
            link.extract()
    root.strip_tags(_HEADING_LINKS)
    for link in root.select("a[title]"):
        del link.attrs["title"]
    for formula in root.select("math"):
        if (source := formula.select_one("annotation[encoding*=tex]")) is not None:
            formula.text, formula.tag = source.text, "code"
    return root, copies
