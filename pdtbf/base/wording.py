"""Turns of phrase that messages share."""

from collections.abc import Iterable


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


_MAX_LISTED = 20


def suggest(found: str, valid: Iterable[str]) -> str:
    import difflib  # Only an error pays for this import.

    names = {name.lower(): name for name in valid}
    wanted = found.lower()
    close = (
        [name for name in names if name.startswith(f"{wanted}_")]
        or difflib.get_close_matches(wanted, names, n=1)
        or [name for name in names if len(wanted) > 2 and wanted in name]
    )
    listed = ", ".join(list(names.values())[:_MAX_LISTED]) + (", ..." if len(names) > _MAX_LISTED else "")
    return f"did you mean {names[close[0]]!r}? Valid here: {listed}" if close else f"use one of: {listed}"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def speed(pages_per_s: float) -> str:
    return f"{pages_per_s:,.0f} pages/s" if pages_per_s >= 10 else f"{pages_per_s:.1f} pages/s"
