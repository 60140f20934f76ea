"""Serves plain clients, which fetch and parse by themselves: only with what they can finish, and robots.txt allows."""

import contextlib
import time
from functools import partial
from typing import Any, NamedTuple

import msgspec

from pdtbf.base.reasons import Reason
from pdtbf.base.request import PLAIN
from pdtbf.base.secrets import Secrets, is_credential, redact_uri
from pdtbf.base.urls import normalize
from pdtbf.config import Source
from pdtbf.config.patterns import PatternTimeout
from pdtbf.config.schema import Auth, FieldRule, Task
from pdtbf.coordinator.clients import Client
from pdtbf.coordinator.storage import Runner
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.fetch.blocking import BlockingClient
from pdtbf.frontier import Claimed, Frontier, Grant, Holder
from pdtbf.parse.page import RuleError
from pdtbf.pipeline.compiled_config import CompiledConfig
from pdtbf.pipeline.processor import Batch, PageProcessor
from pdtbf.pipeline.sieve import AcknowledgedCache
from pdtbf.protocol.messages import NOT_STORED, UNKNOWN_TASK, Refusal
from pdtbf.protocol.server import Connection
from pdtbf.protocol.untrusted import UploadedPage
from pdtbf.protocol.work import Item, Lease, Outcome, PageReport, Release
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.url_status import QUEUED

BATCH_URLS = 20
# An empty reply may send a client away for minutes, so a request waits a little for work that is near.
_WAIT_S = 2.0
_WAIT_FOR_ROBOTS_S = 8.0
_MAX_ROBOTS_FETCHES = 16


def _is_plain(task: Task, source: Source) -> bool:
    config = source.config
    if task.render or task.pipeline or task.accept_statuses:
        return False
    if config.politeness.nofollow or config.scope.canonical or config.fetch.referer:
        return False
    # A plain client sends no page to archive, and does not know structured or automatic rules.
    if config.fetch.warc or any(rule.type == "structured" or rule.is_automatic for rule in task.parse):
        return False
    if source.url_secrets or config.login or config.auth != Auth() or any(map(is_credential, config.fetch.headers)):
        return False
    if any(rule.content == "*" for rule in task.parse) or not all(map(_is_basic, task.long_fields.values())):
        return False
    return all(rule.type != "module" for rule in task.parse) and all(entry.field for entry in task.follow)


def _is_basic(spec: FieldRule) -> bool:
    """Whether it has only what the protocol asks a client to know."""
    is_new = spec.css or spec.xpath or spec.content or spec.is_of_the_reply or spec.join is not None
    return not is_new and spec.as_ in (None, "text", "price", "int", "float", "url", "html")


class _Ask(NamedTuple):
    connection: Connection
    client: Client
    task_id: str | None
    since: float


class PlainClients:
    def __init__(
        self, source: Source, compiled: CompiledConfig, db: CrawlDb, frontier: Frontier, runner: Runner
    ) -> None:
        self._config = config = source.config
        self._rules = compiled.for_crawl(db.meta.keys_as_shown).rules
        self._db = db
        self._frontier = frontier
        self._runner = runner
        self._processor = PageProcessor(compiled, AcknowledgedCache())
        self._fingerprints = Fingerprinter(config.dedup)
        self._names = {task.task_id: task.task_name or task.task_id for task in config.tasks}
        self._plain = [task.task_id for task in config.tasks if _is_plain(task, source)]
        self._asks: list[_Ask] = []
        # The master fetches robots.txt for them.
        self._robots_fetcher = Holder()

    def ask(self, connection: Connection, client: Client, task_id: str | None, now: float) -> None:
        self._asks.append(_Ask(connection, client, task_id, now))

    def hand_out(self, status: str, now: float, *, is_open: bool) -> None:
        """Answers every request that has work or has waited long enough."""
        asks, self._asks = self._asks, []
        for ask in asks:
            if ask.connection.is_closed:
                continue
            lease = self._lease(ask, now) if is_open else None
            if lease is None and is_open and self._may_wait(ask, now):
                self._asks.append(ask)
                continue
            task_id = lease.task if lease else ask.task_id
            items = [{"url": item.url} for item in lease.items] if lease else []
            reply = {"server_status": status, "task_name": self._names.get(task_id or ""), "task_id": task_id}
            ask.connection.send(reply | {"items": items, "task_nums": len(items)})

    def left_for_workers(self) -> str | None:
        """Names the work that is ready, if none of it is theirs and they hold no other."""
        kinds = self._frontier.ready_kinds
        if not kinds or not kinds.isdisjoint(self._plain) or self._frontier.activity().slots:
            return None
        if tasks := sorted(kinds.intersection(self._names)):
            return f"task {tasks[0]}, given its rules or the crawl's settings"
        cached = "the cached pages of a reparse, " if self._db.meta.reparse else ""
        return f"{cached}sitemaps, or requests other than a bare GET"

    def forget(self, client: Client) -> None:
        for ask in self._asks:
            if ask.client is client:
                ask.connection.close()

    def expire(self, grant: Grant, now: float) -> Claimed:
        """Counts as an attempt, or a client that never reports a dead link would keep the crawl from ending."""
        detail = "a client held it until its lease ended, and uploaded nothing"
        pages = [PageReport(each, Outcome.RETRY, reason=Reason.LEASE_EXPIRED, detail=detail) for each in grant.rows]
        return self._frontier.claim(grant.holder, [Release(lease=grant.id, answered=1)], pages, now)

    def claim(
        self, client: Client, task_id: str | None, pages: list[UploadedPage], now: float
    ) -> tuple[Claimed, list[str]]:
        """What one of our own workers would have uploaded, and the URLs that are not the crawl's to store."""
        if task_id is None or task_id not in self._plain:
            known = ", ".join(self._plain) or "none"
            raise Refusal(UNKNOWN_TASK, f"task_id must be a task that plain clients can do ({known}), not {task_id!r}")
        db = self._db
        leased = {
            row.url: row.id for grant in client.grants.values() for row in grant.rows.values() if row.task == task_id
        }
        wanted: dict[int, UploadedPage] = {}
        unknown = []
        for page in pages:
            url_id = leased.get(page.url)
            if url_id is None and (url := normalize(page.url)) is not None:
                url_id = db.index.find(self._fingerprints.of(task_id, url))
            if url_id is None:
                unknown.append(page.url)
            elif db.statuses.by_id[url_id] == QUEUED:
                wanted[url_id] = _merged(wanted[url_id], page) if url_id in wanted else page
            elif page.records and db.statuses.name_of(url_id).startswith(("failed", "skipped")):
                unknown.append(page.url)
        if any(map(self._frontier.is_claimed, wanted)):
            raise Refusal(NOT_STORED, "an earlier upload of these pages is still being stored; upload again")
        # Nothing is claimed until every page has been read, so that a bad one leaves no URL stranded.
        batch = Batch()
        reports = [self._read(db.row(url_id), page, batch) for url_id, page in wanted.items()]
        db.counts.update(batch.counts)
        db.note_filled(batch.filled)
        return self._frontier.claim(None, [], reports, now), unknown

    def _may_wait(self, ask: _Ask, now: float) -> bool:
        # What it holds itself cannot turn into work while it waits here.
        others = self._db.statuses.counts[QUEUED] - sum(len(each.rows) for each in ask.client.grants.values())
        return others > 0 and now - ask.since < (_WAIT_FOR_ROBOTS_S if self._robots_fetcher.slots else _WAIT_S)

    def _lease(self, ask: _Ask, now: float) -> Lease | None:
        tasks, fetcher = [each for each in self._plain if ask.task_id in (None, each)], self._robots_fetcher
        while fetcher.slots < _MAX_ROBOTS_FETCHES:
            lease = self._frontier.lease_batch(ask.client, fetcher, tasks, BATCH_URLS, now)
            if lease is None or lease.items:
                return lease
            self._runner.in_thread(partial(self._fetch_robots, lease), self._on_robots)
        return None

    def _fetch_robots(self, lease: Lease) -> Release:
        with contextlib.closing(BlockingClient(self._config, lease.cookies)) as client:
            return Release(lease=lease.id, robots=client.read_robots(lease.origin, named=lease.named))

    def _on_robots(self, release: Release, now: float) -> None:
        self._frontier.claim(self._robots_fetcher, [release], [], now)

    def _read(self, row: Row, uploaded: UploadedPage, batch: Batch) -> PageReport:
        status = uploaded.status
        if status is not None and not 200 <= status < 300:
            outcome = Outcome.RETRY if status in self._config.fetch.retry_statuses else Outcome.FAILED
            return PageReport(
                row.id, outcome, reason=f"http_{status}", detail=f"the site answered with status {status}"
            )
        if uploaded.error is not None:
            return PageReport(row.id, Outcome.RETRY, reason=Reason.CLIENT_ERROR, detail=_storable(uploaded.error))
        try:
            found = self._rules.follow_records(row.task, row.url, row.options or PLAIN, uploaded.records)
        except (RuleError, PatternTimeout) as error:
            return PageReport(row.id, Outcome.FAILED, reason=Reason.RULE_ERROR, detail=_storable(str(error)))
        item = Item(row.id, row.url, row.fingerprint, row.depth, row.options)
        return self._processor.process_extracted(row.task, item, found, time.time(), batch)


def _merged(first: UploadedPage, second: UploadedPage) -> UploadedPage:
    """One URL twice in an upload, as from a client that sends an entry for each record or for each attempt."""
    if first.has_failed or second.has_failed:
        return second if first.has_failed else first
    if second.records != first.records:
        first.records += second.records
    return first


def _storable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()


def task_setting(task: Task, secrets: Secrets, *, trusted: bool) -> dict[str, Any]:
    follow = msgspec.to_builtins(task.follow)
    for entry in follow:
        for key in ("headers", "json", "form"):
            if key == "headers" or secrets.are_in(str(entry.get(key, ""))):
                entry.pop(key, None)
        if "url" in entry:
            entry["url"] = secrets.hide(redact_uri(entry["url"]))
    storage = msgspec.structs.asdict(task.storage)
    del storage["options"]
    storage["uri"] = redact_uri(task.storage.uri) if trusted and task.storage.target == "mongodb" else None
    return {
        "task_id": task.task_id,
        "task_name": task.task_name or task.task_id,
        "parse": [{"priority": rule.priority} | msgspec.to_builtins(rule) for rule in task.parse],
        "follow": follow,
        "storage": {key: value for key, value in storage.items() if value is not None},
    }
