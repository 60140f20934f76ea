"""The `pdtbf` command."""

import errno
import io
import sys
from pkgutil import resolve_name
from typing import Any

import click

from pdtbf.base import __version__
from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.process.children import prepare_interpreter

# Each command as `module:function`, in the order of the help. A module is imported only when its command is wanted,
# because start-up is part of speed. The last is the one way from the crawler to the catalog.
_COMMANDS = {
    "crawl": "pdtbf.cli.crawl:crawl",
    "check-links": "pdtbf.cli.check_links:check_links",
    "try": "pdtbf.cli.trial:try_page",
    "init": "pdtbf.cli.starting:init",
    "run": "pdtbf.cli.run:run",
    "master": "pdtbf.cli.run:master",
    "worker": "pdtbf.cli.run:worker",
    "check": "pdtbf.cli.starting:check",
    "status": "pdtbf.cli.results:status",
    "export": "pdtbf.cli.results:export_records",
    "changes": "pdtbf.cli.changes:changes",
    "why": "pdtbf.cli.failures:why",
    "failed": "pdtbf.cli.failures:failed",
    "retry": "pdtbf.cli.failures:retry",
    "schema": "pdtbf.cli.starting:schema",
    "shop": "pdtbf.cli.starting:shop",
    "catalog": "pdtbf.catalog.cli:catalog",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return resolve_name(_COMMANDS[cmd_name]) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """A command returns its exit status."""
        try:
            status = super().invoke(ctx) or 0
            if sys.stdout is not None:
                sys.stdout.flush()
            ctx.exit(status)
        except PdtbfError as error:
            say(str(error), level="error", event="error")
            ctx.exit(error.exit_status)
        except OSError as error:
            # Files that we open have messages of their own.
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            # Python would flush it again as it exits.
            sys.stdout = io.StringIO()
            say(f"Cannot write the output: {error.strerror}. Make room, or send it elsewhere.", level="error")
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """A web crawler that uses every core and loses nothing when it is killed."""


def main() -> None:
    prepare_interpreter()
    sys.exit(app(prog_name="pdtbf"))
