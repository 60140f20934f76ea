"""A config as a tree of untyped text that remembers where each value was written.

Scalars stay text until the schema says what they should be. That is what keeps YAML 1.1 from turning a field
named `no` into False, `010` into 8 or `2024-01-02` into a date.
"""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass

from pdtbf.errors import ConfigError, KeyPath

MAX_DEPTH = 50
MAX_VALUES = 1_000_000
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})

# A line of the file, the name of a `--set` flag, or nothing for a config built in Python.
Place = int | str | None


@dataclass(slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    place: Place
    # An unquoted scalar, which may stand for a number, a boolean or null.
    plain: bool = False
    # Followed by " #word", which YAML drops as a comment although it may be a CSS id.
    cut_at_hash: bool = False
    # Written as `{name}`, which YAML reads as a mapping although it is meant as a template.
    bare_template: bool = False

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS


def tree_from_data(data: object, key: KeyPath = ()) -> Node:
    if len(key) > MAX_DEPTH:
        raise ConfigError(f"nested more than {MAX_DEPTH} levels deep; does it contain itself?", key[:3])
    if isinstance(data, Mapping):
        return Node({str(name): tree_from_data(item, (*key, str(name))) for name, item in data.items()}, None)
    if isinstance(data, list | tuple):
        return Node([tree_from_data(item, (*key, index)) for index, item in enumerate(data)], None)
    if data is None:
        return Node("null", None, plain=True)
    if isinstance(data, bool | int | float):
        return Node(str(data).lower(), None, plain=True)
    if isinstance(data, str | os.PathLike | datetime.date):
        return Node(str(data), None)
    raise ConfigError(f"found a {type(data).__name__}; use text, a number, a list or a dict", key)
