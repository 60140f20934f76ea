"""What a decision did and what follows from it, in the same words on the pages and at a terminal."""

from typing import NamedTuple

from pdtbf.catalog import clock
from pdtbf.catalog.review.entries import Decided, Decision, Entry, Result
from pdtbf.catalog.review.offers import AuditedOffer, OfferDecision, OfferState
from pdtbf.catalog.review.trials import WITHDRAWN
from pdtbf.catalog.terms import Doubt, Status

_DONE: dict[str, str] = {
    Decision.APPROVE: "Approved",
    Decision.REJECT: "Rejected",
    Decision.UNDO: "Approval undone",
    Decision.DISABLE: "Disabled",
    Decision.RE_REVIEW: "Sent back to review",
    Decision.REDETECT: "Sent to the detector again",
    WITHDRAWN: "Approval withdrawn by its trial",
}
DOUBTS = {
    Doubt.SEVERAL_PRODUCTS: "It names several products.",
    Doubt.DESCRIPTION_ONLY: "Only its description names the product.",
    Doubt.ACCESSORY: "It says that it fits the product.",
}
_NO_LONGER_READ = "Any offers that it has go with the next publish."
_WHAT_FOLLOWS = {
    Status.APPROVED: "The next publish reads it.",
    Status.QUEUED: "The intake worker scans it, and then the next publish reads it.",
    Status.MANUAL: "To list it, approve it for a crawl, or write a crawl and add that to `sources`.",
    Status.DISABLED: _NO_LONGER_READ,
    Status.NEEDS_RE_REVIEW: _NO_LONGER_READ,
    Status.PENDING_REVIEW: _NO_LONGER_READ,
}


class Notice(NamedTuple):
    text: str
    # It did not have the effect that was meant.
    is_warning: bool = False


def deed(decided: Decided) -> str:
    terms = " for a crawl" if decided.crawl else " to set up by hand" if decided.status == Status.MANUAL else ""
    consent = ", with the owner's consent to ignore robots.txt" if decided.ignore_robots else ""
    return _DONE[decided.decision] + terms + consent


def last_decision(entry: Entry) -> str:
    if not entry.history:
        return "Nothing has been decided on it."
    last = entry.history[-1]
    reason = f": {last.reason.rstrip('.')}" if last.reason else ""
    return f"{deed(last)} {clock.ago(clock.now() - last.decided_at)}{reason}."


def still_listed(entry: Entry) -> str:
    """Empty unless the config keeps the shop's offers public, whatever is decided here."""
    if not entry.also_configured:
        return ""
    if entry.status == Status.DUPLICATE:
        return f"The config's `sources` already has this shop, as {entry.also_configured}. Nothing needs to be done."
    return (
        f"The config's `sources` has the same shop, as {entry.also_configured}, so its offers stay public. "
        "To remove them, delete that entry from `sources`, and publish."
    )


def confirmation(name: str, result: Result) -> Notice:
    entry, decision, _, is_repeat = result
    preview = entry.trial.preview if entry.trial else None
    if preview and result.has_failed_its_trial:
        verdict = "" if decision == Decision.TRY else ", so it is not approved"
        return Notice(f"{name} failed its trial{verdict}: {preview.summary}", is_warning=True)
    if decision == Decision.TRY:
        return Notice(f"{name} passed its trial: {preview.summary}" if preview else f"{name} is being tried.")
    said = f"{name} is {'already' if is_repeat else 'now'} {entry.status}."
    if entry.is_being_tried:
        return Notice(f"{said} It is being tried, and comes back for review if it cannot be read.")
    if decision != Decision.APPROVE and (warning := still_listed(entry)):
        return Notice(f"{said} {warning}", is_warning=True)
    if entry.status == Status.APPROVED and preview and preview.read_as:
        said += f" Its trial found {preview.summary}"
    return Notice(f"{said} {_WHAT_FOLLOWS.get(entry.status, '')}".strip())


def offer_confirmation(offer: AuditedOffer, decision: OfferDecision, is_repeat: bool) -> Notice:
    said = f"“{offer.title}” is {'already' if is_repeat else 'now'}"
    if decision == OfferDecision.HIDE:
        return Notice(f"{said} hidden.")
    if decision == OfferDecision.UNDO and is_repeat:
        return Notice(f"“{offer.title}” has no approval to undo. It is {offer.state.replace('_', ' ')}.")
    if offer.state == OfferState.DELISTED:
        return Notice(f"“{offer.title}” is no longer listed by its shop. This counts if it comes back.")
    if offer.state == OfferState.APPROVED:
        return Notice(f"{said} approved.{' The next publish shows it.' if offer.doubt else ''}")
    return Notice(f"{said} {offer.state.replace('_', ' ')}.")


def report_confirmation(report_id: int, resolved: bool, is_repeat: bool) -> Notice:
    return Notice(f"Correction {report_id} is {'already' if is_repeat else 'now'} {'done' if resolved else 'open'}.")
