"""Arguments and behaviour that several commands share."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import click

from pdtbf.base.errors import UsageError
from pdtbf.base.log import log_as_json, printable

MAX_PROCS = 1024
Command = TypeVar("Command", bound=Callable[..., Any])


config_argument = click.argument("config", type=click.Path(path_type=Path), default="config.yaml")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a config key, as in scope.max_pages=50."
)
procs_option = click.option(
    "--procs", type=click.IntRange(1, MAX_PROCS), metavar="N", help="Worker processes.  [default: the usable cores]"
)
STRICT_HELP = "Exit with status 3 if the crawl ends with gaps."
_INTENTS = {
    "--fresh": "Remove the stored crawl first. Records in another sink stay.",
    "--recrawl": "Crawl a finished crawl again, keeping and updating its records.",
    "--reparse": "Run today's rules over the pages that fetch.cache kept.",
    "--prune": "At the end, remove the records that are gone from the site.",
    "--accept-changes": "Go on although the rules, scope or storage have changed.",
    "--strict": STRICT_HELP,
}


def intent_options(command: Command) -> Command:
    """The flags that say what to do about a crawl that is already there."""
    for name, meaning in reversed(_INTENTS.items()):
        command = click.option(name, is_flag=True, help=meaning)(command)
    return command


class LoggingCommand(click.Command):
    """Has `--log-format`, which must take effect before the rest of the command line can be found at fault."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice, meaning = click.Choice(["text", "json"]), "With json, each line on stderr is one JSON object."
        self.params.append(click.Option(["--log-format"], type=choice, expose_value=False, help=meaning))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("--log-format=") else [arg])]
        formats = [value for name, value in pairwise(words) if name == "--log-format"]
        if formats[-1:] != ["json"] or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        log_as_json()
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise UsageError(f"{error.format_message()} See `{ctx.command_path} --help`.") from error


def show(lines: Iterable[str]) -> None:
    for line in lines:
        # A line break in crawled text could pose as a line of ours.
        print(printable(line).replace("\n", "\\n"))
