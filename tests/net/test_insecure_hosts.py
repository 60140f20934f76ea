"""fetch.insecure_hosts, against real TLS servers."""

import pytest

from pdtbf.base.reasons import Reason
from tests.net.proxy_servers import HttpProxy
from tests.net.raw_server import page
from tests.net.test_tls_failures import FAILURES, LAST_WORDS, STRANGER, PatientServer, Rude, server_tls

pytestmark = pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1 is deprecated")
# A TLS 1.2 ServerHello with no extensions, and so without that of RFC 5746.
OLD_HELLO = b"\x16\x03\x03\x00\x2a\x02\x00\x00\x26\x03\x03" + bytes(32) + b"\x00\x00\x2f\x00"


@pytest.mark.parametrize("case", ["expired", "wrong name", "unknown authority, sent", "unknown authority", "TLS 1.0"])
def test_only_the_named_host_is_let_off(connect, stack, case):
    server = stack.enter_context(PatientServer(page(), tls=server_tls(**FAILURES[case][0])))
    client = connect(insecure_hosts=("old.test", "*.older.test"))
    # In turn, so that each follows the other on one handle, with a connection to the same address open.
    hosts = ("old.test", "www.old.test", "www.older.test", "127.0.0.1", "old.test")
    replies = [client.fetch(server.url(host=host)) for host in hosts]
    assert [reply.fault for reply in replies] == [None, Reason.TLS, None, Reason.TLS, None], replies
    assert replies[0].body == b"hi" and "fetch.insecure_hosts" in replies[1].detail


def test_old_tls_is_refused_again_after_an_insecure_host(connect, stack, tls, ca_file):
    tls.set_ciphers("ALL:@SECLEVEL=0")
    for name, value in FAILURES["TLS 1.0"][0].items():
        setattr(tls, name, value)
    server = stack.enter_context(PatientServer(page(), tls=tls))
    client = connect(insecure_hosts=("old.test",), ca_file=ca_file)
    assert [client.fetch(server.url(host=host)).fault for host in ("old.test", "shop.test")] == [None, Reason.TLS]


def test_no_encryption_is_still_refused(connect, stack):
    server = stack.enter_context(PatientServer(page(), tls=server_tls(**FAILURES["no safe cipher"][0])))
    assert connect(insecure_hosts=("*",)).fetch(server.url()).fault is Reason.TLS


def test_only_httpx_goes_on_without_secure_renegotiation(connect, stack, engine, monkeypatch):
    monkeypatch.setitem(LAST_WORDS, "old hello", OLD_HELLO)
    url = f"https://127.0.0.1:{stack.enter_context(Rude('old hello')).port}/"
    assert connect().fetch(url).detail.endswith("fetch.insecure_hosts and setting fetch.engine to httpx")
    # The server hangs up after its hello, which only a client that accepted the hello gets to see.
    assert connect(insecure_hosts=("*",)).fetch(url).fault is (Reason.CONNECT if engine == "httpx" else Reason.TLS)


def test_a_proxy_is_still_verified(connect, serve, stack, tls, ca_file):
    url = serve(page(), tls=server_tls(STRANGER)).url()
    proxies = [stack.enter_context(HttpProxy(tls=each)) for each in (tls, server_tls(STRANGER))]
    urls = tuple(f"https://127.0.0.1:{proxy.port}" for proxy in proxies)
    client = connect(insecure_hosts=("*",), ca_file=ca_file, proxies=urls)
    assert [client.fetch(url).fault for _ in proxies] == [None, Reason.TLS]


@pytest.mark.slow
def test_a_crawl_does_not_let_off_the_host_of_a_redirect(project, serve, engine):
    html = b"Content-Type: text/html"
    other = serve(page(b"<h1>Other</h1>", html), tls=server_tls(STRANGER))
    away = page(b"", b"Location: " + other.url(host="localhost").encode(), status=302)
    site = serve({"/": page(b"<h1>Home</h1><a href=/away></a>", html), "/away": away}, tls=server_tls(STRANGER))
    fetch = {"engine": engine, "insecure_hosts": ["127.0.0.1"]}
    project.configure(site.url(), fetch=fetch, scope={"hosts": ["127.0.0.1", "localhost"]})
    assert "the certificates of 127.0.0.1 are not checked" in project.run("--procs", 1)
    assert (project.titles(), other.requests) == (["Home"], [])
    assert "fetch.insecure_hosts" in project.output("failed")
