"""The `pdtbf` command."""

import os
import sys
from typing import Any

import click

from pdtbf import __version__
from pdtbf.cli import crawling, failures, inspecting, starting
from pdtbf.cli.options import InOrder
from pdtbf.errors import PdtbfError
from pdtbf.monitor.console import say
from pdtbf.tuning import tune_collector


class _Commands(InOrder):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, "catalog"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name != "catalog":
            return super().get_command(ctx, cmd_name)
        # The one way in from the crawler's side, taken only for this command and for the list of commands.
        from pdtbf.catalog.cli import catalog

        return catalog

    def invoke(self, ctx: click.Context) -> Any:
        """A command returns its exit status."""
        try:
            ctx.exit(super().invoke(ctx) or 0)
        except PdtbfError as error:
            say(str(error), level="error", event="error")
            ctx.exit(error.exit_status)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Commands,
    commands=[
        starting.crawl,
        starting.try_page,
        starting.init,
        crawling.run,
        crawling.master,
        crawling.worker,
        inspecting.check,
        inspecting.status,
        inspecting.export,
        failures.why,
        failures.failed,
        failures.retry,
        starting.schema,
        starting.shop,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """A web crawler that uses every core and loses nothing when it is killed."""


def main() -> None:
    # Importing numpy would start a pool of BLAS threads: of no use here, and the supervisor must have no thread.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    tune_collector()
    sys.exit(app(prog_name="pdtbf"))
