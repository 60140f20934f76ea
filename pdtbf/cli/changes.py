"""`pdtbf changes`."""

from pathlib import Path

import click

from pdtbf.base.log import say
from pdtbf.base.wording import counted
from pdtbf.cli.options import config_argument, set_option
from pdtbf.config import load_config
from pdtbf.state.versions import iter_changes
from pdtbf.store.export import export
from pdtbf.store.records import META_FIELDS

_IN_EVERY_RECORD = [name for name in META_FIELDS if name != "_request_url"]


@click.command()
@config_argument
@click.option("--output", "-o", default="-", metavar="FILE", help="In any format of `export`.  [default: stdout]")
@click.option("--task", metavar="ID", help="Only this task's changes.")
@set_option
def changes(config: Path, output: str, task: str | None, overrides: tuple[str, ...]) -> None:
    """Write the records that the last finished pass found new, changed or gone."""
    loaded = load_config(config, overrides).config
    # A quiet night's table has the header of any other.
    fields = [name for each in loaded.tasks if task in (None, each.task_id) for name in each.columns]
    count = export(iter_changes(loaded, task), output, ["_change", *fields, "_before", *_IN_EVERY_RECORD])
    if output != "-":
        say(f"Wrote {counted(count, 'change')} to {output}.")
