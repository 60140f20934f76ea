"""A task's parse rules, sorted by priority and cut into chains that each end in records."""

from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath, OutOfTime
from pdtbf.config.schema import AUTOMATIC_FIELDS, FieldRule, Rule, Task
from pdtbf.parse.automatic import compile_reader
from pdtbf.parse.charsets import Kind
from pdtbf.parse.content import Fields, compile_content, names_files, whole_object
from pdtbf.parse.fields import Field, is_empty
from pdtbf.parse.links import LinkCollector
from pdtbf.parse.modules import UserModule
from pdtbf.parse.page import RESERVED_FIELDS, Page, Record, RuleError
from pdtbf.parse.steps import compile_step
from pdtbf.parse.structured import located


class CompiledRule:
    def __init__(self, task: Task, index: int, key: KeyPath, is_last: bool, folder: Path) -> None:
        self.spec = rule = task.parse[index]
        self._label = f"task {task.task_id!r}, parse rule {index + 1} ({rule.module_name or rule.type})"
        self.reader = compile_reader(rule, key) if rule.is_automatic else None
        # An automatic rule's own `content` is written as that of a css rule for the whole page.
        self.selecting = rule = (
            Rule(type="css", content=rule.content, module_name=rule.module_name) if self.reader else rule
        )
        self._step = compile_step(rule, key)
        self._reads_items = rule.type == "structured"
        self._itself = self._step.picker(None, True, key)
        self.module = UserModule(rule, folder, key) if rule.type == "module" else None
        self.fields: Fields = []
        if rule.module_name is not None and not self.module:
            raise ConfigError("`module_name` needs `type: module`", (*key, "module_name"))
        self._takes_objects = rule.content == "*"
        if self._takes_objects and rule.type not in ("json", "structured"):
            raise ConfigError(
                "'*' takes a JSON object whole; use it in a `json` rule, or name fields", (*key, "content")
            )
        if reserved := RESERVED_FIELDS & rule.fields.keys():
            name = min(reserved)
            raise ConfigError(f"the crawler sets {name} itself; give this field another name", (*key, "content", name))
        if isinstance(rule.content, dict):
            self.fields = compile_content(rule.content, rule, self._step, (*key, "content"))
        elif is_last and not (self.module or self.reader or self._reads_items or self._takes_objects):
            self.fields.append(("value", self._itself, Field(FieldRule(), rule, key)))
        self.emits = bool(self.fields or self.module or self.reader or self._takes_objects or is_last)

    def run(self, inputs: list[Any], page: Page, collector: LinkCollector) -> list[Any]:
        """Records if this rule emits, or else the next rule's inputs."""
        try:
            if self.module and self.spec.pattern is None:
                return self.module.run(inputs, page, collector)
            if self.reader:
                if (found := self.reader(page)) is None:
                    return []
                own = {name: found[name].value if name in found else None for name in AUTOMATIC_FIELDS[self.spec.type]}
                return self._records([page.root], page, collector, own)
            if self._reads_items:
                inputs = [located(value, page) for value in inputs]
            matches = [match for value in inputs for match in self._step.matches(value)]
            if self.module:
                return self.module.run(matches, page, collector)
            if self.fields:
                return self._records(matches, page, collector)
            if self._takes_objects:
                return list(map(whole_object, matches))
            return [item for match in matches for item in self._itself(match)]
        except OutOfTime as exc:
            exc.where = f"{self._label}, {exc.where or (f'pattern {self.spec.pattern!r}' if self.spec.pattern else '')}"
            raise
        except BaseException as exc:
            if not (self.module or isinstance(exc, Exception)):
                raise
            where = self.module.function.line_of(exc) if self.module else ""
            raise RuleError(f"{self._label}{where}: {type(exc).__name__}: {exc}") from exc

    def _records(
        self, matches: list[Any], page: Page, collector: LinkCollector, own: Record | None = None
    ) -> list[Record]:
        records = []
        name = None
        try:
            for match in matches:
                record, is_whole = dict(own) if own else {}, True
                for name, pick, field in self.fields:
                    record[name] = value = field.value(pick(match), page)
                    if field.required and is_empty(value) and is_empty(collector.carry.get(name)):
                        is_whole = False
                if is_whole:
                    records.append(record)
                else:
                    collector.result.count("missing_required")
                    collector.dropped.append(record)
        except OutOfTime as exc:
            spec = self.spec.fields.get(name or "")
            exc.where = f"field {name!r} {msgspec.json.encode(spec).decode()}"
            raise
        return records


class Chain:
    """Rules that narrow the page, then the one that emits."""

    def __init__(self, rules: list[CompiledRule]) -> None:
        self.rules = rules
        self.store = rules[-1].spec.store
        self.names_files = names_files(rules[-1].spec.fields)
        self.starts_on_markup = rules[0].selecting.type in ("css", "xpath")
        # A chain with no pattern gives one record even on a page past the end of a listing.
        self.can_be_empty = any(rule.spec.pattern is not None or rule.module or rule.reader for rule in rules)

    def can_read(self, page: Page) -> bool:
        kind = self.rules[0].spec.type
        if kind in ("regular", "module"):
            return kind == "module" or page.kind is not Kind.BINARY
        return (kind != "json" and page.root is not None) or (not self.starts_on_markup and page.json is not None)

    def run(self, page: Page, collector: LinkCollector) -> list[Record]:
        values: list[Any] = [page]
        for rule in self.rules:
            values = rule.run(values, page, collector)
        return values


def compile_chains(task: Task, folder: Path, key: KeyPath) -> list[Chain]:
    order = sorted(range(len(task.parse)), key=lambda index: task.parse[index].priority)
    chains: list[Chain] = []
    rules: list[CompiledRule] = []
    for index in order:
        rules.append(CompiledRule(task, index, (*key, "parse", index), index == order[-1], folder))
        if rules[-1].reader and len(rules) > 1:
            message = f"a rule of type {task.parse[index].type} reads the whole page, so no rule can narrow its input"
            raise ConfigError(f"{message}; give the rule before it a `content`, or remove it", (*key, "parse", index))
        if rules[-1].emits:
            chains.append(Chain(rules))
            rules = []
    return chains
