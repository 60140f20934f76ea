"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

MAX_PROCS = 1024
_Command = TypeVar("_Command", bound=Callable[..., Any])


class InOrder(click.Group):
    """Lists its commands as they were given, not by the alphabet."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


config_argument = click.argument("config", type=click.Path(path_type=Path), default="config.yaml")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a config key, as in scope.max_pages=50."
)
procs_option = click.option(
    "--procs", type=click.IntRange(1, MAX_PROCS), metavar="N", help="Worker processes.  [default: the usable cores]"
)
_INTENTS = {
    "--fresh": "Remove the stored crawl first. MongoDB is left alone.",
    "--recrawl": "Crawl a finished crawl again, keeping and updating its records.",
    "--reparse": "Run today's rules over the pages that fetch.cache kept.",
    "--accept-changes": "Go on although the rules, scope or storage have changed.",
}


def intent_options(command: _Command) -> _Command:
    """The flags that say what to do about a crawl that is already there."""
    for name, meaning in reversed(_INTENTS.items()):
        command = click.option(name, is_flag=True, help=meaning)(command)
    return command
