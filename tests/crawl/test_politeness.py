"""One crawl of many hosts by 8 processes, judged by each site's own log."""

import contextlib
import itertools
import socket
import sys

import pytest

from tests.commands import Project, wait_until
from tests.sites import Answer, Site, page, redirect, tree

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs several loopback addresses")

PER_HOST = 3
DELAY_S = 0.05


def with_redirects(size):
    """A tree in which every page is reached through a redirect."""
    pages = {f"/page{path}": body for path, body in tree(size).items()}
    return pages | {f"/{n}": redirect(f"/page/{n}") for n in range(size)}


def once(first, afterwards):
    answers = itertools.chain([first], itertools.repeat(afterwards))
    return lambda hit: next(answers)


def rate_limited(pages):
    """Refuses every fourth page, though no URL twice."""
    count, refused = itertools.count(), set()

    def answer(hit):
        if next(count) % 4 == 3 and hit.path not in refused:
            refused.add(hit.path)
            return Answer("slow down", 429)
        return pages.get(hit.path)

    return answer


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    sites = {}
    with contextlib.ExitStack() as stack:

        def serve(name, pages, host=None, **options):
            sites[name] = stack.enter_context(Site(pages, host=host or f"127.0.0.{len(sites) + 1}", **options))
            return sites[name]

        def hang(hit):
            wait_until(lambda: len(sites["busy"].paths) >= 120)
            return page("Hung")

        serve("busy", with_redirects(60), pause_s=0.01)
        serve("wide", tree(60, 60), pause_s=0.05)
        delayed = serve("delayed", with_redirects(6) | {"/robots.txt": redirect("/rules.txt"), "/rules.txt": ""})
        serve("same host", {"/0": redirect(delayed.url("/page/1"))}, host="127.0.0.3")
        serve("crawl-delay", with_redirects(4) | {"/robots.txt": "User-agent: *\nCrawl-delay: 0.15"})
        later = Answer("", 503, {"Retry-After": 1})
        serve("retry-after", tree(4) | {"/1": once(later, page("Page 1"))})
        serve("robots retry-after", tree(2) | {"/robots.txt": once(later, "")})
        serve("limited", rate_limited(tree(20)))
        serve("hanging", {"/0": hang})
        # Bound but not listening: it refuses connections, and nothing else can take the port.
        dead = stack.enter_context(socket.socket())
        dead.bind(("127.0.0.20", 0))
        project = stack.enter_context(Project(tmp_path_factory.mktemp("polite")))
        hosts = {"127.0.0.2": {"per_host": 6}, "127.0.0.3": {"delay_s": DELAY_S}, "127.0.0.6": {"per_host": 1}}
        project.configure(
            f"http://127.0.0.20:{dead.getsockname()[1]}/",
            *(site.url("/0") for site in reversed(sites.values())),
            politeness={"per_host": PER_HOST, "hosts": hosts},
        )
        project.run("--procs", 8)
        yield sites, project.records(), project.status()


def shortest_rest_s(*sites):
    hits = sorted((hit for site in sites for hit in site.hits), key=lambda hit: hit.began)
    return min(after.began - before.ended for before, after in itertools.pairwise(hits))


@pytest.mark.slow
def test_no_host_has_more_than_per_host_requests_at_once(crawl):
    most = {name: site.most_at_once() for name, site in crawl[0].items()}
    assert PER_HOST < most.pop("wide") <= 6
    assert 1 < max(most.values()) <= PER_HOST


def test_delay_s_parts_pages_redirects_and_robots_txt_on_every_port(crawl):
    assert shortest_rest_s(crawl[0]["delayed"], crawl[0]["same host"]) >= DELAY_S


def test_crawl_delay_holds_from_robots_txt_on(crawl):
    assert shortest_rest_s(crawl[0]["crawl-delay"]) >= 0.15


@pytest.mark.parametrize("name", ["retry-after", "robots retry-after"])
def test_retry_after_rests_the_whole_host(crawl, name):
    pairs = itertools.pairwise(crawl[0][name].hits)
    (rest_s,) = [after.began - before.ended for before, after in pairs if before.status == 503]
    assert rest_s >= 1


def test_robots_txt_is_fetched_once_an_origin(crawl):
    counts = {name: len(site.hits) - len(site.paths) for name, site in crawl[0].items()}
    assert {name: count for name, count in counts.items() if count != 1} == {"robots retry-after": 2}


def test_a_rate_limited_site_is_crawled_completely(crawl):
    sites, records, _ = crawl
    assert any(hit.status == 429 for hit in sites["limited"].hits)
    assert sum(record["_url"].startswith(sites["limited"].url("/")) for record in records) == 20


def test_a_hanging_or_dead_host_holds_up_no_other(crawl):
    sites, _, status = crawl
    assert max(hit.began for hit in sites["busy"].hits) < sites["hanging"].hits[-1].ended
    assert status["failed"] == {"connect": 1}
    assert status["pages"]["done"] == 60 + 60 + 6 + 4 + 4 + 2 + 20 + 1
