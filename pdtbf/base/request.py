"""What to fetch. These types cross the wire and rest in the state database: add fields, never change them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath

is_token = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_find_control = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]").search


class Options(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """Whatever a request has beyond its URL and task. Most have nothing, and carry None instead."""

    method: str = "GET"
    body: bytes | None = None
    headers: dict[str, str] = {}
    # A JSON object. Kept encoded, because only the worker that parses the page looks inside.
    carry: bytes | None = None
    # The value of the task's `paginate.param` in this request; None on the first page.
    page: int | None = None
    # A next page or a sitemap's entry is no deeper than what led to it.
    same_depth: bool = False
    # The reply is a sitemap, not a page for the task's rules.
    sitemap: bool = False
    # Set on a redirect hop that went back to the master: the URL first asked for, and the hops so far.
    request_url: str | None = None
    hops: int = 0
    # It was a follow entry's only request from a page of the same task, as a next link or a cursor is.
    is_next: bool = False
    # The reply is a file to save under `files_dir`, not a page.
    file: bool = False
    # Set on the hops that follow a `rel=canonical`: the page that named it, to go back to if they lead nowhere.
    alias: str | None = None
    # Set on a hop that an action caused: how many of `render.actions` were done on the pages before this one.
    actions_done: int = 0


PLAIN = Options()


class Links(NamedTuple):
    """Requests that differ in their URL alone. URLs are absolute http(s), with no password or bare fragment."""

    task: str
    urls: list[str]
    options: Options | None = None


def depth_below(depth: int, options: Options | None) -> int:
    return depth if options is not None and options.same_depth else depth + 1


def is_file(options: Options | None) -> bool:
    return options is not None and options.file


def is_start(depth: int, options: Options | None) -> bool:
    """A start URL, or a hop of its redirects."""
    return depth == 0 and not (options is not None and options.same_depth)


def hands_on_carry(task: str, options: Options | None, from_task: str, from_options: Options | None) -> bool:
    """Whether a link's carried fields are meant for its page, and not just passed around among a task's pages."""
    if options is None or not options.carry or options.page is not None or options.is_next:
        return False
    is_inherited = from_options is not None and options.carry == from_options.carry
    return task != from_task or not (is_inherited or carry_of(options).items() <= carry_of(from_options).items())


def carry_of(options: Options | None) -> dict[str, bytes]:
    """Each value is still JSON."""
    fields = msgspec.json.decode(options.carry, type=dict[str, msgspec.Raw]) if options and options.carry else {}
    return {name: bytes(value) for name, value in fields.items()}


def header_problem(name: str, value: str) -> str | None:
    """What keeps a header from being sent. Never quotes the value, which may be a secret."""
    if not is_token(name):
        return f"{name!r} is not a valid header name; use letters, digits and hyphens, with no colon"
    if _find_control(value):
        return f"the value of the header {name} has a line break or control character; remove it"
    return None


def check_headers(headers: Mapping[str, str], key: KeyPath) -> None:
    for name, value in headers.items():
        if problem := header_problem(name, value):
            raise ConfigError(problem, (*key, name))
