"""Finds the elements that a selector's first step can match, by searching for text that they must contain."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pdtbf.parse.fast.jit import Walker
from pdtbf.parse.fast.nesting import BLOCKS, VOID, end_of, is_inline
from pdtbf.parse.fast.paths import Path
from pdtbf.parse.fast.scan import Scan
from pdtbf.parse.fast.tokens import (
    COMMENT,
    ISLAND,
    NAME_END,
    QUICK_TAG_END,
    RAW_TEXT,
    START_TAG,
    TAG_END,
    TAG_NAME,
    TOKEN,
    WHOLE_TAGS,
    Unsure,
    attributes_of,
    compile_bytes,
    decode,
    many,
)

# Their content is text whatever stands around them.
SELF_CONTAINED = frozenset({b"title", b"script", b"style"})

# Stops before the token that the end of the searched stretch cuts.
_WHOLE_TOKENS = Walker(
    "[^<]*+"
    + many(
        rf"<(?:/[^>]*+>|(?:div|span|li|a) {QUICK_TAG_END}|(?!(?:{WHOLE_TAGS}){NAME_END}){TAG_NAME}{TAG_END}"
        rf"|{COMMENT}|{RAW_TEXT}|{ISLAND}|(?=[^a-z/!?]))[^<]*+"
    )
)
_SPACE = re.compile("[ \t\n]")


class Found(NamedTuple):
    start: int
    end: int
    tag: re.Match[bytes]


class Locator:
    """Raises ValueError for a path whose first step gives nothing to search for."""

    def __init__(self, path: Path) -> None:
        self._tag = path.tag.encode() if path.tag else None
        self._tests = [(test.attribute.encode(), test) for test in path.tests]
        if self._tag and not _can_stand_alone(self._tag):
            raise ValueError("the element depends on what is around it")
        # A stray end tag makes an element of these.
        if path.tag in ("p", "br") and not any(test.value for test in path.tests):
            raise ValueError("the element can come without a start tag")
        words = [(word, test.operator) for test in path.tests for word in re.findall(r"[\w-]+", test.value)]
        word, operator = max(words, key=lambda pair: len(pair[0]), default=("", "="))
        if not word and not path.tag:
            raise ValueError("any element could match")
        needle = (word or f"<{path.tag}") + (r"(?![\w-])" if operator in ("=", "word") else "")
        self._needle, self._folded_needle = compile_bytes(needle), compile_bytes(needle.lower())
        self._disguise = _references_to(word) if word else None
        self._may_ignore_case = any(test.may_ignore_case for test in path.tests)
        # Whether all that it finds do match.
        self.is_exact = all(test.operator != "?" for test in path.tests)

    def find(self, scan: Scan, may_be_quirky: bool) -> Iterator[Found]:
        """In the order of the source. May raise Unsure at any step."""
        source = scan.source
        folds = may_be_quirky and self._may_ignore_case
        haystack, needle = (source.lower(), self._folded_needle) if folds else (source, self._needle)
        if not self._tag:
            self._check_no_disguise(scan.outer_tags, 0, len(scan.outer_tags))
            if needle.search(scan.outer_tags.lower() if folds else scan.outer_tags):
                raise Unsure
        position = checked = 0
        while sighting := needle.search(haystack, position):
            hit = sighting.start()
            start = _WHOLE_TOKENS.end(source, position, hit + 1)
            if start > hit:  # It is in the text.
                position = start
                continue
            token = TOKEN.match(source, start)
            if token is None or token[3]:
                raise Unsure
            position = token.end()
            tag = START_TAG.match(source, start)
            if tag is None:
                continue
            name = tag[1]
            if name in (b"svg", b"select"):
                raise Unsure
            if (self._tag or name) == name and (not self._tests or self._passes(attributes_of(tag), folds)):
                if not _can_stand_alone(name):
                    raise Unsure
                self._check_no_disguise(source, checked, position)
                checked = position
                is_whole = name in VOID or name in SELF_CONTAINED
                yield Found(start, position if is_whole else end_of(source, name, position), tag)
        self._check_no_disguise(source, checked, len(source))

    def _check_no_disguise(self, source: bytes, start: int, end: int) -> None:
        if self._disguise and self._disguise.search(source, start, end):
            raise Unsure

    def _passes(self, attributes: dict[bytes, bytes], folds: bool) -> bool:
        for name, test in self._tests:
            written = attributes.get(name)
            if test.operator == "has":
                if written is None:
                    return False
                continue
            value = decode(written or b"", True)
            if not _holds(test.operator, test.value, value):
                if folds and _holds(test.operator, test.value.lower(), value.lower()):
                    raise Unsure
                return False
            if written is None and test.operator == "=":
                return False
        return True


def _holds(operator: str, wanted: str, value: str) -> bool:
    if operator == "word":
        return wanted == value or wanted in _SPACE.split(value)
    return wanted == value if operator == "=" else wanted in value


def _can_stand_alone(name: bytes) -> bool:
    return name in BLOCKS or name in SELF_CONTAINED or is_inline(name)


def _references_to(word: str) -> re.Pattern[bytes]:
    """Character references that could spell part of `word`, and so hide it from a search."""
    codes = sorted({ord(character) for character in word.lower() + word.upper()})
    decimal = "|".join(map(str, codes))
    hexadecimal = "|".join(f"{code:x}" for code in codes)
    return compile_bytes(rf"&(?:#0*(?:{decimal})(?!\d)|#(?i:x0*(?:{hexadecimal})(?![\da-f]))|lowbar|UnderBar|fjlig)")
