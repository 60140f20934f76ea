"""The commands that read what a crawl has got: `status` and `export`."""

import os
from pathlib import Path

import click
import msgspec

from pdtbf.base.errors import UsageError
from pdtbf.base.log import printable, say
from pdtbf.base.wording import counted, speed
from pdtbf.cli.options import config_argument, set_option
from pdtbf.config import Source, load_config
from pdtbf.config.schema import Config
from pdtbf.config.url_file import url_file_of
from pdtbf.monitor.per_input import InputRows
from pdtbf.monitor.stats import read_status
from pdtbf.monitor.summary import command, summary_lines, verdict
from pdtbf.state.records import iter_records
from pdtbf.store.article_folder import REMEDY, check_folder, is_folder
from pdtbf.store.export import check_output, export, export_articles

OUTPUT_HELP = ".jsonl, .json, .csv, .xlsx or .parquet.  [default: stdout]"
RECORDS_HELP = ".jsonl, .json, .csv, .xlsx or .parquet, or FOLDER/ for articles as Markdown.  [default: stdout]"


@click.command()
@config_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@set_option
def status(config: Path, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show how far a crawl has come, during or after a run."""
    source = load_config(config, overrides)
    progress = read_status(Path(source.config.state_dir))
    if as_json:
        click.echo(msgspec.json.encode(progress))
        return
    head = {
        "running": f"Running as process {progress.pid}, at {speed(progress.pages_per_s)}.",
        "stopped": f"Stopped before the end. `{command('run', source)}` resumes it.",
        "finished": f"{verdict(progress)}.",
    }[progress.state]
    if progress.waiting_for:
        head += f" Waiting for {progress.waiting_for}."
    print(printable("\n".join([head, *summary_lines(progress, source)])))


@click.command("export")
@config_argument
@click.option("--output", "-o", default="-", metavar="FILE", help=RECORDS_HELP)
@click.option("--task", metavar="ID", help="Only this task's records.")
@click.option("--per-input", is_flag=True, help="At least one row for each row of start_urls_file, with its outcome.")
@set_option
def export_records(config: Path, output: str, task: str | None, per_input: bool, overrides: tuple[str, ...]) -> None:
    """Write a crawl's records to a file, from whichever sink holds them."""
    (write_per_input if per_input else write_records)(load_config(config, overrides), task, output)


def write_records(source: Source, task: str | None, output: str) -> None:
    records = iter_records(source.config, task)
    if is_folder(output):
        say(export_articles(records, output))
        return
    count = export(records, output)
    if output != "-":
        say(f"Wrote {counted(count, 'record')} to {output}.")


def check_articles(config: Config, output: str) -> None:
    """Before a crawl that flags describe, whose fields are all known."""
    if not any("markdown" in rule.field_names for task in config.tasks for rule in task.parse):
        raise UsageError(
            f"{output} is a folder, which holds articles, and these records have no field markdown; {REMEDY}."
        )
    check_folder(output)


def write_per_input(source: Source, task: str | None, output: str) -> None:
    for spec in filter(None, map(url_file_of, source.config.tasks)):
        refuse_overwriting(spec.path, output)
    rows = InputRows(source, task, None if output == "-" else check_output(output).parent)
    count = export(rows, output)
    outcomes = ", ".join(f"{number:,} {name}" for name, number in rows.outcomes.most_common())
    place = "stdout" if output == "-" else output
    say(f"Wrote {counted(count, 'row')} to {place}, for {rows.outcomes.total():,} in the list: {outcomes}.")


def refuse_overwriting(url_file: str, output: str) -> None:
    if os.path.realpath(os.path.expanduser(output)) == os.path.realpath(os.path.expanduser(url_file)):
        raise UsageError(f"{output} is the list of URLs itself, and would be replaced. Give -o another name.")
