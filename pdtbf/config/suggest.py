"""The remedy for a name that is not one of the valid ones."""

from collections.abc import Iterable

_MAX_LISTED = 20


def suggest(found: str, valid: Iterable[str]) -> str:
    import difflib  # Only an error pays for this import.

    names = {name.lower(): name for name in valid}
    wanted = found.lower()
    close = difflib.get_close_matches(wanted, names, n=1) or [
        name for name in names if len(wanted) > 2 and wanted in name
    ]
    listed = ", ".join(list(names.values())[:_MAX_LISTED]) + (", ..." if len(names) > _MAX_LISTED else "")
    return f"did you mean {names[close[0]]!r}? Valid here: {listed}" if close else f"use one of: {listed}"
