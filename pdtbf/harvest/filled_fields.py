"""Notices each field's first value, so that the summary can name the fields that never had one."""

from typing import Any

from pdtbf.config.schema import Config


class FilledFields:
    def __init__(self, config: Config) -> None:
        self._unfilled = {task.task_id: set(task.stored_fields) for task in config.tasks}
        # Tasks and fields, for the owner to take.
        self.news: list[tuple[str, str]] = []

    def look_at(self, task: str, records: list[dict[str, Any]]) -> None:
        if unfilled := self._unfilled[task]:
            filled = [name for name in unfilled if any(each.get(name) not in (None, "", []) for each in records)]
            unfilled.difference_update(filled)
            self.news += [(task, name) for name in filled]
