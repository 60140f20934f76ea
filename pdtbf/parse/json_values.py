"""Reads JSON as pages embed it, and queries it."""

import json
import math
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath, PdtbfError

Query = Callable[[Any], Any]

_OPENER = re.compile(r"(?:\s|\ufeff|//|/\*|\*/|<!--|<!\[CDATA\[)*+")
_CLOSER = re.compile(r"(?:\s|;|//|/\*|\*/|-->|\]\]>)*+")
_DOTTED_NAMES = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*", re.A)
_JS_WORDS = {"undefined": None, "void 0": None, "!0": True, "!1": False}
_ONLY_IN_JS = re.compile(r"""[{,]\s*+[\w$]++\s*+:|[{\[,:]\s*+(?:['`]|undefined|![01])|,\s*+[}\]]""")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


_FORGIVING = json.JSONDecoder(strict=False, parse_constant=_finite, parse_float=_finite)


def read_json(source: str | bytes) -> Any:
    """The value, or None if it is not JSON. Forgives raw line breaks, a last `;`, CDATA and NaN."""
    try:
        return msgspec.json.decode(source)
    except (ValueError, RecursionError):
        text = source if isinstance(source, str) else source.decode(errors="replace")
    opener = _OPENER.match(text)
    try:
        value, end = _FORGIVING.raw_decode(text, opener.end() if opener else 0)
        if not _CLOSER.fullmatch(text, end):
            return None
        # Half of an emoji, from a string cut by length, could not be stored.
        return json.loads(_LONE_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    except (ValueError, RecursionError):
        return None


def read_literal(source: str | bytes) -> Any:
    """As `read_json`, but it also reads a JavaScript object or array, if that is all that the source holds."""
    if (value := read_json(source)) is not None:
        return value
    if (text := _bracketed(source)) is None:
        return None
    try:
        import chompjs

        return _without_code(chompjs.parse_js_object(text, loader=_strictly_read))
    except (ImportError, ValueError, RecursionError):
        return None


def check_literal_reader(source: str) -> None:
    """For a source that a rule could not read. Null would be wrong if all that is missing is the library."""
    if (text := _bracketed(source)) and _ONLY_IN_JS.search(text) and find_spec("chompjs") is None:
        raise PdtbfError(
            f"{text[:40]!r} is JavaScript and not JSON, and chompjs, which reads that, is not installed; "
            "run pip install chompjs, which needs a C compiler on Linux on Arm"
        )


def _bracketed(source: str | bytes) -> str | None:
    text = (source if isinstance(source, str) else source.decode(errors="replace")).strip().rstrip("; ")
    if (opener := _OPENER.match(text)) and opener.end():
        text = text[opener.end() :].removesuffix("*/").rstrip().removesuffix("]]>").removesuffix("-->")
        text = text.rstrip("/*; \t\r\n")
    return text if text[:1] + text[-1:] in ("{}", "[]") else None


def _strictly_read(text: str, **options: Any) -> Any:
    if (value := read_json(text)) is None:
        raise ValueError("not a literal")
    return value


def _without_code(value: Any) -> Any:
    """chompjs gives whatever is no literal as text."""
    if isinstance(value, dict):
        return {name: _without_code(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_code, value))
    return _JS_WORDS.get(value, value) if isinstance(value, str) else value


def as_string(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def compile_query(source: str | int, key: KeyPath) -> Query:
    """A JMESPath expression or an array index. The query gives None where nothing matches."""
    if isinstance(source, int) or (source.isascii() and source.isdigit()):
        index = int(source)
        return lambda value: value[index] if isinstance(value, list) and -len(value) <= index < len(value) else None
    if _DOTTED_NAMES.fullmatch(source):
        return _dotted(source.split("."))
    return _jmespath(source, key)


def _dotted(names: list[str]) -> Query:
    """The commonest kind of expression, at a twentieth of the interpreter's cost."""

    def query(value: Any) -> Any:
        for name in names:
            if not isinstance(value, dict):
                return None
            value = value.get(name)
        return value

    return query


def _jmespath(source: str, key: KeyPath) -> Query:
    import jmespath
    from jmespath.exceptions import JMESPathError, JMESPathTypeError
    from jmespath.functions import Functions

    try:
        expression = jmespath.compile(source)
    except JMESPathError as exc:
        raise ConfigError(
            f'{source!r} is not valid JMESPath; put a name with punctuation in quotes, as in "og:title"',
            key,
        ) from exc
    nodes: list[Any] = [expression.parsed]
    for node in nodes:
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise ConfigError(f"{source!r} calls {node['value']}(), which JMESPath does not have", key)
        nodes += [child for child in node["children"] if isinstance(child, dict)]

    def query(value: Any) -> Any:
        try:
            return expression.search(value)
        except JMESPathTypeError:  # Such as length() of a key that this item lacks.
            return None

    return query
