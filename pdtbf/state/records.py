"""The embedded sink: the `records` table, written in the same commit as its pages' `done` marks.

Records that live in another sink get a row with no data, so that they are counted the same way.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from pdtbf.base.errors import UsageError
from pdtbf.base.wording import suggest
from pdtbf.config.schema import Config, Task
from pdtbf.state.damage import Salvage, damaged, reading
from pdtbf.state.meta import CrawlMeta
from pdtbf.store.records import EncodedRecord, is_positional
from pdtbf.store.routes import read_outside

_APPEND = "INSERT INTO records (task, page, data) VALUES (?, ?, CAST(? AS TEXT))"
_UPSERT = """
INSERT INTO records (task, page, key, data, pass) VALUES (?, ?, ?, CAST(? AS TEXT), ?)
ON CONFLICT (key) WHERE key IS NOT NULL DO UPDATE SET page = excluded.page, data = excluded.data, pass = excluded.pass
WHERE pass < excluded.pass OR data IS NULL OR excluded.data IS NULL
    OR json_extract(excluded.data, '$._fetched_at') >= json_extract(data, '$._fetched_at')
"""
_ADD_VERSION = "INSERT INTO versions (task, page, key, pass, data) VALUES (?, ?, ?, ?, ?)"
_CURRENT = """
SELECT page FROM records WHERE task = ? AND (key IS NULL OR pass = ? OR page IN (
    SELECT fingerprint FROM notes JOIN urls USING (id) JOIN kept USING (fingerprint)
    WHERE coalesce(notes.etag, notes.modified) = coalesce(kept.etag, kept.modified)))
"""


class RecordTable:
    def __init__(self, sql: sqlite3.Connection, tasks: Sequence[Task], meta: CrawlMeta) -> None:
        self._sql = sql
        self._tasks = {task.task_id: task for task in tasks}
        self._pass = meta.pass_number
        self._compared_from = meta.compared_from
        self.unshared_keys = meta.unshared_keys
        # Committed records, by task.
        self.counts = meta.records
        self.pending_bytes = 0
        self._appended: list[tuple[str, bytes, bytes | None]] = []
        self._keyed: dict[str, list[tuple[str, bytes, str, bytes | None, int]]] = {}
        self._replaced_pages: dict[str, list[tuple[bytes]]] = {}
        self._removed_keys: dict[str, list[tuple[str]]] = {}
        # By page, for the table `versions`.
        self._arrivals: dict[bytes, list[tuple[str, bytes, str | None, int, bytes]]] = {}

    def put(self, task_id: str, page_key: bytes, records: list[EncodedRecord]) -> None:
        """These take the place of what an earlier pass stored for the page. A page comes once in a pass."""
        task = self._tasks[task_id]
        target = task.storage.target
        if target == "none":
            return
        if self._pass:
            self.remove_page(task_id, page_key)
        if self._compared_from is not None:
            self._arrivals[page_key] = [
                (task_id, page_key, each.id if task.key and not is_positional(each.id) else None, self._pass, each.data)
                for each in records
            ]
        for record in records:
            data = record.data if target == "sqlite" else None
            self.pending_bytes += len(record.data)
            if task.key and not is_positional(record.id):
                self._keyed.setdefault(task_id, []).append((task_id, page_key, record.id, data, self._pass))
            else:
                self._appended.append((task_id, page_key, data))

    def remove_page(self, task_id: str, page_key: bytes) -> None:
        """Its records by position."""
        self._replaced_pages.setdefault(task_id, []).append((page_key,))

    def remove_key(self, task_id: str, key: str) -> None:
        self._removed_keys.setdefault(task_id, []).append((key,))

    def keyed_before_this_pass(self) -> Iterator[tuple[str, str, bytes]]:
        """Their tasks, keys and pages."""
        return self._sql.execute("SELECT task, key, page FROM records WHERE pass < ?", (self._pass,))

    def is_key_of_this_pass(self, key: str) -> bool:
        """As of the last commit."""
        query = "SELECT 1 FROM records WHERE key = ? AND pass = ?"
        return self._sql.execute(query, (key, self._pass)).fetchone() is not None

    def current_pages(self, task_id: str) -> Iterator[bytes]:
        """The page of each record, leaving out keyed ones that this pass has neither stored nor found unchanged."""
        return (page for (page,) in self._sql.execute(_CURRENT, (task_id, self._pass)))

    def write(self) -> dict[str, int]:
        """Adds what is pending to the open transaction. Returns the counts that hold once it commits."""
        sql, counts = self._sql, Counter(self.counts)
        for task_id, pages in self._replaced_pages.items():
            counts[task_id] -= sql.executemany("DELETE FROM records WHERE page = ? AND key IS NULL", pages).rowcount
        for task_id, keys in self._removed_keys.items():
            counts[task_id] -= sql.executemany("DELETE FROM records WHERE key = ?", keys).rowcount
        sql.executemany(_APPEND, self._appended)
        counts.update(row[0] for row in self._appended)
        for task_id, rows in self._keyed.items():
            before = self._last_seq()
            sql.executemany(_UPSERT, rows)
            counts[task_id] += (added := self._last_seq() - before)
            if added < len(rows) and self._compared_from is None:
                self.unshared_keys = [each for each in self.unshared_keys if each != task_id]
        if arrivals := self._arrivals:
            replaced = [(page, self._compared_from) for page in arrivals]
            sql.executemany("DELETE FROM versions WHERE page = ? AND pass >= ?", replaced)
            sql.executemany(_ADD_VERSION, chain.from_iterable(arrivals.values()))
            sql.executemany("INSERT OR REPLACE INTO readings VALUES (?, ?)", [(page, self._pass) for page in arrivals])
        return dict(counts)

    def committed(self, counts: dict[str, int]) -> None:
        self.counts = counts
        self.pending_bytes = 0
        self._appended, self._keyed, self._replaced_pages, self._removed_keys = [], {}, {}, {}
        self._arrivals = {}

    def _last_seq(self) -> int:
        return int(self._sql.execute("SELECT coalesce(max(seq), 0) FROM records").fetchone()[0])


def iter_records(config: Config, task_id: str | None) -> Iterator[dict[str, Any]]:
    """The records of one task, or of all in the config's order. StateDamaged comes after all that can be read."""
    state_dir, damage = Path(config.state_dir), None
    for task in chosen_tasks(config, task_id):
        if task.storage.target == "sqlite":
            with reading(state_dir, salvaging=True) as sql:
                yield from (records := Salvage(sql, task.task_id))
            damage = damage or records.damage
        elif task.storage.target != "none":
            yield from read_outside(task)
    if damage:
        raise damaged(state_dir, damage)


def chosen_tasks(config: Config, task_id: str | None) -> tuple[Task, ...]:
    if task_id is None:
        return config.tasks
    tasks = {task.task_id: task for task in config.tasks}
    if task_id not in tasks:
        raise UsageError(f"the config has no task {task_id!r}; {suggest(task_id, tasks)}")
    if tasks[task_id].storage.target == "none":
        raise UsageError(f"task {task_id!r} keeps no records; remove its 'target: none' and crawl again")
    return (tasks[task_id],)
