"""Everything written to stderr goes through here, so that crawled text can never drive the terminal."""

import contextlib
import os
import re
import sys
import threading
from collections.abc import Iterator

# C0 and C1 controls but for the line break, and the marks that reorder text.
_UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_CLEAR_BELOW = "\r\x1b[J"
_prompt = threading.Lock()
_secrets: dict[str, str] = {}


def keep_secret(values: dict[str, str]) -> None:
    """From now on these are shown as `${NAME}`, by this process and those that it forks."""
    _secrets.update(values)


def printable(text: str) -> str:
    for name, value in _secrets.items():
        text = text.replace(value, f"${{{name}}}")
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_terminal() -> bool:
    return os.isatty(2) and os.environ.get("TERM") != "dumb"


def say(text: str) -> None:
    """A line that stays. On a terminal it takes the place of the live display, which redraws below it."""
    write(f"{_CLEAR_BELOW if is_terminal() else ''}{printable(text)}\n")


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
    # A closed or full log must not end a crawl.
    with contextlib.suppress(OSError, ValueError):
        sys.stderr.write(text)
        sys.stderr.flush()
