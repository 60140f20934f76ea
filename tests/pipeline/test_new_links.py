"""A worker uploads a link until the master has it, and spends no more on it afterwards."""

from html import escape
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdtbf.config import config_from_dict
from pdtbf.dedup.fingerprint import split_fingerprints
from pdtbf.fetch.site import Sites
from pdtbf.fetch.visit import Visit
from pdtbf.net.exchange import Reply
from pdtbf.parse import links
from pdtbf.parse.settled import SettledLinks, Unsettled
from pdtbf.pipeline.compiled_config import compile_source
from pdtbf.pipeline.processor import PageProcessor
from pdtbf.pipeline.sieve import AcknowledgedCache
from pdtbf.pipeline.uploader import Uploader
from pdtbf.protocol import messages
from pdtbf.protocol.work import Item
from tests.parse.running import ROOT
from tests.parse.test_urls import BASES, PIECES

NO_WATCHDOG = SimpleNamespace(begin=lambda *page: None, end=lambda: None)


def compiled(follow=({"css": "a"},), other=None, **settings):
    tasks = [{"task_id": "t", "start_urls": ["http://h/"], "follow": list(follow)}, {"task_id": "u", **(other or {})}]
    return compile_source(config_from_dict({**settings, "tasks": tasks}, ROOT, "test"))


class Worker:
    """The pipeline after the downloader, with the test as its master."""

    def __init__(self, crawl):
        self._processor = PageProcessor(crawl, AcknowledgedCache())
        self._uploader = Uploader(self, None, SimpleNamespace(trouble=None), (), self._processor.committed)
        self._sites = Sites(crawl.config)
        self.uploads = []

    def send(self, upload):
        self.uploads.append(upload)
        return len(self.uploads)

    def read(self, url, hrefs, depth=0, charset="utf-8"):
        site = self._sites.open("http://h", "t")
        visit = Visit(site, Item(len(self.uploads), url, bytes(16), depth))
        body = "".join(f'<a href="{escape(href)}"></a>' for href in hrefs).encode(charset)
        visit.reply = Reply(200, {"content-type": f"text/html; charset={charset}", "etag": "1"}, body=body)
        self._uploader.add(self._processor.process([visit], NO_WATCHDOG))
        self._uploader.flush()
        [page] = self.uploads[-1].pages
        assert page.reason is None, page.detail
        return page

    def acknowledge(self, ignored=False):
        ids = [page.id for page in self.uploads[-1].pages if ignored]
        self._uploader.on_acknowledged(
            messages.MasterReply(server_status="", request_id=len(self.uploads), ignored=ids)
        )


def urls(page):
    return [link.url for link in page.links]


def test_a_link_is_sent_until_a_page_that_holds_it_is_committed():
    worker = Worker(compiled())
    assert urls(worker.read("http://h/1", ["/x"])) == ["http://h/x"]
    assert urls(worker.read("http://h/2", ["/x"])) == ["http://h/x"]
    worker.acknowledge(ignored=True)
    assert urls(worker.read("http://h/3", ["/x"])) == ["http://h/x"]
    worker.acknowledge()
    assert urls(worker.read("http://h/4", ["/x", "/y"])) == ["http://h/y"]


def test_only_new_hrefs_are_resolved(monkeypatch):
    worker = Worker(compiled([{"css": "a", "deny": ["private"]}]))
    menu = ["/a?b=1", "http://other.test/", "//h/c", "d", "../e", "mailto:x@y.test", "/private", "http://[", "/f#g"]
    worker.read("http://h/dir/1", menu)
    worker.acknowledge()
    resolved, resolve = [], links.resolve_hrefs
    monkeypatch.setattr(links, "resolve_hrefs", lambda hrefs, *rest: resolved.extend(hrefs) or resolve(hrefs, *rest))
    worker.read("http://h/dir/2", [*menu, "/f#h", "/new"])
    assert resolved == ["/new"]


def test_a_shorter_path_to_a_settled_link_is_news():
    worker = Worker(compiled(scope={"max_depth": 9}))
    sent = []
    for depth in (5, 5, 7, 2):
        sent.append(len(worker.read("http://h/", ["/x"], depth).links))
        worker.acknowledge()
    assert sent == [1, 0, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("follow", "other"),
    [
        ([{"css": "a"}], None),
        ([{"xpath": "//a/@href", "deny": ["a"]}, {"css": "a:first-child"}, {"css": "a", "task": "u"}], None),
        ([{"css": "a", "task": "u"}], {"paginate": {"param": "p", "start": 5}}),
    ],
)
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.lists(st.sampled_from([*PIECES, "mailto:", "?é"]), max_size=3).map("".join), max_size=12))
def test_remembering_loses_no_link_and_no_count(follow, other, hrefs):
    crawl = compiled(follow, other)
    worker, sent = Worker(crawl), set()
    for url in BASES * 2:
        for charset in ("utf-8", "windows-1252"):
            fresh = Worker(crawl)
            expected, found = (each.read(url, hrefs, charset=charset) for each in (fresh, worker))
            worker.acknowledge()
            sent.update(link.fingerprint for link in found.links)
            assert sent >= {link.fingerprint for link in expected.links}
            assert all(link in expected.links for link in found.links)
            assert set(split_fingerprints(found.bare_links)) == set(split_fingerprints(expected.bare_links))
            assert worker.uploads[-1].counts == fresh.uploads[-1].counts


def test_the_sites_met_longest_ago_are_forgotten_first():
    settled = SettledLinks(max_bytes=20_000)
    for number in range(200):
        url = f"http://h{number}/x"
        settled.settle(Unsettled(None, url, "t", ["/x"], [url], [url]), {url: bytes(16)}, {})
        assert settled.sift(None, "http://h0/", ["/x"])[2] == []
    kept = [number for number in range(200) if not settled.sift(None, f"http://h{number}/", ["/x"])[2]]
    assert 10 < len(kept) < 50
    assert kept == [0, *range(201 - len(kept), 200)]
