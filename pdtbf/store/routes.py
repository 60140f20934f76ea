"""Which tasks' records leave the state database, and who writes them. Drivers are imported only when used."""

from collections.abc import Callable, Sequence

from pdtbf.config.schema import Config, Task
from pdtbf.store.sink import Sink
from pdtbf.store.writer import SinkWriter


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
    for task in _plugged(tasks):
        from pdtbf.store.plugged import check_plugin

        check_plugin(task)


def open_writer(tasks: Sequence[Task], notify: Callable[[Callable[[], None]], object]) -> SinkWriter | None:
    def open_mongodb() -> Sink:
        from pdtbf.store.mongo import MongoSink

        return MongoSink(tasks)

    def open_all() -> Sink:
        from pdtbf.store.plugged import PluggedSinks

        return PluggedSinks(_plugged(tasks), open_mongodb() if _in_mongodb(tasks) else None)

    def tell(callback: Callable[[], None]) -> None:
        notify(callback)

    return SinkWriter(open_all if _plugged(tasks) else open_mongodb, tell) if tasks else None


def _in_mongodb(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.storage.target == "mongodb"]


def _plugged(tasks: Sequence[Task]) -> list[Task]:
    return [task for task in tasks if task.storage.is_plugin]
