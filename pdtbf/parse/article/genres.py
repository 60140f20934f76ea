"""Whether a page is a manual's, and whether its few words are a text at all."""

import re

from turbohtml import Element

from pdtbf.parse.article.outline import Box, size_of

# Under this much prose, a page has to show in other ways that it has a text.
SHORT = 200

_MAKES_MANUALS = re.compile(r"wiki|doc|book|sphinx|texinfo|makeinfo|doxygen|antora|vitepress|vuepress|starlight", re.I)
_IN_MANUALS = "pre, dl, th, :is(h1, h2, h3) :is(a[href^='#'], [id]), :is(h2, h3)[id]"
_MIN_SIZE = 12
# Thai and Lao have no full stop.
_SENTENCE = re.compile(r"[^\W_][)\"'”’»]?(?:[.!?։۔؟।](?!\S)|[。！？])|[\u0e00-\u0eff]{20}")
_LOGIN = "input[type=password]:not(:is(nav, aside, header, footer, dialog) *)"
_ASKS_FOR_SCRIPTS = re.compile(r"\b(?:enable|requires?|turn on|without|needs?) javascript", re.I)


def is_a_manual(body: Box, generator: str, is_dated: bool) -> bool:
    return bool(_MAKES_MANUALS.search(generator)) or (not is_dated and body.node.select_one(_IN_MANUALS) is not None)


def is_a_text(text: str, body: Box, page_body: Element, is_manual: bool) -> bool:
    """Whether a few words are a page's text, and not what stands by a login form, over a list, or in for a script."""
    if size_of(text) < _MIN_SIZE:
        return False
    if body.node.select_one("pre") is not None:
        return True
    if page_body.select_one(_LOGIN) is not None or _ASKS_FOR_SCRIPTS.search(text):
        return False
    if body.links > 0.75 * body.size:
        # A chapter's opening words, over its table of contents.
        return is_manual and any(_SENTENCE.search(each.text) for each in body.node.select("p:not(li p)"))
    return bool(body.prose or _SENTENCE.search(text) or (is_manual and body.node.select_one("table, dl") is not None))
