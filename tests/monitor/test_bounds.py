"""The dashboard's cost, whatever the crawl and its callers do."""

import asyncio
from types import SimpleNamespace

import pytest

from pdtbf.frontier.hosts import Host
from pdtbf.launch import listen_for_dashboard
from pdtbf.monitor.dashboard import panels, server
from pdtbf.monitor.dashboard.panels import MAX_POINTS, RECORD_ROWS, LatestRecords, SpeedHistory
from pdtbf.protocol.work import Outcome, PageReport
from pdtbf.store.records import EncodedRecord
from tests.frontier.rig import Rig


@pytest.mark.slow
def test_few_of_100_000_hosts_are_looked_at(monkeypatch, tmp_path):
    frontier = Rig(tmp_path, "http://h0.test/").frontier
    queues = frontier._queues
    for n in range(1, 100_000):
        queues.push(f"http://h{n}.test", "t", n)
        if n % 2:
            host = queues.hosts[f"h{n}.test"]
            host.throttle.rest(0, n, "its Retry-After")
            queues.wake_at(host, n)
    looked_at, state = [], Host.state
    monkeypatch.setattr(Host, "state", lambda host: looked_at.append(host) or state(host))
    rows = panels.waiting_hosts(frontier, [], 0, None)
    assert (len(rows), rows[0].name, rows[0].why) == (panels.HOST_ROWS, "h99999.test", "its Retry-After")
    assert len(looked_at) <= 1000


def test_a_days_speed_fits_in_the_chart():
    history = SpeedHistory(0, 0)
    for second in range(86_400):
        history.note(second, 50 * second)
    points = history.points()
    assert MAX_POINTS // 2 <= len(points) <= MAX_POINTS
    assert {speed for _, speed in points} == {50}
    assert points[-1][0] > 85_000


def test_large_and_broken_records_are_cut_down():
    latest = LatestRecords(str)
    bodies = [b"{}"] * 50 + [b'{"a": "%s"}' % (b"x" * size) for size in (2**21, 999)] + [b"\xff"]
    page = PageReport(1, Outcome.DONE, [EncodedRecord("id", body) for body in bodies])
    latest.note([(SimpleNamespace(task="t", url="http://shop.test/"), page)])
    broken, long, huge, *rest = latest.previews()
    assert (broken.note, huge.fields, len(rest)) == ("cannot be shown", [], RECORD_ROWS - 3)
    assert long.fields == [("a", "x" * 200 + "…")]


def test_a_request_that_never_ends_is_hung_up_on(monkeypatch):
    async def stall():
        with listen_for_dashboard(0) as listener:
            await server.Dashboard(listener, None).open()
            reader, writer = await asyncio.open_connection(*listener.getsockname())
            writer.write(b"GET / HT")
            heard = await reader.read()
            writer.close()
            return heard

    monkeypatch.setattr(server, "REQUEST_S", 0.1)
    assert asyncio.run(stall()) == b""
