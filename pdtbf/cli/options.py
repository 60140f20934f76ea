"""Arguments that several commands share."""

from pathlib import Path

import click

MAX_PROCS = 1024

config_argument = click.argument("config", type=click.Path(path_type=Path), default="config.yaml")
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a config key, as in scope.max_pages=50."
)
procs_option = click.option(
    "--procs", type=click.IntRange(1, MAX_PROCS), metavar="N", help="Worker processes.  [default: the usable cores]"
)
fresh_option = click.option("--fresh", is_flag=True, help="Remove the stored crawl first. MongoDB is left alone.")
accept_changes_option = click.option(
    "--accept-changes", is_flag=True, help="Go on although the rules, scope or storage have changed."
)
