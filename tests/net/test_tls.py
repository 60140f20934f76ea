import os
import time
from collections import Counter

import h2.config
import h2.connection
import h2.events
import pytest
from h2.errors import ErrorCodes

from bench import nginx
from pdtbf.base.reasons import Reason
from tests.commands import wait_until
from tests.net.http_cases import GZIP, OK, TEXT
from tests.net.raw_server import CLOSE, RawServer, page


class Http2Server(RawServer):
    """Its scripts are for clients that do not ask for HTTP/2."""

    def __init__(self, tls):
        tls.set_alpn_protocols(["h2"])
        super().__init__(page(b"HTTP/1.1"), tls=tls)

    def serve(self, sock, number):
        if sock.selected_alpn_protocol() != "h2":
            super().serve(sock, number)
            return
        connection = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        connection.initiate_connection()
        while data := sock.recv(65536):
            for event in connection.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    self._answer(connection, event.stream_id, dict(event.headers))
            sock.sendall(connection.data_to_send())

    def _answer(self, connection, stream, request):
        head = [(":status", "200"), ("set-cookie", "a=1"), ("x-host", request[b":authority"])]
        path = request[b":path"].decode()
        if path.startswith("/reset/"):
            connection.reset_stream(stream, error_code=int(path.removeprefix("/reset/")))
        elif path == "/cut":
            connection.send_headers(stream, head)
            connection.send_data(stream, b"half")
            connection.reset_stream(stream, error_code=2)
        else:
            connection.send_headers(stream, [*head, ("content-encoding", "gzip")])
            connection.send_data(stream, GZIP, end_stream=True)


@pytest.mark.parametrize("host", ["shop.test", "127.0.0.1"])
def test_a_trusted_server_keeps_its_connection(connect, serve, tls, ca_file, host):
    server, client = serve(page(), tls=tls), connect(ca_file=ca_file)
    assert [client.fetch(server.url(host=host)).body for _ in range(3)] == [b"hi"] * 3
    assert server.connections == 1


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "CURL_CA_BUNDLE"])
def test_the_environment_may_name_the_authority(connect, serve, tls, ca_file, monkeypatch, variable):
    monkeypatch.setenv(variable, ca_file)
    assert connect().fetch(serve(page(), tls=tls).url()).body == b"hi"


def test_the_name_is_verified_and_not_the_address(connect, serve, tls, ca_file):
    server, client = serve(page(), tls=tls), connect(ca_file=ca_file)
    assert client.fetch(server.url(host="shop.test")).fault is None
    assert client.fetch(server.url(host="other.test")).fault is Reason.TLS


def test_a_body_may_end_with_a_bare_close(connect, serve, tls, ca_file):
    reply = connect(ca_file=ca_file).fetch(serve([OK + b"\r\nhi", CLOSE], tls=tls).url())
    assert (reply.detail, reply.body) == ("", b"hi")


def test_a_bare_close_does_not_excuse_a_short_body(connect, serve, tls, ca_file):
    reply = connect(ca_file=ca_file).fetch(serve([page(b"whole")[:-1], CLOSE], tls=tls).url())
    assert reply.fault is Reason.INCOMPLETE


def test_http2(connect, stack, tls, ca_file):
    server, client = stack.enter_context(Http2Server(tls)), connect(ca_file=ca_file)
    host = f"shop.test:{server.port}"
    for reply in client.fetch_all([f"https://{host}/"] * 4) + client.fetch_all([f"https://{host}/"] * 4):
        assert (reply.status, reply.body, reply.set_cookies) == (200, TEXT, ["a=1"])
        assert reply.headers["x-host"] == host
    assert server.connections <= 4
    cut = client.fetch(f"https://{host}/cut")
    assert cut.fault in (Reason.INCOMPLETE, Reason.BAD_REPLY)
    assert cut.body == b""


@pytest.mark.parametrize(
    ("method", "error", "body"),
    [
        ("GET", ErrorCodes.REFUSED_STREAM, b"HTTP/1.1"),
        ("POST", ErrorCodes.REFUSED_STREAM, b"HTTP/1.1"),
        ("POST", ErrorCodes.HTTP_1_1_REQUIRED, b"HTTP/1.1"),
        ("GET", ErrorCodes.PROTOCOL_ERROR, b"HTTP/1.1"),
        ("POST", ErrorCodes.INTERNAL_ERROR, b""),
    ],
)
def test_http1_stands_in_for_http2_where_that_is_safe(connect, stack, tls, ca_file, method, error, body):
    server = stack.enter_context(Http2Server(tls))
    reply = connect(ca_file=ca_file).fetch(server.url(f"/reset/{error:d}"), method=method)
    assert (reply.body, reply.fault) == (body, None if body else Reason.BAD_REPLY)


@pytest.fixture
def nginx_with(stack, certificate_folder, tmp_path):
    if nginx.find() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(nginx.MISSING)
    pem, log = certificate_folder / "server.pem", tmp_path / "access.log"

    def start(directives):
        directives += f"ssl_certificate {pem}; ssl_certificate_key {pem};"
        server = nginx.serve(tmp_path, directives=directives, listen_options="ssl http2", access_log=log)
        return stack.enter_context(server), log

    return start


def test_a_connection_may_be_closed_behind_an_abandoned_body(connect, nginx_with, ca_file):
    large = f"set $a {'x' * 4000}; set $b {'$a' * 100}; return 200 {'$b' * 5};"
    origin, log = nginx_with(f"keepalive_timeout 100ms; location /large {{ {large} }} location / {{ return 200 hi; }}")
    client = connect(ca_file=ca_file)
    assert client.fetch(f"{origin}/large", cut_at_bytes=10).body == b"x" * 10
    wait_until(log.read_text)
    time.sleep(0.3)
    assert client.fetch(f"{origin}/").detail == ""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize("limit", ["keepalive_requests 7", "keepalive_timeout 0", "http2_max_concurrent_streams 2"])
def test_nginx_may_end_its_http2_connections(connect, nginx_with, ca_file, limit, method):
    origin, log = nginx_with(f"{limit}; return 200 $uri;")
    client, paths = connect(ca_file=ca_file), [f"/{n}" for n in range(30)]
    replies = [client.fetch(origin + path, method=method) for path in paths[:9]]
    replies += client.fetch_all([origin + path for path in paths[9:]], method=method)
    assert [reply.detail or reply.body.decode() for reply in replies] == paths
    wait_until(lambda: log.read_text().count("\n") >= len(paths))
    requests = [line.split('"')[1].split() for line in log.read_text().splitlines()]
    assert Counter(path for _, path, _ in requests) == Counter(paths)
    assert {version for _, _, version in requests[:9]} == {"HTTP/2.0"}
