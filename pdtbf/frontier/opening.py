"""Opening a state folder for a run: a new crawl, one to resume, or one to throw away first."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from pdtbf.config import Source
from pdtbf.errors import ConfigError, PdtbfError, UsageError
from pdtbf.frontier.changes import first_difference, outline
from pdtbf.frontier.ledger import Ledger
from pdtbf.frontier.passes import begin_pass
from pdtbf.frontier.schema import DATABASE_NAME, open_for_reading, open_for_writing
from pdtbf.monitor.console import say


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """What the command line says to do about a crawl that is already there."""

    fresh: bool = False
    accept_changes: bool = False
    recrawl: bool = False
    reparse: bool = False

    def __post_init__(self) -> None:
        if self.fresh + self.recrawl + self.reparse > 1:
            raise UsageError("--fresh, --recrawl and --reparse each start over in their own way; give one of them.")


def open_ledger(source: Source, module_digests: dict[str, str], intent: Intent) -> Ledger:
    config = source.config
    state_dir = Path(config.state_dir)
    if intent.fresh:
        _empty(state_dir)
    ledger = Ledger(open_for_writing(state_dir), config.tasks, source.secrets)
    meta = ledger.meta
    today = outline(config, module_digests, ledger.masker)
    changed = first_difference(meta.get("outline", today), today)
    has_pages = ledger.fates.has_read_anything or "pass" in meta
    # With no page done there is nothing that a change could be at odds with.
    if changed is not None and not has_pages:
        ledger.db.close()
        _remove_database(state_dir)
        return open_ledger(source, module_digests, Intent())
    if changed is not None and meta["outline"]["dedup"] != today["dedup"]:
        ledger.db.close()
        raise source.explain(ConfigError("changing this would store pages twice; undo it, or use --fresh", ("dedup",)))
    if changed is not None and not (intent.accept_changes or intent.reparse):
        ledger.db.close()
        raise source.explain(ConfigError(_CHOICES, changed))
    ledger.set_meta("outline", today)
    if changed is not None or not has_pages:
        # Fields leave this list as they get their first value.
        ledger.set_meta("unfilled", {task.task_id: task.stored_fields for task in config.tasks})
    if changed is not None:
        ledger.set_meta("rules_changed", True)
        ledger.set_meta("starts_loaded", False)
        ledger.set_meta("review_skipped", True)
    is_finished = meta.get("progress", {}).get("state") == "finished"
    resumes_reparse = meta.get("reparse") and not is_finished and changed is None
    if has_pages and (not resumes_reparse if intent.reparse else intent.recrawl and is_finished):
        if intent.reparse and not ledger.db.execute("SELECT 1 FROM bodies").fetchone():
            say("No pages were kept, so all are fetched again. Set fetch.cache to keep them for next time.")
        # A cache that a recrawl does not refresh would be older than the records.
        begin_pass(ledger, reparse=intent.reparse, keeps_bodies=intent.reparse or config.fetch.cache)
        return Ledger(ledger.db, config.tasks, source.secrets)
    return ledger


_CHOICES = """this has changed since the stored crawl began. Choose one:
  --fresh           start again, dropping the stored crawl
  --reparse         apply it to every page, fetching only those that fetch.cache has not kept
  --accept-changes  go on, applying the change to new pages only"""


def _empty(state_dir: Path) -> None:
    if not (state_dir / DATABASE_NAME).exists():
        return
    try:
        with contextlib.closing(open_for_reading(state_dir)) as db:
            own, all_rows = db.execute("SELECT count(data), count(*) FROM records").fetchone()
        note = f"{own:,} records go with it" + ("; MongoDB keeps its own" if all_rows > own else "")
    except (PdtbfError, sqlite3.Error):
        note = "its records could not be counted"
    say(f"Emptying {state_dir}: {note}.")
    _remove_database(state_dir)


def _remove_database(state_dir: Path) -> None:
    # Only our own files, in case the folder is shared. SQLite discards a log that has outlived its database.
    for suffix in ("", "-wal", "-shm"):
        (state_dir / f"{DATABASE_NAME}{suffix}").unlink(missing_ok=True)
