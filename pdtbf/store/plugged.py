"""Sinks that other packages offer through the `pdtbf.sinks` entry point."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import entry_points
from typing import Any

import msgspec

from pdtbf import plugins
from pdtbf.config.schema import SINK_ENTRY_POINTS, Task
from pdtbf.errors import PdtbfError
from pdtbf.store.sink import PageRecords, Refusal, Sink


@contextlib.contextmanager
def _blaming(task: Task) -> Iterator[None]:
    try:
        yield
    except PdtbfError:
        raise
    except Exception as error:
        raise PdtbfError(
            f"The sink {task.storage.target} failed ({type(error).__name__}: {error}). Check the storage.options of "
            f"task {task.task_id}, then run the same command again."
        ) from error


def _open(task: Task) -> plugins.Sink:
    with _blaming(task):
        make: Callable[..., plugins.Sink] = entry_points(group=SINK_ENTRY_POINTS)[task.storage.target].load()
        return make(**task.storage.options)


def check_plugin(task: Task) -> None:
    sink = _open(task)
    with _blaming(task):
        sink.close()


def read_plugin(task: Task) -> Iterator[dict[str, Any]]:
    with contextlib.closing(_open(task)) as sink, _blaming(task):
        if not hasattr(sink, "read"):
            raise PdtbfError(f"The sink {task.storage.target} cannot be read back. Export other tasks with --task.")
        yield from sink.read(task.task_id)


class PluggedSinks:
    """One sink for each of `tasks`. Other tasks' pages go to `others`."""

    def __init__(self, tasks: Sequence[Task], others: Sink | None) -> None:
        self._tasks = {task.task_id: task for task in tasks}
        self._others = others
        self._sinks: dict[str, plugins.Sink] = {}

    def write(self, pages: list[PageRecords]) -> list[Refusal] | None:
        for task_id, task in self._tasks.items():
            if own := [_decoded(page) for page in pages if page.task == task_id]:
                if task_id not in self._sinks:
                    self._sinks[task_id] = _open(task)
                with _blaming(task):
                    self._sinks[task_id].write(own)
        rest = [page for page in pages if page.task not in self._tasks]
        return self._others.write(rest) if rest and self._others is not None else None

    def close(self) -> None:
        for sink in self._sinks.values():
            sink.close()
        if self._others is not None:
            self._others.close()


def _decoded(page: PageRecords) -> plugins.SinkPage:
    records = [msgspec.json.decode(record.data) for record in page.records]
    return plugins.SinkPage(task=page.task, id=page.page_key.hex(), records=records, removed=page.removed)
