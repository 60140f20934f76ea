"""How a reply's bytes become a kind, its elements text, and its text numbers."""

import re
from collections.abc import Callable
from functools import cache

from pdtbf.parse import text
from pdtbf.parse.charsets import kind_of
from pdtbf.parse.html_tree import parse_fragment

_MARKUP = re.compile(r"</\w+>|&#?\w+;")


@cache
def load_number_reader() -> Callable[..., int | float | None]:
    """Its patterns are slow to compile, and many commands read no number."""
    from pdtbf.parse.numbers import read_number

    return read_number


class Reading:
    """The rules reach all three through their page, so that released_keys.py can run them under another reading."""

    kind = staticmethod(kind_of)
    line = staticmethod(text.line_of)
    source_lines = staticmethod(text.source_lines_of)
    lines = staticmethod(text.lines_of)
    figures = staticmethod(text.figures_of)
    item_texts = text.ItemTexts
    # Whether the URL of an image is that of the real picture, and not just its `src`.
    finds_images = True

    @staticmethod
    def number(
        value: object, kind: str, decimal: str | None, language: Callable[[], str], from_machine: bool
    ) -> int | float | None:
        if isinstance(value, str) and _MARKUP.search(value):  # Such as the `price_html` of a shop's API.
            value = text.figures_of(parse_fragment(value), kind == "price", True)
        return load_number_reader()(value, kind, decimal, language, from_machine)


AS_SHOWN = Reading()
