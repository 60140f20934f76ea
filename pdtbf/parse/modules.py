"""Runs the user's Python on pages and records: `module` rules, and a task's `pipeline`."""

import copy
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath, OutOfTime
from pdtbf.config.schema import Rule, Task
from pdtbf.parse.functions import Functions
from pdtbf.parse.links import LinkCollector, encode_carry
from pdtbf.parse.module_page import ModulePage, Request
from pdtbf.parse.page import RESERVED_FIELDS, Extraction, Page, Record, RuleError
from pdtbf.parse.shapes import build_request


class UserModule:
    def __init__(self, rule: Rule, folder: Path, key: KeyPath) -> None:
        if rule.content is not None:
            raise ConfigError("a module makes its own records; remove `content`", (*key, "content"))
        if not rule.module_name:
            raise ConfigError("a module rule needs `module_name`, the Python file with its parse(page)", key)
        self.name = rule.module_name
        self.function = Functions(folder).load(self.name, (*key, "module_name"), default="parse")

    def run(self, inputs: list[Any], page: Page, collector: LinkCollector) -> list[Record]:
        records = []
        for value in inputs:
            produced = self.function.call(ModulePage(value, page, copy.deepcopy(collector.carry)))
            for item in (produced,) if isinstance(produced, dict | Request) else produced or ():
                if isinstance(item, Request):
                    _queue(item, collector)
                elif isinstance(item, dict):
                    records.append(_storable(item))
                elif item is not None:
                    raise TypeError(f"parse() must yield dicts and page.request(...), not {type(item).__name__}")
        return records


class Pipeline:
    """The functions that each of a task's records goes through."""

    def __init__(self, task: Task, folder: Path, key: KeyPath) -> None:
        load = Functions(folder).load
        self._task_id = task.task_id
        self.steps = [(name, load(name, (*key, "pipeline", index))) for index, name in enumerate(task.pipeline)]
        for index, (name, function) in enumerate(self.steps):
            _check_step(name, function.call, (*key, "pipeline", index))

    def run(self, found: Extraction) -> None:
        found.unpiped = found.records
        found.records = [kept for record in found.unpiped if (kept := self._pass(record)) is not None]
        if dropped := len(found.unpiped) - len(found.records):
            found.count("dropped_by_pipeline", dropped)

    def _pass(self, record: Record) -> Record | None:
        # Records share their carried and default values.
        record = _storable(record)
        for name, function in self.steps:
            try:
                if (result := function.call(record)) is None:
                    return None
                if not isinstance(result, dict):
                    raise TypeError(f"it must return the record as a dict, or None, not a {type(result).__name__}")
                record = _storable(result) if function is self.steps[-1][1] else result
            except OutOfTime as exc:
                exc.where = f"task {self._task_id!r}, pipeline {name}"
                raise
            except BaseException as exc:
                where = f"task {self._task_id!r}, pipeline {name}{function.line_of(exc)}"
                raise RuleError(f"{where}: {type(exc).__name__}: {exc}") from exc
        return record


def _check_step(name: str, call: Callable[..., Any], key: KeyPath) -> None:
    """Finds before the crawl what would fail every page of it."""
    remedy = "write it as `def tidy(record):`, and return the record"
    if inspect.iscoroutinefunction(call) or inspect.isasyncgenfunction(call) or inspect.isgeneratorfunction(call):
        raise ConfigError(f"{name} is async, or yields; {remedy}", key)
    try:
        # A decorator may supply the other arguments.
        inspect.signature(call, follow_wrapped=False).bind({})
    except ValueError:
        pass  # A built-in such as `dict` tells no signature.
    except TypeError as error:
        raise ConfigError(f"{name} cannot be called with a record alone ({error}); {remedy}", key) from error


def _storable(fields: dict[Any, Any]) -> Record:
    """A copy in JSON's types, so that a value which cannot be stored fails this page and not a batch."""
    if reserved := RESERVED_FIELDS & fields.keys():
        raise ValueError(f"the crawler sets {min(reserved)} itself; give that field another name")
    try:
        return msgspec.json.decode(msgspec.json.encode(fields), type=Record)
    except UnicodeEncodeError:
        # A lone surrogate is the page's fault, not the module's. Storing repairs and counts it.
        return copy.deepcopy(fields)


def _queue(request: Request, collector: LinkCollector) -> None:
    task = collector.task_id if request.task is None else request.task
    if task not in collector.task_ids:
        raise ValueError(f"page.request() names the task {task!r}, which the config does not have")
    if request.url is not None:
        carry = encode_carry(collector.carry | _storable(request.carry))
        collector.add(
            task,
            *build_request(collector.resolve(task, collector.followable(task, [request.url])), request.shape, carry),
        )
