"""Loads and runs the Python file of a `module` rule."""

import copy
import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.config.resolve import as_file_name
from pdtbf.config.schema import Rule
from pdtbf.parse.links import LinkCollector, encode_carry
from pdtbf.parse.module_page import ModulePage, Request
from pdtbf.parse.page import RESERVED_FIELDS, Page, Record
from pdtbf.parse.shapes import build_request


class UserModule:
    def __init__(self, rule: Rule, folder: Path, key: KeyPath) -> None:
        if rule.content is not None:
            raise ConfigError("a module makes its own records; remove `content`", (*key, "content"))
        if not rule.module_name:
            raise ConfigError("a module rule needs `module_name`, the Python file with its parse(page)", key)
        key = (*key, "module_name")
        self.name = rule.module_name
        self._path = _find(self.name, folder, key)
        try:
            source = self._path.read_bytes()
            self.digest = hashlib.sha256(source).hexdigest()
            module = _load(self._path, source, self.digest)
        except BaseException as exc:
            raise ConfigError(f"cannot load {self._path}{self.line_of(exc)}: {type(exc).__name__}: {exc}", key) from exc
        if not callable(getattr(module, "parse", None)):
            raise ConfigError(f"{self._path} has no function parse(page); define one", key)
        self._parse = module.parse

    def line_of(self, exc: BaseException) -> str:
        frames = traceback.walk_tb(exc.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == str(self._path)]
        return f", line {lines[-1]}" if lines else ""

    def run(self, inputs: list[Any], page: Page, collector: LinkCollector) -> list[Record]:
        records = []
        for value in inputs:
            produced = self._parse(ModulePage(value, page, copy.deepcopy(collector.carry)))
            for item in (produced,) if isinstance(produced, dict | Request) else produced or ():
                if isinstance(item, Request):
                    _queue(item, collector)
                elif isinstance(item, dict):
                    records.append(_storable(item))
                elif item is not None:
                    raise TypeError(f"parse() must yield dicts and page.request(...), not {type(item).__name__}")
        return records


def _find(name: str, folder: Path, key: KeyPath) -> Path:
    path = find_module(name, folder)
    if path is None:
        file = name.removesuffix(".py") + ".py"
        raise ConfigError(f"there is no {file} in {folder} or its rules/ folder; put it there", key)
    return path


def _load(path: Path, source: bytes, digest: str) -> ModuleType:
    """Runs the very bytes that were hashed, under a name that cannot shadow an installed module."""
    module = ModuleType(f"pdtbf_rule_{digest[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # So that it can import the files beside it.
    exec(compile(source, str(path), "exec"), module.__dict__)
    return module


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


def find_module(name: str, folder: Path) -> Path | None:
    file = as_file_name(name).removesuffix(".py") + ".py"
    return next((path.resolve() for path in (folder / file, folder / "rules" / file) if path.is_file()), None)
