"""`--set a.b=value`, applied to the tree before it is typed so that it meets the same checks as the file."""

import re

from msgspec import inspect as types

from pdtbf.config.convert import KEY_ALIASES, ListType, options_of
from pdtbf.config.tree import MAX_DEPTH, Node
from pdtbf.config.yaml_reader import YamlError, read_yaml
from pdtbf.errors import ConfigError


def apply_override(root: Node, kind: types.Type, override: str) -> Node:
    path, equals, text = override.partition("=")
    path, text = path.strip(), text.strip()
    parts = re.sub(r"\[(\d+)\]", r".\1", path).split(".")
    if not equals or not all(parts) or len(parts) > MAX_DEPTH:
        # With no "=" there is no telling where the key ends and a secret begins.
        name = re.split(r"[\s:]", path)[0]
        raise ConfigError(f"--set {name}: expected KEY=VALUE, as in --set politeness.per_host=8")
    flag = f"--set {path}"
    # Only these openers need the parser. Anything else is one scalar, even with ": " or " #" in it.
    try:
        value = read_yaml(text, flag) if text.startswith(tuple("[{'\"")) else Node(text, flag, plain=True)
    except YamlError as exc:
        raise ConfigError(f"{flag}: {exc}") from None
    return _with_value(root, kind, parts, value)


def _with_value(node: Node | None, kind: types.Type, parts: list[str], value: Node) -> Node:
    """Copies the nodes on the way down, because an alias may share them with another part of the tree."""
    if not parts:
        return value
    if node is not None and node.is_null:
        node = None
    place = node.place if node else value.place
    old = node.value if node else None
    for option in options_of(kind):
        if isinstance(option, ListType):
            items = list(old) if isinstance(old, list) else [node] if node else []
            return Node(_with_item(items, option.item_type, parts, value), place)
    if isinstance(kind, types.AnyType) and isinstance(old, list):
        return Node(_with_item(list(old), kind, parts, value), place)

    entries = dict(old) if isinstance(old, dict) else {}
    name, rest = parts[0], parts[1:]
    child: types.Type = types.AnyType()
    for option in options_of(kind):
        if isinstance(option, types.StructType):
            aliases = KEY_ALIASES.get(option.cls, {})
            name = aliases.get(name, name)
            entries = {aliases.get(written, written): item for written, item in entries.items()}
            child = next((field.type for field in option.fields if field.encode_name == name), child)
        elif isinstance(option, types.DictType):
            child = option.value_type
            # A host name has dots of its own: it runs up to the setting, if one is named.
            if isinstance(child, types.StructType) and rest:
                end = len(parts) if isinstance(value.value, dict) else len(parts) - 1
                name, rest = ".".join(parts[:end]), parts[end:]
    entries[name] = _with_value(entries.get(name), child, rest, value)
    return Node(entries, place)


def _with_item(items: list[Node], kind: types.Type, parts: list[str], value: Node) -> list[Node]:
    if not re.fullmatch(r"[0-9]{1,9}", parts[0]) or (index := int(parts[0])) > len(items):
        raise ConfigError(
            f"{value.place}: {parts[0]!r} is not a position in a list of {len(items)}; "
            f"count from 0, or use {len(items)} to add an entry"
        )
    items[index : index + 1] = [_with_value(items[index] if index < len(items) else None, kind, parts[1:], value)]
    return items
