import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.mail.notifier import Notifier
from pdtbf.catalog.mail.outbox import tell_operator
from tests.catalog.mail_servers import RESEND_KEY, Resend, SmtpServer, resend_error
from tests.commands import free_port, wait_until
from tests.sites import Answer

MAIL = {"sender": "比价 <catalog@prices.example>", "operator": "me@prices.example"}


@pytest.fixture
def smtp():
    with SmtpServer() as server:
        yield server


@pytest.fixture
def resend(serve, monkeypatch):
    monkeypatch.setenv("PDTBF_RESEND_KEY", RESEND_KEY)
    resend = Resend()
    resend.site = serve(resend)
    return resend


def write(catalog, smtp=None, resend=None, letters=1):
    channels = ({"smtp": smtp.settings} if smtp else {}) | ({"resend_url": resend.site.origin} if resend else {})
    catalog.configure(mail=MAIL | channels)
    with catalog.database.writing(Lock.OUTBOX) as connection:
        for _ in range(letters):
            tell_operator(connection, catalog.settings.site, "你好\r\nBcc: x@y.example", "Grüße")


def send(catalog):
    with Notifier(catalog.settings.mail, catalog.database) as notifier:
        return dict(notifier.send_due())


def test_resend_is_preferred_paced_and_sends_once(either, smtp, resend):
    write(either, smtp, resend, letters=2)
    assert (send(either), send(either), smtp.messages) == ({"sent": 2}, {}, [])
    assert [(body["from"], body["to"]) for body in resend.sent.values()] == [(MAIL["sender"], [MAIL["operator"]])] * 2
    assert resend.site.shortest_gap_s() >= 0.5


def test_without_resend_several_notifiers_send_each_mail_once_over_smtp(either, smtp):
    write(either, smtp, letters=6)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(send, [either] * 3))
    first = smtp.messages[0]
    assert len({message["Message-ID"] for message in smtp.messages}) == len(smtp.messages) == 6
    assert (first["Subject"], first["Bcc"]) == ("Price catalog: 你好 Bcc: x@y.example", None)
    assert (first["From"], first.get_content()[:5]) == (MAIL["sender"], "Grüße")


@pytest.mark.parametrize("error", [(403, "invalid_api_key"), (422, "invalid_from_address"), (451, "security_error")])
def test_a_definite_refusal_falls_back_to_smtp_and_stays_there(catalog, smtp, resend, pass_time, error):
    resend.errors, smtp.refusals = [resend_error(*error)], ["451 Greylisted"]
    write(catalog, smtp, resend)
    assert send(catalog) == {"pending": 1}
    pass_time(minutes=1)
    assert (send(catalog), len(smtp.messages), len(resend.site.hits)) == ({"sent": 1}, 1, 1)


@pytest.mark.parametrize(
    ("error", "wait_s"),
    [
        (resend_error(500, "application_error"), 30),
        (resend_error(409, "concurrent_idempotent_requests"), 30),
        (resend_error(429, "rate_limit_exceeded", retry_after=90), 90),
        (resend_error(429, "daily_quota_exceeded"), 3600),
        (Answer("<html>A proxy's page</html>"), 30),
    ],
)
def test_any_other_trouble_is_retried_with_the_same_key(catalog, smtp, resend, pass_time, error, wait_s):
    resend.errors = [error]
    write(catalog, smtp, resend)
    assert send(catalog) == {"pending": 1}
    pass_time(seconds=wait_s - 20)
    assert send(catalog) == {}
    pass_time(seconds=20)
    assert (send(catalog), smtp.messages) == ({"sent": 1}, [])
    assert len({hit.headers["Idempotency-Key"] for hit in resend.site.hits}) == 1


def test_what_resend_may_have_sent_never_goes_to_smtp_nor_out_again_once_its_key_is_forgotten(
    catalog, smtp, resend, pass_time
):
    resend.after_sending = lambda: Answer("", 504)
    write(catalog, smtp, resend)
    send(catalog)
    resend.errors = [resend_error(403, "invalid_api_key")]
    pass_time(hours=1)
    assert send(catalog) == {"pending": 1}
    pass_time(hours=23)
    assert (send(catalog), smtp.messages, len(resend.site.hits)) == ({"unconfirmed": 1}, [], 2)


def test_an_unreachable_resend_leaves_no_doubt(catalog, resend, pass_time):
    write(catalog)
    catalog.configure(mail=MAIL | {"resend_url": f"http://127.0.0.1:{free_port()}"})
    assert send(catalog) == {"pending": 1}
    pass_time(days=2)
    catalog.configure(mail=MAIL | {"resend_url": resend.site.origin})
    assert send(catalog) == {"sent": 1}


def test_a_notifier_killed_in_mid_send_sends_nothing_twice(catalog, smtp, resend, pass_time):
    release = threading.Event()
    resend.after_sending = lambda: release.wait(60) and None
    write(catalog, smtp, resend)
    notifier = catalog.project.start("catalog", "notifier", env={"PDTBF_RESEND_KEY": RESEND_KEY})
    wait_until(lambda: resend.sent)
    notifier.kill_all()
    release.set()
    pass_time(minutes=21)
    assert (send(catalog), len(resend.sent), smtp.messages) == ({"sent": 1}, 1, [])


def test_refused_mail_is_kept_and_can_be_queued_again(catalog, smtp):
    smtp.refusals = ["550 No such user"]
    write(catalog, smtp)
    assert (send(catalog), "550 No such user" in catalog.rows("notification_outbox")[0].detail) == ({"failed": 1}, True)
    assert (catalog.command("notifier", "--once", "--retry-failed"), len(smtp.messages)) == ("1 sent\n", 1)


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_starttls_checks_the_certificate_before_the_password_is_sent(catalog, monkeypatch, pass_time):
    authority, context, logins = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(catalog.folder / "ca.pem")

    def check(server, session, envelope, mechanism, given):
        logins.append(tuple(given))
        return AuthResult(success=True)

    with SmtpServer(tls_context=context, require_starttls=True, auth_required=True, authenticator=check) as smtp:
        smtp.settings |= {"security": "starttls", "user": "me"}
        monkeypatch.setenv("PDTBF_SMTP_PASSWORD", "open sesame")
        write(catalog, smtp)
        assert (send(catalog), logins) == ({"pending": 1}, [])
        monkeypatch.setenv("SSL_CERT_FILE", str(catalog.folder / "ca.pem"))
        pass_time(minutes=1)
        assert (send(catalog), logins) == ({"sent": 1}, [(b"me", b"open sesame")])


def test_a_server_that_takes_a_mail_and_never_says_so_does_not_get_it_again(catalog, smtp, monkeypatch, pass_time):
    monkeypatch.setattr("pdtbf.catalog.mail.smtp.ACCEPT_TIMEOUT_S", 0.5)
    smtp.pause_s = 60
    write(catalog, smtp)
    assert send(catalog) == {"unconfirmed": 1}
    pass_time(hours=2)
    assert (send(catalog), len(smtp.messages)) == ({}, 1)
