"""What an earlier commit stored still opens, whole.

Each `crawl-vN.db.gz` was written by `write_sample`, and each `crawl-links-vN.db.gz` by `write_links_sample`. Those of
format 1 come from commits 86bb0b3 and aa022e4, and those of format 2 from bfa6661. They are never written again.
"""

import gzip
import json
from pathlib import Path

import pytest

from pdtbf.state.schema import FORMAT_VERSION
from tests.sites import Answer, redirect, tree

HERE = Path(__file__).parent
PAGES = tree(30) | {
    "/1": redirect("/one"),
    "/one": tree(30)["/1"],
    "/2": None,
    "/robots.txt": "User-agent: *\nDisallow: /3",
}
REACHABLE = [n for n in range(30) if n not in (2, 3) and not 11 <= n <= 20]


def answer(hit):
    """As a proxy, so that the stored URLs need no fixed port."""
    path = hit.path.removeprefix("http://shop.test")
    if hit.headers["If-None-Match"] == '"1"':
        return Answer(status=304)
    body = PAGES.get(path)
    return Answer(body, headers={"ETag": '"1"', "Set-Cookie": "s=1"}) if isinstance(body, str) else body


def configure(project, proxy):
    task = {"key": ["title"], "follow": [{"css": "a", "carry": ["title"]}]}
    fetch = {"proxies": [proxy.origin], "cache": True}
    project.configure("http://shop.test/0", task=task, fetch=fetch, politeness={"per_host": 1})


def write_sample(project, proxy, version):
    configure(project, proxy)
    project.run("--set", "scope.max_pages=6")
    save(project, f"crawl-v{version}")


def configure_plain_links(project, proxy):
    project.configure("http://shop.test/0", fetch={"proxies": [proxy.origin]}, politeness={"per_host": 1})


def write_links_sample(project, proxy, version):
    """Part of the way through a second pass, so that both passes hold lists of links."""
    configure_plain_links(project, proxy)
    project.run()
    project.run("--recrawl", "--set", "scope.max_pages=3")
    save(project, f"crawl-links-v{version}")


def save(project, name):
    (HERE / f"{name}.db.gz").write_bytes(gzip.compress((project.folder / ".pdtbf/config/crawl.db").read_bytes()))


def restore(project, name):
    (folder := project.folder / ".pdtbf/config").mkdir(parents=True)
    (folder / "crawl.db").write_bytes(gzip.decompress((HERE / f"{name}.db.gz").read_bytes()))


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_unfinished_crawl_of_each_format_is_read_resumed_and_recrawled(project, serve, version):
    proxy = serve(answer)
    configure(project, proxy)
    restore(project, f"crawl-v{version}")
    stored = project.records()
    status = project.status()
    assert (len(stored), status["failed"], status["skipped"]) == (6, {"http_404": 1}, {"robots_txt": 1})

    project.run()
    records = project.records()
    assert sorted(record["title"] for record in records) == sorted(f"Page {n}" for n in REACHABLE)
    assert all(record in records for record in stored)
    fetched = [hit for hit in proxy.hits if not hit.path.endswith("/robots.txt")]
    assert (len(fetched), fetched[0].headers["Cookie"]) == (len(REACHABLE) - 6, "s=1")

    project.run("--recrawl")
    assert project.status()["counts"]["unchanged"] == len(REACHABLE) - 1


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_unchanged_pages_of_each_format_still_lead_to_their_links(project, serve, version):
    proxy = serve(answer)
    configure_plain_links(project, proxy)
    restore(project, f"crawl-links-v{version}")
    stored = project.records()
    for arguments in ((), ("--recrawl",), ("--recrawl",)):
        project.run(*arguments)
        status = project.status()
        # The page behind the redirect is the only one that is sent again.
        assert (status["counts"]["unchanged"], status["failed"]) == (len(REACHABLE) - 1, {"http_404": 1})
    assert project.titles() == sorted(record["title"] for record in stored)


@pytest.mark.slow
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_changes_begin_with_the_pass_after_a_stored_recrawl(project, serve, pdtbf, version):
    proxy = serve(answer)
    configure_plain_links(project, proxy)
    restore(project, f"crawl-links-v{version}")
    project.run()
    assert "known from the next pass on" in pdtbf("changes", status=1)
    news = {"/21": "<h1>Renamed</h1>", "/22": Answer(status=410), "/5": Answer(status=403)}
    proxy.pages = lambda hit: news.get(hit.path.removeprefix("http://shop.test")) or answer(hit)
    project.run("--recrawl")
    rows = [json.loads(line) for line in pdtbf("changes").splitlines()]
    assert sorted((row["_change"], row["title"]) for row in rows) == [("changed", "Renamed"), ("gone", "Page 22")]
