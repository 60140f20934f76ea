"""Which tasks' records leave the state database, who writes them, and to which sink. Drivers are imported when used."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from pdtbf.base.errors import PdtbfError
from pdtbf.config.schema import SINK_ENTRY_POINTS, Config, Task
from pdtbf.store import Sink, SinkPage
from pdtbf.store.writer import PageRecords, RefusedRecord, SinkDriver, SinkWriter


def stored_outside(config: Config) -> list[Task]:
    return [task for task in config.tasks if task.storage.target not in ("sqlite", "none")]


def stored_by_workers(config: Config) -> list[Task]:
    return [task for task in _in_mongodb(config.tasks) if task.storage.handler == "crawler"]


def preload_sinks(config: Config) -> None:
    """Imports the drivers once, before the fork."""
    if _in_mongodb(config.tasks):
        import pdtbf.store.mongo  # noqa: F401


def check_sinks(tasks: Sequence[Task]) -> None:
    for task in {(task.storage.uri, task.storage.db, task.storage.table): task for task in _in_mongodb(tasks)}.values():
        from pdtbf.store.mongo import check_reachable

        check_reachable(task)
    for task in tasks:
        if task.storage.is_plugin:
            PluggedSink(task).close()


def can_read_back(task: Task) -> bool:
    if not task.storage.is_plugin:
        return task.storage.target == "mongodb"
    with contextlib.closing(PluggedSink(task)) as sink:
        return sink.can_read


def read_outside(task: Task) -> Iterator[dict[str, Any]]:
    if task.storage.is_plugin:
        return PluggedSink(task).read()
    from pdtbf.store.mongo import read_records

    return read_records(task)


def open_writer(tasks: Sequence[Task], notify: Callable[[Callable[[], None]], object]) -> SinkWriter | None:
    return SinkWriter(partial(_Sinks, tasks), notify) if tasks else None


class _Sinks:
    """Hands each page to its task's sink."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._by_task: dict[str, SinkDriver] = {}
        if in_mongodb := _in_mongodb(tasks):
            from pdtbf.store.mongo import MongoSink

            self._by_task = dict.fromkeys((task.task_id for task in in_mongodb), MongoSink(in_mongodb))
        self._by_task |= {task.task_id: PluggedSink(task) for task in tasks if task.storage.is_plugin}

    def write(self, pages: list[PageRecords]) -> list[RefusedRecord]:
        by_sink: dict[SinkDriver, list[PageRecords]] = {}
        for page in pages:
            by_sink.setdefault(self._by_task[page.task], []).append(page)
        return [refused for sink, own in by_sink.items() for refused in sink.write(own) or ()]

    def close(self) -> None:
        for sink in set(self._by_task.values()):
            sink.close()


def _in_mongodb(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.storage.target == "mongodb"]


class PluggedSink:
    """A sink that another package offers through the `pdtbf.sinks` entry point."""

    def __init__(self, task: Task) -> None:
        from importlib.metadata import entry_points

        self._task = task
        with self._blaming():
            make: Callable[..., Sink] = entry_points(group=SINK_ENTRY_POINTS)[task.storage.target].load()
            self._sink = make(**task.storage.options)

    @property
    def can_read(self) -> bool:
        return hasattr(self._sink, "read")

    def write(self, pages: list[PageRecords]) -> list[RefusedRecord]:
        with self._blaming():
            self._sink.write([_decoded(page) for page in pages])
        return []

    def read(self) -> Iterator[dict[str, Any]]:
        target = self._task.storage.target
        with contextlib.closing(self), self._blaming():
            if not hasattr(self._sink, "read"):
                raise PdtbfError(f"The sink {target} cannot be read back. Choose another task with --task.")
            yield from self._sink.read(self._task.task_id)

    def close(self) -> None:
        with self._blaming():
            self._sink.close()

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except PdtbfError:
            raise
        except Exception as error:
            raise PdtbfError(
                f"The sink {self._task.storage.target} failed ({type(error).__name__}: {error}). Check the "
                f"storage.options of task {self._task.task_id}, then run the same command again."
            ) from error


def _decoded(page: PageRecords) -> SinkPage:
    records = [msgspec.json.decode(record.data) for record in page.records]
    return SinkPage(task=page.task, id=page.page_key.hex(), records=records, removed=page.removed)
