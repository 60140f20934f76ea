"""Decisions on applications and candidates. One that is repeated changes nothing, and sends no second mail."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pdtbf.catalog import clock
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.mail.outbox import tell_applicant
from pdtbf.catalog.platforms import identity
from pdtbf.catalog.refusals import BadField, Conflict
from pdtbf.catalog.review import trials
from pdtbf.catalog.review.entries import Decision, Entry, Result, entry_of, list_entries
from pdtbf.catalog.review.previews import Preview
from pdtbf.catalog.review.records import Record, locked
from pdtbf.catalog.review.wording import last_decision
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import ENABLED, Kind, Status
from pdtbf.catalog.text import one_line

MAX_REASON_CHARS = 2000
_IN_USE = (*ENABLED, Status.QUEUED)
_LEADS_TO = {
    Decision.REJECT: Status.REJECTED,
    Decision.UNDO: Status.PENDING_REVIEW,
    Decision.DISABLE: Status.DISABLED,
    Decision.RE_REVIEW: Status.NEEDS_RE_REVIEW,
    Decision.REDETECT: Status.SUBMITTED,
}


class Terms(NamedTuple):
    """How an approved source is read. None: as at its last approval, if there was one."""

    crawl: bool | None = None
    ignore_robots: bool | None = None


AS_BEFORE = Terms()


class _Order(NamedTuple):
    decision: Decision
    # That it leads to.
    status: Status
    reason: str
    crawl: bool = False
    ignore_robots: bool = False

    @property
    def needs_trial(self) -> bool:
        return self.decision == Decision.TRY or self.status == Status.APPROVED


def decide(
    database: Database,
    settings: Settings,
    entry_id: str,
    decision: Decision,
    reason: str = "",
    terms: Terms = AS_BEFORE,
    *,
    seen: int | None = None,
    read: Callable[[Kind, str, bool], Preview] | None = None,
) -> Result:
    """`seen` is the revision that the person was looking at.

    A caller that may contact shops gives `read`, and the trial runs here. Otherwise it is left for the detector.
    """
    reason = one_line(reason, MAX_REASON_CHARS)
    with _deciding(database, settings, entry_id, decision) as (record, in_use):
        entry = entry_of(record, settings)
        order = _order(entry, decision, reason, terms)
        if _is_repeat(entry, order, seen) and not (read and decision == Decision.TRY):
            return Result(entry, decision, order.needs_trial, is_repeat=True)
        _check(entry, decision, seen, in_use)
        if read is None or not order.needs_trial:
            return _carry_out(record, settings, entry, order, None)
    assert entry.kind
    # With no lock held, since it may take an hour. So everything is checked again afterwards.
    preview = read(entry.kind, entry.url, order.ignore_robots)
    with _deciding(database, settings, entry_id, decision) as (record, in_use):
        seen, entry = entry.revision, entry_of(record, settings)
        _check(entry, decision, seen, in_use)
        return _carry_out(record, settings, entry, order, preview)


def find_entry(database: Database, settings: Settings, entry_id: str) -> Entry:
    with database.writing(Lock.INTAKES) as connection, locked(connection, settings, entry_id) as record:
        return entry_of(record, settings)


@contextlib.contextmanager
def _deciding(
    database: Database, settings: Settings, entry_id: str, decision: Decision
) -> Iterator[tuple[Record, list[Entry]]]:
    """The source, and for an approval those that it must not be the same shop as."""
    with database.writing(Lock.INTAKES) as connection:
        # Before a candidate is locked, because this opens the staging file too.
        in_use = list_entries(database, settings, _IN_USE) if decision == Decision.APPROVE else []
        with locked(connection, settings, entry_id) as record:
            yield record, in_use


def _order(entry: Entry, decision: Decision, reason: str, terms: Terms) -> _Order:
    if decision in _LEADS_TO:
        return _Order(decision, _LEADS_TO[decision], reason)
    if terms.ignore_robots and (entry.kind == Kind.LDXP or not entry.submitted_url):
        remedy = "If its owner agrees, list its host in fetch.robots_exempt."
        raise BadField("ignore_robots", f"Consent cannot be recorded for a candidate or an LDXP shop. {remedy}")
    ignore_robots = entry.ignore_robots if terms.ignore_robots is None else terms.ignore_robots
    # Consent is of use only to a source that is read, so it implies the crawl.
    crawl = entry.kind == Kind.OTHER and ((entry.crawl or ignore_robots) if terms.crawl is None else terms.crawl)
    if decision == Decision.TRY:
        return _Order(decision, entry.status, reason, crawl, ignore_robots)
    if entry.kind == Kind.OTHER and not crawl:
        return _Order(decision, Status.MANUAL, reason)
    return _Order(decision, Status.QUEUED if entry.kind == Kind.LDXP else Status.APPROVED, reason, crawl, ignore_robots)


def _is_repeat(entry: Entry, order: _Order, seen: int | None) -> bool:
    was_the_last = bool(entry.history) and entry.history[-1].decision == order.decision
    if order.decision == Decision.TRY:
        return _is_under_way(entry, order)
    if order.decision == Decision.UNDO:
        return was_the_last
    if order.status in _IN_USE:
        return entry.status in _IN_USE and entry.ignore_robots == order.ignore_robots
    # The detector may have finished between two clicks.
    was_detected = order.decision == Decision.REDETECT and was_the_last and seen == entry.revision - 1
    return entry.status == order.status or was_detected


def _is_under_way(entry: Entry, order: _Order) -> bool:
    return entry.is_being_tried and entry.trial is not None and entry.trial.ignore_robots == order.ignore_robots


def _check(entry: Entry, decision: Decision, seen: int | None, in_use: list[Entry]) -> None:
    if seen is not None and seen != entry.revision:
        raise Conflict(
            f"Nothing was done: source {entry.id} has changed since you looked, and is now {entry.status}. "
            f"{last_decision(entry)} Look at it again before you decide."
        )
    if decision not in entry.decisions:
        choices = f"You can {' or '.join(entry.decisions)} it" if entry.decisions else "There is nothing to decide"
        raise Conflict(f"Cannot {decision} {entry.id}: it is {entry.status}. {choices}.")
    for other in in_use:
        if entry.kind and other.kind and identity(other.kind, other.url) == identity(entry.kind, entry.url):
            raise Conflict(f"Cannot approve {entry.id}: it is the same shop as {other.id}, which is {other.status}.")


def _carry_out(record: Record, settings: Settings, entry: Entry, order: _Order, preview: Preview | None) -> Result:
    if preview:
        trials.begin(record, order.ignore_robots)
        trials.finish(record, settings, preview)
    elif order.needs_trial:
        preview = trials.recent_pass(entry.trial, order.ignore_robots) if order.decision == Decision.APPROVE else None
        if not preview and not _is_under_way(entry, order):
            trials.begin(record, order.ignore_robots)
    elif entry.is_being_tried or order.decision == Decision.REDETECT:
        trials.forget(record)
    if order.decision != Decision.TRY and (preview is None or preview.read_as):
        record.decide(order.decision, order.status, order.reason, crawl=order.crawl, ignore_robots=order.ignore_robots)
        if record.is_application:
            _follow_up(record, settings, entry, order)
        if preview:
            trials.take_kind(record, preview)
    return Result(entry_of(record, settings), order.decision, order.needs_trial, is_repeat=False)


def _follow_up(record: Record, settings: Settings, before: Entry, order: _Order) -> None:
    values: dict[str, object] = {"lease": None, "attempts": 0, "due_at": clock.now()}
    if order.decision in (Decision.APPROVE, Decision.UNDO, Decision.REDETECT):
        values["ignores_robots"] = order.ignore_robots
    if order.decision == Decision.REDETECT:
        values |= {"kind": None, "url": None, "source_key": None}
    record.update(**values)
    # What is rejected before detection is junk, and its contact may be anyone's.
    if order.status in (Status.REJECTED, Status.MANUAL) and before.status != Status.SUBMITTED:
        tell_applicant(record.connection, settings.site, record.row, order.status, order.reason)
