"""What to leave out of the box that holds the main text."""

import re

from turbohtml import Element

from pdtbf.parse.article.outline import INLINE, WRITTEN, Box, cites
from pdtbf.parse.article.roles import HEADINGS, BoxRole

_MAX_CAPTION_SIZE = 300
_MAX_LABEL_SIZE = 40
_REMARK = 150
_MOSTLY = 0.7
_STRUCTURE = WRITTEN | {"ul", "ol", "dl", "table", "thead", "tbody", "tfoot", "tr"}
_PROSE_HOLDERS = frozenset({"p", "ul", "ol"})
_ENDS_A_SENTENCE = re.compile(r"[.!?。！？]\W*\Z")
# Older sites lay these out as tables, with a <th> for the title.
_NEVER_DATA = re.compile(r"nav|menu|pager|pagination|footer|\bform\b", re.I)
# A picture and its caption may come between a heading and its text.
_BOXES_TO_PROSE = 4
# As in "Read more: …".
_LABELLED = re.compile(r"\s*[^\d:：]{1,15}[:：]")


class Cuts:
    """A manual loses only what has a role. A story also loses its links to other stories, and stray labels."""

    def __init__(self, boxes: list[Box], headline: Box | None, url: str, is_manual: bool) -> None:
        self.furniture: set[Element] = set()
        # Markdown keeps these with their pictures, but they are no part of the running text.
        self.captions: set[Element] = set()
        self._boxes = boxes
        self._headline = headline
        self._url = url
        self._is_manual = is_manual

    def trim(self, body: Box, core: Box) -> None:
        boxes, headline = self._boxes, self._headline
        with_paragraphs = {box.parent for box in boxes[body.index + 1 : body.end] if box.tag == "p" and box.prose}
        titles = self._linked_titles(body)
        kept: list[Box] = []
        position = body.index + 1
        while position < body.end:
            box = boxes[position]
            position = box.end
            if box.holds(core):
                position = box.index + 1
            elif box is headline or self._has_role(box):
                self.furniture.add(box.node)
            elif box.role is BoxRole.CAPTION or self._is_picture(box, box.parent in with_paragraphs):
                self.captions.add(box.node)
            elif box not in titles and self._is_stray(box, box.parent in with_paragraphs):
                self.furniture.add(box.node)
                if box.links and kept and kept[-1].end == box.index and _introduces(kept[-1], box):
                    self.furniture.add(kept.pop().node)
            else:
                position = box.index + 1
                if box.own:
                    kept.append(box)
        # What they stood over is gone, or is for a script to fill in.
        while kept and kept[-1].tag in HEADINGS and not self._is_manual and _is_last(kept[-1], body):
            self.furniture.add(kept.pop().node)

    def _has_role(self, box: Box) -> bool:
        if box.role is BoxRole.HEADER:
            inside = self._boxes[box.index + 1 : box.end]
            has_more = any(each.own and each.tag not in HEADINGS and not each.role for each in inside)
            return has_more or box.links > 0 or bool(box.own and inside)
        if self._is_manual and box.role not in (None, BoxRole.HIDDEN) and _is_part_of_a_manual(box):
            return False
        if box.tag == "noscript":
            return box.size > 0
        if box.role is BoxRole.FURNITURE and box.paragraphs <= 2 and box.node.select_one("blockquote > a[href]"):
            # A post that the text quotes from a social network.
            return False
        if box.role is BoxRole.FURNITURE:
            return not self._only_wraps_data(box)
        return box.role not in (None, BoxRole.CAPTION)

    def _is_picture(self, box: Box, is_among_paragraphs: bool) -> bool:
        if self._is_manual or box.tag in _STRUCTURE or box.links > _MOSTLY * box.size:
            return False
        is_small = is_among_paragraphs and box.has_image and box.size < _MAX_CAPTION_SIZE and box.paragraphs <= 1
        return (is_small or box.tag == "figure") and box.node.select_one("table, pre, blockquote, h2, h3, li") is None

    def _is_stray(self, box: Box, is_among_paragraphs: bool) -> bool:
        if self._is_manual or box.tag in INLINE or not box.size:
            return False
        if self._headline and box.end <= self._headline.index and box.paragraphs <= 1:
            return True
        if box.prose or (box.tag in _STRUCTURE and box.tag not in _PROSE_HOLDERS and box.tag not in HEADINGS):
            return False
        if box.links > _MOSTLY * box.size:
            return box.parent.tag not in _STRUCTURE and not (box.tag in _STRUCTURE and cites(box.node, self._url))
        is_label = is_among_paragraphs and not box.written and not _ENDS_A_SENTENCE.search(box.node.text[-200:])
        return is_label and box.node.select_one("code") is None

    def _only_wraps_data(self, box: Box) -> bool:
        """The name of a wrapper around code or a table tells of its buttons or its subject, as "code-toolbar" does."""
        names = f"{box.tag} {box.node.attr('class')} {box.node.attr('id')} {box.node.attr('role')}"
        if 2 * box.links > box.size or _NEVER_DATA.search(names):
            return False
        inside = self._boxes[box.index + 1 : box.end]
        data = (
            each
            for each in inside
            if each.tag == "pre" or (each.tag == "table" and each.node.select_one("th") is not None)
        )
        size = sum(each.size for each in data)
        return size > 0 and box.size - size < max(_MAX_LABEL_SIZE, size / 2)

    def _linked_titles(self, body: Box) -> set[Box]:
        """Headings that are links and stand over prose. One alone is more likely to advertise another story."""
        rows: dict[tuple[Box, str], list[Box]] = {}
        for box in self._boxes[body.index + 1 : body.end]:
            if box.tag in HEADINGS and box.links and box.end < box.parent.end:
                below = self._boxes[box.end : min(box.parent.end, box.end + _BOXES_TO_PROSE)]
                if any(each.prose for each in below) and not _LABELLED.match(box.node.text):
                    rows.setdefault((box.parent, box.tag), []).append(box)
        return {box for row in rows.values() if len(row) > 1 for box in row}


def _is_part_of_a_manual(box: Box) -> bool:
    """Within a manual's text, a "sidebar" is a remark, and an id such as "following-links" names a subject."""
    if box.role is BoxRole.TEASER or box.parent.tag == "aside" or (box.tag in INLINE and box.parent.tag in WRITTEN):
        return True
    if box.role is BoxRole.COMMENTS:
        return box.node.select_one("thead") is not None
    if 2 * box.links > box.size or box.tag in ("nav", "footer", "form"):
        return False
    return (box.tag == "aside" and box.prose > 0) or box.prose > _REMARK or box.node.select_one("pre") is not None


def _introduces(label: Box, links: Box) -> bool:
    if label.size > _MAX_LABEL_SIZE or links.tag not in ("ul", "ol"):
        return False
    return label.tag in HEADINGS or label.node.text.rstrip().endswith((":", "："))


def _is_last(heading: Box, body: Box) -> bool:
    """Text that has no box of its own may follow a heading."""
    return not (heading.parent.own or body.own)
