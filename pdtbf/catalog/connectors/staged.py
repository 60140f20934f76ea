"""Scans LDXP shops into staging. The platform often refuses a scan, and then the last good one stands in."""

from datetime import timedelta

import msgspec
from sqlalchemy import select
from sqlalchemy.dialects.sqlite import insert

from pdtbf.catalog import clock
from pdtbf.catalog.connectors import ldxp
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.listings import Scan, ScanError, one_source
from pdtbf.catalog.normaliser import normalise
from pdtbf.catalog.platforms import platform_origin, shop_code, source_key
from pdtbf.catalog.staging import scans
from pdtbf.catalog.terms import Kind, Outcome
from pdtbf.catalog.text import storable

_REST_MINUTES = {
    Outcome.NETWORK_ERROR: 10,
    Outcome.RATE_LIMITED: 60,
    Outcome.PARSE_ERROR: 6 * 60,
    Outcome.BLOCKED: 6 * 60,
    Outcome.API_CHANGED: 12 * 60,
    Outcome.CHALLENGE_REQUIRED: 24 * 60,
}
_OTHER_REST_MINUTES = 30
_LONGEST_REST = timedelta(days=7)


def rest_after(outcome: Outcome, asked_s: float = 0) -> timedelta:
    usual = timedelta(minutes=_REST_MINUTES.get(outcome, _OTHER_REST_MINUTES))
    return min(max(usual, timedelta(seconds=asked_s)), _LONGEST_REST)


def scan_into_staging(client: Client, staging: Database, url: str) -> Scan:
    try:
        with one_source():
            scan = ldxp.read(client, url)
    except ScanError as error:
        retry_at = clock.now() + rest_after(error.outcome, error.retry_after_s)
        _store(staging, url, outcome=error.outcome, detail=storable(str(error)), retry_at=retry_at)
        raise
    if scan.outcome == Outcome.CLOSED and (earlier := _last_good(_known(staging, url))):
        # The refusal for a banned shop does not say how its token is spelled.
        scan.token = earlier.token
    normalise(scan, client.settings.allow_private)
    _store(staging, url, outcome=scan.outcome, detail=scan.note, retry_at=None, last_good=msgspec.json.encode(scan))
    return scan


def read(client: Client, staging: Database, url: str, *, rescan: bool) -> Scan:
    """A new scan if there can be one, and otherwise the last good one, with its own time."""
    known = _known(staging, url)
    if known and known.retry_at and known.retry_at > clock.now() and not rescan:
        resting = f"it is left alone until {known.retry_at:%Y-%m-%d %H:%M} UTC, unless you add --rescan"
        failure = ScanError(Outcome(known.outcome), f"{known.detail}; {resting}")
    else:
        try:
            return scan_into_staging(client, staging, url)
        except ScanError as error:
            failure = error
    if (scan := _last_good(known)) is None:
        raise failure
    scan.outcome = failure.outcome
    scan.note = f"kept the scan of {scan.observed_at:%Y-%m-%d %H:%M} UTC, after {failure.outcome}: {failure}."
    return scan


def _known(staging: Database, url: str) -> AnyRow | None:
    with staging.reading() as connection:
        return connection.execute(select(scans).where(scans.c.source_key == _key(url))).first()


def _last_good(known: AnyRow | None) -> Scan | None:
    return msgspec.json.decode(known.last_good, type=Scan) if known and known.last_good else None


def _key(url: str) -> str:
    return source_key(Kind.LDXP, f"{platform_origin(url)}/shop/{shop_code(url)}")


def _store(staging: Database, url: str, **values: object) -> None:
    row = insert(scans).values(source_key=_key(url), **values)
    with staging.writing(Lock.OFFERS) as connection:
        connection.execute(row.on_conflict_do_update(index_elements=[scans.c.source_key], set_=values))
