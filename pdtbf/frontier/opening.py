"""Opening a state folder for a run: a new crawl, one to resume, or one to throw away first."""

import contextlib
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from pdtbf.config import Source
from pdtbf.errors import ConfigError, PdtbfError
from pdtbf.frontier.changes import first_difference, outline
from pdtbf.frontier.ledger import Ledger
from pdtbf.frontier.schema import DATABASE_NAME, open_for_reading, open_for_writing
from pdtbf.monitor.console import say


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """What the command line says to do about a crawl that is already there."""

    fresh: bool = False
    accept_changes: bool = False


def open_ledger(source: Source, module_digests: dict[str, str], intent: Intent) -> Ledger:
    config = source.config
    state_dir = Path(config.state_dir)
    if intent.fresh:
        _empty(state_dir)
    ledger = Ledger(open_for_writing(state_dir), config.tasks, source.secrets)
    today = outline(config, module_digests, ledger.masker)
    changed = first_difference(ledger.meta.get("outline", today), today)
    # With no page done there is nothing that a change could be at odds with.
    if changed is not None and not ledger.fates.has_read_anything:
        ledger.db.close()
        _remove_database(state_dir)
        return open_ledger(source, module_digests, Intent())
    if changed is not None:
        if not intent.accept_changes:
            ledger.db.close()
            raise source.explain(ConfigError(_CHOICES, changed))
        ledger.set_meta("starts_loaded", False)
        ledger.set_meta("review_skipped", True)
    ledger.set_meta("outline", today)
    return ledger


_CHOICES = """this has changed since the stored crawl began. Choose one:
  --fresh           start again, dropping the stored crawl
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
