"""`{name}` in a follow entry's URL, body and headers. Other braces are text; `{{name}}` gives `{name}`."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

from pdtbf.parse.json_values import as_string

_NAME = r"[^\W\d][\w.-]*"
_PLACEHOLDER = re.compile(rf"\{{(\{{{_NAME}\}})\}}|\{{({_NAME})\}}")
_HEADER_SAFE = "".join(map(chr, range(0x20, 0x7F)))

Values = Mapping[str, Any]


def names_in(template: Any) -> list[str]:
    if isinstance(template, str):
        return [match[2] for match in _PLACEHOLDER.finditer(template) if match[2]]
    if isinstance(template, dict):
        template = list(template.values())
    return [name for item in template for name in names_in(item)] if isinstance(template, list) else []


def fill(template: Any, values: Values) -> Any:
    """Fills the strings of a JSON value. A placeholder that stands alone keeps its value's type."""
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    alone = _PLACEHOLDER.fullmatch(template)
    return values[alone[2]] if alone and alone[2] else _substitute(template, values, lambda text, _: text)


def fill_url(template: str, values: Values) -> str:
    """Values are escaped, except one at the very start, which is taken for a URL itself."""
    return _substitute(template, values, lambda text, at: quote(text, safe="") if at else text)


def fill_header(template: str, values: Values) -> str:
    """Crawled text cannot end the header's line, or put anything but printable ASCII in it."""
    return _substitute(template, values, lambda text, _: quote(" ".join(text.split()), safe=_HEADER_SAFE))


def _substitute(template: str, values: Values, escape: Callable[[str, int], str]) -> str:
    return _PLACEHOLDER.sub(lambda match: match[1] or escape(as_string(values[match[2]]), match.start()), template)
