"""One pass over a page: proves that its tree keeps the order of its tags, and collects its links.

A page that passes has no tag that hides or drops others, and nothing in a table outside the cells, which a
browser would move before the table. Other repairs, such as closing a <p> or reopening a <b>, add copies of
elements after the originals but move none past another.
"""

import re

from pdtbf.parse.fast.jit import Walker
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
# Up to the next <a> with an href (group 1 is the "a", 2 the href) or with none (3), or <base>, <html> or <body> (4),
# or else all that is left (5).
_STRETCH = Walker(
    _ONWARD
    + many("|".join(form + _ONWARD for form in (*_COMMON, f"(?!a )(?:{_GENERAL})")))
    + rf"(?:(a){_HREF_OPENS}({_HREF}){_HREF_CLOSES}|a{_NO_HREF}(?<=(>))|((?:base|html|body){NAME_END}{TAG_END})|(.*))"
)
# A note on each stretch, whose first byte tells its kind. Neither separator occurs in a page that is scanned.
_NOTE = b"\0$1$2$3$4\v$5"
_OTHER_NOTE = re.compile(rb"\0([^a][^\0]*)")
# In hrefs that each follow a NUL: whatever might have a scheme other than http.
_OTHER_SCHEME = re.compile(r"\0(?!https?:)[^\0/#?:]*+:")


class Scan:
    """Raises Unsure for a page whose tree could be in another order, or that may hold a meta refresh."""

    __slots__ = ("_joined", "_lacks_an_href", "base", "outer_tags", "source")

    def __init__(self, source: bytes) -> None:
        if b"\0" in source or b"\v" in source or source.startswith(b"\xef\xbb\xbf"):
            raise Unsure
        self.source = source
        # The extra "<" ends the last text.
        text = _STRETCH.rewrite(source + b"<", _NOTE)
        if not text.endswith(b"\0\v"):
            raise Unsure
        parts = _OTHER_NOTE.split(text[:-2].replace(b"\v", b""))
        others = parts[1::2]
        # Each href after a NUL.
        self._joined = b"".join(parts[::2]).replace(b"\0a", b"\0")
        self._lacks_an_href = False
        # The href of the first <base> that has one.
        self.base: str | None = None
        # An <html> or <body> tag, however late, gives its attributes to an element that comes before all others.
        self.outer_tags = b""
        for note in others:
            if note == b">":
                self._lacks_an_href = True
            elif not note.startswith(b"base"):
                self.outer_tags += note
            elif self.base is None and (tag := START_TAG.match(b"<" + note)):
                href = attributes_of(tag).get(b"href")
                self.base = None if href is None else decode(href, True)

    def hrefs(self, of_every_anchor: bool) -> list[str]:
        """Of the <a> elements. The tree may repeat an http link, which changes nothing, but no other."""
        joined = decode(self._joined, True)
        # These are counted, and an <a> that is not closed in good order would be counted again.
        counted = set()
        index, position = -1, 0
        for other in _OTHER_SCHEME.finditer(joined) if ":" in joined else ():
            index += joined.count("\0", position, other.end())
            position = other.end()
            counted.add(index)
        # An <a> with no href stands for the links inside it.
        bare = of_every_anchor and self._lacks_an_href
        if counted or bare:
            self._check_closed(counted, bare)
        return joined.split("\0")[1:]

    def _check_closed(self, hrefs: set[int], those_without: bool) -> None:
        index, last = -1, max(hrefs, default=-1)
        for stretch in _STRETCH.matches(self.source + b"<"):
            if index >= last and not those_without:
                return
            has_href = stretch[1] is not None
            index += has_href
            if index in hrefs if has_href else those_without and stretch[3] is not None:
                end_of(self.source, b"a", stretch.span()[1])
