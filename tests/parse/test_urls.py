import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdtbf.base.reasons import Reason
from pdtbf.base.urls import host_of, normalize, origin_of, resolve_location
from pdtbf.parse.charsets import encode_query
from pdtbf.parse.links import resolve_hrefs
from tests.parse.running import conformance_file


@pytest.mark.parametrize(
    ("written", "url"),
    [
        ("https://my_shop.cdn.test/", "https://my_shop.cdn.test/"),
        ("http://☕.test", "http://xn--53h.test/"),
        ("https://shop.test:/a", "https://shop.test/a"),
        ("http://ann:pw@shop.test/a@b#c", "http://shop.test/a@b"),
        ("ftp://shop.test/", None),
        ("/relative", None),
        ("http://shop.test/\ud800", None),
    ],
    ids=range(7),
)
def test_normalize(written, url):
    assert normalize(written) == url


def test_location_bytes_are_escaped_as_they_are():
    assert resolve_location("/p/\xe8\x8c\xb6", "http://shop.test/") == "http://shop.test/p/%E8%8C%B6"
    assert resolve_location("/br\xf8d", "http://shop.test/") == "http://shop.test/br%F8d"
    assert resolve_location("//\xe2\x98\x95.test", "http://shop.test/") == "http://xn--53h.test/"


@pytest.mark.parametrize(
    ("url", "origin", "host"),
    [
        ("http://a/b/c", "http://a", "a"),
        ("https://a.test:8443/x:y", "https://a.test:8443", "a.test"),
        ("http://[::1]/", "http://[::1]", "[::1]"),
        ("http://[::1]:81/", "http://[::1]:81", "[::1]"),
    ],
)
def test_origin_and_host(url, origin, host):
    assert (origin_of(url), host_of(url), host_of(origin)) == (origin, host, host)


PIECES = [
    "/",
    "/",
    "a",
    "b.c",
    ".",
    "..",
    "?",
    "#",
    "\\",
    " ",
    "\n",
    ":",
    "http:",
    "https:",
    "//h",
    "http://h",
    "../",
    "%2e",
    "é",
]
NO_URL = (Reason.BAD_URL, Reason.NOT_HTTP)
BASES = ["http://h/", "http://h/d/e", "http://h/d/f?q=/1", "http://h/g/", "https://h/d/e", "http://i:81/d/e"]


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), max_size=8))
def test_shortcuts_never_change_a_result(hrefs):
    for base in BASES:
        for encoding in ("UTF-8", "windows-1252"):
            found = [None if url in NO_URL else url for url in resolve_hrefs(hrefs * 3, base, encoding)]
            assert found == [normalize(encode_query(href, encoding), base) for href in hrefs * 3]


def wpt_cases(name):
    return [case for case in json.loads(conformance_file(f"wpt-url/{name}")) if isinstance(case, dict)]


def test_wpt_url_set():
    wrong = []
    for case in wpt_cases("urltestdata.json"):
        expected = None
        if case.get("protocol") in ("http:", "https:"):
            rest = case["href"].partition("#")[0].split("/", 3)[3]
            expected = f"{case['protocol']}//{case['host']}/{rest}"
        found = {normalize(case["input"], case["base"])}
        if base := normalize(case["base"] or ""):
            [url] = resolve_hrefs([case["input"]], base, "UTF-8")
            found.add(None if url in NO_URL else url)
        if found != {expected}:
            wrong.append((case["input"], expected, found))
    assert wrong == []


def test_wpt_host_set():
    found = [(case, normalize(f"https://{case['input']}/x")) for case in wpt_cases("toascii.json")]
    assert [case for case, url in found if (url and host_of(url)) != case["output"]] == []


def test_wpt_query_encoding_set():
    from frostwork.encoding import resolve_label

    for case in wpt_cases("percent-encoding.json"):
        for label, query in case["output"].items():
            href = encode_query(f"/?{case['input']}", resolve_label(label))
            assert normalize(href, "http://h/") == f"http://h/?{query}"
