"""Applications and discovered candidates, each with all that a reviewer needs to know of it."""

import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, Table, select, true

from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.db.tables import decisions, source_intakes, trials
from pdtbf.catalog.publish.faults import Fault, current_faults
from pdtbf.catalog.review.configured import Twins
from pdtbf.catalog.review.records import Record
from pdtbf.catalog.review.trials import Trial, TrialState, trial_of
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import candidates, open_staging
from pdtbf.catalog.terms import ENABLED, TURNED_AWAY, Kind, Status

WAITING = (Status.PENDING_REVIEW, Status.NEEDS_RE_REVIEW)


class Decision(StrEnum):
    APPROVE = "approve"
    # Reads it for a preview, and decides nothing.
    TRY = "try"
    REJECT = "reject"
    UNDO = "undo"
    DISABLE = "disable"
    RE_REVIEW = "re-review"
    REDETECT = "redetect"


_APPROVABLE = (*WAITING, Status.DISABLED, Status.REJECTED, Status.MANUAL)
_ALLOWED_FROM = {
    Decision.APPROVE: _APPROVABLE,
    Decision.TRY: _APPROVABLE,
    Decision.REJECT: (*WAITING, Status.SUBMITTED, Status.MANUAL),
    Decision.UNDO: (*ENABLED, Status.QUEUED, Status.MANUAL),
    Decision.DISABLE: (*ENABLED, Status.QUEUED, Status.NEEDS_RE_REVIEW),
    Decision.RE_REVIEW: ENABLED,
    Decision.REDETECT: (*WAITING, *TURNED_AWAY, Status.MANUAL),
}


@dataclass(frozen=True, slots=True)
class Decided:
    decision: str
    # That it led to.
    status: Status
    reason: str
    crawl: bool
    ignore_robots: bool
    decided_at: datetime


@dataclass(frozen=True, slots=True)
class Entry:
    """An application has an id such as `12`, and a candidate one such as `c12`."""

    id: str
    status: Status
    kind: Kind | None
    url: str
    submitted_url: str | None
    name: str | None
    contact: str | None
    note: str
    # What the detector found. No decision changes it.
    detail: str
    created_at: datetime
    # Those that can be taken now, and those that were, oldest first.
    decisions: list[Decision]
    history: list[Decided]
    # How many were. A decision that gives this as `seen` is refused if there has been another since.
    revision: int
    # The terms of its latest approval, unless that was undone.
    crawl: bool
    ignore_robots: bool
    trial: Trial | None
    # Why it made the last publish roll back.
    fault: Fault | None
    # The one of the config's `sources` that is the same shop.
    also_configured: str | None

    @property
    def is_being_tried(self) -> bool:
        return self.trial is not None and self.trial.state == TrialState.WAITING

    @property
    def was_tried_last(self) -> bool:
        """Nothing has been decided since its trial."""
        return self.trial is not None and all(each.decided_at <= self.trial.updated_at for each in self.history)

    @property
    def is_in_the_queue(self) -> bool:
        return self.status in WAITING or self.is_being_tried


class Result(NamedTuple):
    """Of a decision."""

    entry: Entry
    decision: Decision
    needed_trial: bool
    is_repeat: bool

    @property
    def has_failed_its_trial(self) -> bool:
        return self.needed_trial and self.entry.trial is not None and self.entry.trial.state == TrialState.FAILED


def list_entries(database: Database, settings: Settings, statuses: Collection[Status]) -> list[Entry]:
    def rows(connection: Connection, table: Table, prefix: str) -> list[tuple[str, AnyRow]]:
        query = select(table).where(table.c.status.in_(statuses)).order_by(table.c.id)
        return [(f"{prefix}{row.id}", row) for row in connection.execute(query)]

    found = []
    if os.path.exists(settings.staging):
        with open_staging(settings.staging) as staging, staging.reading() as connection:
            found = rows(connection, candidates, "c")
    with database.reading() as connection:
        return _entries(connection, settings, [*rows(connection, source_intakes, ""), *found])


def entry_of(record: Record, settings: Settings) -> Entry:
    return _entries(record.connection, settings, [(record.review_id, record.row)])[0]


def _entries(connection: Connection, settings: Settings, rows: Sequence[tuple[str, AnyRow]]) -> list[Entry]:
    def by_source(table: Table) -> dict[str, list[AnyRow]]:
        wanted = table.c.review_id == rows[0][0] if len(rows) == 1 else true()
        grouped = defaultdict(list)
        for row in connection.execute(select(table).where(wanted).order_by(table.c.id)):
            grouped[row.review_id].append(row)
        return grouped

    decided, tried, twins = by_source(decisions), by_source(trials), Twins(connection, settings)
    faults = {each.review_id: each for each in current_faults(connection)}
    return [_entry(name, row, decided[name], tried[name], faults.get(name), twins) for name, row in rows]


def _entry(
    review_id: str, row: AnyRow, decided: list[AnyRow], tried: list[AnyRow], fault: Fault | None, twins: Twins
) -> Entry:
    submitted_url, kind = getattr(row, "submitted_url", None), Kind(row.kind) if row.kind else None
    is_possible = {
        # Only the detector can say what to read it as, and only an application goes to the detector.
        Decision.APPROVE: bool(kind),
        Decision.REDETECT: bool(submitted_url),
        # The intake worker's scan is the trial of an LDXP shop.
        Decision.TRY: kind not in (None, Kind.LDXP),
    }
    # A new staging file gives out the ids of the old one's candidates again.
    history = [
        Decided(each.decision, Status(each.status), each.reason, each.crawl, each.ignore_robots, each.decided_at)
        for each in decided
        if submitted_url or each.decided_at >= row.created_at
    ]
    terms = [each for each in history if each.decision in (Decision.APPROVE, Decision.UNDO, Decision.REDETECT)]
    return Entry(
        id=review_id,
        status=Status(row.status),
        kind=kind,
        url=row.url or submitted_url or "",
        submitted_url=submitted_url,
        name=row.name,
        contact=getattr(row, "contact", None),
        note=row.note,
        detail=row.detail,
        created_at=row.created_at,
        decisions=[each for each in Decision if row.status in _ALLOWED_FROM[each] and is_possible.get(each, True)],
        history=history,
        revision=len(history),
        crawl=kind == Kind.OTHER and bool(terms) and terms[-1].crawl,
        ignore_robots=getattr(row, "ignores_robots", False),
        trial=next((trial_of(each) for each in tried if submitted_url or each.url == row.url), None),
        fault=fault,
        also_configured=twins.of(kind, row.url) if kind else None,
    )
