"""Everything written to stderr goes through here, so that crawled text can never drive the terminal."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Literal, TextIO

# C0 and C1 controls but for the line break, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CLEAR_BELOW = "\r\x1b[J"
_prompt = threading.Lock()
# Names by value: one secret may have several spellings.
_secrets: dict[str, str] = {}
# The real stderr, once the log is JSON.
_json_log: TextIO | None = None


def log_as_json() -> None:
    """From now on each line is one JSON object, in this process and those that it forks."""
    from pdtbf.monitor.json_log import StrayText

    global _json_log
    if _json_log is None:
        _json_log, sys.stderr = sys.stderr, StrayText(lambda text: say(text, level="warning", event="stderr"))


def keep_secret(values: dict[str, str]) -> None:
    """From now on these are shown as `${NAME}`, by this process and those that it forks."""
    _secrets.update({value: name for name, value in values.items()})


def printable(text: str) -> str:
    for value, name in _secrets.items():
        text = text.replace(value, f"${{{name}}}")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_terminal() -> bool:
    return _json_log is None and os.isatty(2) and os.environ.get("TERM") != "dumb"


def say(
    text: str,
    *,
    level: Literal["info", "warning", "error"] = "info",
    event: str = "message",
    figures: Mapping[str, object] | None = None,
) -> None:
    """A line that stays. On a terminal it takes the place of the live display, which redraws below it.

    Only a JSON log shows the level, the event and the figures.
    """
    if _json_log is None:
        write(f"{_CLEAR_BELOW if is_terminal() else ''}{printable(text)}\n")
        return
    from pdtbf.monitor.json_log import json_line

    shown = {name: printable(value) if isinstance(value, str) else value for name, value in (figures or {}).items()}
    _write_to(_json_log, json_line(level, event, printable(text), shown) + "\n")


def draw(lines: list[str]) -> None:
    """The live display. The cursor returns to its first line, so any process can clear it with `say`."""
    if _prompt.locked():
        return
    back_up = f"\x1b[{len(lines) - 1}A" if len(lines) > 1 else ""
    body = "\x1b[K\n".join(lines)
    # With line wrapping off, a narrow window cuts a line instead of making the display taller.
    write(f"\r\x1b[?7l{body}\x1b[J\x1b[?7h{back_up}\r")


@contextlib.contextmanager
def prompting() -> Iterator[None]:
    """Keeps the live display off the screen while the user types."""
    with _prompt:
        yield


def write(text: str) -> None:
    _write_to(sys.stderr, text)


def _write_to(stream: TextIO, text: str) -> None:
    # A closed or full log must not end a crawl.
    with contextlib.suppress(OSError, ValueError):
        stream.write(text)
        stream.flush()
