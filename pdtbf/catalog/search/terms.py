"""The terms that are indexed, and those that a search asks for.

Text is folded here and not by the database, so both databases find the same, in any locale and with no extension.
Two neighbouring words also make a term. That is how "tshirt" finds "T-Shirt", and how Chinese, in which each
character counts as a word, is found without a dictionary. Plurals are added to the search and not to the index.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from pdtbf.catalog.text import is_unspaced, words

MAX_SEARCH_WORDS = 24
MAX_WORD_CHARS = 40
# No word begins with it, so the start of a word never finds a pair: "cart" is not in "car tyre".
_PAIR = "_"
_MIN_INNER_CHARS = 3
_THOUSANDS_MARK = re.compile(r"[,'\u2019\u202f](?<=\d.)(?=\d{3}(?!\d))")
# Three words or more with only punctuation between them, which no pair covers: "A.P.C.", "Rock'n'Roll".
_CHAIN = re.compile(r"\b[^\W\d_]++(?:[-.'\u2019&/*][^\W\d_]++){2,}")
# Accents, the apostrophe that Unicode calls a letter, and letters whose stroke does not come off by itself.
_PLAIN = str.maketrans(
    dict.fromkeys(map(chr, (*range(0x300, 0x370), 0x2BC)), "")
    | {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
# A singular's ending and its plural's, and what must come before them.
_ENDINGS = (
    ("", "s", r"\w\w(?<!s)$"),
    ("", "es", r"\w\w(?:[sxzo]|[cs]h)$"),
    ("y", "ies", r"\w[^aeiou]$"),
    ("f", "ves", r"(?:l|ea|oa|ar)$"),
    ("fe", "ves", r"i$"),
    ("man", "men", r""),
    ("mouse", "mice", r""),
    ("foot", "feet", r""),
    ("tooth", "teeth", r""),
    ("child", "children", r""),
)


class Sought(NamedTuple):
    """One word of a search. A product must have it in one of these ways."""

    whole: list[str]
    # Terms that only begin with this count for less. Empty: they do not count.
    start: str
    # Terms that show that the word before it is its neighbour in the product too.
    pairs: list[str]


def terms_of(lines: Iterable[str], *, all_pairs: bool) -> set[str]:
    """Pairs with a number in them only help the order, and titles have too many of them."""
    text = "\n".join(lines)
    # A line is also read without its thousands marks, since "100,200" may be one number or two.
    text += "".join(f"\n{_THOUSANDS_MARK.sub('', line)}" for line in filter(_THOUSANDS_MARK.search, text.split("\n")))
    # The empty word keeps two lines from making a pair.
    found = [word for line in text.split("\n") for word in (*words(line), "")]
    plain = {word: _plain(word) for word in set(found)}
    pairs = {(plain[first], plain[second]) for first, second in set(pairwise(found))}
    terms = {_PAIR + "".join(pair) for pair in pairs if _can_join(pair) or (all_pairs and all(pair))}
    terms |= {_PAIR + run_together(chain)[:MAX_WORD_CHARS] for chain in set(_CHAIN.findall(text))}
    return terms | set(plain.values()) - {"", "+"}


def terms_in_none(terms: set[str], titles: Iterable[str]) -> set[str]:
    """Only a title that has a term's letters in a row can have the term, and few do."""
    fold, missing = folder(), {term: term.removeprefix(_PAIR)[:MAX_WORD_CHARS] for term in terms}
    for title in titles:
        if not missing:
            break
        if any(map(fold(title).__contains__, missing.values())):
            for term in terms_of([title], all_pairs=False):
                missing.pop(term, None)
    return set(missing)


def inner_terms(terms: set[str]) -> set[str]:
    """The ends of long words, by which "phone" finds "iPhone"."""
    spelt = (term for term in terms if term.isalpha())
    return {term[start:] for term in spelt for start in range(1, len(term) - _MIN_INNER_CHARS + 1)}


def sought_words(search: str) -> list[Sought]:
    """Empty if it has nothing but punctuation."""
    pieces = [tuple(filter(None, map(_plain, words(piece)))) for piece in _THOUSANDS_MARK.sub("", search).split()]
    places = [(piece, index) for piece in pieces for index in range(len(piece))]
    line = ["+", *(piece[index] for piece, index in places), "+"]
    sought = []
    for (piece, index), before, word, after in zip(places, line, line[1:], line[2:], strict=False):
        if word == "+":
            continue
        runs = [run for run in ((before, word), (word, after), piece) if len(run) > 1 and _can_join(run)]
        joined = {form for run in runs for form in _forms("".join(run))}
        whole = joined | {_PAIR + form for form in joined}
        if not is_unspaced(word):
            whole |= {mark + form for form in _forms(word) for mark in ("", _PAIR) if not mark or _can_join([word])}
            start = word
        else:
            # A character means little without its neighbour. At the end of a longer run it may be a word, though.
            near = [each for each in piece[max(index - 1, 0) : index + 2] if is_unspaced(each)]
            whole |= {word} if len(near) == 1 else set()
            start = word if len(near) == 2 and sum(map(is_unspaced, piece)) > 2 else ""
        # "S24+" is not "S24", but "salt + pepper" is "salt & pepper".
        pair = word + "+" if after == "+" and index + 1 < len(piece) else "" if before == "+" else before + word
        sought.append(Sought(sorted(whole), start, [_PAIR + form for form in sorted(_forms(pair)) if form]))
    return sought[:MAX_SEARCH_WORDS]


def run_together(text: str) -> str:
    """Its words, folded and with nothing between them, for a search with no index."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return "".join(words(text) if text.isascii() else map(_plain, words(text)))


def folder() -> Callable[[str], str]:
    """`run_together` for many titles, which have most of their words in common."""
    fold = cache(run_together)
    return lambda text: "".join(map(fold, text.split()))


def _plain(word: str) -> str:
    if not word.isascii():
        word = unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).translate(_PLAIN))
    return word[:MAX_WORD_CHARS]


def _can_join(run: Iterable[str]) -> bool:
    return all(word and word != "+" and not word[0].isdigit() for word in run)


def _forms(word: str) -> set[str]:
    """It, and what would be its English singular or plural. Those that are no words find nothing."""
    forms = {word}
    if word.isascii() and word.isalpha():
        for singular, plural, stem_pattern in _ENDINGS:
            for old, new in ((singular, plural), (plural, singular)):
                if word.endswith(old) and re.search(stem_pattern, stem := word.removesuffix(old)):
                    forms.add(stem + new)
    return forms
