"""`pdtbf try`: one page through a task's rules, with nothing stored."""

import contextlib
import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click

from pdtbf.base.errors import OutOfTime, UsageError
from pdtbf.base.log import keep_secret
from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN
from pdtbf.base.urls import host_of, normalize, route_of
from pdtbf.base.wording import counted, suggest
from pdtbf.cli.flags import Flags, draft_of, page_options
from pdtbf.cli.options import set_option, show
from pdtbf.cli.trial.fetching import Trial, failure, read_file
from pdtbf.cli.trial.report import as_json, link_lines, listing, match_lines
from pdtbf.config import Source, load_config
from pdtbf.config.schema import Config, Task
from pdtbf.config.scope import CrawlScope
from pdtbf.coordinator.starts import start_batches
from pdtbf.fetch.site import Sites
from pdtbf.launch import compile_config
from pdtbf.parse import Rules
from pdtbf.parse.fields import is_empty
from pdtbf.parse.page import Document, Extraction, Record, RuleError
from pdtbf.pipeline.watchdog import Scoreboard, Watchdog

# Where a saved page is taken to come from when nothing says. The name is reserved, and nothing is fetched.
_NOWHERE = "https://page.invalid/"
# A file of start URLs may hold millions, and this is to answer at once.
_STARTS_READ = 20_000
_SHOWN_CHARS = 300


@click.command("try")
@click.argument("page", metavar="URL_OR_FILE")
@click.option("--config", type=click.Path(path_type=Path), metavar="CONFIG", help="[default: config.yaml, if there]")
@click.option("--task", metavar="ID", help="The task whose rules to run.  [default: the one that fits best]")
@click.option("--url", "base", metavar="BASE", help="The URL that a file came from.")
@page_options
@click.option("--all", "whole", is_flag=True, help="List every record and link, not the first ten.")
@set_option
def try_page(
    page: str,
    config: Path | None,
    task: str | None,
    base: str | None,
    whole: bool,
    overrides: tuple[str, ...],
    **flags: Any,
) -> None:
    """Show what the rules make of one page: matches, records, and links kept and dropped."""
    file = Path(page) if _is_file(page) else None
    if base is not None and file is None:
        raise UsageError("--url says where a saved file came from. With a URL to fetch, leave it out.")
    has_flags = any(flags.values())
    if has_flags and (config or overrides):
        raise UsageError("--config and --set do not go with flags such as --field. Give a config, or the flags.")
    written = page if file is None else base
    source = draft_of(Flags(urls=[written or _NOWHERE], **flags)).load()
    keep_secret(source.url_secrets)
    url = normalize(str(source.config.tasks[0].start_urls[0])) if written else None
    if not has_flags and (config or overrides or task or os.path.exists("config.yaml")):
        source = load_config(config or Path("config.yaml"), overrides)
        keep_secret(source.url_secrets)
    if url and written and any(each.has_routes for each in source.config.tasks if task in (None, each.task_id)):
        url += route_of(written)
    show(_report_lines(source, compile_config(source).rules, url, file, task, whole=whole))


def _is_file(page: str) -> bool:
    """A mistyped `page.html` is a missing file, not a site to look up."""
    if "://" in page:
        return False
    is_lone_name = "/" not in page and page.lower().endswith((".html", ".htm", ".xml", ".json", ".txt"))
    return (
        os.path.exists(page) or is_lone_name or page.startswith(("/", ".")) or not {".", ":"} & set(page.split("/")[0])
    )


def _report_lines(
    source: Source, rules: Rules, url: str | None, file: Path | None, task_id: str | None, *, whole: bool
) -> Iterator[str]:
    """With `file`, nothing is fetched, and `url` is where the page came from: by default the first start URL."""
    config = source.config
    tasks = {task.task_id: task for task in config.tasks}
    if task_id is not None and task_id not in tasks:
        raise UsageError(f"--task: the config has no task {task_id!r}; {suggest(task_id, tasks)}")
    starts = [link for link in islice(chain.from_iterable(start_batches(config, rules)), _STARTS_READ) if not link.skip]
    scope = CrawlScope(config, {host_of(link.url): True for link in starts})
    start = next((link for link in starts if link.url == url and task_id in (None, link.task)), None)
    url = url or next((link.url for link in starts), None)
    if url is None:
        raise UsageError("The config has no usable start URL. Say where the page came from with --url.")
    robots: dict[str, bytes | None] = {}
    task_id = start.task if start else task_id

    def task_for(document: Document) -> Task:
        return tasks[task_id] if task_id else max(config.tasks, key=lambda each: _fit(config, rules, each, document))

    if file is not None:
        document = read_file(file, url, config)
        task = task_for(document)
    else:
        trial = Trial(source, scope, url, [tasks[task_id]] if task_id else config.tasks, is_start=start is not None)
        with contextlib.closing(trial.client):
            visit = trial.open(url, (start and start.options) or PLAIN)
            task = task_for(visit.document)
            if visit.reply.status < 300 and not rules.can_read(task.task_id, visit.document):
                raise failure(visit.url, Reason.UNUSABLE_TYPE)
            document = trial.read(visit, task).document
        robots = {origin: state.rules for origin, state in trial.client.robots.items()}
    yield f"Page: {document.url} ({document.content_type or 'no Content-Type'}, {counted(len(document.body), 'byte')})"
    is_guess = task_id is None and len(tasks) > 1
    yield f"Task: {task.task_id}" + (" (its rules fit best; --task chooses another)" if is_guess else "")
    yield ""
    found = _extract(config, rules, task, document)
    yield from match_lines(config, task, source.folder, document)
    if found.unreadable:
        yield f"A crawl would retry this reply, and then fail it as {Reason.UNREADABLE}: {found.unreadable}."
    yield ""
    if found.refresh:
        yield f"The page redirects to {found.refresh}, so it gives nothing itself."
    if found.canonical:
        yield f"The page names {found.canonical} as canonical. If that is in scope, a crawl stores it instead."
    if found.counts.get("noindex"):
        yield "The page says noindex, so politeness.nofollow keeps its records out."
    if dropped := found.counts.get("dropped_by_pipeline"):
        yield f"The pipeline dropped {counted(dropped, 'record')}."
    lacking = found.counts.get("missing_required")
    yield f"Records: {len(found.records):,}" + (
        f" ({lacking:,} dropped for lack of a required field)" if lacking else ""
    )
    is_cut = not whole and any(rule.is_automatic for rule in task.parse)
    yield from listing([as_json(_cut(record) if is_cut else record) for record in found.records], 2, whole=whole)
    yield ""
    yield from link_lines(found, Sites(config), scope, robots, whole=whole)


def _cut(record: Record) -> Record:
    """An article would scroll all else off the screen."""
    return record | {
        name: f"{value[:_SHOWN_CHARS]}... ({len(value):,} characters; --all shows them)"
        for name, value in record.items()
        if isinstance(value, str) and len(value) > 2 * _SHOWN_CHARS
    }


def _extract(config: Config, rules: Rules, task: Task, document: Document) -> Extraction:
    with contextlib.closing(Watchdog(config, Scoreboard())) as watchdog:
        try:
            watchdog.begin(0, task.task_id, 0)
            return rules.extract(task.task_id, document)
        except OutOfTime as error:
            raise failure(document.url, Reason.RULE_TIMEOUT, watchdog.explain(error)) from None


def _fit(config: Config, rules: Rules, task: Task, document: Document) -> tuple[float, int, int]:
    """The share of its fields that are filled; then their number, or `render` (nothing is drawn yet); then links."""
    try:
        found = _extract(config, rules, task, document)
    except RuleError:
        return 0, 0, 0
    filled, links = [not is_empty(value) for record in found.records for value in record.values()], len(found.links)
    return (sum(filled) / len(filled), len(found.records[0]), links) if any(filled) else (0, bool(task.render), links)
