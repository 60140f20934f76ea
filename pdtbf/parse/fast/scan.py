"""One pass over a page: proves that its tree keeps the order of its tags, and collects its links.

A page that passes has no tag that hides or drops others, and nothing in a table outside the cells, which a
browser would move before the table. Other repairs, such as closing a <p> or reopening a <b>, add copies of
elements after the originals but move none past another.
"""

import re
from bisect import bisect_right
from itertools import islice

from pdtbf.parse.fast.nesting import end_of
from pdtbf.parse.fast.tokens import (
    ATTRIBUTE,
    COMMENT,
    ISLAND,
    NAME_END,
    QUICK_TAG_END,
    RAW_TEXT,
    SHAPES,
    START_TAG,
    TAG_END,
    TAG_NAME,
    UNQUOTED,
    WHOLE_TAGS,
    Unsure,
    attributes_of,
    compile_bytes,
    decode,
    many,
)

# Were a shape open outside an <svg>, a stray end tag inside one could close it.
_REFUSED = f"template|frameset|frame|plaintext|xmp|noembed|noframes|math|image|{SHAPES}"
_ROWS = "tr|tbody|thead|tfoot|colgroup|col"
# After one of these tags the parser is in a table but in no cell, so another table tag must be next.
_THEN_TABLE_TAG = r"(?=\s*+" + many(rf"<{COMMENT}\s*+") + rf"</?(?:td|th|{_ROWS}|table|caption)[\s>])"
_NO_REFRESH = many(rf"""[\s/]*+(?!(?i:http-equiv(?!=["']?(?:content-|x-|cache-|pragma|expires)))){ATTRIBUTE}""")
# Each form below starts after a "<", and is followed by this: the text up to the next "<", which it takes too.
_ONWARD = "[^<]*+<"
# Short cuts for the commonest tags. They accept nothing that the general forms refuse.
_COMMON = [
    *("/div>", "/span>", "/a>", "/[abd-ru-z][a-z0-9]*+>"),
    *[f'{tag} class="[^"]*+">{_ONWARD}/{tag}>' for tag in ("span", "code")],
    *[f"{tag}>{_ONWARD}/{tag}>" for tag in ("p", "b", "em")],
    *[f'{tag} class="[^"]*+">' for tag in ("div", "span", "li")],
    *("p>", "li>", "td>", "div>", "span>"),
    *[f"{tag} {QUICK_TAG_END}" for tag in ("div", "span", "li", "img", "p", "code", "td", "th", "ul", "link")],
    "/t[dh]><t[dh]>",
    r"/t[dhr]>(?=\s*+</?t[dhr][ >])",
    r"tr>(?=\s*+<t[dh][ >])",
]
_GENERAL = "|".join(
    [
        rf"(?:/(?:td|th|{_ROWS}|caption)>|(?:{_ROWS}|table){NAME_END}{TAG_END}){_THEN_TABLE_TAG}",
        rf"/(?!(?:td|th|{_ROWS}|caption|{WHOLE_TAGS}){NAME_END}){TAG_NAME}\s*+>",
        rf"(?!(?:a|base|html|body|meta|table|{_ROWS}|{WHOLE_TAGS}|{_REFUSED}){NAME_END}){TAG_NAME}{TAG_END}",
        rf"meta{NAME_END}{_NO_REFRESH}[\s/]*+>",
        COMMENT,
        RAW_TEXT,
        ISLAND,
        # A "<" that opens nothing is text.
        "(?![a-zA-Z/!?])",
    ]
)
# A src would stand in for a missing href, so it ends the scan.
_BEFORE_HREF = many(rf"[\s/]*+(?!(?i:href|src)[\s/>=]){ATTRIBUTE}")
_HREF_OPENS = rf"""(?> href="| class="[^"]*+" href="|{NAME_END}{_BEFORE_HREF}[\s/]*+(?i:href)=["']?+)"""
_HREF = rf"""(?>(?<=")[^"]*+|(?<=')[^']*+|(?<==){UNQUOTED})"""
_HREF_CLOSES = rf"""(?:">|["']?+{NAME_END}{TAG_END})"""
_NO_HREF = rf"{NAME_END}{_BEFORE_HREF}[\s/]*+>"
# Up to the next <a> (group 1 is its href), or <base>, <html> or <body> (group 2), or else all that is left (group 3).
_STRETCH = compile_bytes(
    _ONWARD
    + many("|".join(form + _ONWARD for form in (*_COMMON, f"(?!a )(?:{_GENERAL})")))
    + rf"(?:a(?:{_HREF_OPENS}({_HREF}){_HREF_CLOSES}|{_NO_HREF})|((?:base|html|body){NAME_END}{TAG_END})|(.*))"
)
# In hrefs that each follow a NUL: whatever might have a scheme other than http.
_OTHER_SCHEME = re.compile(r"\0(?!https?:)[^\0/#?:]*+:")


class Scan:
    """Raises Unsure for a page whose tree could be in another order, or that may hold a meta refresh."""

    __slots__ = ("_anchors", "base", "last_outer_tag", "source")

    def __init__(self, source: bytes) -> None:
        if b"\0" in source or b"\v" in source or source.startswith(b"\xef\xbb\xbf"):
            raise Unsure
        self.source = source
        # The extra "<" ends the last text.
        stretches = list(_STRETCH.finditer(source + b"<"))
        if stretches.pop()[3] != b"":
            raise Unsure
        self._anchors = [stretch for stretch in stretches if stretch.lastindex != 2]
        # The href of the first <base> that has one.
        self.base: str | None = None
        # An <html> or <body> tag, however late, gives its attributes to an element that comes before all others.
        self.last_outer_tag = 0
        others = len(stretches) - len(self._anchors)
        for stretch in islice((stretch for stretch in stretches if stretch.lastindex == 2), others):
            if not stretch[2].startswith(b"base"):
                self.last_outer_tag = stretch.start(2)
            elif self.base is None and (tag := START_TAG.match(b"<" + stretch[2])):
                href = attributes_of(tag).get(b"href")
                self.base = None if href is None else decode(href, True)

    def boundary_before(self, position: int) -> int:
        """A place between two tokens, at `position` or not far before it."""
        passed = bisect_right(self._anchors, position, key=re.Match.end)
        return self._anchors[passed - 1].end() if passed else 0

    def hrefs(self, of_every_anchor: bool) -> list[str]:
        """Of the <a> elements. The tree may repeat an http link, which changes nothing, but no other."""
        source, anchors = self.source, self._anchors
        written = [anchor[1] for anchor in anchors]
        if None in written:
            if of_every_anchor:
                self._check_lead_nowhere([anchor for anchor in anchors if anchor[1] is None])
            anchors = [anchor for anchor in anchors if anchor[1] is not None]
            written = [anchor[1] for anchor in anchors]
        joined = decode(b"\0".join([b"", *written]), True)
        index, position = -1, 0
        for other in _OTHER_SCHEME.finditer(joined) if ":" in joined else ():
            # These are counted, and an <a> that is not closed in good order would be counted again.
            index += joined.count("\0", position, other.end())
            position = other.end()
            end_of(source, b"a", anchors[index].end())
        return joined.split("\0")[1:]

    def _check_lead_nowhere(self, anchors: list[re.Match[bytes]]) -> None:
        """An <a> with no href stands for the links inside it."""
        for anchor in anchors:
            end_of(self.source, b"a", anchor.end())
