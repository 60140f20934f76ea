"""The detector and the intake worker. Both claim work over the API, and have no other way to the database."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import httpx

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.base.secrets import redact_uri
from pdtbf.base.wording import counted
from pdtbf.catalog.connectors import staged
from pdtbf.catalog.connectors.client import MAX_SOURCE_MB, Budget, Client
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.intake.detection import detect
from pdtbf.catalog.intake.messages import MAX_DETAIL_CHARS, SCAN_LEASE_S, Claim, Findings, ScanResult
from pdtbf.catalog.keyed_client import keyed_client
from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.review.previews import Preview, TrialClaim
from pdtbf.catalog.review.trying import run_trial, settings_for
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import open_staging
from pdtbf.catalog.terms import Kind
from pdtbf.catalog.text import one_line

POLL_S = 2
_API_TIMEOUT_S = 150


class Errand(NamedTuple):
    api: str
    key: str
    # End when nothing is due, instead of waiting for more.
    once: bool
    stop: threading.Event


class _Queue(NamedTuple):
    name: str
    lends: type[Claim] | type[TrialClaim]
    examine: Callable[[Any], Findings | Preview]


class _Outage(PdtbfError):
    """The API may be back soon."""


def run_detector(
    settings: Settings,
    errand: Errand,
    examine: Callable[[Settings, str], Findings] = detect,
    try_out: Callable[[Settings, Kind, str, bool], Preview] = run_trial,
) -> None:
    def run(claim: TrialClaim) -> Preview:
        return try_out(settings_for(claim, settings), claim.kind, claim.url, claim.ignore_robots)

    detections = _Queue("detections", Claim, lambda claim: examine(settings, claim.url))
    _work(errand, _Queue("trials", TrialClaim, run), detections)


def run_intake_worker(settings: Settings, errand: Errand) -> None:
    with open_staging(settings.staging) as staging:
        _work(errand, _Queue("scans", Claim, lambda claim: _scan(settings, staging, claim.url)))


def _scan(settings: Settings, staging: Database, url: str) -> ScanResult:
    budget = Budget(settings.fetch.max_reply_mb, MAX_SOURCE_MB, SCAN_LEASE_S - 60, time_remedy="add it to `sources`")
    try:
        with Client(settings, budget) as client:
            scan = staged.scan_into_staging(client, staging, url)
    except ScanError as error:
        detail, rest = one_line(str(error), MAX_DETAIL_CHARS), staged.rest_after(error.outcome, error.retry_after_s)
        return ScanResult(outcome=error.outcome, detail=detail, retry_in_s=rest.total_seconds())
    detail, rest = scan.note or f"{counted(len(scan.listings), 'listing')}.", staged.rest_after(scan.outcome)
    return ScanResult(outcome=scan.outcome, name=scan.name, detail=detail, retry_in_s=rest.total_seconds())


def _work(errand: Errand, *queues: _Queue) -> None:
    last_outage = ""
    with keyed_client(f"{errand.api}/api/v1/internal", errand.key, _API_TIMEOUT_S) as api:
        while not errand.stop.is_set():
            try:
                had_work = sum(_do_one(api, queue, errand) for queue in queues) > 0
                last_outage = ""
            except _Outage as outage:
                if errand.once:
                    raise
                if str(outage) != last_outage:
                    say(f"{outage} Trying again until it answers.", level="warning")
                had_work, last_outage = False, str(outage)
            if not had_work and (errand.once or errand.stop.wait(POLL_S)):
                return


def _do_one(api: httpx.Client, queue: _Queue, errand: Errand) -> bool:
    reply = _post(api, f"/{queue.name}/claim?stays={not errand.once}", None)
    try:
        if reply.json() is None:
            return False
        claim = queue.lends.model_validate(reply.json())
    except ValueError:
        raise PdtbfError(f"{api.base_url.host} answers, but not as a catalog does. Check --api.") from None
    findings = queue.examine(claim).model_dump(mode="json") | {"lease": claim.lease}
    reply = _post(api, f"/{queue.name}/{claim.id}/result", findings)
    verdict = ", ".join(filter(None, map(findings.get, ("status", "kind", "outcome"))))
    said = f"{verdict}: {findings['detail']}" if reply.is_success else f"the API refused the result: {reply.text[:500]}"
    subject = f"Trial of {claim.review_id}" if isinstance(claim, TrialClaim) else f"Application {claim.id}"
    say(f"{subject}, {redact_uri(claim.url)}: {said}")
    return True


def _post(api: httpx.Client, path: str, body: dict[str, Any] | None) -> httpx.Response:
    where = f"The API at {api.base_url.netloc.decode()}"
    try:
        reply = api.post(path, json=body)
    except httpx.HTTPError as error:
        raise _Outage(f"{where} cannot be reached ({error}). Check --api and `pdtbf catalog serve`.") from error
    if reply.status_code >= 500 or reply.status_code == 429:
        raise _Outage(f"{where} answered with status {reply.status_code}.")
    # A refused result costs that one application its turn, and is no reason to stop.
    if not reply.is_success and (body is None or reply.status_code not in (409, 422)):
        raise PdtbfError(
            f"{where} answered {reply.status_code}: {reply.text[:300]} Check --api, and the key on both sides."
        )
    return reply
