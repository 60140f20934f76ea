"""From the flags that describe a crawl to the config that says the same."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import click

from pdtbf.base.errors import ConfigError, KeyPath, UsageError
from pdtbf.base.secrets import is_credential
from pdtbf.base.wording import suggest
from pdtbf.cli.options import Command
from pdtbf.config import Source, config_from_dict
from pdtbf.config.schema import AUTOMATIC_FIELDS, Conversion
from pdtbf.config.source import format_key
from pdtbf.launch import compile_config
from pdtbf.parse.css import PSEUDO_ELEMENT

_FLAGS = {
    "content": "--field",
    "pattern": "--each",
    "follow": "--follow",
    "start_urls": "URL",
    "start_urls_file": "--from",
    "headers": "--header",
    "allow": "--allow",
    "deny": "--deny",
    "delay_s": "--delay",
}
_LITERAL = re.compile(r""""[^"]*"|'[^']*'|\\.""")
# Whether it compiles is no test: `h1.` is a slip in CSS, but a valid name in XPath.
_XPATH_SIGN = re.compile(r"[/@]|^\.\.?$|^\.\[|^[\w-]*\(|^[\w-]+::(?!text$|text\s*,|attr\()|\[(\d|[\w-]+\()")
_LIST_KEYS = re.compile(r"`(?:start_urls_file: \{path: \.\.\., )?column: (\d+)\}?`")
_LABEL = "flags"
_PASSWORD = re.compile(r"^(\w+://[^/?#:]*:)([^/?#]+)(?=@)")

_PAGE_OPTIONS = (
    click.option(
        "--extract",
        type=click.Choice(list(AUTOMATIC_FIELDS)),
        help="Read each page's main text, or its product, with no selectors. --field adds to it.",
    ),
    click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME=SELECTOR",
        help="A field, by CSS or XPath. NAME:text, :markdown, :html, :price, :int, :float, :date, :bool, :url, "
        ":table or :pairs converts it; :file downloads it to ./files; :all lists every match.  [default: title=title]",
    ),
    click.option("--each", metavar="SELECTOR", help="A record for each such element, instead of one for the page."),
    click.option("--follow", multiple=True, metavar="SELECTOR", help="The links to follow.  [default: all]"),
    click.option("--allow", multiple=True, metavar="REGEX", help="Follow only URLs that match."),
    click.option("--deny", multiple=True, metavar="REGEX", help="Skip URLs that match."),
    click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="A request header."),
    click.option("--render", is_flag=True, help="Let Chromium run each page's JavaScript first."),
)


@dataclass(slots=True, kw_only=True)
class Flags:
    urls: Sequence[str]
    url_file: str | None = None
    column: str | None = None
    extract: str | None = None
    fields: Sequence[str] = ()
    each: str | None = None
    follow: Sequence[str] = ()
    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    headers: Sequence[str] = ()
    render: bool = False
    depth: int | None = None
    max_pages: int | None = None
    delay: float | None = None


@dataclass(slots=True)
class Draft:
    """A config that is safe to write down: where a flag held a secret, `data` names a variable."""

    data: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    # Each argument that held a secret, and what to show for it.
    masked: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def note(self) -> str:
        """For whoever is told that it was written to a file."""
        return f" It holds no secret: set {' and '.join(self.secrets)} in the environment." if self.secrets else ""

    def load(self) -> Source:
        """Its errors name the flag at fault, since the user has seen no config."""

        os.environ.update(self.secrets)
        try:
            source = config_from_dict(self.data, Path.cwd(), _LABEL)
            compile_config(source)
        except ConfigError as error:
            cause = str(error).removeprefix(f"{_LABEL}: ").removeprefix(f"{format_key(error.key)}: ")
            cause = _LIST_KEYS.sub(lambda key: f"`--column {key[1]}`", cause).replace(
                " relative to the config's folder", " from this folder"
            )
            raise UsageError(f"{_flag_at(error.key)}: {cause}") from error
        return source


def draft_of(flags: Flags) -> Draft:
    draft = Draft()
    # A wiki's histories and aliases would give each article many times.
    once_each = True if flags.extract == "article" else None
    sections: dict[str, dict[str, Any]] = {
        "fetch": {"headers": dict(_header(text, draft) for text in flags.headers)},
        "politeness": {"delay_s": flags.delay, "nofollow": once_each},
        "scope": {
            "allow": list(flags.allow),
            "deny": list(flags.deny),
            "max_depth": flags.depth,
            "max_pages": flags.max_pages,
            "canonical": once_each,
        },
    }
    for name, section in sections.items():
        if given := {key: value for key, value in section.items() if value not in (None, [], {})}:
            draft.data[name] = given
    links = [{"every_link": True}, *([{"listed_products": True}] if flags.extract == "product" else [])]
    task = {
        "task_id": "pages",
        **_starts(flags, draft),
        **({"render": True} if flags.render else {}),
        "parse": [_automatic_rule(flags)] if flags.extract else _rules(flags.fields, flags.each),
        "follow": [{dialect_of(each): each} for each in flags.follow] if flags.follow else links,
    }
    # A list names the pages that are wanted, unless a flag speaks of links.
    if flags.url_file is not None and not (flags.follow or flags.depth or flags.allow):
        del task["follow"]
    draft.data["tasks"] = [task]
    # Bytes that are not UTF-8 arrive as surrogates, which no config can hold.
    if re.search("[\ud800-\udfff]", json.dumps(draft.data, ensure_ascii=False)):
        raise UsageError("An argument is not UTF-8 text. Set the terminal to UTF-8, and type it again.")
    return draft


def refuse_files(urls: Sequence[str]) -> None:
    for word in urls:
        if "://" not in word and os.path.isfile(word):
            if word.lower().endswith((".yaml", ".yml")):
                remedy = f"To crawl with that config, use `pdtbf run {shlex.quote(word)}`"
            elif word.lower().endswith((".html", ".htm")):
                remedy = f"To try fields on a saved page, use `pdtbf try {shlex.quote(word)}`"
            else:
                remedy = (
                    f"To crawl the URLs that it lists, use `pdtbf crawl --from {shlex.quote(word)}`, "
                    f"or put `start_urls_file: {word}` in a config"
                )
            raise UsageError(f"{word} is a file, not a URL. {remedy}. If you mean a site, write https://{word}.")


def _flag_at(key: KeyPath) -> str:
    for index, part in enumerate(key):
        if flag := _FLAGS.get(str(part)):
            return f"{flag} {key[index + 1]}" if part in ("content", "headers") and key[index + 1 :] else flag
    return format_key(key)


def _starts(flags: Flags, draft: Draft) -> dict[str, Any]:
    if flags.url_file is None:
        return {"start_urls": [_start_url(url, draft) for url in flags.urls]}
    if os.path.exists(flags.url_file) and not os.path.isfile(flags.url_file):
        raise UsageError(
            f"--from: {flags.url_file} is a folder or a pipe. The list is read twice, so save it as a file."
        )
    # The config is kept in another folder.
    path = os.path.abspath(os.path.expanduser(flags.url_file)).replace("${", "$${")
    return {"start_urls_file": path if flags.column is None else {"path": path, "column": flags.column}}


def _start_url(url: str, draft: Draft) -> str:
    match = _PASSWORD.match(url)
    if match is None or "${" in match[2]:
        return url
    variable = f"PDTBF_URL_PASSWORD_{len(draft.secrets) + 1}"
    draft.secrets[variable] = match[2]
    draft.masked[url] = f"{match[1]}${{{variable}}}{url[match.end() :]}"
    return draft.masked[url]


def _header(text: str, draft: Draft) -> tuple[str, str]:
    name, colon, value = (part.strip() for part in text.partition(":"))
    # The text is not shown, because it may be a bare token.
    if not colon or not re.fullmatch(r"\S+", name):
        raise UsageError("--header needs a name, a colon and a value, as in --header 'Accept-Language: en'.")
    if not is_credential(name) or not value or "${" in value:
        return name, value
    variable = "PDTBF_HEADER_" + re.sub(r"[^A-Z0-9]", "_", name.upper())
    draft.secrets[variable] = value
    draft.masked[text] = f"{name}: ${{{variable}}}"
    return name, f"${{{variable}}}"


def _automatic_rule(flags: Flags) -> dict[str, Any]:
    if flags.each is not None:
        raise UsageError(f"--extract reads one {flags.extract} from a whole page, so it does not go with --each.")
    content: dict[str, Any] = {}
    for name, spec in _specs(flags.fields).items():
        if dialect_of(spec["select"]) == "xpath":
            spec = {"xpath": spec.pop("select"), **spec}
        content[name] = spec["select"] if spec.keys() == {"select"} else spec
    return {"type": flags.extract, **({"content": content} if content else {})}


def _specs(fields: Sequence[str]) -> dict[str, dict[str, Any]]:
    specs: dict[str, dict[str, Any]] = {}
    for name, spec in map(_field, fields):
        if specs.setdefault(name, spec) is not spec:
            raise UsageError(f"--field {name} is given twice; rename one.")
    return specs


def _rules(fields: Sequence[str], each: str | None) -> list[dict[str, Any]]:
    specs = _specs(fields or ["title=title" if each is None else "text=:scope"])
    dialect = "xpath" if any(dialect_of(spec["select"]) == "xpath" for spec in specs.values()) else "css"
    if dialect == "xpath":
        specs = {name: spec | {"select": as_xpath(spec["select"])} for name, spec in specs.items()}
    content = {name: spec if len(spec) > 1 else spec["select"] for name, spec in specs.items()}
    if each is None:
        return [{"type": dialect, "content": content}]
    if dialect_of(each) == dialect:
        return [{"type": dialect, "pattern": each, "content": content}]
    return [{"type": dialect_of(each), "pattern": each}, {"type": dialect, "content": content}]


def _field(text: str) -> tuple[str, dict[str, Any]]:
    head, _, selector = text.partition("=")
    name, *words = (word.strip() for word in head.split(":"))
    if not name or not selector.strip() or "[" in head:
        raise UsageError(f"--field is {text!r}; write it as NAME=SELECTOR, such as title=h1 or price:price=.price.")
    spec: dict[str, Any] = {"select": selector.strip()}
    for word in words:
        if word == "all":
            spec["all"] = True
        elif word not in get_args(Conversion):
            raise UsageError(
                f"--field {name}: unknown conversion {word!r}; {suggest(word, [*get_args(Conversion), 'all'])}"
            )
        elif spec.setdefault("as", word) != word:
            raise UsageError(f"--field {name} has two conversions, {spec['as']} and {word}; keep one.")
    return name, spec


def dialect_of(selector: str) -> str:
    return "xpath" if _XPATH_SIGN.search(_LITERAL.sub("_", selector.strip())) else "css"


def as_xpath(selector: str) -> str:
    if dialect_of(selector) == "xpath":
        return selector
    from cssselect import HTMLTranslator, SelectorError

    css, axis, tail = selector.strip(), "descendant::", ""
    if ending := PSEUDO_ELEMENT.search(css):
        css, axis = css[: ending.start()], "descendant-or-self::"
        tail = ("//" if ending[1] else "/") + ("text()" if ending[2] else f"@{ending[3]}")
    if css in ("", ":scope"):
        return f".{tail}"
    if css.startswith((">", "+", "~", ":scope")):
        css, axis = f"* {css.removeprefix(':scope')}", "self::"
    try:
        path: str = HTMLTranslator().css_to_xpath(css, prefix=axis)
    except SelectorError as error:
        raise UsageError(
            f"--field: {selector!r} is not CSS that can stand beside XPath ({error}); "
            "mend it, or write all the fields in one of the two."
        ) from error
    return f"({path}){tail}" if tail and "|" in path else path + tail


def page_options(command: Command) -> Command:
    for option in reversed(_PAGE_OPTIONS):
        command = option(command)
    return command


def save_new(path: Path, text: str, flag: str) -> None:
    """Never overwrites. `flag` is the one that names the file."""
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise UsageError(f"{path} already exists. Remove it, or name another file with {flag}.") from None
    except OSError as error:
        raise UsageError(
            f"Cannot write {path}: {error.strerror}. Give {flag} a file in a folder that you may write to."
        ) from error
