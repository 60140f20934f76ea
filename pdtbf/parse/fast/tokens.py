"""The pieces of HTML's syntax that the fast path reads. Each accepts only what the standard reads alike."""

import re
from functools import cache
from html.entities import html5

_SLOW_CLASS = re.compile(r"\[\^[^\]]{2,}\]|\[\\s[^\]]+\]")


class Unsure(Exception):
    """The tree might say something else than the source seems to."""


def many(pattern: str) -> str:
    """Any number of `pattern`, never given back.

    The empty branch keeps a round from failing, after which Python before 3.11.5 resumes in the wrong place.
    """
    return f"(?:{pattern}|)*+"


def compile_bytes(pattern: str) -> re.Pattern[bytes]:
    return re.compile(_SLOW_CLASS.sub(lambda found: _as_ranges(found[0]), pattern).encode(), re.S)


@cache
def _as_ranges(character_class: str) -> str:
    """`re` tests a class of three ranges or more in one table, several times as fast as a negated list."""
    runs = re.findall(f"{character_class}+".encode(), bytes(range(1, 256)))
    return "[" + "".join(f"\\x{run[0]:02x}-\\x{run[-1]:02x}" for run in runs) + "]"


# These also take a vertical tab, which HTML does not count as space: `scan` refuses a page that has one.
NAME_END = r"(?=[\s/>])"
TAG_NAME = rf"[a-z][a-z0-9:-]*+{NAME_END}"
ATTRIBUTE_NAME = r"""[^\s/>="'<]++"""
UNQUOTED = r"""[^\s>"'][^\s>]*+"""
ATTRIBUTE = rf"""{ATTRIBUTE_NAME}(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|{UNQUOTED})|(?!\s*=))"""
# With no single quote before it, a double quote that cannot open a value leaves none open.
QUICK_TAG_END = r"""[^<>']*+(?<=[^=\s]")>"""
# From the end of a tag's name, or of an attribute, to the end of the tag.
TAG_END = r"(?>>|" + QUICK_TAG_END + "|" + many(rf"[\s/]*+{ATTRIBUTE}") + r"[\s/]*+>)"

# COMMENT, RAW_TEXT and ISLAND follow a "<".
COMMENT = r"(?>!--(?:-?>|.*?--!?>)|(?:\?|!(?!--))[^>]*+>)"
RAW_TEXT_TAGS = ("script", "style", "title", "textarea", "iframe")
_ATTRIBUTES = NAME_END + many(rf"[\s/]*+{ATTRIBUTE}") + r"[\s/]*+>"


def _raw_text(tag: str, forbidden: str = "") -> str:
    return "[^<]*+" + many(rf"<(?!(?i:/{tag}{forbidden}))[^<]*+") + f"</{tag}>"


RAW_TEXT = "(?:{}|{})".format(
    # `<!--` and `<script` together can hide a script's end tag.
    f"script{_ATTRIBUTES}(?:{_raw_text('script', '|!--')}|{_raw_text('script', '|script')})",
    "|".join(tag + _ATTRIBUTES + _raw_text(tag) for tag in RAW_TEXT_TAGS if tag != "script"),
)
SHAPES = "path|g|circle|rect|line|polyline|polygon|ellipse|use|defs|symbol|stop|mask|clip[Pp]ath|linear[Gg]radient"
# Both have parsing rules of their own, so they are read whole, and only if they hold the usual things.
ISLAND = "(?:svg{end}{drawing}[^<]*+</svg>|select{end}{options}[^<]*+</select>)".format(
    end=f"{_ATTRIBUTES}(?<!/>)",
    drawing=many(rf"[^<]*+<(?:/?(?:{SHAPES}){_ATTRIBUTES}|title>[^<]*+</title>)"),
    options=many(rf"[^<]*+</?opt(?:ion|group){_ATTRIBUTES}"),
)
WHOLE_TAGS = "|".join((*RAW_TEXT_TAGS, "svg", "select"))

# Reads any token of a page that `scan` has accepted. The groups are an end tag's slash, a tag's name,
# and the start of anything unreadable, which a search must not skip.
TOKEN = compile_bytes(
    rf"<(?:(/?)(?!(?:{WHOLE_TAGS}){NAME_END})({TAG_NAME}){TAG_END}|{COMMENT}|{RAW_TEXT}|{ISLAND}|([a-zA-Z/!?]))"
)
START_TAG = compile_bytes(rf"<({TAG_NAME}){TAG_END}")

_ATTRIBUTE = compile_bytes(rf"""({ATTRIBUTE_NAME})(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|({UNQUOTED})))?|([="'<])""")
_REFERENCE = re.compile(r"&(?:#([0-9]{1,7});|#[xX]([0-9a-fA-F]{1,6});|([0-9A-Za-z]++)([;=]?)|#)")
# XPath's copy of the tree keeps or blanks these, depending on the rest of the page.
_CONTROLS = bytes([*range(1, 9), *range(0x0B, 0x20)]).replace(b"\r", b"")
_ODD_REFERENCE = compile_bytes(r"&#(?i:0*(?:[12]?\d|3[01]|6553[45])(?!\d)|x0*(?:1?[\da-f]|fff[ef])(?![\da-f]))")


def attributes_of(tag: re.Match[bytes]) -> dict[bytes, bytes]:
    """Of a START_TAG, with values as written."""
    attributes: dict[bytes, bytes] = {}
    for name, double, single, bare, stray in _ATTRIBUTE.findall(tag.string, tag.end(1), tag.end() - 1):
        if stray:
            raise Unsure
        attributes.setdefault(name.lower(), double or single or bare)
    return attributes


def check_characters(source: bytes) -> None:
    """Raises Unsure if markup may hold a control code, written out or as a reference."""
    if len(source.translate(None, _CONTROLS)) != len(source) or _ODD_REFERENCE.search(source):
        raise Unsure
    if b"\xef\xbf\xbe" in source or b"\xef\xbf\xbf" in source:
        raise Unsure


def decode(source: bytes, in_attribute: bool) -> str:
    """Text or an attribute's value, with its character references replaced. Text keeps its line ends."""
    if len(source.translate(None, _CONTROLS)) != len(source) or (in_attribute and b"\r" in source):
        raise Unsure
    text = source.decode()
    if "\ufffe" in text or "\uffff" in text:
        raise Unsure
    if "&" not in text:
        return text
    return _REFERENCE.sub(_in_attribute if in_attribute else _in_text, text)


def _in_attribute(reference: re.Match[str]) -> str:
    name, end = reference[3], reference[4]
    # As in `?a=1&copy=2`.
    if name and (end == "=" or (not end and name not in html5)):
        return reference[0]
    return _in_text(reference)


def _in_text(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name, end = reference.groups()
    if decimal or hexadecimal:
        code = int(decimal) if decimal else int(hexadecimal, 16)
        if code in (9, 10) or 0x20 <= code < 0x7F or 0xA0 <= code < 0xD800 or 0x10000 <= code < 0x1FFFE:
            return chr(code)
    elif end == ";" and (character := html5.get(name + end)):
        return character
    elif name and len(name) == 1:  # As in `AT&T`: no name is so short.
        return reference[0]
    raise Unsure
