"""Cleans shops' text, splits it into the words that matching, grouping and search compare, and lines it up."""

import re
import unicodedata
from collections.abc import Sequence
from html import unescape

# Colour codes, controls, halves of characters, and marks that are invisible or reorder text. Joiners stay: some
# scripts need them.
_UNSAFE = re.compile(
    "\x1b\\[[0-9;]*m|"
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff]"
)
# Scripts written without spaces (Thai, Lao, kana, Han) are compared a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Accents and Indic vowel signs are not \w, and yet belong to their word.
_WORD = re.compile(
    rf"[{_UNSPACED}+]|\d+(?:\.\d+)*|(?:[^\W\d_{_UNSPACED}]++|[\u0300-\u036f\u0900-\u0963\u0971-\u0dff])+"
)
_UNSPACED_WORD = re.compile(f"[{_UNSPACED}]")
_ASCII_WORD = re.compile(r"\+|\d+(?:\.\d+)*|[a-z]+")
# NFKC would spell ™ as letters, and join them to the word before.
_SIGNS = re.compile("[™℠]")
_MAX_ESCAPED_CHARS = 4000
# Building a tree takes the square of its depth, and only the start of the text is kept.
_MAX_HTML_CHARS = 50_000


def one_line(text: str, max_chars: int) -> str:
    return " ".join(storable(text).split())[:max_chars]


def storable(text: str) -> str:
    return text if text.isascii() and text.isprintable() else _UNSAFE.sub("", text)


def words(text: str) -> tuple[str, ...]:
    """Without case, width or punctuation. A number is a word of its own, and so is "+"."""
    if text.isascii():
        return tuple(_ASCII_WORD.findall(text.lower()))
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", _SIGNS.sub(" ", storable(text))).casefold()))


def is_unspaced(word: str) -> bool:
    """Whether it is one character of a script that is written without spaces."""
    return _UNSPACED_WORD.fullmatch(word) is not None


def unescaped(text: str) -> str:
    # Python refuses a numeric reference of over 4,300 digits.
    return unescape(text[:_MAX_ESCAPED_CHARS])


def text_of_html(html: str) -> str:
    if "<" not in html and "&" not in html:
        return html
    from pdtbf.parse.html_tree import parse_html
    from pdtbf.parse.text import lines_of

    return lines_of(parse_html(storable(html[:_MAX_HTML_CHARS])))


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lined up. The last column goes unpadded, so it may be of any length and in any script."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]
