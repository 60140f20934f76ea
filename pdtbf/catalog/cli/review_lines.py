"""What `pdtbf catalog review` prints."""

from pdtbf.base.wording import counted
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.publish.faults import current_faults
from pdtbf.catalog.reading.models import Page
from pdtbf.catalog.reading.view import Paging, open_view
from pdtbf.catalog.review import wording
from pdtbf.catalog.review.configured import list_configured
from pdtbf.catalog.review.corrections import Report, list_reports
from pdtbf.catalog.review.entries import Entry, list_entries
from pdtbf.catalog.review.offers import AuditedOffer, OfferState, find_offers
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import Status
from pdtbf.catalog.text import one_line

_SHOWN = Paging(1, 50)
_NOTE_CHARS = 200
_INDENT = " " * 7


def queue(database: Database, settings: Settings, everything: bool) -> list[str]:
    entries = list_entries(database, settings, list(Status))
    with open_view(database, settings) as view:
        faults, configured = current_faults(view.connection), list_configured(view.connection)
        doubtful = find_offers(view, OfferState.IN_DOUBT, "", _SHOWN)
        reports = [list_reports(view, _SHOWN, resolved=resolved) for resolved in (False, True)[: 1 + everything]]
    lines = [
        f"{each.review_id or 'config':<7}{each.shop_name} made the last publish roll back: {each.detail}"
        for each in faults
    ]
    lines += [line for each in entries if everything or each.is_in_the_queue for line in _source(each)]
    lines += [f"config {each.source}  {each.shop_name or ''}".rstrip() for each in configured if everything]
    lines += [_offer(each, str(each.doubt)) for each in doubtful.items] + _more(doubtful, "more offer", " in doubt")
    for page in reports:
        lines += [line for each in page.items for line in _report(each)] + _more(page, "more correction")
    lines = lines or ["Nothing waits for a decision."]
    if undetected := sum(entry.status == Status.SUBMITTED for entry in entries):
        lines.append(f"{counted(undetected, 'application')} not yet detected: run `pdtbf catalog detector`.")
    return lines


def search(database: Database, settings: Settings, words: str) -> list[str]:
    with open_view(database, settings) as view:
        found = find_offers(view, None, words, _SHOWN)
    return [_offer(each, each.state) for each in found.items] + _more(found, "more offer") or ["No offer matches."]


def preview(entry: Entry) -> list[str]:
    offers = entry.trial.preview.offers if entry.trial and entry.trial.preview else []
    return [
        f"{_INDENT}{_price(each.price, each.currency)}  {each.stock}  {each.product_slug or 'no product'}: {each.title}"
        for each in offers
    ]


def _source(entry: Entry) -> list[str]:
    about = [" | ".join(filter(None, (entry.name, entry.contact, one_line(entry.note, _NOTE_CHARS), entry.detail)))]
    if entry.trial:
        about.append(f"Trial {entry.trial.state}" + (f": {found.summary}" if (found := entry.trial.preview) else "."))
    about += [
        f"{each.decided_at:%Y-%m-%d %H:%M}  {wording.deed(each)}{each.reason and ': '}{each.reason}"
        for each in entry.history
    ]
    if entry.also_configured:
        about.append(wording.still_listed(entry))
    head = f"{entry.id:<7}{entry.status}  {entry.kind or 'undetected'}  {entry.url}"
    return [head, *(_INDENT + line for line in about)]


def _offer(offer: AuditedOffer, standing: str) -> str:
    about = f"taken for {offer.product_slug}, in {offer.shop_name}: {offer.title}"
    return f"{f'o{offer.id}':<7}{standing}  {about}  ({_price(offer.price, offer.currency)})"


def _report(report: Report) -> list[str]:
    standing = "done" if report.resolved_at else "open"
    lines = [f"{f'r{report.id}':<7}{standing}  from {report.contact or 'a visitor'}: "]
    lines[0] += one_line(report.message, _NOTE_CHARS)
    if seen := report.seen:
        lines.append(f"{_INDENT}They saw {seen.title}  ({_price(seen.price, seen.currency)})")
    return lines + ([_INDENT + _offer(report.offer, report.offer.state)] if report.offer else [])


def _price(amount: str | None, currency: str | None) -> str:
    return f"{amount} {currency}" if amount and amount.strip("0.") else "no price"


def _more(page: Page[AuditedOffer] | Page[Report], noun: str, rest: str = "") -> list[str]:
    more = page.total - len(page.items)
    return [f"{counted(more, noun)}{rest}: see /admin."] if more else []
