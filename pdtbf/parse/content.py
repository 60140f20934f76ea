"""A rule's `content`: where each field takes its raw values from, and the fields inside a field."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from msgspec.structs import fields, replace

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.config.schema import FieldRule, Rule
from pdtbf.parse.element import Element
from pdtbf.parse.fields import Field, is_empty
from pdtbf.parse.page import RESERVED_FIELDS, Page, Record
from pdtbf.parse.steps import Picker, Step, compile_step, matched_text

# A name, what picks its raw values from a match, and what makes its value of those.
Fields = list[tuple[str, Picker, Field]]
_SOURCES = ("select", "css", "xpath", "value", "header", "response")
_WITH_CONTENT = {"select", "css", "xpath", "content", "all", "default", "required"}


def compile_content(content: Mapping[str, str | int | FieldRule], rule: Rule, step: Step, key: KeyPath) -> Fields:
    if not content:
        raise ConfigError("`content` is empty; name some fields, or leave it out to narrow the input", key)
    return [(name, *_compile(value, rule, step, (*key, name))) for name, value in content.items()]


def names_files(content: Mapping[str, str | int | FieldRule]) -> bool:
    """Whether any of these fields, or of those inside them, has `as: file`."""
    specs = (spec for spec in content.values() if isinstance(spec, FieldRule))
    return any(spec.as_ == "file" or names_files(spec.content or {}) for spec in specs)


def whole_object(match: Any) -> Record:
    """The record of `content: '*'`. Many APIs have an `_id` of their own, which ours must not replace."""
    if not isinstance(match, dict):
        return {"value": match}
    renamed: dict[str, str] = {}
    for name in RESERVED_FIELDS & match.keys():
        renamed[name] = f"source{name}"
        while renamed[name] in match:
            renamed[name] += "_"
    return {renamed.get(name) or name: value for name, value in match.items()}


def _compile(written: str | int | FieldRule, rule: Rule, step: Step, key: KeyPath) -> tuple[Picker, Field]:
    spec = written if isinstance(written, FieldRule) else FieldRule(select=written)
    given = [name for name in _SOURCES if getattr(spec, name) is not None]
    if len(given) > 1:
        raise ConfigError(f"a field has one source; keep either `{given[0]}` or `{given[1]}`", (*key, given[1]))
    source = given[0] if given else "select"
    if source in ("css", "xpath"):
        rule = Rule(type="css" if source == "css" else "xpath", pattern=rule.pattern)
        step, spec = compile_step(replace(rule, pattern=None), key), replace(spec, select=getattr(spec, source))
    elif source != "select":
        rule = Rule(type="json" if source == "value" else "css")
    field = Field(spec, rule, key) if spec.content is None else _NestedField(spec, rule, key)
    if source in ("value", "header", "response"):
        field.take_from(partial(_of_the_reply, spec))
        return step.picker(None, True, key), field
    picker = step.picker(spec.select, field.first_only, (*key, source) if isinstance(written, FieldRule) else key)
    if source == "select":
        return picker, field
    field.take_from(lambda raws, page: picker(_markup_of(raws[0], page)))
    return lambda match: [match], field


def _of_the_reply(spec: FieldRule, raws: list[Any], page: Page) -> list[Any]:
    if spec.header is not None:
        return [] if (text := page.header(spec.header)) is None else [text]
    return [spec.value if spec.response is None else page.status if spec.response == "status" else page.url]


def _markup_of(match: Any, page: Page) -> Any:
    """A JSON object holds no markup, so there a selector looks in the page that the object came from."""
    if isinstance(match, re.Match):
        return matched_text(match) or ""
    return match if isinstance(match, Element | str) else page


class _NestedField(Field):
    def __init__(self, spec: FieldRule, rule: Rule, key: KeyPath) -> None:
        for each in fields(spec):
            if each.encode_name not in _WITH_CONTENT and getattr(spec, each.name) not in (None, ()):
                message = f"`{each.encode_name}` does not go with `content`; put it on one of the fields inside"
                raise ConfigError(message, (*key, each.encode_name))
        super().__init__(spec, rule, key)
        # What a regular expression's group gives is read as HTML.
        inner = Rule(type="json" if self._from_json else "xpath" if rule.type == "xpath" else "css")
        self._fields = compile_content(spec.content or {}, inner, compile_step(inner, key), (*key, "content"))
        self._plain, self.first_only = False, False

    def _values(self, raws: list[Any], page: Page) -> Any:
        matches = (item for raw in raws for item in (raw if isinstance(raw, list) else (raw,)) if item is not None)
        records = filter(None, map(partial(self._record, page), matches))
        return list(records) if self._all else next(records, None)

    def _record(self, page: Page, match: Any) -> Record | None:
        record = {name: field.value(pick(match), page) for name, pick, field in self._fields}
        return None if any(field.required and is_empty(record[name]) for name, _, field in self._fields) else record
