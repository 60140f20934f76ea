"""Ordinary awkward pages through real crawls, on both engines, with CSS and with XPath rules."""

import json
import re
from dataclasses import dataclass

import pytest

from pdtbf.base.reasons import TRANSIENT, Reason
from tests.commands import Project
from tests.net.http_cases import CASES
from tests.net.raw_server import CLOSE, RawServer, page

TASKS = {
    "css": {
        "parse": [{"type": "css", "content": {"text": "body", "title": "title", "image": "img::attr(src)"}}],
        "follow": [{"css": "a"}],
    },
    "xpath": {
        "parse": [{"type": "xpath", "content": {"text": "//body", "title": "//title", "image": "//img/@src"}}],
        "follow": [{"xpath": "//a"}],
    },
}


def html(body, charset=None):
    return page(body, b"Content-Type: text/html" + (b"; charset=" + charset if charset else b""))


def moved(location, *headers, status=302):
    return page(b"", b"Location: " + location, *headers, status=status)


def needs_cookie(cookie, otherwise):
    return lambda request: html(b"in") if cookie in request.headers.get("cookie", "") else otherwise


def as_html(script):
    status_line = re.compile(rb"\A(HTTP/1.1 200[^\r]*\r\n)")
    return [
        status_line.sub(rb"\1Content-Type: text/html\r\n", step) if isinstance(step, bytes) else step for step in script
    ]


# A reply, and the fields that its record must have.
PAGES = {
    "gb2312 is gb18030": (html(b"<meta charset=gb2312><p>\xe9\x46"), {"text": "镕"}),
    "BOM before header": (html(b"\xef\xbb\xbf<p>\xe8\x8c\xb6", b"cp1251"), {"text": "茶"}),
    "header before meta": (html(b"<meta charset=windows-1252>caf\xe9", b"utf-8"), {"text": "caf\ufffd"}),
    "late meta": (html(b"<head><!--" + b"x" * 2048 + b"--><meta charset=iso-8859-2><p>\xe8"), {"text": "č"}),
    "misspelled meta": (
        html(b'<title>\xcd\xf8\xd5\xbe</title><meta httpequiv="ContentType" content="text/html; charset=gbk">'),
        {"title": "网站"},
    ),
    "unknown label": (html(b"<meta charset=iso-8859-2><p>\xe8", b"utf-8,charset=utf-8"), {"text": "č"}),
    "stray byte": (html(b"<p>ab\xe0 cd</p>", b"utf-8"), {"text": "ab\ufffd cd"}),
    "300 unclosed divs": (html(b"<div>" * 300 + b"<img src=p.jpg>"), {"image": "p.jpg"}),
    "11 MB script": (html(b"<script>" + b"x" * 11 * 2**20 + b"</script><h1>Mug</h1>"), {"text": "Mug"}),
    "bare less-than": (html(b"<p>Width (<2cm), 93cm long</p><!--><p>x</p>"), {"text": "Width (<2cm), 93cm long x"}),
}

NOSCRIPT = b'<noscript><meta http-equiv=refresh content="1; URL=/nojs"></noscript>'
# A start URL, its reply, and the URLs that it must lead to.
WAYS = {
    "UTF-8 in Location": ("shop.test/1", moved(b"/p/\xe8\x8c\xb6"), ["shop.test/p/%E8%8C%B6"]),
    "Latin-1 in Location": ("shop.test/2", moved(b"/br\xf8d", status=301), ["shop.test/br%F8d"]),
    "query in windows-1252": (
        "shop.test/3",
        html(b'<a href="/&#9731;?a=\xe9&amp;b=&#9731;">', b"windows-1252"),
        ["shop.test/%E2%98%83?a=%E9&b=%26%239731%3B"],
    ),
    "query in GBK": ("shop.test/4", html(b'<a href="/\xb2\xe8?q=\xb2\xe8">', b"gbk"), ["shop.test/%E8%8C%B6?q=%B2%E8"]),
    "relative base": ("shop.test/x/y", html(b'<base href="/cat/"><a href="p1">'), ["shop.test/cat/p1"]),
    "base on another host": ("shop.test/x/z", html(b'<base href="//cdn.test/"><a href="p1">'), ["cdn.test/p1"]),
    "space before a link": ("shop.test/?p=1", html(b'<a href=" http://blog.test/">'), ["blog.test/"]),
    "bad link among good": (
        "shop.test/5",
        html(b'<a href="/a"><a href="http://[your-site"><a href="/b">'),
        ["shop.test/a", "shop.test/b"],
    ),
    "loose hosts": (
        "shop.test/6",
        html('<a href="http://my_shop.cdn.test/p"><a href="http://☃.test/p">'.encode(), b"utf-8"),
        ["my_shop.cdn.test/p", "xn--n3h.test/p"],
    ),
    "empty port": ("shop.test/7", html(b'<a href="http://shop.test:/port">'), ["shop.test/port"]),
    "redirect to itself": (
        "self.test/a",
        needs_cookie("s=1", moved(b"/a", b"Set-Cookie: s=1")),
        ["self.test/a"],
    ),
    "redirect to sorted query": ("shop.test/?b=2&a=1", moved(b"/?a=1&b=2"), ["shop.test/?a=1&b=2"]),
    "cookie gate": ("gate.test/a", needs_cookie("s=1", moved(b"/gate")), ["gate.test/a"]),
    "www twin": ("twin.test/", moved(b"http://www.twin.test/", status=301), ["www.twin.test/", "www.twin.test/p1"]),
    "refresh in noscript": ("shop.test/8", html(NOSCRIPT + b"<h1>Mug</h1>"), ["shop.test/8"]),
    "refresh after base": (
        "shop.test/9",
        html(b'<base href="/new/"><meta content="0;url=b" http-equiv="refresh">'),
        ["shop.test/new/b"],
    ),
}
# A host's robots.txt, a path, and why that is left alone.
ROBOTS = {
    "bom.test": (page(b"\xef\xbb\xbfUser-agent: *\nDisallow: /"), "/p", Reason.ROBOTS),
    "latin.test": (page(b"# Stra\xdfe\nUser-agent: *\nDisallow: /cart"), "/cart", Reason.ROBOTS),
    "absolute.test": (page(b"User-agent: *\nDisallow: http://mirror.test/"), "/", None),
    "no-path.test": (page(b"User-agent: *\nDisallow: /"), "", Reason.ROBOTS),
    "down.test": (page(b"", status=503), "/", Reason.ROBOTS_UNREACHABLE),
    "forbidden.test": (page(b"", status=403), "/", None),
}


@dataclass
class Crawl:
    engine: str
    server: RawServer
    # Both by task and URL.
    records: dict
    reasons: dict

    def times_asked(self, target):
        return sum(request.target == target for request in self.server.requests)


def run_crawl(folder, server, start_urls, fetch, *other_tasks):
    with Project(folder) as project:
        tasks = [{"task_id": name, "start_urls": start_urls, **rules} for name, rules in TASKS.items()]
        project.configure(tasks=[*tasks, *other_tasks], fetch={"retries": 1, **fetch})
        project.run()
        lines = project.output("failed", "-o", "-") + project.output("failed", "--skipped", "-o", "-")
        reasons = {(row["task"], row["url"]): row["reason"] for row in map(json.loads, lines.splitlines())}
        return Crawl(fetch["engine"], server, {(r["_task"], r["_url"]): r for r in project.records()}, reasons)


@pytest.fixture(scope="module", params=["curl", "httpx"])
def engine(request):
    return request.param


@pytest.fixture(params=TASKS)
def task(request):
    return request.param


def path_of(name):
    return "/" + re.sub(r"\W", "-", name)


@pytest.fixture(scope="module")
def direct(engine, tmp_path_factory):
    scripts = {path_of(name): reply for name, (reply, _) in PAGES.items()}
    scripts |= {path_of(case.name): as_html(case.script) for case in CASES}

    def answers_once(request):
        return [CLOSE] if request.position else html(b"hi")

    with RawServer(scripts) as server, RawServer(answers_once) as curt:
        urls = [*map(server.url, scripts), *(curt.url(f"/curt/{n}") for n in range(6))]
        override = {"task_id": "override", "encoding": "windows-1252", **TASKS["css"]}
        override["start_urls"] = [server.url(path_of("header before meta"))]
        yield run_crawl(tmp_path_factory.mktemp("direct"), server, urls, {"engine": engine}, override)


@pytest.fixture(scope="module")
def named(engine, tmp_path_factory):
    """The server is the crawl's proxy and answers for every host itself, so no name is ever looked up."""
    scripts = {url: reply for url, reply, _ in WAYS.values()}
    scripts |= {f"{host}/robots.txt": reply for host, (reply, _, _) in ROBOTS.items()}
    scripts |= {
        "gate.test/gate": moved(b"/a", b"Set-Cookie: s=1"),
        "www.twin.test/": html(b'<a href="/p1">'),
        "shop.test/exits": html(b'<a href="/out?id=1"><a href="/out?id=2"><a href="https://other.test:/a">'),
        "shop.test/out?id=1": moved(b"http://other.test/"),
        "shop.test/out?id=2": moved(b"http://latin.test/cart/2"),
    }

    def answer(request):
        script = scripts.get(request.target.removeprefix("http://"), html(b"plain"))
        return script(request) if callable(script) else script

    starts = [url for url, _, _ in WAYS.values()] + [host + path for host, (_, path, _) in ROBOTS.items()]
    starts += ["shop.test/exits", *(f"{host}.test/start" for host in ("cdn", "blog", "my_shop.cdn", "☃"))]
    with RawServer(answer) as server:
        fetch = {"engine": engine, "proxies": [server.url("")], "allow_private": True}
        yield run_crawl(tmp_path_factory.mktemp("named"), server, [f"http://{url}" for url in starts], fetch)


@pytest.mark.slow
@pytest.mark.parametrize("name", PAGES)
def test_charsets_and_parsing(direct, task, name):
    record, fields = direct.records[task, direct.server.url(path_of(name))], PAGES[name][1]
    assert {field: record[field] for field in fields} == fields


def test_a_task_overrides_the_charset(direct):
    assert direct.records["override", direct.server.url(path_of("header before meta"))]["text"] == "café"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_http(direct, task, case):
    key = (task, direct.server.url(path_of(case.name)))
    expected = Reason.BAD_REPLY if direct.engine in case.refused_by else case.expected
    if isinstance(expected, bytes):
        assert (direct.records[key]["text"] or "") == expected.decode().strip()
    else:
        assert (direct.reasons[key], key in direct.records) == (expected, False)
        assert direct.times_asked(path_of(case.name)) >= len(TASKS) * (2 if expected in TRANSIENT else 1)


def test_a_server_that_closes_kept_connections(direct):
    assert sum("/curt/" in url for _, url in direct.records) == 6 * len(TASKS)


@pytest.mark.slow
@pytest.mark.parametrize("name", WAYS)
def test_links_and_redirects(named, task, name):
    for url in WAYS[name][2]:
        assert (task, f"http://{url}") in named.records, named.reasons
        assert named.times_asked(f"http://{url}")


def test_a_refresh_in_noscript_is_not_followed(named):
    assert named.times_asked("http://shop.test/nojs") == 0


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("http://other.test/", Reason.OUT_OF_SCOPE),
        ("https://other.test/a", Reason.OUT_OF_SCOPE),
        ("http://latin.test/cart/2", Reason.ROBOTS),
    ],
)
def test_scope_and_robots_txt_hold_for_links_and_at_every_hop(named, task, url, reason):
    assert (named.reasons[task, url], named.times_asked(url)) == (reason, 0)


@pytest.mark.parametrize("host", ROBOTS)
def test_robots_txt(named, task, host):
    _, path, reason = ROBOTS[host]
    url = f"http://{host}{path or '/'}"
    assert named.reasons.get((task, url)) == reason
    assert ((task, url) in named.records) == bool(named.times_asked(url)) == (reason is None)
    assert named.times_asked(f"http://{host}/robots.txt") == (2 if reason == Reason.ROBOTS_UNREACHABLE else 1)
