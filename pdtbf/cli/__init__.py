"""The `pdtbf` command."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from pdtbf import __version__
from pdtbf.cli import crawling, inspecting
from pdtbf.errors import PdtbfError
from pdtbf.monitor.console import say

_COMMANDS: list[Callable[..., int | None]] = [
    crawling.run,
    inspecting.check,
    inspecting.status,
    inspecting.export,
]

app = typer.Typer(
    help="A web crawler that uses every core and loses nothing when it is killed.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pdtbf {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _with_exit_status(command: Callable[..., int | None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            status = command(**arguments) or 0
        except PdtbfError as error:
            say(str(error))
            status = error.exit_status
        raise typer.Exit(status)

    return run


for _command in _COMMANDS:
    app.command(_command.__name__.rstrip("_"))(_with_exit_status(_command))


def main() -> None:
    # Importing numpy would start a pool of BLAS threads: of no use here, and the supervisor must have no thread.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        app(prog_name="pdtbf")
    except KeyboardInterrupt:
        sys.exit(130)
