"""What visitors send: shops' applications and corrections. An address is checked for its spelling alone."""

import re
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, and_, func, select

from pdtbf.catalog import clock
from pdtbf.catalog.addresses import BadAddress, shop_address
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import reports, source_intakes
from pdtbf.catalog.mail.addresses import mail_address
from pdtbf.catalog.mail.outbox import tell_operator
from pdtbf.catalog.reading.seen import seen_offer
from pdtbf.catalog.refusals import BadField, TooMany
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.terms import TURNED_AWAY, Status
from pdtbf.catalog.text import storable

MAX_TEXT_CHARS = 4000
MAX_WAITING = 10_000
# An application can cause a mail, and its contact need not be the sender's own address.
MAX_APPLICATIONS_PER_CONTACT_A_DAY = 10
_HOUR_S = 3600


def submit_application(database: Database, settings: Settings, shop_url: str, contact: str, note: str) -> None:
    """A repeat of one that is still alive only adds to its note, so that nobody can take over its mail."""
    try:
        url = shop_address(shop_url, settings.allow_private)
    except BadAddress as error:
        raise BadField("shop_url", f"The shop's address {error}.") from None
    contact, note, now, i = _contact(contact), _text("note", note), clock.now(), source_intakes.c
    with database.writing(Lock.INTAKES) as connection:
        recent = connection.scalars(select(i.contact).where(i.created_at > now - timedelta(days=1)))
        if sum(_mailbox(each) == _mailbox(contact) for each in recent) >= MAX_APPLICATIONS_PER_CONTACT_A_DAY:
            raise TooMany("This contact has applied too often today. Try again tomorrow.", 24 * _HOUR_S)
        _check_room(connection, i.status.in_((Status.SUBMITTED, Status.PENDING_REVIEW)))
        # A shop that had to be set up by hand may since have got an API.
        is_alive = (i.submitted_url == url) & i.status.not_in((*TURNED_AWAY, Status.MANUAL))
        if first := connection.execute(select(source_intakes).where(is_alive)).first():
            again = f"Applied again by {contact}. {note}".strip()
            if (contact, note) != (first.contact, first.note) and again not in first.note:
                notes = f"{first.note}\n{again}".strip()[: 2 * MAX_TEXT_CHARS]
                connection.execute(source_intakes.update().where(i.id == first.id).values(note=notes))
        else:
            values = {"submitted_url": url, "contact": contact, "note": note, "status": Status.SUBMITTED}
            times = {"due_at": now, "created_at": now, "updated_at": now}
            connection.execute(source_intakes.insert().values(**values, **times, detail="", attempts=0))


def submit_report(
    database: Database, settings: Settings, offer_id: int | None, message: str, contact: str, seen_in: int | None = None
) -> None:
    """`seen_in` is the snapshot that the visitor was looking at. A repeat of one that is still open adds nothing."""
    if not (message := _text("message", message)):
        raise BadField("message", "Say what is wrong.")
    address = _contact(contact) if contact.strip() else None
    values: dict[str, object] = {"offer_id": offer_id, "message": message, "contact": address, "resolved_at": None}
    with database.writing(Lock.INTAKES) as connection:
        if offer_id is not None:
            if (seen := seen_offer(connection, offer_id, seen_in)) is None:
                raise BadField("offer_id", "The catalog has not shown such an offer. Send the correction without it.")
            values |= {"seen_title": seen.title, "seen_price": seen.price, "seen_currency": seen.currency}
        if _count(connection, and_(*(reports.c[name] == value for name, value in values.items()))):
            return
        # One mail for a pile of corrections, or the form would be a way to flood the operator.
        if not _check_room(connection, reports.c.resolved_at.is_(None)):
            tell_operator(connection, settings.site, "A correction is waiting", "A visitor has sent a correction.")
        connection.execute(reports.insert().values(**values, created_at=clock.now()))


def _contact(text: str) -> str:
    if (address := mail_address(text)) is None:
        raise BadField("contact", "Give one e-mail address, as in you@shop.example.")
    return address


def _mailbox(address: str) -> str:
    return re.sub(r"\+.*(?=@)", "", address.lower())


def _text(field: str, text: str) -> str:
    text = storable(text).replace("\r\n", "\n").strip()
    if len(text) > MAX_TEXT_CHARS:
        raise BadField(field, f"Shorten this to {MAX_TEXT_CHARS:,} characters.")
    return text


def _count(connection: Connection, condition: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).where(condition)).scalar_one()


def _check_room(connection: Connection, is_waiting: ColumnElement[bool]) -> int:
    if (waiting := _count(connection, is_waiting)) >= MAX_WAITING:
        raise TooMany("Too many are waiting for review. Try again later.", _HOUR_S)
    return waiting
