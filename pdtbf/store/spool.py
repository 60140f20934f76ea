"""A copy of the records on disk, for formats that must know every column before their first row."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

import msgspec

from pdtbf.store.records import META_FIELDS

_encode = msgspec.json.Encoder().encode


class Spool:
    """Reading the sink twice would not do: a running crawl could add a column in between."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._names: dict[str, None] = {}
        self.count = 0

    def add(self, record: dict[str, Any]) -> None:
        if not record.keys() <= self._names.keys():
            self._names.update(dict.fromkeys(record))
        self._file.write(_encode(record) + b"\n")
        self.count += 1

    @property
    def columns(self) -> list[str]:
        """The user's fields, then ours."""
        own = [name for name in self._names if name not in META_FIELDS]
        return own + [name for name in META_FIELDS if name in self._names]

    def lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(self._file)


@contextmanager
def spool_beside(output: BinaryIO) -> Iterator[Spool]:
    # The system's temporary folder may be held in memory.
    with tempfile.TemporaryFile(dir=Path(output.name).parent) as file:
        yield Spool(file)
