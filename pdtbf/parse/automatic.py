"""The rules that need no selectors: what each gives for a page, and where it found each value."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pdtbf.base.errors import ConfigError, KeyPath
from pdtbf.config.schema import Rule
from pdtbf.parse.page import Page


class Finding(NamedTuple):
    value: Any
    # In a few words, for `pdtbf try`.
    source: str


# By field, without those that the page does not tell. None if the page is of another kind.
Findings = dict[str, Finding] | None


def compile_reader(rule: Rule, key: KeyPath) -> Callable[[Page], Findings]:
    if rule.pattern is not None:
        message = f"a rule of type {rule.type} reads the whole page; remove `pattern`, and set a field under `content`"
        raise ConfigError(message, (*key, "pattern"))
    if rule.type == "article":
        from pdtbf.parse.article import read_article

        return read_article
    from pdtbf.parse.product import read_product

    return read_product
