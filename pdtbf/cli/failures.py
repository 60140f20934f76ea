"""The commands that explain, list and requeue what a crawl did not get."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from pdtbf.base.errors import UsageError
from pdtbf.base.log import printable, say
from pdtbf.cli.options import config_argument, set_option, show
from pdtbf.config import load_config
from pdtbf.monitor.retry import requeue_failures
from pdtbf.monitor.summary import command
from pdtbf.monitor.why import why_lines
from pdtbf.state.history import open_history
from pdtbf.store.export import export


@click.command()
@click.argument("url")
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option("--config", "named", type=click.Path(path_type=Path), metavar="CONFIG", help="The same as CONFIG.")
@set_option
def why(url: str, config: Path | None, named: Path | None, overrides: tuple[str, ...]) -> None:
    """Say what became of a URL, and why."""
    if config and named and config != named:
        raise UsageError(f"Two configs are named, {config} and {named}. Give one.")
    source = load_config(config or named or Path("config.yaml"), overrides)
    with open_history(source) as history:
        # Bytes that are not UTF-8 arrive as surrogates, which no URL parser or database takes.
        show(why_lines(history, url.encode("utf-8", "replace").decode()))


@click.command()
@config_argument
@click.option("--output", "-o", metavar="FILE", help="A file as for export, or - for JSON Lines on stdout.")
@click.option("--skipped", is_flag=True, help="List the skipped URLs instead.")
@set_option
def failed(config: Path, output: str | None, skipped: bool, overrides: tuple[str, ...]) -> None:
    """List the URLs that failed, each with its reason."""
    source = load_config(config, overrides)
    kind = "skipped" if skipped else "failed"
    with open_history(source) as history:
        rows = history.listing(kind)
        count = _list(rows) if output is None else export(rows, output)
    urls = f"{count:,} {kind} URL{'s' * (count != 1)}"
    if output is None:
        say(f"{urls}." + (f" `{command('retry', source)}` queues failures again." if count and not skipped else ""))
    elif output != "-":
        say(f"Wrote {urls} to {output}.")


@click.command()
@config_argument
@click.option("--reason", "reasons", multiple=True, metavar="NAME", help="Only URLs with this reason, as in http_503.")
@set_option
def retry(config: Path, reasons: tuple[str, ...], overrides: tuple[str, ...]) -> None:
    """Queue the failed URLs again, for the next run."""
    source = load_config(config, overrides)
    if count := requeue_failures(source, reasons):
        print(printable(f"Queued {count:,} URL{'s' * (count != 1)} again. Go on with `{command('run', source)}`."))
    else:
        print("There are no failed URLs to queue again.")


def _list(rows: Iterable[dict[str, Any]]) -> int:
    count = 0
    for row in rows:
        found_on = f"found on {row['found_on']}" if row["found_on"] else "a start URL"
        cause = f"{row['reason']}: {row['detail']}".removesuffix(": ")
        show([row["url"], f"  {cause}", f"  task {row['task']}, {found_on}"])
        count += 1
    return count
