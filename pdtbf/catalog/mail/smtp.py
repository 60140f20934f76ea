"""Sends over SMTP."""

import contextlib
import os
import smtplib
import ssl
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr

from pdtbf.catalog.mail.letters import Attempt, Fate, Letter
from pdtbf.catalog.settings.schema import Smtp

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_S = 30
# RFC 5321, 4.5.3.2.6: a server may take this long over a whole message, and giving up sooner makes duplicates.
ACCEPT_TIMEOUT_S = 600


def send(settings: Smtp, password: str | None, letter: Letter) -> Attempt:
    where = f"The mail server {settings.host}"
    # What a broken connection would mean.
    fate = Fate.LATER
    try:
        with contextlib.closing(_connect(settings)) as server:
            if settings.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            server.ehlo_or_helo_if_needed()
            if settings.user:
                server.login(settings.user, password or "")
            code, text = server.mail(parseaddr(letter.sender)[1])
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, text, letter.sender)
            code, text = server.rcpt(letter.recipient)
            if code in (250, 251):
                assert server.sock
                server.sock.settimeout(ACCEPT_TIMEOUT_S)
                fate = Fate.UNKNOWABLE
                code, text = server.data(_message(letter).as_bytes(policy=SMTP))
            with contextlib.suppress(OSError):
                server.putcmd("quit")
    except smtplib.SMTPDataError as error:
        code, text = error.smtp_code, os.fsencode(error.smtp_error)
    except (OSError, UnicodeError) as error:
        # A refused login or sender is a setting to mend, and no fault of this mail.
        return Attempt(fate, f"{where} failed: {error}. Check mail.smtp, and the server's log.")
    if code == 250:
        return Attempt(Fate.SENT)
    return Attempt(
        Fate.REFUSED if code >= 500 else Fate.LATER, f"{where} answered {code} {text.decode(errors='replace')}"
    )


def _connect(settings: Smtp) -> smtplib.SMTP:
    port = settings.port or _PORTS[settings.security]
    if settings.security == "tls":
        return smtplib.SMTP_SSL(settings.host, port, timeout=_TIMEOUT_S, context=ssl.create_default_context())
    return smtplib.SMTP(settings.host, port, timeout=_TIMEOUT_S)


def _message(letter: Letter) -> EmailMessage:
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = letter.sender, letter.recipient, letter.subject
    message["Date"] = format_datetime(letter.written_at)
    # SMTP has no idempotency. With the same id on every try, most mailboxes show a repeat only once.
    message["Message-ID"] = f"<{letter.key}@{parseaddr(letter.sender)[1].rpartition('@')[2]}>"
    message["Resend-Idempotency-Key"] = letter.key
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.body, cte="quoted-printable")
    return message
