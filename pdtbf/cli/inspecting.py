"""The commands that read a config or a crawl and change nothing."""

from pathlib import Path

import click

from pdtbf.cli.options import config_argument, set_option
from pdtbf.monitor.console import printable, say


@click.command()
@config_argument
@set_option
def check(config: Path, overrides: tuple[str, ...]) -> None:
    """Validate a config and compile its rules, without fetching anything."""
    from pdtbf.cli.launch import compile_config
    from pdtbf.config import load_config

    source = load_config(config, overrides)
    compile_config(source)
    tasks = [task.task_id for task in source.config.tasks]
    print(printable(f"{config} is valid: {len(tasks)} task{'s' * (len(tasks) > 1)} ({', '.join(tasks)})."))


@click.command()
@config_argument
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@set_option
def status(config: Path, as_json: bool, overrides: tuple[str, ...]) -> None:
    """Show how far a crawl has come, during or after a run."""
    import msgspec

    from pdtbf.config import load_config
    from pdtbf.monitor.display import speed
    from pdtbf.monitor.status import read_status
    from pdtbf.monitor.summary import command, summary_lines

    source = load_config(config, overrides)
    progress = read_status(Path(source.config.state_dir))
    if as_json:
        print(msgspec.json.encode(progress).decode())
        return
    head = {
        "running": f"Running as process {progress.pid}, at {speed(progress.pages_per_s)}.",
        "stopped": f"Stopped before the end. `{command('run', source)}` resumes it.",
        "finished": "Finished.",
    }[progress.state]
    if progress.waiting_for:
        head += f" Waiting for {progress.waiting_for}."
    print(printable("\n".join([head, *summary_lines(progress, source)])))


@click.command()
@config_argument
@click.option("--output", "-o", default="-", metavar="FILE", help=".jsonl, .json, .csv or .parquet.  [default: stdout]")
@click.option("--task", metavar="ID", help="Only this task's records.")
@set_option
def export(config: Path, output: str, task: str | None, overrides: tuple[str, ...]) -> None:
    """Write a crawl's records to a file, from whichever sink holds them."""
    from pdtbf.config import load_config
    from pdtbf.store.export import export as write_out
    from pdtbf.store.read import iter_records

    source = load_config(config, overrides)
    count = write_out(lambda: iter_records(source.config, task), output)
    if output != "-":
        say(f"Wrote {count:,} record{'s' * (count != 1)} to {output}.")
