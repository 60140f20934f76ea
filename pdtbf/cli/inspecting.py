"""The commands that read a config or a crawl and change nothing."""

from pathlib import Path
from typing import Annotated

import typer

from pdtbf.cli.options import DEFAULT_CONFIG, ConfigPath, Overrides
from pdtbf.monitor.console import printable, say


def check(config: ConfigPath = DEFAULT_CONFIG, overrides: Overrides = None) -> None:
    """Validate a config and compile its rules, without fetching anything."""
    from pdtbf.cli.launch import compile_config
    from pdtbf.config import load_config

    source = load_config(config, overrides or ())
    compile_config(source)
    tasks = [task.task_id for task in source.config.tasks]
    print(printable(f"{config} is valid: {len(tasks)} task{'s' * (len(tasks) > 1)} ({', '.join(tasks)})."))


def status(
    config: ConfigPath = DEFAULT_CONFIG,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    overrides: Overrides = None,
) -> None:
    """Show how far a crawl has come, during or after a run."""
    import msgspec

    from pdtbf.config import load_config
    from pdtbf.monitor.display import speed
    from pdtbf.monitor.status import read_status
    from pdtbf.monitor.summary import command, summary_lines

    source = load_config(config, overrides or ())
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


def export(
    config: ConfigPath = DEFAULT_CONFIG,
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="A .jsonl or .csv file, or - for stdout.")
    ] = "-",
    task: Annotated[str | None, typer.Option(metavar="ID", help="Only this task's records.")] = None,
    overrides: Overrides = None,
) -> None:
    """Write a crawl's records to a file, from whichever sink holds them."""
    from pdtbf.config import load_config
    from pdtbf.store.export import export as write_out
    from pdtbf.store.read import iter_records

    source = load_config(config, overrides or ())
    count = write_out(lambda: iter_records(source.config, task), output)
    if output != "-":
        say(f"Wrote {count:,} record{'s' * (count != 1)} to {output}.")
