"""Gives a tree the types that the schema asks for. Knows no setting by name, apart from old spellings."""

import math
import os
import re
from typing import Any, TypeVar

from msgspec import Struct
from msgspec import inspect as types

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.base.secrets import is_credential, redact_uri
from pdtbf.base.wording import suggest
from pdtbf.config.schema import (
    Action,
    Config,
    Fetch,
    FieldRule,
    Follow,
    LoginStep,
    Politeness,
    Render,
    Rule,
    Scope,
    Storage,
    Task,
)
from pdtbf.config.source import Origins, format_key
from pdtbf.config.tree import MAX_DEPTH, Node

KEY_ALIASES: dict[type, dict[str, str]] = {Rule: {"parttern": "pattern"}}
VALUE_ALIASES: dict[tuple[type, str], dict[str, str]] = {
    (Storage, "handler"): {"matser": "master", "handler": "crawler"}
}
# Where `div #main` is more likely a selector than a value and a comment.
_SELECTORS = {
    (Rule, "pattern"),
    (Rule, "content"),
    (FieldRule, "select"),
    (FieldRule, "css"),
    (FieldRule, "content"),
    (FieldRule, "remove"),
    (Follow, "css"),
    (Render, "wait_for"),
    (Action, "click"),
    (Action, "fill"),
    (Action, "wait_for"),
    (LoginStep, "form"),
}
# Sections whose keys are easily put in one of the others.
_PLACES: dict[type[Struct], str] = {
    Config: "at the top level",
    Fetch: "under `fetch`",
    Politeness: "under `politeness`",
    Scope: "under `scope`",
    Task: "in a task",
    Render: "under a task's `render`",
}
_HOLDS_SECRETS = frozenset({"headers", "form", "fields", "steps", "with", "proxies", "uri"})

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_NUMBER = re.compile(r"[-+]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][-+]?\d+)?")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)

ListType = types.VarTupleType | types.ListType
MappingType = types.StructType | types.DictType
# The section and key that a value is under.
_Setting = tuple[type, str]
_Schema = TypeVar("_Schema")


def options_of(kind: types.Type) -> tuple[types.Type, ...]:
    return kind.types if isinstance(kind, types.UnionType) else (kind,)


def convert(root: Node, schema: type[_Schema], origins: Origins) -> _Schema:
    """Builds the config, noting places and secrets in `origins` as it goes."""
    config: _Schema = _Converter(origins).value(root, types.type_info(schema), (), (schema, ""))
    return config


class _Converter:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins

    def value(self, node: Node, kind: types.Type, key: KeyPath, setting: _Setting) -> Any:
        self._origins.places[key] = node.place
        if len(key) > MAX_DEPTH:
            raise ConfigError(f"nested more than {MAX_DEPTH} levels deep; flatten it", key[:5])
        if node.bare_template:
            raise ConfigError("YAML reads an unquoted {name} as a mapping; put it in quotes", key)
        options = options_of(kind)
        if node.cut_at_hash and (setting in _SELECTORS or (not node.value and _takes_text(options))):
            raise ConfigError(
                "YAML reads ' #' as the start of a comment; put the whole value in quotes, "
                "or, if it is a comment, put a space after the #",
                key,
            )
        if isinstance(kind, types.AnyType):
            return self._untyped(node, kind, key, setting)
        if node.is_null:
            if any(isinstance(option, types.NoneType) for option in options):
                return None
            raise ConfigError(f"has no value; give it {_expected(options)}, or remove it", key)
        if isinstance(node.value, dict):
            for option in options:
                if isinstance(option, types.StructType):
                    return self._section(node.value, option, key)
                if isinstance(option, types.DictType):
                    return self._mapping(node.value, option.value_type, key, setting)
        for option in options:
            if isinstance(option, ListType):
                return self._list(node, option, key, setting)
        if isinstance(node.value, str):
            return self._scalar(node.value, node.plain, options, key, setting)
        hint = "; if it is text, put it in quotes" if _takes_text(options) else ""
        raise ConfigError(f"expected {_expected(options)}, found {_found(node.value, key)}{hint}", key)

    def _section(self, items: dict[str, Node], kind: types.StructType, key: KeyPath) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        aliases = KEY_ALIASES.get(kind.cls, {})
        values = {}
        for written, node in items.items():
            name = aliases.get(written, written)
            if name not in fields:
                raise self._unknown_key(written, node, kind, key)
            if name != written and name in items:
                self._origins.places[*key, written] = node.place
                raise ConfigError(f"is another spelling of {name!r}; keep only one", (*key, written))
            field = fields[name]
            if node.is_null and not field.required and isinstance(field.type, ListType | MappingType):
                continue
            values[field.name] = self.value(node, field.type, (*key, name), (kind.cls, name))
        for name, field in fields.items():
            if field.required and field.name not in values:
                raise ConfigError(f"{name!r} is missing; add it, with {_expected(options_of(field.type))}", key)
        return kind.cls(**values)

    def _unknown_key(self, written: str, node: Node, kind: types.StructType, key: KeyPath) -> ConfigError:
        name, colon, _ = written.partition(":")
        self._origins.places[*key, name] = node.place
        if colon:
            return ConfigError("put a space after the colon", (*key, name))
        if name != name.strip():
            return ConfigError("indented with a non-breaking or wide space; type plain ones", (*key, name))
        hint = suggest(name, (field.encode_name for field in kind.fields))
        if kind.cls in _PLACES and (places := [place for cls, place in _PLACES.items() if name in _keys_of(cls)]):
            hint = f"it belongs {' or '.join(places)}"
        elif kind.cls is FieldRule and hint.startswith("use one of"):
            hint += ". Fields inside a field go under `content`"
        return ConfigError(f"unknown key {name!r}; {hint}", (*key, name))

    def _mapping(self, items: dict[str, Node], kind: types.Type, key: KeyPath, setting: _Setting) -> Any:
        values = {}
        for name, node in items.items():
            if ":" in name and node.plain and not node.value and not isinstance(kind, types.StructType):
                here = (*key, name.partition(":")[0])
                self._origins.places[here] = node.place
                raise ConfigError("put a space after the colon, and quotes round a value with a comma", here)
            values[name] = value = self.value(node, kind, (*key, name), setting)
            if key[-1] == "headers" and is_credential(name) and value and value == node.value:
                self._origins.secrets[format_key((*key, name))] = value
        return values

    def _list(self, node: Node, kind: ListType, key: KeyPath, setting: _Setting) -> Any:
        nodes = node.value if isinstance(node.value, list) else [node]
        if kind.min_length is not None and len(nodes) < kind.min_length:
            raise ConfigError(f"found {len(nodes)} entries; give at least {kind.min_length}", key)
        if kind.max_length is not None and len(nodes) > kind.max_length:
            raise ConfigError(f"found {len(nodes):,} entries; give at most {kind.max_length:,}", key)
        values = [self.value(item, kind.item_type, (*key, index), setting) for index, item in enumerate(nodes)]
        return values if isinstance(kind, types.ListType) else tuple(values)

    def _scalar(
        self, written: str, plain: bool, options: tuple[types.Type, ...], key: KeyPath, setting: _Setting
    ) -> Any:
        text = self._expand(written, key)
        word = text.strip()
        found = _found(written, key)
        # Where text is valid too, only an unquoted value can be anything else.
        if not _takes_text(options) or (plain and text == written):
            for option in options:
                if isinstance(option, types.BoolType) and word.lower() in _BOOLEANS:
                    return _BOOLEANS[word.lower()]
                if isinstance(option, types.IntType | types.FloatType):
                    number = _number(word, whole=isinstance(option, types.IntType))
                    if number is not None:
                        if not _in_range(number, option):
                            raise ConfigError(f"{found} is out of range; use {_expected((option,))}", key)
                        return number
        if _takes_text(options):
            return text
        for option in options:
            if isinstance(option, types.LiteralType) and (word in option.values or not _takes_mapping(options)):
                choices = {str(choice): choice for choice in option.values}
                word = VALUE_ALIASES.get(setting, {}).get(word.lower(), word.lower())
                if word not in choices:
                    raise ConfigError(f"unknown value {found}; {suggest(word, choices)}", key)
                return choices[word]
        raise ConfigError(f"expected {_expected(options)}, found {found}", key)

    def _untyped(self, node: Node, kind: types.Type, key: KeyPath, setting: _Setting) -> Any:
        """Free-form data, such as a request body: what is not spelled as in JSON is text."""
        if isinstance(node.value, dict):
            return self._mapping(node.value, kind, key, setting)
        if isinstance(node.value, list):
            return [self.value(item, kind, (*key, index), setting) for index, item in enumerate(node.value)]
        if node.is_null:
            return None
        if node.plain and node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        if node.plain and (match := _JSON_NUMBER.fullmatch(node.value)):
            number = float(node.value) if match[2] or match[3] else int(node.value)
            # A form is sent as text, so 1.10 must not become 1.1.
            if setting[1] != "form" or str(number) == node.value:
                return number
        return self._expand(node.value, key)

    def _expand(self, text: str, key: KeyPath) -> str:
        def replace(match: re.Match[str]) -> str:
            name, default = match.groups()
            if name is None:
                return "${"
            value = os.environ.get(name)
            if value:
                self._origins.secrets[name] = value
                return value
            if value is None and default is None:
                raise ConfigError(
                    f"the environment variable {name} is not set; export it, or write $${{{name}}} for the text itself",
                    key,
                )
            return default or ""

        return _VARIABLE.sub(replace, text) if "${" in text else text


def _keys_of(cls: type[Struct]) -> tuple[str, ...]:
    return cls.__struct_encode_fields__


def _takes_text(options: tuple[types.Type, ...]) -> bool:
    return any(isinstance(option, types.StrType) for option in options)


def _takes_mapping(options: tuple[types.Type, ...]) -> bool:
    return any(isinstance(option, MappingType) for option in options)


def _number(text: str, *, whole: bool) -> float | None:
    if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
        return None
    if not whole:
        return number
    # Beyond 2**53 a float no longer holds the digits that were written.
    return int(number) if number.is_integer() and abs(number) <= 2**53 else None


def _in_range(number: float, kind: types.IntType | types.FloatType) -> bool:
    return (
        (kind.ge is None or number >= kind.ge)
        and (kind.gt is None or number > kind.gt)
        and (kind.le is None or number <= kind.le)
        and (kind.lt is None or number < kind.lt)
    )


def _expected(options: tuple[types.Type, ...]) -> str:
    return " or ".join(_describe(option) for option in options if not isinstance(option, types.NoneType))


def _describe(kind: types.Type) -> str:
    if isinstance(kind, types.IntType | types.FloatType):
        bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
        limits = " and ".join(f"{words} {bound}" for words, bound in bounds.items() if bound is not None)
        noun = "a whole number" if isinstance(kind, types.IntType) else "a number"
        return f"{noun} ({limits})" if limits else noun
    if isinstance(kind, types.LiteralType):
        return "one of " + ", ".join(map(repr, kind.values))
    if isinstance(kind, types.BoolType):
        return "true or false"
    if isinstance(kind, types.StructType):
        return f"a mapping with keys such as {kind.fields[0].encode_name!r}"
    if isinstance(kind, types.DictType):
        return "a mapping of 'name: value'"
    return "a list" if isinstance(kind, ListType) else "text"


def _found(value: str | list[Node] | dict[str, Node], key: KeyPath) -> str:
    if not isinstance(value, str):
        return "a list" if isinstance(value, list) else "a mapping"
    # A lone word under a name such as `cookies` is a mistyped switch; anything longer may be the real thing.
    named_secret = bool(key) and is_credential(str(key[-1])) and not (value.isalpha() and len(value) < 7)
    if not key or named_secret or not _HOLDS_SECRETS.isdisjoint(key):
        return "text"
    shown = redact_uri(value) if "://" in value else value
    return repr(shown if len(shown) <= 60 else shown[:57] + "...")
