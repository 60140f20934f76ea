"""A little shared memory in which a child leaves word for the supervisor, readable even after a crash."""

import mmap

_HEAD_BYTES = 24
_SIZE = 8192


class Postbox:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SIZE)
        # The id of the page being parsed plus one, or zero; how many pages were begun; `hang_s` in ms.
        self._words = memoryview(self._memory)[:_HEAD_BYTES].cast("Q")

    def begin_page(self, url_id: int) -> None:
        self._words[1] += 1
        self._words[0] = url_id + 1

    def end_page(self) -> None:
        self._words[0] = 0

    @property
    def page(self) -> int | None:
        return self._words[0] - 1 if self._words[0] else None

    @property
    def pages_begun(self) -> int:
        return self._words[1]

    @property
    def hang_s(self) -> float:
        """A worker that spends this long on one page is to be killed."""
        return self._words[2] / 1000

    @hang_s.setter
    def hang_s(self, seconds: float) -> None:
        self._words[2] = int(seconds * 1000)

    @property
    def last_words(self) -> str:
        """The message of the error that ended the child, if one did."""
        return self._memory[_HEAD_BYTES:].partition(b"\0")[0].decode(errors="replace")

    @last_words.setter
    def last_words(self, message: str) -> None:
        room = _SIZE - _HEAD_BYTES
        self._memory[_HEAD_BYTES:] = message.encode(errors="replace")[:room].ljust(room, b"\0")
