"""Reads records back from whichever sink holds each task."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.config.schema import Config, Task
from pdtbf.config.suggest import suggest
from pdtbf.errors import PdtbfError, UsageError
from pdtbf.frontier.schema import open_for_reading


def iter_records(config: Config, task_id: str | None) -> Iterator[dict[str, Any]]:
    """The records of one task, or of all in the config's order."""
    for task in _chosen(config, task_id):
        if task.storage.target == "mongodb":
            from pdtbf.store.mongo import read_records  # pymongo is slow to import.

            yield from read_records(task)
        elif task.storage.is_plugin:
            from pdtbf.store.plugged import read_plugin

            yield from read_plugin(task)
        elif task.storage.target == "sqlite":
            yield from _from_sqlite(Path(config.state_dir), task)


def _chosen(config: Config, task_id: str | None) -> tuple[Task, ...]:
    if task_id is None:
        return config.tasks
    tasks = {task.task_id: task for task in config.tasks}
    if task_id not in tasks:
        raise UsageError(f"the config has no task {task_id!r}; {suggest(task_id, tasks)}")
    if tasks[task_id].storage.target == "none":
        raise UsageError(f"task {task_id!r} keeps no records; remove its 'target: none' and crawl again")
    return (tasks[task_id],)


def _from_sqlite(state_dir: Path, task: Task) -> Iterator[dict[str, Any]]:
    query = "SELECT CAST(data AS BLOB) FROM records WHERE task = ? AND data IS NOT NULL ORDER BY seq"
    try:
        with closing(open_for_reading(state_dir)) as db:
            for (data,) in db.execute(query, (task.task_id,)):
                yield msgspec.json.decode(data)
    except sqlite3.Error as exc:
        raise PdtbfError(
            f"cannot read the records in {state_dir} ({exc}); check the disk, or crawl again with --fresh"
        ) from exc
