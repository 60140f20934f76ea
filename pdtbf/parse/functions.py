"""Finds and loads the user's functions: in a file beside the config, in an installed module, or handed over."""

import hashlib
import importlib
import importlib.util
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.config.resolve import as_file_name


@dataclass(frozen=True, slots=True)
class UserFunction:
    call: Callable[[Any], Any]
    # Of its source, by which a changed rule is noticed and a remote worker's copy is checked.
    digest: str
    file: str

    def line_of(self, exc: BaseException) -> str:
        return _line_of(exc, self.file)


# The callables that `pdtbf.run` gave this process, under the names that stand for them in its config. Only forked
# workers inherit them.
handed_over: dict[str, UserFunction] = {}


def is_handed_over(name: str) -> bool:
    return name.startswith("<") and name.endswith(">")


class Functions:
    """Loads each file once, so that its functions share their globals."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[Path, ModuleType] = {}

    def load(self, name: str, key: KeyPath, default: str | None = None) -> UserFunction:
        """`name` is FILE:FUNCTION or package.module:function. With a `default` function, FILE is enough."""
        if name in handed_over:
            return handed_over[name]
        place, function = _split(name, self._folder)
        if not (function := function or default or ""):
            raise ConfigError(f"{name!r} names no function; write FILE:FUNCTION, such as clean.py:tidy", key)
        if (path := find_source(name, self._folder)) is None:
            installed = f", and no module {place} is installed" if place != name and _is_dotted(place) else ""
            file = place.removesuffix(".py") + ".py"
            raise ConfigError(
                f"there is no {file} in {self._folder} or its rules/ folder{installed}; put it there", key
            )
        try:
            source = path.read_bytes()
            digest = hashlib.sha256(source).hexdigest()
            if path not in self._files:
                is_a_file = find_module(place, self._folder) is not None
                self._files[path] = _run(path, source, digest) if is_a_file else importlib.import_module(place)
        except BaseException as exc:
            where = f"{path}{_line_of(exc, str(path))}"
            raise ConfigError(f"cannot load {where}: {type(exc).__name__}: {exc}", key) from exc
        call: Any = self._files[path]
        for part in function.split("."):
            call = getattr(call, part, None)
        if not callable(call):
            raise ConfigError(f"{path} has no function {function}({'page' if default else 'record'}); define one", key)
        return UserFunction(call, digest, str(path))


def find_module(name: str, folder: Path) -> Path | None:
    file = as_file_name(name).removesuffix(".py") + ".py"
    return next((path.resolve() for path in (folder / file, folder / "rules" / file) if path.is_file()), None)


def find_source(name: str, folder: Path) -> Path | None:
    """The file that has the function. Only the packages around it are imported."""
    place, function = _split(name, folder)
    if (path := find_module(place, folder)) or not (function and _is_dotted(place)):
        return path
    _make_importable(folder)
    try:
        spec = importlib.util.find_spec(place)
    except (ImportError, ValueError):
        return None
    return Path(spec.origin) if spec and spec.has_location and spec.origin else None


def _split(name: str, folder: Path) -> tuple[str, str]:
    place, colon, function = name.rpartition(":")
    return (place, function) if colon and find_module(name, folder) is None else (name, "")


def _is_dotted(name: str) -> bool:
    return all(map(str.isidentifier, name.split("."))) and not name.endswith(".py")


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _run(path: Path, source: bytes, digest: str) -> ModuleType:
    """Runs the very bytes that were hashed, under a name that cannot shadow an installed module."""
    module = ModuleType(f"pdtbf_rule_{digest[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look their module up here.
    _make_importable(path.parent)
    exec(compile(source, str(path), "exec"), module.__dict__)
    return module


def _line_of(exc: BaseException, file: str) -> str:
    lines = [line for frame, line in traceback.walk_tb(exc.__traceback__) if frame.f_code.co_filename == file]
    return f", line {lines[-1]}" if lines else ""
