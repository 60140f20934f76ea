"""`pdtbf catalog`. Its commands import the catalog's libraries only when they run, so help needs none."""

import click

from pdtbf.catalog.cli import running
from pdtbf.cli.options import InOrder


@click.group(cls=InOrder, commands=[running.publish, running.serve])
def catalog() -> None:
    """Compare many shops' prices. Needs the `catalog` extra."""
