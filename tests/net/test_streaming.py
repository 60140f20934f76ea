import errno
import gzip
import itertools
import os
import random
import tempfile
import threading
import zlib
from pathlib import Path

import pytest
import zstandard

from pdtbf.base.reasons import Reason
from pdtbf.net.budget import BodyBudget
from pdtbf.net.stream_codings import StreamDecoder
from tests.net.http_cases import OK
from tests.net.raw_server import CLOSE, HANG, PAUSE, page
from tests.net.test_limits import COMPRESSORS, MB, endless, endless_gzip, peak_bytes
from tests.net.test_tls import nginx_with  # noqa: F401 - a fixture

CONTENT = random.Random(1).randbytes(MB) + bytes(2 * MB)
GZIP = b"Content-Encoding: gzip"


class Stream:
    def __init__(self, max_bytes=2**30, *, keeps=True):
        self.max_bytes, self.keeps = max_bytes, keeps
        self.begun, self.size, self.data = 0, 0, bytearray()

    def begin(self):
        self.begun += 1

    def write(self, chunk):
        assert self.begun and threading.current_thread() is threading.main_thread()
        self.size += len(chunk)
        self.data += chunk if self.keeps else b""


def encoded(body, codings):
    for coding in codings:
        body = COMPRESSORS[coding](body)
    return page(body, b"Content-Encoding: " + ", ".join(codings).encode())


@pytest.mark.parametrize("codings", [[], *([each] for each in COMPRESSORS), ["zstd", "br", "gzip"]], ids="+".join)
def test_a_body_goes_to_the_stream_decoded_and_its_limit_is_exact(connect, serve, codings):
    client, url = connect(max_body_mb=0.1), serve(encoded(CONTENT, codings)).url()
    stream, budget = Stream(len(CONTENT)), BodyBudget(MB)
    budget.queued_bytes = 2**40
    reply = client.fetch(url, stream=stream, budget=budget, decodes_late=True)
    assert (reply.fault, reply.body, reply.decode, stream.begun) == (None, b"", None, 1)
    assert stream.data == CONTENT

    stream = Stream(len(CONTENT) - 1)
    reply = client.fetch(url, stream=stream)
    assert reply.fault is Reason.TOO_LARGE and "fetch.max_file_mb" in reply.detail
    assert stream.size <= stream.max_bytes and stream.begun == bool(codings)


@pytest.mark.parametrize(
    ("coding", "data"),
    [
        ("gzip", gzip.compress(b"one ") + gzip.compress(b"two")),
        ("deflate", gzip.compress(b"one two")),
        ("deflate", zlib.compress(b"one two")),
        ("deflate", zlib.compress(b"one two", wbits=-15)),
        ("br", COMPRESSORS["br"](b"one two")),
        ("zstd", zstandard.compress(b"one ") + zstandard.compress(b"two")),
    ],
    ids=["gzip", "mislabelled", "zlib", "bare", "br", "zstd"],
)
def test_a_coding_survives_any_split_and_is_whole_only_at_an_end(coding, data):
    for junk, cut in itertools.product((b"", b"" if coding == "br" else b"\r\n\r\n"), range(len(data) + 1)):
        decoder = StreamDecoder([coding], 100)
        first = b"".join(decoder.pieces(data[:cut]))
        is_first_member = cut in (len(gzip.compress(b"one ")), len(zstandard.compress(b"one "))) and first == b"one "
        assert decoder.is_whole == (cut == len(data)) or is_first_member
        assert first + b"".join(decoder.pieces(data[cut:] + junk)) == b"one two" and decoder.is_whole


def test_a_gz_file_stays_compressed_whichever_compression_the_server_names(connect, serve):
    file = gzip.compress(CONTENT)
    server = serve({"/own.tar.gz": page(file, GZIP), "/again.tgz?v=1": page(gzip.compress(file), GZIP)})
    for path in ("/own.tar.gz", "/again.tgz?v=1"):
        assert connect().fetch(server.url(path), stream=(stream := Stream())).fault is None
        assert stream.data == file


@pytest.mark.parametrize("content", [b"", b"x", b"one two"])
def test_a_gz_file_survives_any_split(content):
    file = gzip.compress(content)
    for data in (file, gzip.compress(file)):
        for cut in range(len(data) + 1):
            decoder = StreamDecoder(["gzip"], 100, is_gzip_file=True)
            assert b"".join([*decoder.pieces(data[:cut]), *decoder.pieces(data[cut:])]) == file
            assert decoder.is_whole


def test_what_is_no_whole_file_is_a_fault(connect, serve):
    packed = gzip.compress(b"x" * 1000)
    cases = {
        "/short": ([page(CONTENT)[:-1], CLOSE], Reason.INCOMPLETE),
        "/no-last-chunk": ([OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n", CLOSE], Reason.INCOMPLETE),
        "/trailer-cut": (page(packed[:-8], GZIP), Reason.INCOMPLETE),
        "/decoded-length": ([page(b"x" * 1000, GZIP)[:-1000] + packed, CLOSE], Reason.INCOMPLETE),
        "/part": (page(b"hi", b"Content-Range: bytes 0-1/9", status=206), Reason.INCOMPLETE),
        "/wrong-sum": (page(packed[:-8] + bytes(4) + packed[-4:], GZIP), Reason.BAD_ENCODING),
        "/not-gzip": (page(b"plain", GZIP), Reason.BAD_ENCODING),
        "/five-codings": (encoded(b"hi", ["gzip"] * 5), Reason.BAD_ENCODING),
        "/endless": (endless, Reason.TOO_LARGE),
        "/padding": (endless_gzip(b""), Reason.TOO_LARGE),
        "/promised": ([OK + b"Content-Length: 99999999999\r\n\r\nx", HANG], Reason.TOO_LARGE),
    }
    client, server = connect(), serve({path: script for path, (script, _) in cases.items()})
    faults = {path: client.fetch(server.url(path), stream=Stream(len(CONTENT))).fault for path in cases}
    assert faults == {path: fault for path, (_, fault) in cases.items()}


def test_other_replies_are_read_as_ever(connect, serve, closed_port):
    client, stream = connect(), Stream()
    server = serve({"/gone": page(gzip.compress(b"gone"), GZIP, status=404), "/empty": page(b"", GZIP), "/": page()})
    assert client.fetch(server.url("/gone"), stream=stream).body == b"gone"
    assert client.fetch(f"http://127.0.0.1:{closed_port}/", stream=stream).fault is Reason.CONNECT
    assert not stream.begun
    assert client.fetch(server.url("/empty"), stream=stream).fault is None
    assert (stream.begun, stream.size) == (1, 0)
    assert client.fetch(server.url()).body == b"hi"
    assert server.connections == 1


@pytest.mark.parametrize("method", ["begin", "write"])
def test_a_full_disk_ends_the_call(connect, serve, method):
    def fail(*chunk):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    stream = Stream()
    setattr(stream, method, fail)
    reply = connect().fetch(serve([page(CONTENT)[:5000], HANG]).url(), stream=stream)
    assert (reply.fault, reply.detail) == (Reason.DISK_ERROR, "No space left on device")


def test_the_timeout_bounds_a_stall_or_a_trickle_and_not_the_whole(connect, serve):
    head = OK + b"Content-Length: 40000\r\n\r\n"
    server = serve(
        {
            "/steady": [head, *[PAUSE, b"x" * 1000] * 40],
            "/stall": [head, b"x" * 30000, HANG],
            "/trickle": lambda request: itertools.chain([head], itertools.cycle([PAUSE, b"x"])),
            "/silent": [HANG],
            "/error": [head.replace(b"200", b"500"), *[PAUSE, b"x" * 1000] * 40],
        }
    )
    client = connect(timeout_s=0.6)
    paths = ("/steady", "/stall", "/trickle", "/silent", "/error")
    boxes = [client.start(server.url(path), stream=Stream()) for path in paths]
    client.run_until(lambda: all(boxes))
    assert [reply.fault for (reply,) in boxes] == [None] + [Reason.TIMEOUT] * 4
    assert ["stalled" in reply.detail for (reply,) in boxes] == [False, True, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize("codings", [[], ["gzip"]], ids="+".join)
def test_a_large_body_is_never_held_and_leaves_the_reactor_its_turns(connect, serve, codings):
    client, stream, turns = connect(), Stream(keeps=False), []
    url = serve(encoded(bytes(48 * MB), codings)).url()
    client.fetch(serve(page()).url())

    def download():
        replies = client.start(url, stream=stream)
        client.run_until(lambda: turns.append(stream.size) or replies)
        return replies[0]

    reply, peak = peak_bytes(download)
    assert (reply.fault, stream.size) == (None, 48 * MB)
    assert peak < 4 * MB and len(set(turns)) > 3


def test_an_aborted_call_writes_no_more(connect, serve):
    client, stream = connect(), Stream(keeps=False)
    replies = client.start(serve(endless).url(), stream=stream)
    client.run_until(lambda: stream.size > MB)
    client.engine.abort_all()
    size = stream.size
    assert client.fetch(serve(page()).url()).body == b"hi"
    assert (stream.size, replies) == (size, [])


@pytest.mark.slow
def test_files_come_over_http1_beside_pages_over_http2(connect, nginx_with, ca_file, stack):  # noqa: F811
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    folder.chmod(0o755)
    (folder / "file").write_bytes(CONTENT * 4)
    packed = f"location /packed {{ alias {folder}/file; gzip on; gzip_types *; }}"
    origin, log = nginx_with(f"location /file {{ root {folder}; }} {packed} location / {{ return 200 hi; }}")
    client, streams = connect(ca_file=ca_file), [Stream(), Stream(), Stream(), Stream(MB)]
    client.fetch(f"{origin}/")
    boxes = [
        client.start(origin + path, stream=each) for path, each in zip(["/file", "/packed"] * 2, streams, strict=True)
    ]
    assert client.fetch(f"{origin}/").body == b"hi"
    client.run_until(lambda: all(boxes))
    assert [reply.fault for (reply,) in boxes] == [None, None, None, Reason.TOO_LARGE]
    assert boxes[1][0].headers["content-encoding"] == "gzip"
    assert all(stream.data == CONTENT * 4 for stream in streams[:3])
    assert client.fetch(f"{origin}/").body == b"hi"
    requests = [line.split('"')[1].split() for line in log.read_text().splitlines()]
    assert {version for _, path, version in requests if path != "/"} == {"HTTP/1.1"}
    assert requests[0][1:] == ["/", "HTTP/2.0"]
