"""pdtbf from this checkout, with every default but `per_host`."""

import json
import subprocess
import sys
from pathlib import Path

import yaml

from bench.errors import BenchError
from bench.job import Job, Record
from pdtbf import __version__

_PDTBF = (sys.executable, "-m", "pdtbf")


def install() -> str:
    return f"pdtbf {__version__}: a worker on each core, robots.txt obeyed, records and crawl state in SQLite"


def command(job: Job, folder: Path) -> list[str]:
    task = {
        "task_id": "pages",
        "start_urls": list(job.start_urls),
        "parse": [{"type": "css", "content": dict(job.fields)}],
        "follow": [{"css": "a[href]"}],
    }
    config = folder / "config.yaml"
    config.write_text(yaml.safe_dump({"master_port": 0, "politeness": {"per_host": job.per_host}, "tasks": [task]}))
    return [*_PDTBF, "run", str(config), "--fresh"]


def records(folder: Path) -> list[Record]:
    output = folder / "records.jsonl"
    export = subprocess.run([*_PDTBF, "export", folder / "config.yaml", "-o", output], capture_output=True, text=True)
    if export.returncode != 0:
        raise BenchError(f"`pdtbf export` exited {export.returncode}:\n{export.stderr}")
    return [json.loads(line) for line in output.read_bytes().splitlines()]
