"""A scratch database that puts records in the order of a URL list's rows, however many there are of either.

An owner is the id of the page at which a row's redirects ended. It owns itself, and the pages first reached from it.
"""

import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import PdtbfError

_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE inputs (owner INTEGER, data BLOB);
CREATE TABLE records (owner INTEGER, page INTEGER, data BLOB);
CREATE INDEX records_in_order ON records (owner, page);
BEGIN;
"""
_encode, _decode = msgspec.json.encode, msgspec.json.decode


class InputJoin:
    def __init__(self, sql: sqlite3.Connection) -> None:
        self._sql = sql

    def add_rows(self, rows: Iterable[tuple[int | None, Any]]) -> None:
        """Each is an owner, if it has one, and any JSON data."""
        with _needing_room():
            self._sql.executemany("INSERT INTO inputs VALUES (?, ?)", ((owner, _encode(row)) for owner, row in rows))

    def add_records(self, records: Iterable[tuple[int, int, dict[str, Any]]]) -> None:
        """Each comes after its owner and its page."""
        with _needing_room():
            values = ((owner, page, _encode(record)) for owner, page, record in records)
            self._sql.executemany("INSERT INTO records VALUES (?, ?, ?)", values)

    def rows(self) -> Iterator[tuple[Any, Iterator[dict[str, Any]]]]:
        """Each with its records, by page."""
        with _needing_room():
            for owner, row in self._sql.execute("SELECT owner, data FROM inputs ORDER BY rowid"):
                yield _decode(row), self._records_of(owner)

    def _records_of(self, owner: int | None) -> Iterator[dict[str, Any]]:
        with _needing_room():
            for (data,) in self._sql.execute("SELECT data FROM records WHERE owner = ? ORDER BY page, rowid", (owner,)):
                yield _decode(data)


@contextmanager
def open_join(folder: Path | None) -> Iterator[InputJoin]:
    """In the system's temporary folder, if no other is given."""
    with _needing_room(), tempfile.NamedTemporaryFile(prefix=".pdtbf-export-", dir=folder) as file:
        sql = sqlite3.connect(file.name, isolation_level=None)
        sql.executescript(_TABLES)
    # The file has no name by now, so nothing is left however the process ends.
    with closing(sql):
        yield InputJoin(sql)


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE):
            raise
        raise PdtbfError(
            f"Cannot sort the rows: {error}. Make room beside the output, or send it elsewhere."
        ) from error
