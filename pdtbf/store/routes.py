"""Which tasks' records leave the state database, and who writes them."""

from collections.abc import Callable, Sequence

from pdtbf.config.schema import Config, Task
from pdtbf.store.sink import Sink
from pdtbf.store.writer import SinkWriter


def stored_outside(config: Config) -> list[Task]:
    return [task for task in config.tasks if task.storage.target == "mongodb"]


def stored_by_workers(config: Config) -> list[Task]:
    return [task for task in stored_outside(config) if task.storage.handler == "crawler"]


def preload_sinks(config: Config) -> None:
    """Imports the drivers once, before the fork."""
    if stored_outside(config):
        import pdtbf.store.mongo  # noqa: F401


def check_sinks(tasks: Sequence[Task]) -> None:
    for task in {(task.storage.uri, task.storage.db, task.storage.table): task for task in tasks}.values():
        from pdtbf.store.mongo import check_reachable

        check_reachable(task)


def open_writer(tasks: Sequence[Task], notify: Callable[[Callable[[], None]], object]) -> SinkWriter | None:
    def open_sink() -> Sink:
        from pdtbf.store.mongo import MongoSink

        return MongoSink(tasks)

    def tell(callback: Callable[[], None]) -> None:
        notify(callback)

    return SinkWriter(open_sink, tell) if tasks else None
