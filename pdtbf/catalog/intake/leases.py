"""Lends applications to the detector and the intake worker, and takes their results. Neither has the database."""

import secrets
from datetime import timedelta

from sqlalchemy import Connection, func, select

from pdtbf.base.urls import host_of, origin_of
from pdtbf.catalog import clock
from pdtbf.catalog.addresses import BadAddress, shop_address
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import notification_outbox, source_intakes
from pdtbf.catalog.intake.messages import (
    DETECTION_LEASE_S,
    MAX_DETAIL_CHARS,
    SCAN_LEASE_S,
    Claim,
    Detection,
    ScanResult,
)
from pdtbf.catalog.mail.outbox import tell_applicant, tell_applicant_of_robots, tell_operator
from pdtbf.catalog.platforms import identity, platform_origin, shop_code, site_of, source_key
from pdtbf.catalog.refusals import BadField, Conflict
from pdtbf.catalog.review.configured import Twins
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import TURNED_AWAY, Kind, Outcome, Status
from pdtbf.catalog.text import one_line

MAX_ATTEMPTS = 5
# No person has seen these, and their contacts may be strangers' addresses.
MAX_FAILURE_MAILS_A_DAY = 200
_LEASE_S = {Status.SUBMITTED: DETECTION_LEASE_S, Status.QUEUED: SCAN_LEASE_S}
_HOSTED = (Kind.LDXP, Kind.SHOP_16688)
_VALID = (Outcome.SUCCESS, Outcome.PARTIAL_SUCCESS, Outcome.EMPTY_SHOP)


def claim(database: Database, settings: Settings, status: Status) -> Claim | None:
    """`status` is SUBMITTED for the detector, and QUEUED for the intake worker."""
    i, now = source_intakes.c, clock.now()
    oldest = select(source_intakes).where(i.status == status, i.due_at <= now).order_by(i.due_at, i.id).limit(1)
    with database.writing(Lock.INTAKES) as connection:
        while row := connection.execute(oldest).first():
            if row.attempts < MAX_ATTEMPTS:
                lease, due_at = secrets.token_urlsafe(), now + timedelta(seconds=_LEASE_S[status])
                _update(connection, row, lease=lease, due_at=due_at, attempts=row.attempts + 1)
                return Claim(id=row.id, lease=lease, url=row.url or row.submitted_url)
            # An address that kills its reader must not do so for ever.
            _give_up(connection, settings, row, f"{MAX_ATTEMPTS} attempts ended with no result.")
    return None


def report_detection(database: Database, settings: Settings, intake_id: int, found: Detection) -> None:
    detail = one_line(found.detail, MAX_DETAIL_CHARS)
    with database.writing(Lock.INTAKES) as connection:
        row = _leased(connection, intake_id, found.lease, Status.SUBMITTED)
        if found.status == "validation_failed":
            _fail(connection, settings, row, detail, one_line(found.advice, MAX_DETAIL_CHARS))
            return
        kind, url = _checked(found, row, settings)
        key, related = source_key(kind, url), _related(connection, kind, url)
        same = (each for each in related if identity(Kind(each.kind), each.url) == identity(kind, url))
        twin = next((each.id for each in same if each.status not in TURNED_AWAY), None)
        if not twin and (configured := Twins(connection, settings).of(kind, url)):
            twin = f"{configured}, in the config's `sources`"
        for earlier in [each for each in related if each.status in (Status.REJECTED, Status.DISABLED)][-1:]:
            detail = f"Application {earlier.id}, for the same site, is {earlier.status}. {detail}"
        values = {"kind": kind, "url": url, "source_key": key, "name": one_line(found.name, MAX_DETAIL_CHARS) or None}
        if twin:
            _update(connection, row, status=Status.DUPLICATE, detail=f"The same shop as {twin}.", **values)
        else:
            _update(connection, row, status=Status.PENDING_REVIEW, detail=detail, **values)
            text = f"Application {row.id} is for {host_of(url)}, of kind {kind}."
            tell_operator(connection, settings.site, "A shop is waiting for review", text)
            if found.advice and _has_mail_to_spare(connection):
                tell_applicant_of_robots(connection, settings.site, row, one_line(found.advice, MAX_DETAIL_CHARS))


def _related(connection: Connection, kind: Kind, url: str) -> list[AnyRow]:
    """The applications for its site, however they spell it. On a hosted platform, only those for its shop."""
    i, site = source_intakes.c, site_of(url)
    nearby = select(source_intakes).where(i.url.contains(site.partition(":")[0], autoescape=True), i.kind.is_not(None))
    rows = [row for row in connection.execute(nearby.order_by(i.id)) if site_of(row.url) == site]
    return [row for row in rows if row.kind not in _HOSTED or identity(Kind(row.kind), row.url) == identity(kind, url)]


def _has_mail_to_spare(connection: Connection) -> bool:
    o = notification_outbox.c
    today = select(func.count()).where(o.recipient.is_not(None), o.created_at > clock.now() - timedelta(days=1))
    return connection.execute(today).scalar_one() < MAX_FAILURE_MAILS_A_DAY


def report_scan(database: Database, settings: Settings, intake_id: int, result: ScanResult) -> None:
    detail = one_line(result.detail, MAX_DETAIL_CHARS)
    with database.writing(Lock.INTAKES) as connection:
        row = _leased(connection, intake_id, result.lease, Status.QUEUED)
        if result.outcome in _VALID:
            _update(
                connection, row, status=Status.APPROVED, detail=detail, name=one_line(result.name, MAX_DETAIL_CHARS)
            )
        elif result.outcome == Outcome.NOT_FOUND:
            _fail(connection, settings, row, detail, "The platform knows no such shop.")
        elif row.attempts >= MAX_ATTEMPTS:
            _give_up(connection, settings, row, detail)
        else:
            _update(connection, row, detail=detail, due_at=clock.now() + timedelta(seconds=result.retry_in_s))


def _leased(connection: Connection, intake_id: int, lease: str, status: Status) -> AnyRow:
    """A lease that has run out is still good until someone else claims the application."""
    row = connection.execute(select(source_intakes).where(source_intakes.c.id == intake_id)).first()
    if row is None or row.status != status or row.lease != lease:
        raise Conflict(f"That lease on application {intake_id} has ended. Drop the result, and claim another.")
    return row


def _checked(found: Detection, row: AnyRow, settings: Settings) -> tuple[Kind, str]:
    """The detector meets strangers' servers, so it is not trusted to name some other site."""
    if found.kind is None or found.kind == Kind.CRAWL:
        raise BadField("kind", "Give the kind that was detected.")
    try:
        url = shop_address(found.url, settings.allow_private)
    except BadAddress as error:
        raise BadField("url", f"The source's address {error}.") from None
    if origin_of(url) not in (origin_of(row.submitted_url), platform_origin(row.submitted_url)):
        raise BadField("url", "The source's address must be on the site that was applied for.")
    if found.kind in _HOSTED and shop_code(url) is None:
        raise BadField("url", "A hosted shop's address must end in /shop/NAME.")
    return found.kind, url


def _give_up(connection: Connection, settings: Settings, row: AnyRow, detail: str) -> None:
    if row.status == Status.SUBMITTED:
        _fail(connection, settings, row, detail, "")
    else:
        _update(connection, row, status=Status.NEEDS_RE_REVIEW, detail=detail)
        tell_operator(
            connection, settings.site, "A shop needs another review", f"Application {row.id} cannot be scanned."
        )


def _fail(connection: Connection, settings: Settings, row: AnyRow, detail: str, advice: str) -> None:
    _update(connection, row, status=Status.VALIDATION_FAILED, detail=detail)
    i, yesterday = source_intakes.c, clock.now() - timedelta(days=1)
    failures = select(func.count()).where(i.status == Status.VALIDATION_FAILED, i.updated_at > yesterday)
    if connection.execute(failures).scalar_one() <= MAX_FAILURE_MAILS_A_DAY:
        tell_applicant(connection, settings.site, row, Status.VALIDATION_FAILED, advice)


def _update(connection: Connection, row: AnyRow, **values: object) -> None:
    change = source_intakes.update().where(source_intakes.c.id == row.id)
    connection.execute(change.values({"lease": None, "updated_at": clock.now(), **values}))
