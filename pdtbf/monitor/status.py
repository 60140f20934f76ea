"""Reads a crawl's figures from outside, during or after a run."""

import contextlib
from pathlib import Path

import msgspec

from pdtbf.frontier.lock import lock_holder
from pdtbf.frontier.schema import open_for_reading, read_meta
from pdtbf.monitor.progress import Progress


def read_status(state_dir: Path) -> Progress:
    with contextlib.closing(open_for_reading(state_dir)) as db:
        meta = read_meta(db)
    progress = msgspec.convert(meta.get("progress", {}), Progress)
    # The snapshot is taken before its commit counts the records.
    progress.records_by_task = meta.get("records", {})
    progress.records = sum(progress.records_by_task.values())
    progress.counts = meta.get("counts", {})
    progress.pid = lock_holder(state_dir) if progress.state != "finished" else None
    if progress.state != "finished":
        progress.state = "running" if progress.pid else "stopped"
    if progress.state != "running":
        progress.workers, progress.pages_per_s, progress.waiting_for = 0, 0, None
    return progress
