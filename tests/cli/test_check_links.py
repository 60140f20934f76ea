import csv
import json
import os
import re
import shutil
import socket
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

import pytest

from bench import nginx
from pdtbf.monitor.dead_links import site_pattern
from tests import manuals
from tests.sites import Answer, page, redirect

PNG = Answer(b"\x89PNG", headers={"Content-Type": "image/png"})


def check(project, *arguments, status):
    """What it said, and its rows."""
    said = project.start("check-links", "--procs", 1, "-o", "dead.jsonl", *arguments).finish(status)
    rows = [json.loads(line) for line in (project.folder / "dead.jsonl").read_text().splitlines()]
    assert all(list(row) == ["page", "url", "text", "reason"] for row in rows)
    return said, sorted((tuple(row.values()) for row in rows), key=str)


@pytest.mark.parametrize(
    ("url", "is_own"),
    [
        ("http://shop.test/a", True),
        ("https://www.shop.test/", True),
        ("http://[::1]:81/a", True),
        ("https://shop.test:8443/", False),
        ("https://shop.test.example/", False),
        ("https://shopxtest/", False),
        ("https://cdn.shop.test/", False),
        ("https://other.test/?https://shop.test/", False),
    ],
)
def test_what_a_site_is(url, is_own):
    assert bool(re.search(site_pattern(["https://ann:pw@WWW.shop.test:443/x", "http://[::1]:81"]), url)) is is_own


@pytest.mark.slow
def test_each_pages_each_dead_link_and_nothing_stale(project, serve):
    home = """<link rel="Alternate Stylesheet" href=/gone.css><link rel=preconnect href=/not-a-link>
        <script src=/gone.js></script><img src=/ok.png srcset="/ok.png 1x,/a,b.png 2x" alt=Logo><img src="">
        <a href=/gone#top><img src=/ok.png></a><a href=/gone>Old  page</a><a href=/moved><img src=/ok.png alt=Pic></a>
        <a href=sub/>Sub</a><a href=/to-sub>Sub</a><a href=#x>Up</a><a href=mailto:a@b.test>Mail</a>
        <a href="http://[oops/">Typo</a><a href=/secret>Secret</a><img src="data:image/png;base64,AA">"""
    site = serve(
        {
            "/": home,
            "/sub/": "<base href=/b/><a href=../gone>=1+1</a><iframe src=frame></iframe><a href=/loop>Loop</a>",
            "/to-sub": redirect("/sub/"),
            "/moved": redirect("/gone"),
            "/loop": redirect("/loop"),
            "/ok.png": PNG,
            "/robots.txt": "User-agent: *\nDisallow: /secret",
        }
    )
    said, rows = check(project, site.url("/"), site.url("/no-start"), status=3)
    assert "Skipped" not in said
    at = site.url
    expected = [
        (None, at("/no-start"), None, "http_404"),
        (at("/"), at("/gone.css"), None, "http_404"),
        (at("/"), at("/gone.js"), None, "http_404"),
        (at("/"), at("/a,b.png"), "Logo", "http_404"),
        (at("/"), at("/gone"), "Old page", "http_404"),
        (at("/"), at("/moved"), "Pic", "http_404"),
        (at("/"), "http://[oops/", "Typo", "bad_url"),
        (at("/sub/"), at("/gone"), "=1+1", "http_404"),
        (at("/sub/"), at("/b/frame"), None, "http_404"),
        (at("/sub/"), at("/loop"), "Loop", "too_many_redirects"),
    ]
    assert rows == sorted(expected, key=str)
    assert "Not checked: 1 link (robots_txt)" in said

    site.pages |= {"/": page("Home", "/ok.png"), "/no-start": page("Now here")}
    project.start("check-links", site.url("/"), site.url("/no-start"), "-o", "dead.csv", "--procs", 1).finish(0)
    assert (project.folder / "dead.csv").read_text("utf-8-sig") == "page,url,text,reason\n"
    del site.pages["/ok.png"]
    assert check(project, at("/"), at("/no-start"), status=3)[1] == [(at("/"), at("/ok.png"), "link", "http_404")]


@pytest.mark.slow
def test_other_sites_are_tried_only_when_asked_and_never_followed(project, serve):
    pages = {"/ok": page("Theirs", "/deeper"), "/landing": page("Theirs", "/deeper"), "/moved": redirect("/gone")}
    other, private = serve(pages), serve({}, host="127.0.0.2")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        links = [other.url("/ok"), other.url("/gone"), other.url("/moved"), closed, private.url("/gone")]
        site = serve({"/": page("Home", *links), "/out": redirect(other.url("/landing"))})
        said, rows = check(project, site.url("/"), status=0)
        assert (rows, other.hits, private.hits) == ([], [], [])
        assert "Not checked: 5 links (out_of_scope). --external" in said

        site.pages["/"] = page("Home", *links, "/out")
        said, rows = check(project, site.url("/"), "--external", status=3)
    assert {row[1]: row[3] for row in rows} == {links[1]: "http_404", links[2]: "http_404", closed: "connect"}
    assert set(other.paths) == {"/ok", "/gone", "/moved", "/landing"}
    assert private.hits == [] and "(private_address). --allow-private" in said

    site.pages["/"] = page("Home", private.url("/gone"))
    flags = ("--external", "--allow-private", "-H", "Authorization: Bearer s3cret")
    assert [row[1] for row in check(project, site.url("/"), *flags, status=3)[1]] == [private.url("/gone")]
    assert site.hits[-1].headers["Authorization"] and not any(hit.headers["Authorization"] for hit in private.hits)


@pytest.mark.slow
def test_a_start_that_leaves_its_site_is_no_clean_bill(project, serve):
    other = serve({"/": page("Moved", "/gone")})
    said = project.start("check-links", serve({"/": redirect(other.url("/"))}).url("/"), "--procs", 1).finish(2)
    assert f"pdtbf check-links {other.url('/')}" in said


@pytest.mark.slow
def test_a_rendered_apps_routes_are_pages(project, serve, browser):
    views = {"": "<a href=#/a>A</a>", "#/a": "<a href=/gone#top>Gone</a>"}
    site = serve({"/": f"<body><script>document.body.innerHTML = {json.dumps(views)}[location.hash]</script>"})
    said, rows = check(project, site.url("/"), "--render", status=3)
    assert rows == [(site.url("/#/a"), site.url("/gone"), "Gone", "http_404")]
    assert "Checked 2 links" in said


@pytest.mark.slow
def test_without_a_browser_a_route_is_not_called_alive(project, serve):
    site = serve({"/": page("Home", "#/a", "/#!b", "/gone#/c", "/#top")})
    said, rows = check(project, site.url("/"), status=3)
    assert rows == [(site.url("/"), site.url("/gone#/c"), "link", "http_404")]
    assert "Checked 2 links" in said and "Not checked: 2 links (hash_route). --render" in said


@pytest.mark.slow
def test_a_site_that_cannot_be_read_leaves_no_old_result_standing(project, serve):
    site = serve({"/": page("Home")})
    assert check(project, site.url("/"), status=0)[1] == []
    del site.pages["/"]
    assert check(project, site.url("/"), status=3)[1] == [(None, site.url("/"), None, "http_404")]
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    assert "dead.jsonl is from an earlier run" in check(project, site.url("/"), status=1)[0]


class _References(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.found = set()
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "a" or (tag == "link" and {"stylesheet", "icon"} & set(attrs["rel"].split())):
            self.found.add(attrs.get("href"))
        elif tag in ("img", "script"):
            self.found.add(attrs.get("src"))


@pytest.mark.slow
@pytest.mark.timeout(300)
def test_the_python_manual_with_a_page_and_an_image_removed(project):
    with tempfile.TemporaryDirectory() as folder:
        # nginx reads it as `nobody`.
        os.chmod(folder, 0o755)
        root = shutil.copytree(
            manuals.locate("python"),
            Path(folder, "html"),
            ignore=shutil.ignore_patterns("json.html", "turtle-star.png"),
            copy_function=os.symlink,
        )
        with nginx.serve(root) as origin:
            project.start("check-links", origin + manuals.START, "-o", "dead.csv").finish(3)
        expected = set()
        for path in manuals.walk(root):
            file = root / unquote(urlsplit(path).path).lstrip("/")
            text = (file / "index.html" if file.is_dir() else file).read_text(encoding="utf-8")
            for href in {each.strip().partition("#")[0] for each in _References(text).found if each}:
                url = urljoin(origin + path, href)
                if url.startswith(f"{origin}/") and not (root / unquote(urlsplit(url).path).lstrip("/")).exists():
                    expected.add((origin + path, url))
    with (project.folder / "dead.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted((row["page"], row["url"]) for row in rows) == sorted(expected)
    assert {row["reason"] for row in rows} == {"http_404"}
    assert (f"{origin}/library/turtle.html", f"{origin}/_images/turtle-star.png") in expected
    assert sum(url == f"{origin}/library/json.html" for _, url in expected) > 20
