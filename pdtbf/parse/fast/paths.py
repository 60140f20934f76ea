"""Reads the selectors that only look downwards from an element which its own start tag identifies."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple


class Test(NamedTuple):
    attribute: str
    # "?" is a test that is left to the selector's own engine.
    operator: Literal["has", "=", "word", "contains", "?"]
    value: str = ""
    # As CSS's classes and ids are, on a page in quirks mode.
    may_ignore_case: bool = False


@dataclass(frozen=True, slots=True)
class Path:
    """A selector, as its first step and what follows."""

    tag: str | None
    tests: tuple[Test, ...]
    descends: bool
    attribute: str | None
    gives_text: bool


_NAME = r"[a-z][a-z0-9-]*+"
_WORD = r"[A-Za-z_][\w-]*+"
_STRING = r"""(?:"[ !#-\[\]-~]*+"|'[ -&(-\[\]-~]*+')"""
# CSS ignores the case of some other attributes' values.
_CASE_SENSITIVE = re.compile("class|id|name|itemprop|itemtype|property|href|src|title|role|(?:data|aria)-.*")

_CSS_TEST = re.compile(rf"([.#])({_WORD})|\[({_NAME})(?:([~*^$|]?=)({_WORD}|{_STRING}))?\]", re.A)
_CSS_TESTS = rf"(?:[.#]{_WORD}|\[{_NAME}(?:[~*^$|]?=(?:{_WORD}|{_STRING}))?\])*"
_CSS_POSITION = r"(?::(?:first|last|only|nth|nth-last)-(?:child|of-type)(?:\([\w +-]+\))?)*"
_CSS_STEPS = rf"(?:(?: *> *| +)(?=[a-z.#\[])(?:{_NAME})?{_CSS_TESTS}{_CSS_POSITION})*"
_CSS = re.compile(
    rf"(?P<tag>{_NAME})?(?P<tests>{_CSS_TESTS})(?P<steps>{_CSS_STEPS})"
    rf"(?:(?P<text> ?::text)|::attr\((?P<attribute>{_NAME})\))?",
    re.A,
)

# Compiled only for a config that has XPath.
_XPATH_TEST = rf"@({_NAME})(?: *= *({_STRING}))?|contains\(@({_NAME}), *({_STRING})\)|has-class\(({_STRING})\)"
_XPATH_ONE = rf"(?:@{_NAME}(?: *= *{_STRING})?|contains\(@{_NAME}, *{_STRING}\)|has-class\({_STRING}\))"
_XPATH_TESTS = rf"\[{_XPATH_ONE}(?: and {_XPATH_ONE})*\]"
_XPATH_STEPS = rf"(?://?(?:{_NAME}(?!\()|\*)(?:{_XPATH_TESTS}|\[(?:\d+|last\(\))\])*)*"
_XPATH_END = rf"(?:(?P<text>//?text\(\))|/@(?P<attribute>{_NAME}))?"
_XPATH = rf"(?:\.?//|\./)(?:(?P<tag>{_NAME})|\*)(?P<tests>(?:{_XPATH_TESTS})*)(?P<steps>{_XPATH_STEPS}){_XPATH_END}"
_XPATH_INSIDE = rf"\.{_XPATH_STEPS}{_XPATH_END}"


def read_path(language: str, source: str) -> Path | None:
    """A selector that is run on a whole page. None if it has any other shape."""
    parts = _CSS.fullmatch(source.strip()) if language == "css" else re.fullmatch(_XPATH, source.strip())
    if parts is None or not (parts["tag"] or parts["tests"]):
        return None
    if language == "css":
        tests = [_css_test(test) for test in _CSS_TEST.finditer(parts["tests"])]
    else:
        tests = [_xpath_test(test) for test in re.finditer(_XPATH_TEST, parts["tests"])]
    return Path(parts["tag"], tuple(tests), bool(parts["steps"]), parts["attribute"], bool(parts["text"]))


def stays_inside(language: str, source: str) -> bool:
    """Whether a selector that is run on a match depends on nothing outside that match."""
    source = source.strip()
    if language == "xpath":
        return bool(re.fullmatch(_XPATH_INSIDE, source if source.startswith((".", "/")) else f"./{source}"))
    parts = _CSS.fullmatch(source.removeprefix(":scope"))
    # In `div a`, the <div> may be any ancestor.
    return parts is not None and not (parts["steps"] and (parts["tag"] or parts["tests"]))


def _css_test(test: re.Match[str]) -> Test:
    sign, word, attribute, operator, value = test.groups()
    if sign:
        return Test("class", "word", word, True) if sign == "." else Test("id", "=", word, True)
    if not operator:
        return Test(attribute, "has")
    value = value[1:-1] if value[0] in "\"'" else value
    if not value or operator not in ("=", "*=") or not _CASE_SENSITIVE.fullmatch(attribute):
        return Test(attribute, "?")
    return Test(attribute, "=" if operator == "=" else "contains", value)


def _xpath_test(test: re.Match[str]) -> Test:
    attribute, value, holder, part, word = test.groups()
    if word:
        # has-class() splits at any Unicode space, so only its need for these letters is modelled.
        return Test("class", "?", word[1:-1])
    if holder:
        return Test(holder, "contains", part[1:-1])
    return Test(attribute, "=", value[1:-1]) if value else Test(attribute, "has")
