"""The lines of `--log-format json`."""

import io
import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime


def json_line(level: str, event: str, message: str, figures: Mapping[str, object]) -> str:
    time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    # ASCII only, so that no reader finds a line break or a control character in crawled text.
    return json.dumps({"time": time, "level": level, "event": event, "message": message, **figures})


class StrayText(io.TextIOBase):
    """Stands in for stderr, to catch what libraries and the user's modules print there."""

    encoding = "utf-8"

    def __init__(self, log: Callable[[str], None]) -> None:
        self._log = log
        self._unfinished = ""

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, text: str) -> int:
        lines, _, self._unfinished = (self._unfinished + text).rpartition("\n")
        if lines.strip():
            self._log(lines)
        return len(text)

    def flush(self) -> None:
        self.write("\n")
