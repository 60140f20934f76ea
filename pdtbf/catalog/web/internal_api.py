"""The routes under /api/v1/internal, for the detector and the intake worker."""

from fastapi import APIRouter

from pdtbf.catalog.intake import leases
from pdtbf.catalog.intake.messages import Claim, Detection, ScanResult
from pdtbf.catalog.keys import Role
from pdtbf.catalog.review import trials
from pdtbf.catalog.review.previews import TrialClaim, TrialResult
from pdtbf.catalog.terms import Status
from pdtbf.catalog.web.service import RowId, TheService, needs_key

_DETECTOR = [needs_key(Role.DETECTOR)]
_WORKER = [needs_key(Role.INTAKE_WORKER)]

router = APIRouter(prefix="/internal", tags=["internal"])


@router.post("/detections/claim", dependencies=_DETECTOR)
def claim_detection(service: TheService) -> Claim | None:
    return leases.claim(service.database, service.settings, Status.SUBMITTED)


@router.post("/detections/{intake_id}/result", status_code=204, dependencies=_DETECTOR)
def report_detection(service: TheService, intake_id: RowId, found: Detection) -> None:
    leases.report_detection(service.database, service.settings, intake_id, found)


@router.post("/trials/claim", dependencies=_DETECTOR)
def claim_trial(service: TheService, stays: bool = False) -> TrialClaim | None:
    """`stays`: this detector will go on asking."""
    if stays:
        service.detectors.note()
    return trials.claim(service.database, service.settings)


@router.post("/trials/{trial_id}/result", status_code=204, dependencies=_DETECTOR)
def report_trial(service: TheService, trial_id: RowId, result: TrialResult) -> None:
    trials.report(service.database, service.settings, trial_id, result)


@router.post("/scans/claim", dependencies=_WORKER)
def claim_scan(service: TheService) -> Claim | None:
    return leases.claim(service.database, service.settings, Status.QUEUED)


@router.post("/scans/{intake_id}/result", status_code=204, dependencies=_WORKER)
def report_scan(service: TheService, intake_id: RowId, result: ScanResult) -> None:
    leases.report_scan(service.database, service.settings, intake_id, result)
