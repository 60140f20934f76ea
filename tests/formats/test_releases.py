"""Each release, installed from this repository's history, beside today's code."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from pdtbf.catalog.keys import Role
from tests.catalog.rig import KEYS, PRODUCTS, Catalog, as_json, bearer, item
from tests.commands import Running, served_at, titles_of_tree, wait_until
from tests.crawl import test_changes as changing
from tests.crawl.test_running_again import with_validators
from tests.formats.catalogs import assert_nothing_is_lost, stored
from tests.protocol.wire import start_master
from tests.sites import Answer, tree

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
RELEASES = ["aa022e4"]
SIZE = 300
# Its spelling in a URL is not one of those that count in a fingerprint.
KEY = "ab/cd'ef gh"


@pytest.fixture(scope="module", params=RELEASES)
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    # PYTHONPATH could lead an import back to the checkout, and GIT_DIR could lead git there.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    scripts = folder / "venv" / "bin"
    for command in (
        ["git", "clone", "--quiet", "--no-checkout", ROOT, "source"],
        ["git", "-C", "source", "checkout", "--quiet", request.param],
        [sys.executable, "-m", "venv", "venv"],
        [scripts / "python", "-m", "pip", "install", "--quiet", "./source[catalog]"],
    ):
        subprocess.run(command, cwd=folder, env=env, check=True)
    return scripts / "pdtbf"


@pytest.fixture
def release(installed, project):
    """Starts a command of the release in the project's folder."""
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            env = {name: value for name, value in project.env.items() if name != "PYTHONPATH"}
            process = Running([installed, *map(str, arguments)], cwd=project.folder, env=env)
            stack.callback(process.end)
            return process

        yield start


def kill_half_way(process, site):
    wait_until(lambda: len(site.paths) > SIZE // 2 or process.poll() is not None)
    assert process.poll() is None, process.said
    process.kill_all()


def keyed_site(serve):
    """Every URL holds the key."""
    pages = {path: body.replace("'>link", "?key=KEY'>link") for path, body in tree(SIZE).items()}

    def answer(hit):
        path, _, key = hit.path.partition("?key=")
        return pages[path].replace("KEY", key) if key else None

    return serve(answer, pause_s=0.02)


@pytest.mark.parametrize("key", ["plain-key-123", KEY])
def test_its_half_finished_run_resumes_and_recrawls(project, release, serve, key):
    site = keyed_site(serve)
    project.env["API_KEY"] = key
    project.configure(site.url("/0?key=${API_KEY}"))
    kill_half_way(release("run", "--procs", 2), site)
    before = {record["_id"] for record in project.records()}
    assert "Resuming" in project.run()
    ids = {record["_id"] for record in project.records()}
    assert before < ids and len(site.paths) < SIZE + SIZE // 2 and project.titles() == titles_of_tree(SIZE)
    project.run("--recrawl")
    assert sorted(record["_id"] for record in project.records()) == sorted(ids)


def test_its_half_finished_crawl_command_resumes(project, release, serve):
    site = serve(tree(SIZE), pause_s=0.02)
    command = ("crawl", site.url("/0"), "--field", "title=h1", "--procs", 2, "-o", "pages.json")
    kill_half_way(release(*command), site)
    assert "Resuming" in project.start(*command).finish()
    records = json.loads((project.folder / "pages.json").read_bytes())
    assert sorted(record["title"] for record in records) == titles_of_tree(SIZE)
    assert len(site.paths) < SIZE + SIZE // 2


def test_its_worker_joins_todays_master(project, release, serve):
    project.configure(serve(tree(SIZE)).url("/0"))
    master, port = start_master(project)
    assert "The crawl is over" in release("worker", "--master", f"127.0.0.1:{port}", "--procs", 2).finish()
    master.finish()
    assert project.titles() == titles_of_tree(SIZE)


def test_its_catalog_opens_and_is_published_again(project, release, database_url):
    feed = {"shop": {"name": "fox"}, "items": [item("a", price="12.50")]}
    (project.folder / "fox.json").write_text(json.dumps(feed))
    product = {"slug": "inkwell-pro", "name": "Inkwell Pro", "match": ["inkwell pro"]}
    config = {
        "database": database_url,
        "products": [product],
        "sources": [{"kind": "merchant_json", "file": "fox.json"}],
    }
    (project.folder / "catalog.yaml").write_text(json.dumps(config))
    release("catalog", "publish").finish()
    with contextlib.ExitStack() as stack:
        catalog = Catalog(project, database_url, stack)
        assert catalog.lowest() == "12.50"
        catalog.feed("fox", item("a", price="11.00"))
        catalog.publish()
        assert [each["price"] for each in catalog.get("/offers/1/history")["items"]] == ["11.00", "12.50"]


def test_its_catalog_in_full_use_migrates_whole_and_it_refuses_the_result(project, release, database_url, serve):
    site = serve({f"/{name}": as_json([item(name, price="5")]) for name in ("listed", "disabled", "waiting")})
    config = {"database": database_url, "allow_private": True, "products": PRODUCTS}
    (project.folder / "catalog.yaml").write_text(json.dumps(config))
    project.env |= KEYS
    server = release("catalog", "serve", "--port", 0)
    url = served_at(server)
    with httpx.Client(base_url=f"{url}/api/v1", headers=bearer(Role.ADMIN), trust_env=False) as api:
        for path in site.pages:
            api.post("/shop-requests", json={"shop_url": site.url(path), "contact": "a@b.example"}).raise_for_status()
        release("catalog", "detector", "--once", "--api", url).finish()
        release("catalog", "approve", 1, 2).finish()
        release("catalog", "publish").finish()
        api.post("/reports", json={"message": "Too dear", "offer_id": 1}).raise_for_status()
        api.post("/admin/offers/2/hide").raise_for_status()
        api.post("/admin/sources/2/disable", json={"reason": "Fakes"}).raise_for_status()
        offers = api.get("/products/inkwell-pro/offers").json()["items"]
    server.kill_all()

    _, before = stored(database_url, project.folder)
    with contextlib.ExitStack() as stack:
        catalog = Catalog(project, database_url, stack)
        assert_nothing_is_lost(before, stored(database_url, project.folder)[1])
        assert catalog.offers() == offers
        assert [catalog.decide(number, "approve") for number in (1, 2, 3)] == ["published", "approved", "approved"]
        assert catalog.publish().totals == (3, 3, 2)
    assert "knows formats up to 1. Upgrade pdtbf" in release("catalog", "publish").finish(1)


def _row(name, price):
    return f"<li><b>{name}</b><i>{price}</i></li>"


# Each key reads differently today. The last page repeats a key of the first, and is reached last.
KEYED_PAGES = {
    "/": "<h1>Elm<br>Road</h1><a href=/feed></a><a href=/part></a><a href=/last></a>"
    + _row("1 Elm Road<br>Flat 2", "$24<sup>99</sup>")
    + _row("2<sup>31</sup>", "CHF 2’450.30")
    + _row("Nothing", "3 of 12")
    + _row("Gone tomorrow", "12.5k"),
    "/feed": '<?xml version="1.0"?><rss><item><title><![CDATA[Tea]]></title></item></rss>',
    "/part": "<h2>Part</h2>",
    "/last": _row("1 Elm Road<br>Flat 2", "$24<sup>99</sup>"),
}
MODULE = "def parse(page):\n    for b in page.css('b'):\n        yield {'slug': b.text.replace(' ', '-')}\n"


def keyed_tasks(site, storage):
    def task(name, key, *rules, **more):
        own = {"storage": storage(name), "key": key, "parse": list(rules)}
        return {"task_id": name, "start_urls": [site.url("/")], "follow": [{"css": "a"}], **own, **more}

    row = {"name": "b", "price": {"select": "i", "as": "price", "required": True}}
    heading = {"type": "css", "content": {"street": "h1"}, "store": False}
    carrying = [{"css": "a[href*=part]", "task": "parts", "carry": ["street"]}]
    return [
        task("rows", ["name", "price"], {"type": "css", "pattern": "li", "content": row}),
        task("feed", ["title"], {"type": "css", "pattern": "item", "content": {"title": "title"}}),
        task("slugs", ["slug"], {"type": "module", "module_name": "slugs"}),
        task("streets", [], heading, follow=carrying),
        task("parts", ["street", "part"], {"type": "css", "content": {"part": "h2"}}, start_urls=[], follow=[]),
    ]


@pytest.mark.parametrize("sink", ["sqlite", "master", "crawler"])
def test_keys_that_read_differently_keep_their_ids(project, release, serve, request, sink):
    pages = KEYED_PAGES | {"/last": Answer(status=404)}
    site = serve(lambda hit: pages.get(hit.path))
    uri = None if sink == "sqlite" else request.getfixturevalue("mongod").uri

    def storage(name):
        return {"target": "mongodb", "handler": sink, "uri": uri, "db": f"keys_{sink}", "table": name} if uri else {}

    (project.folder / "slugs.py").write_text(MODULE)
    project.configure(tasks=keyed_tasks(site, storage), fetch={"cache": True})
    release("run", "--procs", 1).finish()
    before = {record["_id"]: record for record in project.records()}
    assert len(before) == 10 and "RoadFlat" in str(before)

    # The rest of the release's pass.
    pages["/last"] = KEYED_PAGES["/last"]
    project.output("retry", "--reason", "http_404")
    project.run()
    assert sorted(record["_id"] for record in project.records()) == sorted(before)

    pages["/"] = pages["/"].replace(_row("Gone tomorrow", "12.5k"), "")
    project.run("--recrawl")
    after = project.records()
    assert sorted(record["_id"] for record in after) == sorted(before)
    values = {value for record in after for value in record.values()}
    assert {"1 Elm Road Flat 2", 24.99, "2^31", 2450.3, "Tea", "Elm Road", "1-Elm-Road-Flat-2"} <= values
    assert "_as_released" not in str(after)

    project.run("--reparse")
    kept = [key for key, old in before.items() if "Gone" not in str(old) and old.get("name") != "Nothing"]
    assert sorted(record["_id"] for record in project.records()) == sorted(kept)


@pytest.mark.parametrize(("sink", "key"), [("sqlite", ["name"]), ("master", [])])
def test_changes_are_known_from_the_pass_after_its_own(project, release, serve, request, sink, key):
    site = serve(with_validators(pages := changing.shop()))
    changing.configure(project, site, changing.storage_in(sink, request), key)
    release("run", "--procs", 1).finish()
    assert [row[0] for row in changing.changes(project)] == ["new"] * 8
    changing.overnight(pages)
    project.run("--recrawl", "--prune")
    assert (changing.changes(project), len(changing.names(project))) == (changing.THREE_ROWS, 7)
    assert sum(hit.status == 304 for hit in site.hits) == 6
