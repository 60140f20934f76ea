"""Hands the callables in a config to the process that `pdtbf.run` starts. They go over its pipe, and nowhere else."""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from datetime import date, time, timedelta, timezone
from enum import Enum
from functools import partial
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType
from typing import Any
from uuid import UUID

from pdtbf.base.errors import UsageError

Callables = dict[str, Callable[[Any], Any]]
_MAX_DEPTH = 20
# The `repr` of each says all that there is to it.
_PLAIN = (str, bytes, Number, type(None), date, time, timedelta, timezone, PurePath, UUID, Enum, range)


def name_callables(config: Mapping[str, Any]) -> tuple[dict[str, Any], Callables]:
    """The config with a name in place of each callable, and those that cannot be imported by that name."""
    found: Callables = {}

    def named(value: Any) -> Any:
        if not callable(value):
            return value
        owner = value if hasattr(value, "__qualname__") else type(value)
        name = f"{getattr(owner, '__module__', '')}:{owner.__qualname__}"
        if _is_importable(value, name):
            return name
        name = name.removeprefix("__main__:").replace("<lambda>", "lambda").replace("<locals>.", "")
        label, number = f"<{name}>", 1
        while found.setdefault(label, value) is not value:
            label = f"<{name} {(number := number + 1)}>"
        return label

    def changed(owner: Any, key: str, change: Callable[[Any], Any]) -> Any:
        """What has another shape is left for the config's checks to explain."""
        if not isinstance(owner, Mapping) or key not in owner:
            return owner
        value = owner[key]
        return {**owner, key: type(value)(map(change, value)) if type(value) in (list, tuple) else change(value)}

    def in_task(task: Any) -> Any:
        return changed(changed(task, "pipeline", named), "parse", lambda rule: changed(rule, "module_name", named))

    return dict(changed(config, "tasks", in_task)), found


def pack(callables: Callables) -> bytes:
    if not callables:
        return b""
    import cloudpickle

    for name, each in callables.items():
        try:
            cloudpickle.dumps(each)
        except Exception as error:
            raise UsageError(
                f"{name} cannot be copied to the workers: {error}. Let it open files, locks and connections itself."
            ) from error
    # Together, so that they go on sharing their globals.
    packed: bytes = cloudpickle.dumps({name: (each, _digest(each)) for name, each in callables.items()})
    return packed


def unpack(packed: bytes) -> None:
    from pdtbf.parse.functions import UserFunction, handed_over

    try:
        callables = pickle.loads(packed) if packed else {}
    except Exception as error:
        raise UsageError(
            f"The workers cannot load the config's callables: {error}. Make what they use importable."
        ) from error
    for name, (call, digest) in callables.items():
        handed_over[name] = UserFunction(call, digest, call.__code__.co_filename if hasattr(call, "__code__") else "")


def _is_importable(value: Any, name: str) -> bool:
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    if module == "__main__" or not getattr(found, "__file__", None):
        return False
    for part in path.split("."):
        found = getattr(found, part, None)
    return found is value


def _digest(value: Any) -> str:
    """Unlike its pickle, this is the same in every session, and wherever in a notebook its cell stands."""
    return hashlib.sha256("\0".join(_parts(value, ())).encode(errors="replace")).hexdigest()


def _parts(value: Any, around: tuple[int, ...]) -> Iterator[str]:
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif id(value) not in around and len(around) < _MAX_DEPTH:
        yield type(value).__qualname__
        each = ("\0".join(_parts(item, (*around, id(value)))) for item in _contents(value))
        yield from sorted(each) if isinstance(value, set | frozenset) else each


def _contents(value: Any) -> list[Any]:
    """What decides its behaviour. Of a library's function or object, only the name does."""
    match value:
        case dict():
            return list(value.items())
        case list() | tuple() | set() | frozenset():
            return list(value)
        case CodeType():
            return [value.co_code, value.co_names, value.co_consts]
        case partial():
            return [value.func, value.args, value.keywords]
        case MethodType():
            return [value.__func__, value.__self__]
        case FunctionType() if not _is_importable(value, f"{value.__module__}:{value.__qualname__}"):
            used = {name: value.__globals__.get(name) for name in _names_in(value.__code__)}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
        case type() if value.__module__ == "__main__":
            return [(name, item) for name, item in vars(value).items() if callable(item) or name[0] != "_"]
    if type(value).__module__ == "__main__":
        return [type(value), getattr(value, "__dict__", None)]
    # A compiled regular expression has no name.
    return [each for name in ("__name__", "pattern") if isinstance(each := getattr(value, name, None), str | bytes)]


def _names_in(code: CodeType) -> list[str]:
    return [
        *code.co_names,
        *(name for each in code.co_consts if isinstance(each, CodeType) for name in _names_in(each)),
    ]
