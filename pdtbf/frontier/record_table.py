"""The embedded sink: the `records` table, written in the same commit as its pages' `done` marks.

Records that live in MongoDB get a row with no data, so that they are counted the same way.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence

from pdtbf.config.schema import Task
from pdtbf.store.records import Record, is_positional

_APPEND = "INSERT INTO records (task, page, data) VALUES (?, ?, CAST(? AS TEXT))"
_UPSERT = """
INSERT INTO records (task, page, key, data, pass) VALUES (?, ?, ?, CAST(? AS TEXT), ?)
ON CONFLICT (key) WHERE key IS NOT NULL DO UPDATE SET page = excluded.page, data = excluded.data, pass = excluded.pass
WHERE pass < excluded.pass OR data IS NULL OR excluded.data IS NULL
    OR json_extract(excluded.data, '$._fetched_at') >= json_extract(data, '$._fetched_at')
"""


class RecordTable:
    def __init__(self, db: sqlite3.Connection, tasks: Sequence[Task], counts: dict[str, int], pass_number: int) -> None:
        self._db = db
        self._tasks = {task.task_id: task for task in tasks}
        self._pass = pass_number
        # Committed records, by task.
        self.counts = counts
        self.pending_bytes = 0
        self._appended: list[tuple[str, bytes, bytes | None]] = []
        self._keyed: dict[str, list[tuple[str, bytes, str, bytes | None, int]]] = {}
        self._replaced_pages: dict[str, list[tuple[bytes]]] = {}
        self._removed_keys: dict[str, list[tuple[str]]] = {}

    def put(self, task_id: str, page_key: bytes, records: list[Record]) -> None:
        """These take the place of what an earlier pass stored for the page. A page comes once in a pass."""
        task = self._tasks[task_id]
        target = task.storage.target
        if target == "none":
            return
        if self._pass:
            self._replaced_pages.setdefault(task_id, []).append((page_key,))
        for record in records:
            data = record.data if target == "sqlite" else None
            self.pending_bytes += len(record.data)
            if task.key and not is_positional(record.id):
                self._keyed.setdefault(task_id, []).append((task_id, page_key, record.id, data, self._pass))
            else:
                self._appended.append((task_id, page_key, data))

    def remove_key(self, task_id: str, key: str) -> None:
        self._removed_keys.setdefault(task_id, []).append((key,))

    def keyed_before_this_pass(self) -> Iterator[tuple[str, str, bytes]]:
        """Their tasks, keys and pages."""
        return self._db.execute("SELECT task, key, page FROM records WHERE pass < ?", (self._pass,))

    def write(self) -> dict[str, int]:
        """Adds what is pending to the open transaction. Returns the counts that hold once it commits."""
        db, counts = self._db, Counter(self.counts)
        for task_id, pages in self._replaced_pages.items():
            counts[task_id] -= db.executemany("DELETE FROM records WHERE page = ? AND key IS NULL", pages).rowcount
        for task_id, keys in self._removed_keys.items():
            counts[task_id] -= db.executemany("DELETE FROM records WHERE key = ?", keys).rowcount
        db.executemany(_APPEND, self._appended)
        counts.update(row[0] for row in self._appended)
        for task_id, rows in self._keyed.items():
            before = self._last_seq()
            db.executemany(_UPSERT, rows)
            counts[task_id] += self._last_seq() - before
        return dict(counts)

    def committed(self, counts: dict[str, int]) -> None:
        self.counts = counts
        self.pending_bytes = 0
        self._appended, self._keyed, self._replaced_pages, self._removed_keys = [], {}, {}, {}

    def _last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM records").fetchone()[0])
