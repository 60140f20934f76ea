"""`--log-format`, which must take effect before the rest of the command line can be found at fault."""

from itertools import pairwise
from typing import Any

import click

from pdtbf.errors import UsageError
from pdtbf.monitor import console


class LoggingCommand(click.Command):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choice, meaning = click.Choice(["text", "json"]), "With json, each line on stderr is one JSON object."
        self.params.append(click.Option(["--log-format"], type=choice, expose_value=False, help=meaning))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words = [word for arg in args for word in (arg.split("=", 1) if arg.startswith("--log-format=") else [arg])]
        formats = [value for name, value in pairwise(words) if name == "--log-format"]
        if formats[-1:] != ["json"] or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        console.log_as_json()
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise UsageError(f"{error.format_message()} See `{ctx.command_path} --help`.") from error
