"""An article's title, and the heading that shows it."""

import re
from itertools import islice

from pdtbf.base.urls import host_of
from pdtbf.parse.article.declared import Declared, tidy
from pdtbf.parse.article.outline import Box, size_of
from pdtbf.parse.article.roles import HEADINGS, BoxRole
from pdtbf.parse.automatic import Finding

_SEPARATOR = re.compile(r"(\s+(?:[-–—·•»«/~]|::|>>?)\s+|\s*[|｜]\s*|(?<=[^\0-\u2e7f])[_-]|[_-](?=[^\0-\u2e7f]))")
_NOT_LETTERS = re.compile(r"[\W_]+")
_HOME = re.compile(r"(?:https?://[^/]+)?/?(?:index\.\w+)?")
_MINOR = frozenset({"h3", "h4", "h5", "h6"})
_MAX_SIZE = 400
_MAX_BOXES_INSIDE = 10


def letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text).casefold()


class Titles:
    def __init__(self, declared: Declared, url: str) -> None:
        labels = host_of(url).removeprefix("www.").split(".")
        self._site = {letters(name) for name in (*declared.site_names, "".join(labels), *labels[-2:-1])} - {""}
        headlines = (Finding(tidy(each.value), each.source) for each in declared.properties("headline"))
        told = (*declared.metas("og:title"), *headlines, Finding(declared.window_title, "<title>"))
        self._told = [Finding(self._without_site(each.value), each.source) for each in told if each.value]
        self._window = declared.window_title
        self._wholes = [letters(each.value) for each in self._told]
        self._all = " ".join(self._wholes)
        self._firsts = {letters(_SEPARATOR.split(each.value)[0]) for each in self._told}

    def is_site(self, name: str) -> bool:
        return letters(name) in self._site

    def headline(self, boxes: list[Box]) -> Box | None:
        """The heading that is most like the declared titles. Failing that an <h1>, or any line that is the title."""
        best, best_rank = None, 0.0
        is_only_h1 = sum(box.tag == "h1" for box in boxes) == 1
        sizes = {size_of(part) for each in self._told for part in (each.value, _SEPARATOR.split(each.value)[0])}
        for box in boxes[1:]:
            may_be = box.tag in HEADINGS or (box.own in sizes and box.tag not in ("th", "li") and not box.links)
            if not may_be or box.size >= _MAX_SIZE or box.end - box.index >= _MAX_BOXES_INSIDE:
                continue
            if (rank := self._rank(box, is_only_h1)) > best_rank:
                best, best_rank = box, rank
        return best and (self._below_site_heading(best, boxes) or best)

    def _below_site_heading(self, best: Box, boxes: list[Box]) -> Box | None:
        """In "Page | Site", the site's name may have the <h1>, and the page's an <h2> after it."""
        first, *rest = map(letters, _SEPARATOR.split(self._window))
        if not rest or letters(best.node.text) != rest[-1]:
            return None
        later = (box for box in boxes[best.end :] if box.tag in ("h1", "h2") and box.size < _MAX_SIZE)
        return next((box for box in islice(later, 5) if letters(box.node.text) == first), None)

    def _rank(self, box: Box, is_only_h1: bool) -> float:
        text = letters(box.node.text[: 10 * _MAX_SIZE])
        if not text or (box.tag != "h1" and text not in self._all):
            return 0
        share = max((len(text) / len(whole) for whole in self._wholes if text in whole), default=0)
        share = max(share, 0.6) if text in self._firsts and box.tag not in _MINOR else share if share > 0.3 else 0
        if box.tag not in HEADINGS:
            return 0.2 * (share >= 0.6 and box.role in (None, BoxRole.HEADER) and not self.is_site(text))
        link = box.node.select_one("a[href]") or box.node.closest("a[href]") if box.links else None
        is_logo = self.is_site(text) or (link is not None and _HOME.fullmatch(link.attr("href") or "#"))
        if is_logo and (link is not None or share < 1):
            return 0
        if not share and self._told:
            # Titles for search engines are often reworded. Of several <h1>, only the one that is like them will do.
            runs = [text[start : start + 4] in self._all for start in range(max(1, len(text) - 3))]
            share = 0.3 * sum(runs) / len(runs)
            if share < 0.1 and not is_only_h1:
                return 0
        rank = share * (share > 0.3 or box.tag == "h1") + 0.7 * (box.tag == "h1")
        is_aside = box.role is BoxRole.HIDDEN or box.node.closest("nav, aside, footer") is not None
        return rank * (0.4 if is_aside else 0.7 if box.links else 1)

    def title(self, shown: str, headline: Box | None) -> Finding | None:
        if headline and shown:
            return Finding(shown, f"the <{headline.tag}>")
        if not self._told:
            return None
        title, source = self._told[0]
        # With nothing to say which part is the site's name, it is the last, unless that is far the longer.
        *parts, last = _SEPARATOR.split(title)
        if source == "<title>" and parts and title == self._window and len(last) < len("".join(parts[:-1])) * 2:
            title = "".join(parts[:-1])
        return Finding(title, source) if title else None

    def _without_site(self, title: str) -> str:
        parts = _SEPARATOR.split(title)
        while len(parts) > 1 and (self.is_site(parts[-1]) or not parts[-1]):
            del parts[-2:]
        while len(parts) > 1 and self.is_site(parts[0]):
            del parts[:2]
        return "".join(parts)
