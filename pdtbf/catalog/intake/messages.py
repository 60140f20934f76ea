"""What the detector and the intake worker exchange with the API."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pdtbf.catalog.terms import Kind, Outcome

DETECTION_LEASE_S = 300
SCAN_LEASE_S = 1800
MAX_DETAIL_CHARS = 2000
Text = Annotated[str, Field(max_length=MAX_DETAIL_CHARS)]


class Claim(BaseModel):
    id: int
    lease: str
    url: str


class Findings(BaseModel):
    lease: Text = ""
    name: Text = ""
    detail: Text = Field(default="", description="For the reviewer.")


class Detection(Findings):
    status: Literal["pending_review", "validation_failed"]
    kind: Kind | None = None
    url: Text = Field(default="", description="The source's canonical address.")
    advice: Text = Field(default="", description="For the applicant's mail, so with nothing in it that the shop wrote.")


class ScanResult(Findings):
    outcome: Outcome
    retry_in_s: float = Field(default=0, ge=0, le=7 * 86_400)
