"""Writes notifications, in the transaction of the event that they tell of. The notifier sends them."""

import uuid
from enum import StrEnum

from sqlalchemy import Connection

from pdtbf.base.urls import host_of
from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.tables import notification_outbox
from pdtbf.catalog.settings.schema import Site
from pdtbf.catalog.terms import Status


class MailStatus(StrEnum):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"
    # It may have been sent, and nobody can say any more.
    UNCONFIRMED = "unconfirmed"
    # It was for the operator, who has given no address.
    SKIPPED = "skipped"


_NOT_YOU = "Someone gave this address when applying. If that was not you, there is nothing to do."
# An applicant hears once, when there is an answer. Anyone can type anyone's address into the form, so these quote
# nothing that the applicant or the shop wrote, but for the host.
_ANSWERS = {
    Status.PUBLISHED: ("Your shop is listed", "The prices of {host} are now listed on {site}."),
    Status.REJECTED: ("Your shop was not accepted", "{site} has decided not to list {host}."),
    Status.MANUAL: (
        "Your shop was accepted",
        "{site} has accepted {host}. It has no feed or API that we can read, so we have to set it up by hand.",
    ),
    Status.VALIDATION_FAILED: (
        "We could not read your shop",
        "{site} could not read {host}. Check that the address opens over HTTPS with no redirect, login or challenge "
        "page, and that robots.txt allows pdtbf. Then apply again.",
    ),
}


def tell_applicant(connection: Connection, site: Site, intake: AnyRow, status: Status, more: str = "") -> None:
    subject, text = _ANSWERS[status]
    lines = [text.format(host=host_of(intake.submitted_url), site=site.name), more]
    lines.append(_NOT_YOU)
    _enqueue(connection, intake.contact, f"{site.name}: {subject}", lines)


def tell_applicant_of_robots(connection: Connection, site: Site, intake: AnyRow, advice: str) -> None:
    """Before the answer, because only the shop's owner can clear the way."""
    lines = [
        f"Your application for {host_of(intake.submitted_url)} is waiting for review at {site.name}. {advice}",
        "pdtbf obeys that, so it did not ask. If the shop runs that software, either allow pdtbf in robots.txt, "
        f"or tell {site.name} that you agree to have its public API read all the same.",
        _NOT_YOU,
    ]
    _enqueue(connection, intake.contact, f"{site.name}: Your robots.txt may keep us from your prices", lines)


def tell_operator(connection: Connection, site: Site, subject: str, text: str) -> None:
    where = f"{site.url}/admin" if site.url else "It is in the review queue, at /admin."
    _enqueue(connection, None, f"{site.name}: {subject}", [text, where])


def _enqueue(connection: Connection, recipient: str | None, subject: str, paragraphs: list[str]) -> None:
    now = clock.now()
    connection.execute(
        notification_outbox.insert().values(
            idempotency_key=str(uuid.uuid4()),
            recipient=recipient,
            subject=" ".join(subject.split()),
            body="\n\n".join(filter(None, paragraphs)) + "\n",
            status=MailStatus.PENDING,
            attempts=0,
            due_at=now,
            detail="",
            created_at=now,
        )
    )
