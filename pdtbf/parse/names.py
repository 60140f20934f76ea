"""Checks that every field named in `follow` and `key` is one that the task's records can have."""

from collections.abc import Iterator

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.wording import suggest
from pdtbf.config.schema import Config, Task, UrlFile
from pdtbf.parse.shapes import names_in

_TEMPLATES = ("url", "json", "form", "headers")


def check_field_names(config: Config) -> None:
    # A module can make any field, and carry it to any task.
    if any(rule.type == "module" for task in config.tasks for rule in task.parse):
        return
    # So can a rule whose objects are its records.
    rules = [rule for task in config.tasks for rule in task.parse]
    if any(rule.content == "*" or (rule.type == "structured" and rule.content is None) for rule in rules):
        return
    carried = _carried_fields(config)
    for index, task in enumerate(config.tasks):
        if not task.parse:  # Its records can only come from outside clients, with any fields.
            continue
        fields = sorted(_own_fields(task) | carried[task.task_id])
        for name, key in _uses(task):
            # A pipeline runs before the key is read, and can make any field.
            if name not in fields and not (key[0] == "key" and (name == "_url" or task.pipeline)):
                remedy = suggest(name, fields)
                if key[-1] in _TEMPLATES:
                    remedy += f". If the braces are to be sent, as in GraphQL, double them: {{{{{name}}}}}"
                raise ConfigError(
                    f"no rule or carry gives task {task.task_id!r} a field {name!r}; {remedy}",
                    ("tasks", index, *key),
                )


def _own_fields(task: Task) -> set[str]:
    fields = {name for rule in task.parse for name in rule.field_names}
    last = sorted(task.parse, key=lambda rule: rule.priority)[-1:]
    if last and last[0].content is None and not last[0].is_automatic:
        fields.add("value")
    return fields


def _carried_fields(config: Config) -> dict[str, set[str]]:
    """What can reach each task. A name carried round a loop must still start in some rule."""
    tasks = {task.task_id: task for task in config.tasks}
    carried: dict[str, set[str]] = {task_id: set() for task_id in tasks}
    for task in config.tasks:
        if isinstance(task.start_urls_file, UrlFile):
            carried[task.task_id].update(task.start_urls_file.carry)
    pending = list(tasks)
    while pending:
        task = tasks[pending.pop()]
        for entry in task.follow:
            target = task.task_id if entry.task is None else entry.task
            added = set(entry.carry) & _own_fields(task) if task.parse else set(entry.carry)
            passed = carried[task.task_id] | added
            if target in carried and not passed <= carried[target]:
                carried[target] |= passed
                pending.append(target)
    return carried


def _uses(task: Task) -> Iterator[tuple[str, KeyPath]]:
    for index, name in enumerate(task.key):
        yield name, ("key", index)
    for index, entry in enumerate(task.follow):
        if entry.field is not None:
            yield entry.field, ("follow", index, "field")
        for position, name in enumerate(entry.carry):
            yield name, ("follow", index, "carry", position)
        for part in _TEMPLATES:
            for name in names_in(getattr(entry, part)):
                yield name, ("follow", index, part)
