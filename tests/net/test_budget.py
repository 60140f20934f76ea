"""Bodies in flight stay within a worker's budget, and every page still arrives."""

import gzip
import random
from collections import Counter
from itertools import pairwise
from time import monotonic

import pytest

from pdtbf.config import config_from_dict
from pdtbf.net import budget
from pdtbf.net.budget import FREE_BYTES, BodyBudget
from pdtbf.net.reactor import Reactor
from pdtbf.pipeline import downloader
from pdtbf.protocol.work import Item, Lease
from tests.net.http_cases import OK
from tests.net.raw_server import CLOSE, HANG, page

MB = 2**20
LIMIT = 6 * MB
BODY = random.Random(1).randbytes(MB)
ZIPPED = b"Content-Encoding: gzip"
KINDS = {
    "stated": (page(BODY), BODY),
    "unstated": ([OK + b"\r\n" + BODY, CLOSE], BODY),
    "gzip": (page(gzip.compress(BODY, 1), ZIPPED), BODY),
    "gzip, unstated": ([OK + ZIPPED + b"\r\n\r\n" + gzip.compress(BODY, 1), CLOSE], BODY),
    "large once decoded": (page(gzip.compress(bytes(MB)), ZIPPED), bytes(MB)),
}


class Rig:
    """A worker's downloader with a small budget."""

    def __init__(self, engine, folder, **fetch):
        task = {"task_id": "t", "start_urls": ["http://127.0.0.1/"]}
        # A challenge text makes it decode each body as it arrives.
        data = {"fetch": {"engine": engine, "max_body_mb": 2, **fetch}, "challenge": {"text": "Are you human"}}
        config = config_from_dict({**data, "tasks": [task]}, folder, "test").config
        self.reactor = Reactor()
        self.downloader = downloader.Downloader(config, self.reactor, lambda *_: True, None, shares_cookies=False)
        self.downloader.valid_until = float("inf")
        self.budget = self.downloader.budget

    def begin(self, server, count, **lease):
        items = [Item(n, server.url(f"/{n}"), b"", 0) for n in range(count)]
        self.downloader.begin(Lease(id=1, task="t", origin=server.url(""), items=items, **{"slots": count, **lease}))

    def run_until(self, condition):
        while not condition():
            self.reactor.run_once(0.01)

    def finish(self):
        visits = []
        while self.downloader.runs or self.downloader.has_replies:
            self.reactor.run_once(0.01)
            visits += self.downloader.replies(float("inf"))
        assert self.budget.claim(LIMIT), "room has leaked"
        assert not self.budget.claim(1), "room was given back twice"
        return visits


@pytest.fixture
def rig(engine, stack, tmp_path, monkeypatch):
    monkeypatch.setattr(budget, "MIN_BUDGET_BYTES", LIMIT)
    monkeypatch.setattr(downloader, "SITEMAP_BYTES", 0)

    def make(**fetch):
        rig = Rig(engine, tmp_path, **fetch)
        stack.callback(rig.reactor.close)
        stack.callback(rig.downloader.close)
        return rig

    return make


@pytest.mark.parametrize(("script", "body"), KINDS.values(), ids=KINDS)
def test_large_pages_wait_for_room_and_all_arrive(rig, serve, script, body):
    rig, server = rig(), serve(script)
    rig.begin(server, 16)
    # The rules take nothing, as if they were slow.
    rig.run_until(lambda: rig.budget.waiting + rig.budget.queued_bytes // MB == 16)
    assert 0 < rig.budget.queued_bytes <= LIMIT
    assert [visit.reply.body == body for visit in rig.finish()] == [True] * 16
    assert max(Counter(request.target for request in server.requests).values()) <= 3


def test_among_large_pages_none_is_asked_for_twice(rig, serve):
    rig, server = rig(), serve(page(BODY))
    rig.begin(server, 8, slots=1)
    assert all(visit.report is None for visit in rig.finish())
    rig.budget.release(LIMIT)
    rig.begin(server, 16)
    assert (len(rig.finish()), len(server.requests)) == (16, 24)


def test_the_wait_is_no_part_of_the_timeout_and_keeps_the_hosts_delay(rig, serve, monkeypatch):
    asked_at = []
    rig, server = rig(timeout_s=5), serve(lambda request: asked_at.append(monotonic()) or page(BODY))
    rig.budget.claim(LIMIT)
    rig.begin(server, 1, delay_s=0.2)
    rig.run_until(lambda: rig.budget.waiting)
    for module in "pdtbf.net.engine", "pdtbf.pipeline.downloader":
        monkeypatch.setattr(f"{module}.monotonic", lambda: monotonic() + 600)
    rig.budget.release(LIMIT)
    assert [visit.reply.body == BODY for visit in rig.finish()] == [True]
    assert [later - earlier >= 0.2 for earlier, later in pairwise(asked_at)] == [True]


@pytest.mark.slow
@pytest.mark.parametrize(("hangs", "reason"), [(1, None), (2, "timeout")])
def test_a_body_that_times_out_in_a_crowd_gets_one_turn_of_its_own(rig, serve, hangs, reason):
    scripts = iter([[page(BODY)[: MB // 4], HANG]] * hangs)
    rig, server = rig(timeout_s=0.7), serve(lambda request: next(scripts, page(BODY)))
    rig.budget.wait(1, rig.budget.release)
    rig.begin(server, 1)
    rig.run_until(lambda: rig.budget.waiting == 2)
    assert [visit.report and visit.report.reason for visit in rig.finish()] == [reason]


def test_a_small_page_needs_no_room(rig, serve):
    rig, server = rig(), serve(page(bytes(FREE_BYTES)))
    rig.budget.claim(LIMIT)
    rig.begin(server, 1)
    rig.run_until(lambda: rig.downloader.has_replies)
    assert len(server.requests) == 1


def test_a_recalled_lease_gives_back_what_waits(rig, serve):
    rig, server = rig(), serve(page(BODY))
    rig.budget.claim(LIMIT)
    rig.begin(server, 3)
    rig.run_until(lambda: rig.budget.waiting == 3)
    rig.downloader.wind_down()
    rig.budget.release(LIMIT)
    assert (rig.finish(), len(server.requests)) == ([], 3)
    assert sorted(rig.downloader.take_news()[0][0].returned) == [0, 1, 2]


@pytest.mark.parametrize("script", [[page(BODY)[:-1], CLOSE], [OK + b"\r\n" + BODY * 3, CLOSE], [CLOSE]])
def test_a_failure_gives_its_room_back(rig, serve, script):
    rig = rig()
    for _ in range(8):
        rig.budget.learn(MB)
    rig.begin(serve(script), 3)
    assert {visit.report is None for visit in rig.finish()} == {False}


def test_the_largest_body_that_is_allowed_fits():
    large, admitted = BodyBudget(1024 * MB), []
    large.wait(1024 * MB, admitted.append)
    large.admit()
    assert admitted == [1024 * MB]
