"""Counts and values as the report shows them."""

import json
from collections.abc import Sequence
from typing import Any

_EXCERPT_CHARS = 80
_LISTED = 10


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def excerpt(value: Any) -> str:
    text = as_json(value)
    return text if len(text) <= _EXCERPT_CHARS else f"{text[: _EXCERPT_CHARS - 3]}..."


def listing(items: Sequence[str], indent: int, *, whole: bool) -> list[str]:
    lines = list(items if whole else items[:_LISTED])
    if len(lines) < len(items):
        lines.append(f"... and {len(items) - len(lines):,} more; --all lists them")
    return [" " * indent + line for line in lines]
