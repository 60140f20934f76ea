"""Applications and discovered candidates, and the decisions on them."""

import contextlib
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Table, select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import source_intakes
from pdtbf.catalog.mail.outbox import tell_applicant
from pdtbf.catalog.platforms import source_key
from pdtbf.catalog.refusals import Conflict, NotFound
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import candidates, open_staging
from pdtbf.catalog.terms import ENABLED, TURNED_AWAY, Kind, Status
from pdtbf.catalog.text import one_line

MAX_REASON_CHARS = 2000
WAITING = (Status.PENDING_REVIEW, Status.NEEDS_RE_REVIEW)
_ID = re.compile(r"(c?)([0-9]{1,18})")


class Decision(StrEnum):
    APPROVE = "approve"
    REJECT = "reject"
    DISABLE = "disable"
    RE_REVIEW = "re-review"
    REDETECT = "redetect"


_ALLOWED_FROM = {
    Decision.APPROVE: (*WAITING, Status.DISABLED, Status.REJECTED),
    Decision.REJECT: (*WAITING, Status.SUBMITTED, Status.MANUAL),
    Decision.DISABLE: (*ENABLED, Status.QUEUED, Status.NEEDS_RE_REVIEW),
    Decision.RE_REVIEW: ENABLED,
    Decision.REDETECT: (*WAITING, *TURNED_AWAY, Status.MANUAL),
}
_LEADS_TO = {
    Decision.REJECT: Status.REJECTED,
    Decision.DISABLE: Status.DISABLED,
    Decision.RE_REVIEW: Status.NEEDS_RE_REVIEW,
    Decision.REDETECT: Status.SUBMITTED,
}
_APPROVAL_LEADS_TO = {Kind.LDXP: Status.QUEUED, Kind.OTHER: Status.MANUAL}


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
    detail: str
    created_at: datetime
    decisions: list[Decision]


def list_entries(database: Database, settings: Settings, statuses: Collection[Status]) -> list[Entry]:
    entries = []
    for prefix in ("", "c") if os.path.exists(settings.staging) else ("",):
        with _store(database, settings, prefix) as (store, table), store.reading() as connection:
            rows = connection.execute(select(table).where(table.c.status.in_(statuses)).order_by(table.c.id))
            entries += [_entry(prefix, row) for row in rows]
    return entries


def decide(database: Database, settings: Settings, entry_id: str, decision: Decision, reason: str = "") -> Entry:
    unknown = NotFound(f"There is no source {entry_id[:40]!r} to review. `pdtbf catalog review --all` lists their ids.")
    if (match := _ID.fullmatch(entry_id)) is None:
        raise unknown
    prefix, reason = match[1], one_line(reason, MAX_REASON_CHARS)
    taken = list_entries(database, settings, (*ENABLED, Status.QUEUED)) if decision == Decision.APPROVE else []
    with _store(database, settings, prefix) as (store, table), store.writing(Lock.INTAKES) as connection:
        is_it = table.c.id == int(match[2])
        # For update, because the publisher may be promoting it under a lock of its own.
        if (row := connection.execute(select(table).where(is_it).with_for_update()).first()) is None:
            raise unknown
        allowed = _entry(prefix, row).decisions
        if decision not in allowed:
            choices = f"You can {' or '.join(allowed)} it" if allowed else "There is nothing to decide"
            raise Conflict(f"Cannot {decision} {entry_id}: it is {row.status}. {choices}.")
        for other in taken:
            if other.kind and source_key(other.kind, other.url) == row.source_key:
                raise Conflict(
                    f"Cannot approve {entry_id}: it is the same shop as {other.id}, which is {other.status}."
                )
        status = _LEADS_TO.get(decision) or _APPROVAL_LEADS_TO.get(row.kind, Status.APPROVED)
        change = table.update().where(is_it).values(status=status, detail=reason or row.detail, updated_at=clock.now())
        if table is source_intakes:
            change = change.values(lease=None, attempts=0, due_at=clock.now())
            if decision == Decision.REDETECT:
                change = change.values(kind=None, url=None, source_key=None)
            # What is rejected before detection is junk, and its contact may be anyone's.
            if status in (Status.REJECTED, Status.MANUAL) and row.status != Status.SUBMITTED:
                tell_applicant(connection, settings.site, row, status, reason)
        return _entry(prefix, connection.execute(change.returning(table)).one())


@contextlib.contextmanager
def _store(database: Database, settings: Settings, prefix: str) -> Iterator[tuple[Database, Table]]:
    if prefix:
        with open_staging(settings.staging) as staging:
            yield staging, candidates
    else:
        yield database, source_intakes


def _entry(prefix: str, row: AnyRow) -> Entry:
    submitted_url, kind = getattr(row, "submitted_url", None), row.kind and Kind(row.kind)
    # Only an application goes to the detector, and only the detector can say what to read it as.
    is_possible = {Decision.APPROVE: bool(kind), Decision.REDETECT: not prefix}
    decisions = [each for each in Decision if row.status in _ALLOWED_FROM[each] and is_possible.get(each, True)]
    return Entry(
        id=f"{prefix}{row.id}",
        status=Status(row.status),
        kind=kind,
        url=row.url or submitted_url or "",
        submitted_url=submitted_url,
        name=row.name,
        contact=getattr(row, "contact", None),
        note=row.note,
        detail=row.detail,
        created_at=row.created_at,
        decisions=decisions,
    )
