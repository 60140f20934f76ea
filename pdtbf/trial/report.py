"""Gets the page, picks its task, and puts the report together."""

import contextlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from pdtbf.config import Source
from pdtbf.config.schema import Task
from pdtbf.config.suggest import suggest
from pdtbf.errors import UsageError
from pdtbf.fetch.redirects import after_redirect
from pdtbf.fetch.robots import Robots
from pdtbf.frontier.starts import start_batches
from pdtbf.parse import Rules
from pdtbf.parse.document import Document, RuleError
from pdtbf.parse.fields import is_empty
from pdtbf.parse.page import Page
from pdtbf.parse.refresh import refresh_target
from pdtbf.request import PLAIN
from pdtbf.trial.fetching import Visitor, read_file
from pdtbf.trial.links import LinkJudge
from pdtbf.trial.matches import match_lines
from pdtbf.trial.wording import as_json, listing
from pdtbf.urls import host_of
from pdtbf.wording import counted

# A file of start URLs may hold millions, and this is to answer at once.
_STARTS_READ = 20_000


def report_lines(
    source: Source, rules: Rules, url: str | None, file: Path | None, task_id: str | None, *, whole: bool
) -> Iterator[str]:
    """With `file`, nothing is fetched, and `url` is where the page came from: by default the first start URL."""
    config = source.config
    tasks = {task.task_id: task for task in config.tasks}
    if task_id is not None and task_id not in tasks:
        raise UsageError(f"--task: the config has no task {task_id!r}; {suggest(task_id, tasks)}")
    starts = [link for link in islice(chain.from_iterable(start_batches(config, rules)), _STARTS_READ) if not link.skip]
    hosts = {host_of(link.url) for link in starts}
    start = next((link for link in starts if link.url == url and task_id in (None, link.task)), None)
    url = url or next((link.url for link in starts), None)
    if url is None:
        raise UsageError("The config has no usable start URL. Say where the page came from with --url.")
    robots: dict[str, Robots | None] = {}
    task_id = start.task if start else task_id

    def task_for(document: Document) -> Task:
        return tasks[task_id] if task_id else max(config.tasks, key=lambda each: _fit(rules, each, document))

    if file is not None:
        document = read_file(file, url, config)
        task = task_for(document)
    else:
        with contextlib.closing(Visitor(source, url, hosts)) as visitor:
            document = visitor.open(url, (start and start.options) or PLAIN)
            while target := refresh_target(Page(document)):
                document = visitor.open(target, after_redirect(document.url, document.options, 303, target))
            task = task_for(document)
            if task.render:
                document = visitor.draw(document, task.task_id)
            robots = visitor.robots
    if start is not None:
        hosts.add(host_of(document.url))
    yield f"Page: {document.url} ({document.content_type or 'no Content-Type'}, {counted(len(document.body), 'byte')})"
    is_guess = task_id is None and len(tasks) > 1
    yield f"Task: {task.task_id}" + (" (its rules fit best; --task chooses another)" if is_guess else "")
    yield ""
    yield from match_lines(config, task, source.folder, document)
    found = rules.extract(task.task_id, document)
    yield ""
    if found.refresh:
        yield f"The page redirects to {found.refresh}, so it gives nothing itself."
    lacking = found.counts.get("missing_required")
    yield f"Records: {len(found.records):,}" + (
        f" ({lacking:,} dropped for lack of a required field)" if lacking else ""
    )
    yield from listing([as_json(record) for record in found.records], 2, whole=whole)
    yield ""
    yield from LinkJudge(config, hosts, robots).lines(found, whole=whole)


def _fit(rules: Rules, task: Task, document: Document) -> tuple[float, int]:
    """The share of its records' fields that have a value; of equals, the task with more fields.

    The page is not drawn yet, so if nothing fits, a task with `render` is the best guess.
    """
    try:
        records = rules.extract(task.task_id, document).records
    except RuleError:
        return 0, 0
    filled = [not is_empty(value) for record in records for value in record.values()]
    return (sum(filled) / len(filled), len(records[0])) if any(filled) else (0, int(bool(task.render)))
