"""Trials: a source is read once as the publisher would read it, before it may hold up a publish.

The server never contacts a shop, so it only asks for a trial. The detector runs it, or else the next publish does.
An approval whose trial fails is withdrawn.
"""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec
from sqlalchemy import Connection, select

from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import trials
from pdtbf.catalog.mail.outbox import tell_operator
from pdtbf.catalog.platforms import source_key
from pdtbf.catalog.publish.readings import Reading
from pdtbf.catalog.refusals import Conflict, NotFound
from pdtbf.catalog.review.previews import GRACE_S, Preview, TrialClaim, TrialResult, preview_of_error, preview_of_scan
from pdtbf.catalog.review.records import Record, locked
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import ENABLED, Kind, Outcome, Status
from pdtbf.catalog.text import storable

MAX_ATTEMPTS = 3
# A preview that the operator has just looked at need not be read again when they approve.
GOOD_FOR = timedelta(hours=1)
# In the list of decisions, where it stands among those that people took.
WITHDRAWN = "trial failed"
_OWN_SITE_APIS = (Kind.DUJIAO_NEXT, Kind.WOOCOMMERCE)


class TrialState(StrEnum):
    WAITING = "waiting"
    PASSED = "passed"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Trial:
    state: TrialState
    ignore_robots: bool
    updated_at: datetime
    preview: Preview | None


def trial_of(row: AnyRow) -> Trial:
    preview = Preview.model_validate_json(row.result) if row.result else None
    return Trial(TrialState(row.state), row.ignore_robots, row.updated_at, preview)


def recent_pass(trial: Trial | None, ignore_robots: bool) -> Preview | None:
    if trial and trial.state == TrialState.PASSED and trial.ignore_robots == ignore_robots:
        return trial.preview if trial.updated_at > clock.now() - GOOD_FOR else None
    return None


def begin(record: Record, ignore_robots: bool) -> None:
    """In place of any earlier one, whose late result is then refused."""
    forget(record)
    now, row = clock.now(), record.row
    asked = {"review_id": record.review_id, "kind": row.kind, "url": row.url, "ignore_robots": ignore_robots}
    record.connection.execute(
        trials.insert().values(**asked, state=TrialState.WAITING, attempts=0, due_at=now, updated_at=now)
    )


def forget(record: Record) -> None:
    record.connection.execute(trials.delete().where(trials.c.review_id == record.review_id))


def finish(record: Record, settings: Settings, preview: Preview) -> None:
    state = TrialState.PASSED if preview.read_as else TrialState.FAILED
    values = {"state": state, "result": preview.model_dump_json(), "lease": None, "updated_at": clock.now()}
    record.connection.execute(trials.update().where(trials.c.review_id == record.review_id).values(values))
    if record.row.status not in ENABLED:
        return
    if preview.read_as:
        take_kind(record, preview)
    else:
        record.decide(WITHDRAWN, Status.NEEDS_RE_REVIEW, preview.detail)
        text = f"Source {record.review_id}, at {host_of(record.row.url)}, failed its trial, and so is not approved."
        tell_operator(record.connection, settings.site, "A shop needs another review", text)


def take_kind(record: Record, preview: Preview) -> None:
    """The owner's consent may uncover an API. Then an outage of that API must not be taken for a shop to crawl."""
    if record.row.kind == Kind.OTHER and (kind := preview.read_as) and kind in _OWN_SITE_APIS:
        url = f"{origin_of(record.row.url)}/"
        record.update(kind=kind, url=url, source_key=source_key(kind, url))


def claim(database: Database, settings: Settings) -> TrialClaim | None:
    t, now = trials.c, clock.now()
    oldest = select(trials).where(t.state == TrialState.WAITING, t.due_at <= now).order_by(t.due_at, t.id).limit(1)
    with database.writing(Lock.INTAKES) as connection:
        while row := connection.execute(oldest).first():
            if row.attempts < MAX_ATTEMPTS:
                lease = secrets.token_urlsafe()
                due_at = now + timedelta(seconds=settings.fetch.source_timeout_s + 2 * GRACE_S)
                lent = {"lease": lease, "due_at": due_at, "attempts": row.attempts + 1}
                connection.execute(trials.update().where(t.id == row.id).values(lent))
                shared = msgspec.to_builtins({"fetch": settings.fetch, "products": settings.products})
                return TrialClaim.model_validate(row._asdict() | {"lease": lease, "settings": shared})
            # An address that kills its reader must not do so for ever.
            silence = Preview(outcome=Outcome.FAILED, detail=f"{MAX_ATTEMPTS} attempts ended with no result.")
            _finish_if_waiting(connection, settings, row, silence)
    return None


def report(database: Database, settings: Settings, trial_id: int, result: TrialResult) -> None:
    preview = Preview.model_validate(dict(result) | {"detail": storable(result.detail)})
    with database.writing(Lock.INTAKES) as connection:
        row = connection.execute(select(trials).where(trials.c.id == trial_id, trials.c.lease == result.lease)).first()
        if row is None or not _finish_if_waiting(connection, settings, row, preview):
            raise Conflict(f"That lease on trial {trial_id} has ended. Drop the result, and claim another.")


def settle_by_publish(connection: Connection, settings: Settings, readings: Sequence[Reading]) -> None:
    """A source that nobody has tried yet is tried by this reading, and so cannot be the cause of a rollback."""
    rows = connection.execute(select(trials).where(trials.c.state == TrialState.WAITING))
    waiting = {row.review_id: row for row in rows}
    for reading in readings:
        source = reading.source
        if reading.left_out or (row := waiting.get(source.review_id)) is None:
            continue
        if reading.error:
            reading.left_out = f"it failed its trial, so it needs another review: {reading.error}"
        # It may have been approved again, on other terms, since it was read.
        if (row.kind, row.url, row.ignore_robots) == (source.kind, source.url, source.ignores_robots):
            if reading.error:
                _finish_if_waiting(connection, settings, row, preview_of_error(reading.error))
            elif reading.scan:
                _finish_if_waiting(connection, settings, row, preview_of_scan(reading.scan, reading.entries))


def _finish_if_waiting(connection: Connection, settings: Settings, trial: AnyRow, preview: Preview) -> bool:
    is_it = trials.c.id == trial.id
    try:
        with locked(connection, settings, trial.review_id) as record:
            # Asked again under the source's lock: on PostgreSQL the publisher and the server write side by side.
            if is_waiting := connection.scalar(select(trials.c.state).where(is_it)) == TrialState.WAITING:
                finish(record, settings, preview)
            return bool(is_waiting)
    except NotFound:
        # The staging file that held it was replaced.
        connection.execute(trials.delete().where(is_it))
        return False
