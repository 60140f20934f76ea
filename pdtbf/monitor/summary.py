"""A crawl's figures as text: the closing summary, and `pdtbf status`."""

import contextlib
import os
import shlex
from pathlib import Path

from pdtbf.base.audience import for_flags
from pdtbf.base.reasons import Reason
from pdtbf.base.secrets import redact_uri
from pdtbf.base.wording import counted
from pdtbf.config import Source
from pdtbf.config.schema import Task
from pdtbf.monitor.exit_status import SHOWN_FAILURES
from pdtbf.state.meta import Progress
from pdtbf.state.schema import DATABASE_NAME, JOB_CONFIG

# In the state folder of a `pdtbf crawl`: the command that resumes it.
JOB_COMMAND = "crawl.command"
_NEGLIGIBLE_URLS = 0.01
_COUNT_WORDS = {
    "retries": "retries",
    "unchanged": "pages unchanged (304)",
    "not_http": "links that are not http(s)",
    "missing_required": "records dropped for a missing required field",
    "noindex": "pages not stored as they say noindex",
    "aliases": "pages that name another as canonical",
    "dropped_by_pipeline": "records dropped by a pipeline",
    "guest_pages": "pages that offer a login",
    "missing_key": "records that lack their key",
    "repaired": "records repaired to be storable",
    "too_large": "records dropped as too large for MongoDB",
    "refused_by_database": "records refused by the database",
}


def short_path(path: Path | str) -> str:
    relative = os.path.relpath(path)
    return str(path) if relative.startswith("..") else relative


def is_job(source: Source) -> bool:
    """Whether `pdtbf crawl` wrote this config, whose user therefore knows flags and not keys."""
    return source.path is not None and source.path.name == JOB_CONFIG and source.folder == Path(source.config.state_dir)


def command(verb: str, source: Source) -> str:
    """The command line that applies `verb` to this config."""
    if verb == "run" and is_job(source):
        # `pdtbf run` would write no output file, and would lack the secrets of the command line.
        with contextlib.suppress(OSError):
            return (source.folder / JOB_COMMAND).read_text(encoding="utf-8", errors="surrogateescape")
    path = short_path(source.path) if source.path else "config.yaml"
    return f"pdtbf {verb}" if path == "config.yaml" else f"pdtbf {verb} {_quoted(path)}"


def _quoted(path: str) -> str:
    if path.isprintable():
        return shlex.quote(path)
    # Bytes that are not UTF-8 cannot be shown, but bash and zsh can spell them.
    return "$'" + os.fsencode(path).decode("latin-1").encode("unicode_escape").decode().replace("'", "\\'") + "'"


def for_its_user(text: str, source: Source) -> str:
    return for_flags(text) if is_job(source) else text


def is_not_kept(progress: Progress, source: Source) -> bool:
    """Whether it is a `pdtbf crawl` whose summary tells all that its folder holds, so that the folder is not kept."""
    pages = progress.pages
    has_more = pages.done or pages.queued or progress.records or pages.failed + pages.skipped > SHOWN_FAILURES
    return is_job(source) and progress.state == "finished" and not has_more


def verdict(progress: Progress) -> str:
    return "Finished with gaps" if progress.gaps else "Finished"


def summary_lines(progress: Progress, source: Source) -> list[str]:
    pages, config = progress.pages, source.config
    rows = [("Pages", f"{pages.done:,} done, {pages.failed:,} failed, {pages.queued:,} queued")]
    if progress.failed:
        rows.append(("Failed", _tally(progress.failed)))
    is_link_check = command("run", source).startswith("pdtbf check-links ")
    # A link check skips images and other sites' links by design, and says itself which links it could not judge.
    if progress.skipped and not is_link_check:
        rows.append(("Skipped", _tally(progress.skipped)))
    if count := progress.skipped.get(Reason.OTHER_CARRY):
        rows.append(("Carry", f"{counted(count, 'link')} lost carried fields, as an earlier link had others"))
    counts = dict(progress.counts)
    files, kept = counts.pop("files", 0), counts.pop("files_kept", 0)
    if counts:
        rows.append(("Also", _tally({_COUNT_WORDS.get(name, name): n for name, n in counts.items()})))
    if progress.expected_lost >= _NEGLIGIBLE_URLS:
        loss = f"about {progress.expected_lost:,.2f} new URLs were taken for known by the filter"
        rows.append(("Missed", f"{loss}; to miss none, set dedup.exact: true and run with --fresh"))
    gaps = [("Gap", for_its_user(gap.message, source)) for gap in progress.gaps]
    # The records of a link check are its own business, and its failures are its result.
    if is_not_kept(progress, source) or is_link_check:
        return _aligned(rows + gaps)
    places: dict[str, dict[str, int]] = {}
    for task in config.tasks:
        if (task.parse or task.task_id in progress.records_by_task) and task.storage.target != "none":
            count = progress.records_by_task.get(task.task_id, 0)
            places.setdefault(_place(task, config.state_dir), {})[task.task_id] = count
    for place, counts in places.items():
        parts = f" ({_tally(counts)})" if len(config.tasks) > 1 else ""
        rows.append(("Records", f"{sum(counts.values()):,} in {place}{parts}"))
    if files or kept:
        already = f", of which {kept:,} {'was' if kept == 1 else 'were'} there already" if kept else ""
        rows.append(("Files", f"{files + kept:,} in {short_path(config.files_dir)}{already}"))
    rows += gaps
    if any(gap.kind in ("empty_task", "empty_fields", "rules_failed", "unreadable_pages") for gap in progress.gaps):
        trial = command("try URL --config", source).removesuffix(" --config")
        rows.append(("Try", f"`{trial}` shows what the rules make of one page"))
    if progress.records:
        rows.append(("Export", f"{command('export', source)} -o records.csv"))
    if pages.failed:
        rows.append(("Failures", f"{command('failed', source)} lists them; {command('retry', source)} requeues them"))
    return _aligned(rows)


def _aligned(rows: list[tuple[str, str]]) -> list[str]:
    return [f"  {label:<8} {text}" for label, text in rows]


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _place(task: Task, state_dir: str) -> str:
    storage = task.storage
    if storage.target == "mongodb":
        return f"MongoDB {storage.db}.{storage.table} at {redact_uri(storage.uri)}"
    if storage.is_plugin:
        return f"the sink {storage.target}"
    return short_path(Path(state_dir) / DATABASE_NAME)
