"""The state folder of a command that has no config. It holds a drafted one, so that other commands can work on it."""

import contextlib
import hashlib
import json
import os
import re
import shlex
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from pdtbf.base.errors import PdtbfError, UsageError
from pdtbf.base.urls import host_of, normalize
from pdtbf.cli.flags import Draft
from pdtbf.config import Source, load_config
from pdtbf.config.schema import Config
from pdtbf.config.url_file import url_file_of
from pdtbf.launch import launch_crawl
from pdtbf.monitor.exit_status import HAS_GAPS
from pdtbf.monitor.stats import read_status
from pdtbf.monitor.summary import JOB_COMMAND, is_not_kept
from pdtbf.process.children import WATCHED_SIGNALS
from pdtbf.state.opening import Intent
from pdtbf.state.schema import DATABASE_FILES, DATABASE_NAME, JOB_CONFIG, LOCK_NAME, lock_holder

_ARGUMENTS = "pdtbf.arguments"
_JOBS = Path(".pdtbf")


class JobCommand(click.Command):
    """Keeps the words as they were typed, for later commands to say how to resume."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_ARGUMENTS] = list(args)
        return super().parse_args(ctx, args)


@contextlib.contextmanager
def run_job(draft: Draft, folder: Path, intent: Intent, procs: int | None) -> Iterator[tuple[Source, int]]:
    """Crawls, and gives the config and the exit status, for the caller to write the output."""
    source = _open_job(draft, folder)
    handlers = {number: signal.getsignal(number) for number in WATCHED_SIGNALS}
    status = None
    try:
        status = launch_crawl(source, intent, procs)
        # The supervisor has muted these, and a long export must yield to Ctrl-C.
        for number, handler in handlers.items():
            signal.signal(number, handler)
        yield source, status
    finally:
        if status not in (0, HAS_GAPS):
            _remove_if_empty(source)


def is_finished(source: Source) -> bool:
    """A crawl of which no URL could be fetched exits 1, and yet has an outcome for each."""
    return (source.folder / DATABASE_NAME).exists() and read_status(source.folder).state == "finished"


def _remove_if_empty(source: Source) -> None:
    """A mistyped address must not leave a folder behind."""
    folder = source.folder
    with contextlib.suppress(PdtbfError, OSError):
        if lock_holder(folder) not in (None, os.getpid()):
            return
        if (folder / DATABASE_NAME).exists() and not is_not_kept(read_status(folder), source):
            return
        for name in (*DATABASE_FILES, LOCK_NAME, JOB_CONFIG, JOB_COMMAND):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()
        folder.parent.rmdir()


def to_yaml(data: dict[str, Any]) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000)


def _open_job(draft: Draft, folder: Path) -> Source:
    text = to_yaml({"state_dir": ".", "files_dir": "../../files", "master_port": 0, **draft.data})
    # Listing failures or exporting sends nothing, so it must not need the secrets.
    text = re.sub(r"(\$\{PDTBF_(?:HEADER|URL_PASSWORD)_\w+)\}", r"\1:-}", text)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace(folder / JOB_CONFIG, text)
        _replace(folder / JOB_COMMAND, _resuming_command(draft, click.get_current_context()))
    except OSError as error:
        raise UsageError(
            f"Cannot keep the crawl's state in {folder}: {error.strerror}. Run from a folder that you may write to."
        ) from error
    return load_config(folder / JOB_CONFIG)


def job_folder(data: dict[str, Any], config: Config) -> Path:
    """Covers what decides the records. Speed, the page limit, the output and a renewed token do not."""
    scope = {key: value for key, value in data.get("scope", {}).items() if key != "max_pages"}
    # As loaded too, since a ${NAME} in a URL may stand for another site tomorrow.
    places = [(normalize(str(url)) or "").partition("?")[0] for url in config.tasks[0].start_urls]
    job = json.dumps([data["tasks"], data.get("fetch"), scope, places], sort_keys=True)
    listed = url_file_of(config.tasks[0])
    label = re.sub(r"[^\w.-]", "", Path(listed.path).name if listed else host_of(places[0]))[:60]
    return _JOBS / f"{label}-{hashlib.sha256(job.encode()).hexdigest()[:10]}"


def _resuming_command(draft: Draft, context: click.Context) -> str:
    words = [word for word in context.meta[_ARGUMENTS] if word not in ("--fresh", "--recrawl")]
    for secret, shown in draft.masked.items():
        words = [word.replace(secret, shown) for word in words]
    return shlex.join(["pdtbf", str(context.command.name), *words])


def _replace(path: Path, text: str) -> None:
    # Another command may be reading it.
    partial = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        partial.write_text(text, encoding="utf-8", errors="surrogateescape")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
