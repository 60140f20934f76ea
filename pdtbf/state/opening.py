"""Opening a state folder for a run: a new crawl, one to resume, or one to throw away first."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import ConfigError, KeyPath, PdtbfError, UsageError
from pdtbf.base.log import say
from pdtbf.base.secrets import is_credential, redact_uri
from pdtbf.base.urls import without_userinfo
from pdtbf.base.wording import counted
from pdtbf.config import Source
from pdtbf.config.schema import Config
from pdtbf.config.source import as_data
from pdtbf.state.crawl_db import CrawlDb
from pdtbf.state.damage import blaming_damage, reading, refuse_damaged
from pdtbf.state.masking import Masker
from pdtbf.state.passes import begin_pass
from pdtbf.state.schema import DATABASE_FILES, DATABASE_NAME, open_for_writing, unusable
from pdtbf.store.routes import stored_outside

_CHOICES = """this has changed since the stored crawl began. Choose one:
  --fresh to start again, dropping the stored crawl
  --reparse to apply it to every page, fetching only those that fetch.cache has not kept
  --accept-changes to go on, applying the change to new pages only"""
# Keys that decide neither which pages are crawled nor what is kept of them.
_FREE_TASK_KEYS = ("task_name", "min_records")
_REQUEST_KEYS = ("headers", "json", "form")


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """What the command line says to do about a crawl that is already there."""

    fresh: bool = False
    accept_changes: bool = False
    recrawl: bool = False
    reparse: bool = False
    prune: bool = False
    # And about one that ends with gaps.
    strict: bool = False

    def __post_init__(self) -> None:
        if self.fresh + self.recrawl + self.reparse > 1:
            raise UsageError("--fresh, --recrawl and --reparse each start over in their own way; give one of them.")


@contextlib.contextmanager
def open_crawl(source: Source, module_digests: dict[str, str], intent: Intent) -> Iterator[CrawlDb]:
    state_dir = Path(source.config.state_dir)
    if intent.fresh:
        _empty(source.config)
    refuse_damaged(state_dir)
    with blaming_damage(state_dir), contextlib.closing(_open(source, module_digests, intent)) as db:
        yield db


def _open(source: Source, module_digests: dict[str, str], intent: Intent) -> CrawlDb:
    config = source.config
    state_dir = Path(config.state_dir)
    db = CrawlDb(open_for_writing(state_dir), config.tasks, source.secrets)
    meta, today = db.meta, _outline(config, module_digests, db.masker)
    changed = _first_difference({"politeness": {}} | (meta.outline or today), today)
    has_pages = db.statuses.has_read_anything or meta.pass_number
    if changed is not None:
        # With no page done there is nothing that a change could be at odds with.
        if not has_pages:
            db.close()
            _remove_database(state_dir)
            return _open(source, module_digests, Intent())
        if meta.outline and meta.outline["dedup"] != today["dedup"]:
            raise source.origins.explain(
                ConfigError("changing this would store pages twice; undo it, or use --fresh", ("dedup",))
            )
        if not (intent.accept_changes or intent.reparse):
            raise source.origins.explain(ConfigError(_CHOICES, changed))
        meta.rules_changed, meta.review_skipped, meta.starts_loaded = True, True, False
    meta.keys_as_shown |= meta.outline is None
    meta.outline = today
    if changed is not None or not has_pages:
        meta.unfilled = {task.task_id: task.stored_fields for task in config.tasks}
    is_finished = meta.progress.state == "finished"
    resumes_reparse = meta.reparse and not is_finished and changed is None
    if has_pages and (not resumes_reparse if intent.reparse else intent.recrawl and is_finished):
        if intent.reparse and not db.sql.execute("SELECT 1 FROM bodies").fetchone():
            say("No pages were kept, so all are fetched again. Set fetch.cache to keep them for next time.")
        # A cache that a recrawl does not refresh would be older than the records.
        begin_pass(db, reparse=intent.reparse, keeps_bodies=intent.reparse or config.fetch.cache)
        return CrawlDb(db.sql, config.tasks, source.secrets)
    return db


def _empty(config: Config) -> None:
    state_dir = Path(config.state_dir)
    if not (state_dir / DATABASE_NAME).exists():
        return
    try:
        with reading(state_dir) as sql:
            own, all_rows = sql.execute("SELECT count(data), count(*) FROM records").fetchone()
        note = f"{own:,} records go with it"
        if all_rows > own:
            note += f"; the {counted(all_rows - own, 'record')} in {_outside_sinks(config)} will stay"
    except PdtbfError:
        note = "its records could not be counted"
    say(f"Emptying {state_dir}: {note}.")
    _remove_database(state_dir)


def _outside_sinks(config: Config) -> str:
    targets = sorted({task.storage.target for task in stored_outside(config)})
    names = ["MongoDB" if target == "mongodb" else f"the sink {target}" for target in targets]
    return " and ".join(names) or "another sink"


def _remove_database(state_dir: Path) -> None:
    # Only our own files, in case the folder is shared. SQLite discards a log that has outlived its database.
    try:
        for name in DATABASE_FILES:
            (state_dir / name).unlink(missing_ok=True)
    except OSError as error:
        raise unusable(state_dir / name, error) from error


def _outline(config: Config, module_digests: dict[str, str], masker: Masker) -> dict[str, Any]:
    """The parts of a config that shape its records, as JSON data with no secrets."""
    data = as_data(config)
    for task in data["tasks"]:
        for key in _FREE_TASK_KEYS:
            task.pop(key, None)
        storage = task.setdefault("storage", {})
        storage.pop("handler", None)
        for name, value in storage.get("options", {}).items():
            text = masker.mask_text(redact_uri(str(value)))
            storage["options"][name] = None if is_credential(name) else text
        if "uri" in storage:
            storage["uri"] = redact_uri(storage["uri"])
        task["start_urls"] = [_hide_secrets(entry, masker) for entry in task.get("start_urls", ())]
        task["sitemaps"] = [masker.mask_url(without_userinfo(url)) for url in task.get("sitemaps", ())]
        task["follow"] = [_hide_secrets(entry, masker) for entry in task.get("follow", ())]
        if "pipeline" in task:
            task["pipeline"] = [f"{entry} {module_digests.get(entry)}" for entry in task["pipeline"]]
        for action in task["render"].get("actions", ()) if isinstance(task.get("render"), dict) else ():
            if "with" in action:
                action["with"] = masker.mask_text(action["with"])
        for rule in task.get("parse", ()):
            if "module_name" in rule:
                rule["module_name"] = [rule["module_name"], module_digests.get(rule["module_name"])]
    scope, dedup = data.get("scope", {}), data.get("dedup", {})
    return {
        "tasks": data["tasks"],
        "scope": {key: value for key, value in scope.items() if key != "max_pages"},
        "politeness": {"nofollow": True} if config.politeness.nofollow else {},
        "dedup": {key: dedup[key] for key in ("fingerprint", "headers", "ignore_params") if key in dedup},
    }


def _first_difference(old: Any, new: Any, key: KeyPath = ()) -> KeyPath | None:
    if old == new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        name = next(name for name in {**new, **old} if old.get(name, ...) != new.get(name, ...))
        return _first_difference(old.get(name, ...), new.get(name, ...), (*key, name))
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and key[-1] != "module_name":
        position = next(n for n in range(len(old)) if old[n] != new[n])
        return _first_difference(old[position], new[position], (*key, position))
    return key


def _hide_secrets(entry: Any, masker: Masker) -> Any:
    if isinstance(entry, str):
        entry = {"url": entry}
    for key in _REQUEST_KEYS:
        if key in entry:
            entry[key] = masker.mask_text(msgspec.json.encode(entry[key]).decode())
    if "url" in entry:
        entry["url"] = masker.mask_url(without_userinfo(entry["url"]))
    return entry
