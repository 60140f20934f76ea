"""Makes a record's values fit both JSON and BSON, so that every sink holds the same thing."""

import base64
import datetime
import json
import math
import numbers
import re
from collections.abc import Mapping, Set
from typing import Any

# MongoDB's limit. The record itself is level 1.
MAX_DEPTH = 100
_INT64 = range(-(2**63), 2**63)
_SURROGATE = re.compile("[\ud800-\udfff]")


def is_storable(value: Any, depth: int = 1) -> bool:
    """Whether `value` needs no repair. Lone surrogates are left for the encoder to find, which is free."""
    kind = type(value)
    if kind is dict:
        try:
            if "\0" in "".join(value):
                return False
        except TypeError:
            return False
        value = value.values()
    elif kind is int:
        return value in _INT64
    elif kind is float:
        return math.isfinite(value)
    elif kind is not list:
        return kind is str or kind is bool or value is None
    if depth > MAX_DEPTH:
        return False
    for item in value:  # noqa: SIM110 - runs for every record, and all() takes twice as long
        if type(item) is not str and item is not None and not is_storable(item, depth + 1):
            return False
    return True


def free_name(name: str, *taken: Mapping[Any, Any]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name


class Repair:
    """Repairs one record. `changed` says whether that took more than turning a subclass into its base."""

    def __init__(self) -> None:
        self.changed = False
        self._ancestors: list[int] = []

    def value(self, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, numbers.Integral):
            number = int(value)
            return number if number in _INT64 else self._instead(_digits(number))
        if isinstance(value, numbers.Real):
            return float(value) if math.isfinite(value) else self._instead(None)
        if isinstance(value, Mapping | list | tuple | Set):
            return self._container(value)
        if isinstance(value, bytes | bytearray | memoryview):
            return self._instead(_bytes_as_text(bytes(value)))
        if isinstance(value, datetime.date | datetime.time):
            return self._instead(value.isoformat())
        return self._instead(self._text(str(value)))

    def _instead(self, value: Any) -> Any:
        self.changed = True
        return value

    def _text(self, text: str) -> str:
        if _SURROGATE.search(text):
            self.changed = True
            # By way of UTF-16, so that the two halves of a pair are joined and only lone ones replaced.
            return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        return str.__str__(text)

    def _container(self, value: Any) -> Any:
        if id(value) in self._ancestors:
            return self._instead(None)
        if len(self._ancestors) >= MAX_DEPTH:
            return self._instead(_as_json_text(value))
        self._ancestors.append(id(value))
        try:
            if isinstance(value, Mapping):
                return self._mapping(value)
            if isinstance(value, Set):
                # A set's order differs from one process to the next, and a replay must give the same record.
                return self._instead(sorted(map(self.value, value), key=repr))
            return [self.value(item) for item in value]
        finally:
            self._ancestors.pop()

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        repaired: dict[str, Any] = {}
        for key, item in mapping.items():
            name = self.value(key)
            name = name.replace("\0", "\ufffd") if isinstance(name, str) else json.dumps(name)
            if name != key:
                name = self._instead(free_name(name, mapping, repaired))
            repaired[name] = self.value(item)
        return repaired


def _digits(number: int) -> str:
    try:
        return str(number)
    except ValueError:  # Python refuses to spell out several thousand decimal digits.
        return hex(number)


def _bytes_as_text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return base64.b64encode(raw).decode()


def _as_json_text(value: Any) -> str | None:
    try:
        return json.dumps(value, default=str, skipkeys=True, separators=(",", ":"))
    except (ValueError, RecursionError):
        return None
