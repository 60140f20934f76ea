"""A JSON Schema of the config for editors: the loader's types, widened to every way of writing them."""

from typing import Any

import msgspec

from pdtbf.config.convert import KEY_ALIASES, VALUE_ALIASES
from pdtbf.config.schema import Config

Schema = dict[str, Any]

_VARIABLE = r"\$\{[A-Za-z_]"
# YAML 1.1 reads 1e-7 as text, and the loader takes a quoted number too.
_NUMBER_TEXT = {"type": "string", "pattern": rf"{_VARIABLE}|^[-+]?[0-9_.]+([eE][-+]?[0-9]+)?$"}
_SWITCH_WORDS = [word for each in ("true", "false", "yes", "no", "on", "off") for word in (each, each.title())]
_VARIABLE_TEXT = {"type": "string", "pattern": _VARIABLE}


def config_schema() -> Schema:
    sections: dict[str, Schema] = msgspec.json.schema(Config)["$defs"]
    for (kind, key), spellings in VALUE_ALIASES.items():
        sections[kind.__name__]["properties"][key]["enum"] += spellings
    for section in sections.values():
        required = section.get("required", ())
        section["properties"] = {key: _property(value, key in required) for key, value in section["properties"].items()}
    for kind, aliases in KEY_ALIASES.items():
        properties = sections[kind.__name__]["properties"]
        properties.update({alias: properties[key] | {"deprecated": True} for alias, key in aliases.items()})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **sections.pop("Config"),
        "title": "pdtbf config",
        "$defs": sections,
    }


def _property(schema: Schema, is_required: bool) -> Schema:
    kind = {key: value for key, value in schema.items() if key != "default"}
    options = _spellings(kind)
    # A section or list with nothing after its colon counts as left out.
    if not is_required and ("$ref" in kind or kind.get("type") in ("array", "object")):
        options.append({"type": "null"})
    return _any_of(options) | ({"default": schema["default"]} if "default" in schema else {})


def _spellings(schema: Schema) -> list[Schema]:
    if "anyOf" in schema:
        return [each for option in schema["anyOf"] for each in _spellings(option)]
    if "enum" in schema:
        return [schema, _VARIABLE_TEXT]
    match schema.get("type"):
        case "string":
            return [schema | {"type": ["string", "number", "boolean"]}]
        case "integer" | "number":
            return [schema, _NUMBER_TEXT]
        case "boolean":
            return [schema, {"enum": [0, 1, *_SWITCH_WORDS]}, _VARIABLE_TEXT]
        case "array" if "items" in schema:
            lone = _spellings(schema["items"])
            return [schema | {"items": _any_of(lone)}, *lone]
        case "object" if isinstance(values := schema.get("additionalProperties"), dict):
            return [schema | {"additionalProperties": _any_of(_spellings(values))}]
    return [schema]


def _any_of(options: list[Schema]) -> Schema:
    return options[0] if len(options) == 1 else {"anyOf": options}
