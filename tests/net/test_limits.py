import gzip
import itertools
import random
import tempfile
import tracemalloc
import zlib

import brotli
import pytest
import zstandard

from pdtbf.base.reasons import Reason
from pdtbf.net.codings import CodingError, decode
from tests.net.http_cases import OK, TEXT
from tests.net.raw_server import HANG, page

MB = 2**20
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
}


def endless(request):
    return itertools.chain([OK + b"\r\n"], itertools.repeat(b"x" * 2**16))


def endless_gzip(content):
    compressor = zlib.compressobj(wbits=-15)
    block = compressor.compress(content) + compressor.flush(zlib.Z_FULL_FLUSH)
    head = OK + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(b"")[:10]
    return lambda request: itertools.chain([head], itertools.repeat(block * (2**16 // len(block))))


def peak_bytes(action):
    tracemalloc.start()
    try:
        return action(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("coding", [None, *COMPRESSORS])
def test_the_cap_is_exact_and_counts_decoded_bytes(connect, serve, coding):
    content = random.Random(1).randbytes(MB)

    def script(body):
        return page(COMPRESSORS[coding](body), b"Content-Encoding: " + coding.encode()) if coding else page(body)

    server = serve({"/fits": script(content), "/over": script(bytes(MB + 1))})
    fits, over = connect(max_body_mb=1).fetch_all([server.url("/fits"), server.url("/over")])
    assert (fits.fault, fits.body == content) == (None, True)
    assert (over.fault, over.body) == (Reason.TOO_LARGE, b"")
    assert "fetch.max_body_mb" in over.detail


@pytest.mark.parametrize(
    "script",
    [
        endless,
        endless_gzip(bytes(MB)),
        endless_gzip(b""),
        [OK + b"Content-Length: 9999999999\r\n\r\nx", HANG],
    ],
    ids=["endless", "gzip bomb", "gzip of nothing", "huge length"],
)
def test_a_body_without_end_fails(connect, serve, script):
    assert connect(max_body_mb=1).fetch(serve(script).url()).fault is Reason.TOO_LARGE


@pytest.mark.slow
@pytest.mark.parametrize("script", [endless, endless_gzip(bytes(MB))], ids=["endless", "gzip bomb"])
def test_many_huge_bodies_at_once_take_little_memory(connect, serve, script):
    client, url = connect(max_body_mb=4), serve(script).url()
    replies, peak = peak_bytes(lambda: client.fetch_all([url] * 12))
    assert {reply.fault for reply in replies} == {Reason.TOO_LARGE}
    assert peak < 24 * MB


@pytest.mark.parametrize("coding", COMPRESSORS)
def test_decoding_stops_soon_after_the_limit(coding):
    decoded = decode(COMPRESSORS[coding](bytes(24 * MB)), [coding], MB)
    assert not decoded.whole
    assert MB < len(decoded.data) <= 10 * MB


@pytest.mark.parametrize("coding", COMPRESSORS)
def test_no_prefix_of_a_stream_passes_for_other_content(coding):
    data = COMPRESSORS[coding](TEXT)
    prefixes = [decode(data[:end], [coding], MB) for end in range(1, len(data) + 1)]
    assert {decoded.data for decoded in prefixes if decoded.whole} == {TEXT}


def test_too_many_codings_are_refused():
    with pytest.raises(CodingError, match="5 times"):
        decode(b"", ["gzip"] * 5, MB)


def test_a_missing_temporary_folder_is_named(connect, serve, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    reply = connect().fetch(serve(page(bytes(MB))).url())
    assert reply.fault is Reason.INCOMPLETE
    assert "TMPDIR" in reply.detail


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (endless, b"x" * 100),
        (endless_gzip(b"y" * MB), b"y" * 100),
        (page(b"z" * 101), b"z" * 100),
        (page(gzip.compress(b"z" * 5000), b"Content-Encoding: gzip"), b"z" * 100),
        (page(), b"hi"),
    ],
    ids=["endless", "gzip bomb", "one over", "small gzip", "short"],
)
def test_cut_at_bytes_keeps_the_start(connect, serve, script, expected):
    reply = connect().fetch(serve(script).url(), cut_at_bytes=100)
    assert (reply.fault, reply.status, reply.body) == (None, 200, expected)


def test_unwanted_types_are_not_downloaded(connect, serve):
    video = b"Content-Type: video/mp4"
    server = serve(
        {
            "/small": page(b"x", video),
            "/gone": page(b"no", video, status=404),
            "/page": page(b"hi", b"Content-Type: text/html"),
            "/film": [OK + video + b"\r\nSet-Cookie: a=1\r\n\r\nx", HANG],
        }
    )
    client = connect()
    small, gone, html, film = (
        client.fetch(server.url(path), wants_type=lambda content_type: "html" in content_type)
        for path in ("/small", "/gone", "/page", "/film")
    )
    assert (small.fault, small.body) == (Reason.UNUSABLE_TYPE, b"")
    assert (gone.fault, gone.status, html.body) == (None, 404, b"hi")
    assert (film.fault, film.set_cookies) == (Reason.UNUSABLE_TYPE, ["a=1"])
    assert server.connections == 1
