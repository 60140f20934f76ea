"""The commands for a first crawl: one with no config, a trial of one page, and help with writing a config."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pdtbf.cli.options import procs_option, set_option
from pdtbf.errors import PdtbfError, UsageError
from pdtbf.monitor.console import keep_secret, printable, say

if TYPE_CHECKING:
    from pdtbf.quick.flags import Draft

_Command = TypeVar("_Command", bound=Callable[..., Any])
_ARGUMENTS = "pdtbf.arguments"
# Where a saved page is taken to come from when nothing says. The name is reserved, and nothing is fetched.
_NOWHERE = "https://page.invalid/"
_PAGE_OPTIONS = (
    click.option(
        "--field",
        "fields",
        multiple=True,
        metavar="NAME=SELECTOR",
        help="A field, by CSS or XPath. NAME:text, :price, :int, :float, :url or :html converts it; :all lists "
        "every match.  [default: title=title]",
    ),
    click.option("--each", metavar="SELECTOR", help="A record for each such element, instead of one for the page."),
    click.option("--follow", multiple=True, metavar="SELECTOR", help="The links to follow.  [default: all]"),
    click.option("--allow", multiple=True, metavar="REGEX", help="Follow only URLs that match."),
    click.option("--deny", multiple=True, metavar="REGEX", help="Skip URLs that match."),
    click.option("--header", "-H", "headers", multiple=True, metavar="'NAME: VALUE'", help="A request header."),
    click.option("--render", is_flag=True, help="Let Chromium run each page's JavaScript first."),
)


def _page_options(command: _Command) -> _Command:
    for option in reversed(_PAGE_OPTIONS):
        command = option(command)
    return command


class _Remembering(click.Command):
    """Keeps the words as they were typed, for later commands to say how to resume."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)


@click.command(cls=_Remembering)
@click.argument("urls", nargs=-1, required=True, metavar="URL...")
@click.option("--output", "-o", default="-", metavar="FILE", help="Its extension is the format.  [default: stdout]")
@_page_options
@click.option("--depth", type=click.IntRange(0), metavar="N", help="Go at most N links from a start URL.")
@click.option("--max-pages", type=click.IntRange(1), metavar="N", help="Stop after N pages.")
@click.option("--delay", type=click.FloatRange(0, 86_400), metavar="SECONDS", help="Pause between requests.")
@procs_option
@click.option("--fresh", is_flag=True, help="Remove this command's stored crawl first.")
@click.option("--recrawl", is_flag=True, help="Crawl a finished crawl again, keeping and updating its records.")
@click.option("--save-config", type=click.Path(path_type=Path), metavar="FILE", help="Also write this as a config.")
def crawl(output: str, procs: int | None, fresh: bool, recrawl: bool, save_config: Path | None, **flags: Any) -> int:
    """Crawl a site with no config, and write its records. The same command resumes."""
    import signal

    from pdtbf.children import WATCHED_SIGNALS, usable_cores
    from pdtbf.cli.launch import launch_crawl
    from pdtbf.frontier.opening import Intent
    from pdtbf.quick.flags import Flags, draft_of
    from pdtbf.quick.job import open_job, to_yaml
    from pdtbf.quick.saving import check_output, holds, save_new
    from pdtbf.store.export import export
    from pdtbf.store.read import iter_records

    intent = Intent(fresh=fresh, recrawl=recrawl)
    draft = draft_of(Flags(**flags))
    config = draft.load().config
    check_output(output)
    # A resumed crawl finds the file that it wrote itself.
    if save_config is not None and not holds(save_config, text := to_yaml(draft.data)):
        save_new(save_config, text, "--save-config")
        say(f"Wrote {save_config}, for `pdtbf run {shlex.quote(str(save_config))}`.{_secrets_note(draft)}")
    source = open_job(draft, config, click.get_current_context().meta[_ARGUMENTS])
    handlers = {number: signal.getsignal(number) for number in WATCHED_SIGNALS}
    if status := launch_crawl(source, intent, procs or len(usable_cores())):
        return status
    # The supervisor has muted these, and a long export must yield to Ctrl-C.
    for number, handler in handlers.items():
        signal.signal(number, handler)
    count = export(lambda: iter_records(source.config, None), output)
    if output != "-":
        say(f"Wrote {count:,} record{'s' * (count != 1)} to {output}.")
    return 0


def _secrets_note(draft: "Draft") -> str:
    return f" It holds no secret: set {' and '.join(draft.secrets)} in the environment." if draft.secrets else ""


@click.command("try")
@click.argument("page", metavar="URL_OR_FILE")
@click.option("--config", type=click.Path(path_type=Path), metavar="CONFIG", help="[default: config.yaml, if there]")
@click.option("--task", metavar="ID", help="The task whose rules to run.  [default: the one that fits best]")
@click.option("--url", "base", metavar="BASE", help="The URL that a file came from.")
@_page_options
@click.option("--all", "whole", is_flag=True, help="List every record and link, not the first ten.")
@set_option
def try_page(
    page: str,
    config: Path | None,
    task: str | None,
    base: str | None,
    whole: bool,
    overrides: tuple[str, ...],
    **flags: Any,
) -> None:
    """Show what the rules make of one page: matches, records, and links kept and dropped."""
    from pdtbf.cli.launch import compile_config
    from pdtbf.config import load_config
    from pdtbf.quick.flags import Flags, draft_of
    from pdtbf.trial.report import report_lines
    from pdtbf.urls import normalize

    file = Path(page) if _is_file(page) else None
    if base is not None and file is None:
        raise UsageError("--url says where a saved file came from. With a URL to fetch, leave it out.")
    has_flags = any(flags.values())
    if has_flags and (config or overrides):
        raise UsageError("--config and --set do not go with flags such as --field. Give a config, or the flags.")
    written = page if file is None else base
    source = draft_of(Flags(urls=[written or _NOWHERE], **flags)).load()
    keep_secret(source.url_secrets)
    url = normalize(str(source.config.tasks[0].start_urls[0])) if written else None
    if not has_flags and (config or overrides or task or os.path.exists("config.yaml")):
        source = load_config(config or Path("config.yaml"), overrides)
        keep_secret(source.url_secrets)
    for line in report_lines(source, compile_config(source)[0], url, file, task, whole=whole):
        # A line break in crawled text could pose as a line of ours.
        print(printable(line).replace("\n", "\\n"))


def _is_file(page: str) -> bool:
    """A mistyped `page.html` is a missing file, not a site to look up."""
    if "://" in page:
        return False
    is_lone_name = "/" not in page and page.lower().endswith((".html", ".htm", ".xml", ".json", ".txt"))
    return (
        os.path.exists(page) or is_lone_name or page.startswith(("/", ".")) or not {".", ":"} & set(page.split("/")[0])
    )


@click.command()
@click.argument("url")
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), default="config.yaml", show_default=True, metavar="FILE"
)
def init(url: str, output: Path) -> None:
    """Write a commented starter config for a site. Fetches nothing."""
    from pdtbf.quick.flags import Flags, draft_of
    from pdtbf.quick.saving import save_new
    from pdtbf.quick.starter import starter_config

    draft = draft_of(Flags(urls=[url]))
    draft.load()
    start = draft.data["tasks"][0]["start_urls"][0]
    save_new(output, starter_config(start), "-o")
    named = [] if output == Path("config.yaml") else [str(output)]
    trial = shlex.join(["pdtbf", "try", start, *(["--config", *named] if named else [])])
    run = shlex.join(["pdtbf", "run", *named])
    say(f"Wrote {output}.{_secrets_note(draft)} See what it finds with `{trial}`, then crawl with `{run}`.")


@click.command()
def schema() -> None:
    """Print a JSON Schema of the config, for editors."""
    import json

    from pdtbf.config.json_schema import config_schema

    print(json.dumps(config_schema(), indent=2))


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, metavar="N", help="0 is any.")
def shop(port: int) -> None:
    """Serve the practice shop on loopback, until Ctrl-C."""
    import socket

    from pdtbf.demo import serve

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise PdtbfError(f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try --port 0.") from error
    say(f"The practice shop is at http://127.0.0.1:{listener.getsockname()[1]}/ until you press Ctrl-C.")
    serve(listener)
