"""The embedded sink: the `records` table, written in the same commit as its pages' `done` marks.

Records that live in MongoDB get a row with no data, so that they are counted the same way.
"""

import sqlite3
from collections import Counter
from collections.abc import Sequence

from pdtbf.config.schema import Task
from pdtbf.store.records import Record

_APPEND = "INSERT INTO records (task, page, data) VALUES (?, ?, CAST(? AS TEXT))"
_UPSERT = """
INSERT INTO records (task, page, key, data) VALUES (?, ?, ?, CAST(? AS TEXT))
ON CONFLICT (key) WHERE key IS NOT NULL DO UPDATE SET page = excluded.page, data = excluded.data
WHERE data IS NULL OR NOT json_valid(data) OR NOT json_valid(excluded.data)
    OR json_extract(excluded.data, '$._fetched_at') >= json_extract(data, '$._fetched_at')
"""


class RecordTable:
    def __init__(self, db: sqlite3.Connection, tasks: Sequence[Task], counts: dict[str, int]) -> None:
        self._db = db
        self._tasks = {task.task_id: task for task in tasks}
        # Committed records, by task.
        self.counts = counts
        self.pending_bytes = 0
        self._appended: list[tuple[str, bytes, bytes | None]] = []
        self._keyed: dict[str, list[tuple[str, bytes, str, bytes | None]]] = {}

    def put(self, task_id: str, page_key: bytes, records: list[Record]) -> None:
        task = self._tasks[task_id]
        target = task.storage.target
        if target == "none":
            return
        for record in records:
            data = record.data if target == "sqlite" else None
            self.pending_bytes += len(record.data)
            # A record that lacks its key has a positional id, and is replaced with its page.
            if task.key and "-" not in record.id:
                self._keyed.setdefault(task_id, []).append((task_id, page_key, record.id, data))
            else:
                self._appended.append((task_id, page_key, data))

    def write(self) -> dict[str, int]:
        """Adds what is pending to the open transaction. Returns the counts that hold once it commits."""
        counts = Counter(self.counts)
        self._db.executemany(_APPEND, self._appended)
        counts.update(row[0] for row in self._appended)
        for task_id, rows in self._keyed.items():
            before = self._last_seq()
            self._db.executemany(_UPSERT, rows)
            counts[task_id] += self._last_seq() - before
        return dict(counts)

    def committed(self, counts: dict[str, int]) -> None:
        self.counts = counts
        self.pending_bytes = 0
        self._appended, self._keyed = [], {}

    def _last_seq(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(seq), 0) FROM records").fetchone()[0])
