"""Small turns of phrase that the commands and the pages share."""

from collections.abc import Sequence
from datetime import timedelta

from pdtbf.wording import counted


def ago(age: timedelta) -> str:
    minutes = int(age.total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 60:
        return f"{counted(minutes, 'minute')} ago"
    return f"{counted(minutes // 60, 'hour') if minutes < 48 * 60 else counted(minutes // 1440, 'day')} ago"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lined up. The last column goes unpadded, so it may be of any length and in any script."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]
