"""Whether a detector is standing by. If one is, a short trial can be answered in the request that asked for it."""

import time

# A detector with nothing to do asks for work every 2 s.
_IDLE_S = 5


class DetectorPresence:
    def __init__(self) -> None:
        self._seen_at = float("-inf")

    def note(self) -> None:
        self._seen_at = time.monotonic()

    @property
    def is_standing_by(self) -> bool:
        return time.monotonic() - self._seen_at < _IDLE_S
