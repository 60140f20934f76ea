import json
import re
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from pdtbf import Crawl
from pdtbf.protocol.messages import Refusal
from pdtbf.protocol.untrusted import uploaded_pages
from tests.commands import TITLES, wait_until
from tests.mongod import Mongod
from tests.protocol.wire import Wire, read_reply, start_master
from tests.sites import page

DOC = (Path(__file__).parents[2] / "docs/protocol.md").read_text(encoding="utf-8")
ITEMS = [f"/item/{n}" for n in range(30)]
EXPECTED = sorted(["首页", *ITEMS])


@pytest.fixture
def shop(serve):
    home = page("首页", *ITEMS, "/dead", "/private", "http://localhost:1/outside")
    robots = "User-agent: *\nDisallow: /private"
    return serve({"/": home, "/robots.txt": robots, **{path: page(path) for path in ITEMS}})


def configure(project, shop, storage=None, **settings):
    lists = {
        "task_id": 1,
        "task_name": "Lists",
        "start_urls": [shop.url("/")],
        "parse": [{"type": "css", "content": {"title": "h1", "links": {"select": "a::attr(href)", "all": True}}}],
        "follow": [{"field": "links", "task": 2}],
    }
    items = {"task_id": 2, "parse": TITLES["parse"]}
    project.configure(tasks=[task | (storage or {}) for task in (lists, items)], **settings)


def run_documented_client(project, port):
    (project.folder / "client.py").write_text(re.search(r"```python\n(.*?)```", DOC, re.S)[1])
    return subprocess.Popen([sys.executable, "-I", "-S", "client.py", "127.0.0.1", str(port)], cwd=project.folder)


def test_the_documented_client_finishes_a_two_level_crawl(project, shop):
    config = re.search(r"```yaml\n(.*?)```", DOC, re.S)[1].replace("https://shop.example", shop.origin)
    (project.folder / "config.yaml").write_text(config)
    master, port = start_master(project, "--set", "master_port=0")
    assert run_documented_client(project, port).wait(60) == 0
    master.finish()
    assert project.titles() == EXPECTED
    status = project.status()
    assert (status["failed"], status["skipped"]) == ({"http_404": 1}, {"robots_txt": 1, "out_of_scope": 1})
    assert "/private" not in shop.paths


def test_an_old_client_with_a_connection_for_each_request_finishes_it_too(project, shop):
    def call(**request):
        with socket.create_connection(("127.0.0.1", port), 30) as connection:
            connection.sendall(json.dumps(request, ensure_ascii=False).encode() + b"\0")
            connection.shutdown(socket.SHUT_WR)
            return read_reply(connection)

    def visit(url):
        if url.endswith("/dead"):
            return {"url": url, "data": []}
        html = urllib.request.urlopen(url).read().decode()
        return {"url": url, "data": [{"title": re.search("<h1>(.*?)<", html)[1], "links": re.findall("'(.*?)'", html)}]}

    rules = shop.pages["/robots.txt"]
    shop.pages["/robots.txt"] = lambda hit: rules if hit.headers["X-Shop"] == "north" else None
    configure(project, shop, fetch={"headers": {"X-Shop": "north"}})
    master, port = start_master(project)
    me = {"CLIENT_ID": call(request_type="register", CLIENT_NAME="老")["CLIENT_ID"]}
    while (batch := call(request_type="application_tasks", **me))["server_status"] != "server_shutdown":
        assert batch["task_nums"] == len(batch["items"])
        pages = [visit(item["url"]) for item in batch["items"]]
        # One object for a list of one, and a list in a wrapper.
        for items in (pages[0], {"items": pages[1:]}) if pages else ():
            assert "error" not in call(request_type="upload_tasks", task_id=int(batch["task_id"]), items=items, **me)
    master.finish()
    assert project.titles() == EXPECTED
    assert "/private" not in shop.paths


@pytest.mark.slow
def test_plain_clients_work_beside_our_own_workers(project, shop):
    shop.pause_s = 0.1
    configure(project, shop, politeness={"per_host": 2})
    master, port = start_master(project, "--procs", 2, command="run")
    assert run_documented_client(project, port).wait(60) == 0
    master.finish()
    assert project.titles() == EXPECTED
    agents = {hit.headers["User-Agent"].partition("/")[0] for hit in shop.hits if hit.path in ITEMS}
    assert (agents, shop.most_at_once()) == ({"pdtbf", "Python-urllib"}, 2)


def test_replies_and_errors(project, shop):
    storage = {"storage": {"target": "none"}}
    configure(project, shop, storage)
    _, port = start_master(project)
    with Wire(port) as wire:
        assert wire.call("heartbeat")["error"] == "err_not_found"
        assert isinstance(wire.register()["client_id"], str)
        assert wire.call("heartbeat") == {"server_status": "server_running"}
        assert (
            wire.call("dance")["error"] == wire.call("upload_tasks", task_id=1, items=7)["error"] == "err_bad_request"
        )
        assert wire.call("application_tasks", task_id=9)["error"] == "err_unknown_task"
        assert wire.call("application_tasks", task_id="1") == {
            "server_status": "server_running",
            "task_name": "Lists",
            "task_id": "1",
            "items": [{"url": shop.url("/")}],
            "task_nums": 1,
        }
        empty = wire.call("application_tasks")
        assert (empty["items"], empty["task_nums"]) == ([], 0)
        assert wire.upload(1, shop.url("/never"))["error"] == "err_unknown_url"
        assert "error" not in wire.upload(1, shop.url("/"), {"links": ITEMS[:2]})
        assert "error" not in wire.upload(1, shop.url("/"), {"links": ITEMS})
        assert wire.lease(task_id=2) == [shop.url(path) for path in ITEMS[:2]]
        setting = wire.call("task_setting", task_id=1)
        assert (setting["parse"][0]["type"], setting["follow"]) == ("css", [{"field": "links", "task": "2"}])
        assert setting["storage"] == {"handler": "master", "target": "none"}


def test_plain_clients_get_only_what_they_can_finish(project, shop):
    posts = {"task_id": "posts", "start_urls": [{"url": shop.url("/post"), "json": {}}, shop.url("/get")]}
    project.configure(tasks=[{"task_id": "links", "start_urls": [shop.url("/")], **TITLES}, posts])
    _, port = start_master(project)
    with Wire(port) as wire:
        wire.register()
        assert (wire.lease(), wire.lease()) == ([shop.url("/get")], [])


@pytest.mark.slow
def test_a_lost_clients_urls_go_to_another_and_its_late_upload_is_taken(project, shop):
    configure(project, shop, lease_s=1)
    master, port = start_master(project)
    with Wire(port) as lost, Wire(port) as other:
        lost.register()
        other.register()
        assert lost.lease() == [shop.url("/")]
        assert wait_until(other.lease) == [shop.url("/")]
        # An upload's reply can tell of the end too, and the master leaves as soon as every client has been told.
        with Wire(port) as bystander:
            assert "client_id" in bystander.register()
        assert lost.upload(1, shop.url("/"), {"title": "late"})["error"] == "err_not_found"
        lost.register()
        assert "error" not in lost.upload(1, shop.url("/"), {"title": "late"})
        assert "error" not in other.upload(1, shop.url("/"), {"title": "later"})
        assert lost.call("heartbeat") == other.call("heartbeat") == {"server_status": "server_shutdown"}
    master.finish()
    assert project.titles() == ["late"]


def test_the_master_keeps_a_delay_for_plain_clients(project, shop):
    configure(project, shop, politeness={"delay_s": 0.1}, scope={"max_pages": 6})
    master, port = start_master(project)
    clients = [run_documented_client(project, port) for _ in range(2)]
    assert [client.wait(60) for client in clients] == [0, 0]
    master.finish()
    assert len(shop.paths) == 6 and shop.shortest_gap_s() >= 0.1


@pytest.mark.slow
def test_an_upload_that_was_not_stored_can_be_repeated(project, shop):
    with Mongod() as server:
        configure(project, shop, {"storage": {"target": "mongodb", "uri": server.uri, "db": "d", "table": "t"}})
        master, port = start_master(project)
        with Wire(port) as wire:
            wire.register()
            (url,) = wire.lease()
            assert server.uri not in json.dumps(wire.call("task_setting", task_id=1))
            server.kill()
            assert wire.upload(1, url, {"title": "kept"})["error"] == "error_upload_task"
            server.start()
            wait_until(lambda: "error" not in wire.upload(1, url, {"title": "kept"}))
            wire.call("heartbeat")
        master.finish()
        assert project.titles() == ["kept"]


RECORD = [{"title": "kept"}]


@pytest.mark.parametrize("status", [200, "200", 200.0, 204, None, 0, False, ""])
@pytest.mark.parametrize("error", ["", " ", None, 0, False, "null", "None", "0", [], {}])
def test_any_way_of_saying_that_all_went_well(status, error):
    (uploaded,) = uploaded_pages([{"url": "u", "status": status, "error": error, "items": RECORD}])
    assert (uploaded.records, uploaded.has_failed) == (RECORD, False)


@pytest.mark.parametrize(
    "entry",
    [
        {"status": "404"},
        {"status": 503, "error": "", "items": None},
        {"error": True},
        {"error": {"code": 7}, "data": []},
    ],
)
def test_any_way_of_saying_that_it_failed(entry):
    assert uploaded_pages({"url": "u", **entry})[0].has_failed


@pytest.mark.parametrize(
    "entry",
    [
        {"status": 200, "error": "timed out", "items": RECORD},
        {"status": 404, "items": RECORD},
        {"status": 200, "records": RECORD},
        {"status": "fine", "items": RECORD},
        {"status": True, "items": RECORD},
        {"status": 0, "error": ""},
    ],
)
def test_records_that_would_not_be_stored_are_refused(entry):
    with pytest.raises(Refusal, match=r"items\[0\]"):
        uploaded_pages({"url": "u", **entry})


def test_what_is_acknowledged_is_stored(project, shop):
    project.configure(tasks=[{"task_id": "t", "start_urls": [shop.url(path) for path in ITEMS[:5]]}])
    master, port = start_master(project)
    with Wire(port) as wire:
        wire.register()
        dead, *urls = wire.lease()
        assert "error" not in wire.call("upload_tasks", task_id="t", items=[{"url": dead, "status": 404}])
        assert wire.upload("t", dead, {"title": "too late"})["error"] == "err_unknown_url"
        items = [
            {"url": urls[0], "status": 200, "error": "", "items": [{"title": "a"}]},
            {"url": urls[1], "status": "200", "error": 0, "items": [], "data": [{"title": "b"}]},
            {"url": urls[2], "error": "the first attempt timed out"},
            {"url": urls[2], "items": [{"title": "c"}]},
            {"url": urls[3], "items": [{"title": "d"}]},
            {"url": urls[3], "items": [{"title": "e"}]},
        ]
        reply = wire.call("upload_tasks", task_id="t", items=items)
        assert "error" not in reply
        while reply["server_status"] != "server_shutdown":
            reply = wire.call("heartbeat")
    master.finish()
    assert project.titles() == list("abcde")


@pytest.mark.parametrize(
    ("flags", "words"),
    [((), "task pages"), pytest.param(("--reparse",), "cached pages", marks=pytest.mark.slow)],
)
def test_the_master_says_when_only_a_worker_can_go_on(project, shop, flags, words):
    project.configure(shop.url("/item/1"), task={"follow": []} if flags else {}, fetch={"cache": True})
    if flags:
        project.run()
    master, port = start_master(project, *flags)
    with Wire(port) as wire:
        wire.register()
        assert wire.lease() == []
        wait_until(lambda: "needs a worker" in master.said)
        assert words in master.said
        crawl = Crawl(project.folder / "config.yaml")
        wait_until(lambda: words in (crawl.status()["waiting_for"] or ""))
        project.start("worker", "--master", f"127.0.0.1:{port}", "--procs", 1).finish()
        wire.call("heartbeat")
    master.finish()
