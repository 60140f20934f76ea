"""`pdtbf changes` and `--prune`, with real processes and sinks. tests/state/test_changes.py has the finer cases."""

import csv
import json
import sqlite3
from contextlib import closing

import pytest

import pdtbf as api
from tests.commands import wait_until
from tests.crawl.test_running_again import with_validators
from tests.sites import Answer, page, redirect

pytestmark = pytest.mark.slow

PRODUCT = {"type": "css", "pattern": "main", "content": {"name": "h1", "price": {"select": "b", "as": "price"}}}
THREE_ROWS = [("changed", "p1", 1.5, {"price": 1}), ("changed", "p5", 5.5, {"price": 5}), ("gone", "p2", 2, None)]
# Stores by page and by key, as docs/python.md asks. It can be made to kill its run just after a removal.
SINK = """
import json, os, signal, sqlite3

class Blind:
    def __init__(self):
        self.db = sqlite3.connect("sink.db")
        self.db.execute("CREATE TABLE IF NOT EXISTS stored (id PRIMARY KEY, data)")

    def write(self, pages):
        with self.db:
            for page in pages:
                self.db.execute("DELETE FROM stored WHERE id LIKE ?", (page.id + "-%",))
                self.db.executemany("DELETE FROM stored WHERE id = ?", [(key,) for key in page.removed])
                rows = [(record["_id"], json.dumps(record)) for record in page.records]
                self.db.executemany("REPLACE INTO stored VALUES (?, ?)", rows)
        if os.environ.get("DIE_AFTER_REMOVING") and any(page.removed for page in pages):
            os.killpg(0, signal.SIGKILL)

    def close(self):
        self.db.close()

class Readable(Blind):
    def read(self, task):
        return (json.loads(data) for (data,) in self.db.execute("SELECT data FROM stored"))
"""


def product(n, price):
    return f"<main><h1>p{n}</h1><b>{price}</b></main>"


def shop(size=8):
    half = size // 2
    pages = {f"/p{n}": product(n, n) for n in range(size)}
    return pages | {"/": page("", *list(pages)[:half], "/more"), "/more": page("", *list(pages)[half:])}


def overnight(pages):
    """Two prices change, one product goes and one page merely fails."""
    pages |= {"/p1": product(1, 1.5), "/p5": product(5, 5.5), "/p2": None, "/p6": Answer(status=500)}


def configure(project, site, storage=None, key=(), **settings):
    task = {"parse": [PRODUCT], "key": list(key), "storage": storage or {}}
    project.configure(site.url("/"), task=task, fetch={"retries": 0}, **settings)


def storage_in(sink, request):
    if sink == "sqlite":
        return {}
    uri = request.getfixturevalue("mongod").uri
    return {"target": "mongodb", "handler": sink, "uri": uri, "db": "changes", "table": request.node.name}


def changes(project):
    rows = api.Crawl(project.folder / "config.yaml").changes()
    return sorted((row["_change"], row.get("name"), row.get("price"), row.get("_before")) for row in rows)


def names(project):
    return sorted(record["name"] for record in api.Crawl(project.folder / "config.yaml").records())


@pytest.fixture
def plug_in(project, monkeypatch):
    (info := project.folder / "installed/sinks-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: sinks\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[pdtbf.sinks]\nblind = own_sinks:Blind\nreadable = own_sinks:Readable\n")
    (info.parent / "own_sinks.py").write_text(SINK)
    project.env["PYTHONPATH"] = ":".join(filter(None, [str(info.parent), project.env.get("PYTHONPATH")]))
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.chdir(project.folder)


@pytest.mark.parametrize("key", [(), ("name",)], ids=["by position", "keyed"])
@pytest.mark.parametrize(
    ("sink", "has_etags"), [("sqlite", False), ("sqlite", True), ("master", False), ("crawler", True)]
)
def test_two_prices_change_one_product_goes_and_one_page_fails(project, serve, request, sink, has_etags, key):
    site = serve(with_validators(pages := shop()) if has_etags else (pages := shop()))
    configure(project, site, storage_in(sink, request), key)
    project.run("--procs", 1)
    assert changes(project) == [("new", f"p{n}", n, None) for n in range(8)]
    overnight(pages)
    said = project.run("--recrawl", "--prune", "--procs", 1)
    assert changes(project) == THREE_ROWS
    assert "0 new, 2 changed, 1 gone. A fault or a limit may have hidden 1 other record.\nRemoved 1 gone" in said
    assert names(project) == [f"p{n}" for n in range(8) if n != 2]
    assert sum(hit.status == 304 for hit in site.hits) == 6 * has_etags


def test_the_command_and_a_later_prune(project, serve, pdtbf):
    site = serve(with_validators(pages := shop()))
    configure(project, site)
    assert "There is no crawl" in pdtbf("changes", status=1)
    project.run("--prune")
    overnight(pages)
    project.run("--recrawl")
    assert "Wrote 3 changes to out.csv." in pdtbf("changes", "--task", "pages", "-o", "out.csv")
    with open(project.folder / "out.csv", encoding="utf-8-sig") as file:
        rows = sorted((row["_change"], row["_url"], row["_before"]) for row in csv.DictReader(file))
    assert rows[1:] == [("changed", site.url("/p5"), '{"price":5.0}'), ("gone", site.url("/p2"), "")]
    assert "has no task 'page'" in pdtbf("changes", "--task", "page", status=2)

    requests = len(site.hits)
    assert len(names(project)) == 8
    crawl = api.run(project.folder / "config.yaml", prune=True, procs=1, quiet=True)
    assert (crawl.status()["records"], len(site.hits), changes(project)) == (7, requests, THREE_ROWS)
    pages |= {"/p2": product(2, 2), "/p6": product(6, 6)}
    project.run("--recrawl")
    assert (changes(project), len(names(project))) == ([("new", "p2", 2, None)], 8)


def test_limits_and_faults_of_the_whole_site_make_nothing_gone(project, serve):
    site = serve(pages := shop())
    configure(project, site, scope={"deny": ["holding"]})
    project.run()
    project.run("--recrawl", "--prune", "--set", "scope.max_pages=2")
    assert changes(project) == []
    pages["/more"] = redirect("/holding")
    project.run("--recrawl", "--prune")
    assert changes(project) == []
    site.pages = lambda hit: Answer(status=403)
    project.run("--recrawl", "--prune", status=1)
    assert (changes(project), len(names(project))) == ([], 8)


@pytest.mark.parametrize(("sink", "key"), [("sqlite", ()), ("crawler", ("name",))])
def test_kills_change_neither_the_report_nor_what_is_pruned(project, serve, request, sink, key):
    site = serve(pages := shop(300))
    configure(project, site, storage_in(sink, request), key)
    project.run()
    first = changes(project)
    overnight(pages)
    for more in (20, 120, 160):
        site.pause_s, enough = 0.005, len(site.hits) + more
        run = project.start("run", "--recrawl", "--prune", "--procs", 2)
        wait_until(lambda run=run, enough=enough: len(site.hits) >= enough or run.poll() is not None)
        run.kill_all()
        is_finished = api.Crawl(project.folder / "config.yaml").status()["state"] == "finished"
        assert changes(project) == (THREE_ROWS if is_finished else first)
        if is_finished:
            break
    project.run("--prune")
    assert (changes(project), len(names(project))) == (THREE_ROWS, 299)


def test_a_kill_between_the_sinks_removal_and_the_commit(project, serve, plug_in):
    site = serve(pages := shop())
    configure(project, site, {"target": "readable"}, ["name"])
    project.run()
    overnight(pages)
    project.run("--recrawl", "--prune", env={"DIE_AFTER_REMOVING": "1"}, status=-9)
    assert [row[0] for row in changes(project)] == ["new"] * 8
    assert "Removed 1 gone record" in project.run("--recrawl", "--prune")
    assert (changes(project), len(names(project)), project.status()["records"]) == (THREE_ROWS, 7, 7)


def test_a_sink_that_cannot_be_read_says_so_and_catches_up(project, serve, plug_in, pdtbf):
    site = serve(with_validators(pages := shop()))
    configure(project, site, {"target": "blind"})
    project.run()
    assert "cannot be read back" in pdtbf("changes", status=1)
    overnight(pages)
    project.run("--recrawl", "--prune")
    assert "did not give back the earlier values of 7 records" in pdtbf("changes", "-o", "out.json")
    [gone] = json.loads((project.folder / "out.json").read_bytes())
    with closing(sqlite3.connect(project.folder / "sink.db")) as db:
        left = [each for (each,) in db.execute("SELECT id FROM stored")]
    assert (list(gone), len(left)) == (["_change", "_id", "_task"], 7) and gone["_id"] not in left
    pages["/p3"] = product(3, 3.5)
    project.run("--recrawl")
    assert changes(project) == [("changed", "p3", 3.5, {"price": 3})]


@pytest.mark.parametrize("key", [(), ("name",)], ids=["by position", "keyed"])
def test_canonical_urls_noindex_and_pipelines(project, serve, key):
    def alias(of, body):
        return f"<link rel=canonical href={of}>{body}"

    (project.folder / "steps.py").write_text("def cheap(record):\n    return record if record['price'] < 50 else None")
    pages = shop() | {f"/p{n}": alias(f"/real{n}", "") for n in (4, 5, 6)}
    pages |= {f"/real{n}": product(n, n) for n in (4, 5, 6)}
    site = serve(with_validators(pages))
    task = {"parse": [PRODUCT], "key": list(key), "pipeline": ["steps.py:cheap"]}
    settings = {"scope": {"canonical": True}, "politeness": {"nofollow": True}, "fetch": {"retries": 0}}
    project.configure(site.url("/"), task=task, **settings)
    project.run()
    pages |= {"/p0": alias("/real0", product(0, 0)), "/real0": product(0, 0)}
    pages |= {"/p1": "<meta name=robots content=noindex>" + product(1, 1), "/p2": product(2, 99)}
    # The pipeline raises an error on p3. The crawl goes back to the alias after a 400, but not after a 500.
    pages |= {"/p3": product(3, "?"), "/real4": None, "/real5": Answer(status=400), "/real6": Answer(status=500)}
    project.run("--recrawl", "--prune")
    assert changes(project) == [("gone", f"p{n}", n, None) for n in (1, 2, 4)]
    assert names(project) == [f"p{n}" for n in (0, 3, 5, 6, 7)]


@pytest.mark.parametrize(("failed", "gone"), [("/p6/", [("gone", "p2", 2, None)]), ("/more/", [])])
def test_a_failure_behind_a_redirect_raises_doubt_only_if_it_was_a_listing(project, serve, failed, gone):
    pages = shop()
    for path in ("/p6", "/more"):
        pages |= {path: redirect(path + "/"), path + "/": pages[path]}
    configure(project, serve(pages))
    project.run()
    pages |= {"/": pages["/"].replace("/p2", "/p9"), "/p9": product(9, 9), failed: Answer(status=500)}
    project.run("--recrawl")
    assert changes(project) == [*gone, ("new", "p9", 9, None)]


def test_a_failed_file_changes_nothing_and_a_pruned_records_file_stays(project, serve):
    pages = shop(4) | {f"/p{n}": f"<main><h1>p{n}</h1><b>{n}</b><img src=/{n}.png></main>" for n in range(4)}
    pages |= {f"/{n}.png": Answer(b"\x89PNG", headers={"Content-Type": "image/png"}) for n in range(4)}
    rule = PRODUCT | {"content": PRODUCT["content"] | {"photo": {"select": "img", "as": "file"}}}
    project.configure(serve(pages).url("/"), task={"parse": [rule]}, fetch={"retries": 0})
    project.run()
    pages |= {"/0.png": None, "/1.png": Answer(status=500), "/more": page("", "/p3")}
    project.run("--recrawl", "--prune")
    assert (changes(project), len(list(project.folder.glob("files/**/*.png")))) == ([("gone", "p2", 2, None)], 4)


def test_values_that_come_back_from_mongodb_are_not_taken_for_changes(project, serve, request):
    odd = {"big": 2**62, "huge": 2**70, "whole": 5.0, "tiny": 1e-300, "a.b": {"$ref": "x", "$id": 1, "z": [None, {}]}}
    items = [{"name": f"p{n}", "price": n, **odd} for n in range(12)]
    site = serve(lambda hit: Answer(json.dumps(items), headers={"Content-Type": "application/json"}))
    task = {"parse": [{"type": "json", "pattern": "[*]", "content": "*"}], "follow": []}
    project.configure(site.url("/"), task=task | {"storage": storage_in("master", request)})
    project.run()
    del items[3]
    project.run("--recrawl")
    assert changes(project) == [("gone", "p3", 3, None)]


@pytest.mark.parametrize(
    ("setting", "key"),
    [("politeness.nofollow=true", "politeness.nofollow"), ("scope.canonical=true", "scope.canonical")],
)
def test_settings_that_decide_the_records_cannot_change_unasked(project, serve, setting, key):
    configure(project, serve(shop(2)))
    project.run()
    assert key in project.run("--recrawl", "--set", setting, status=2)


def test_a_table_of_no_changes_has_its_header(project, serve, pdtbf):
    project.configure(serve({"/": product(1, 1)}).url("/"), task={"parse": [PRODUCT]})
    for flags, rows in (((), 1), (("--recrawl",), 0)):
        project.run(*flags)
        pdtbf("changes", "-o", "out.csv")
        header, *lines = (project.folder / "out.csv").read_text(encoding="utf-8-sig").splitlines()
        assert (header, len(lines)) == ("_change,name,price,_before,_id,_url,_task,_fetched_at", rows)


def test_the_pages_of_a_sitemap_that_answers_404_are_not_pruned(project, serve):
    site = serve(pages := {f"/p{n}": product(n, n) for n in range(2)})
    for n in range(2):
        entries = f"<urlset><url><loc>{site.url(f'/p{n}')}</loc></url></urlset>"
        pages[f"/{n}.xml"] = Answer(entries, headers={"Content-Type": "application/xml"})
    project.configure(
        tasks=[{"task_id": "t", "sitemaps": [site.url("/0.xml"), site.url("/1.xml")], "parse": [PRODUCT]}]
    )
    project.run()
    del pages["/1.xml"]
    project.run("--recrawl", "--prune")
    assert (changes(project), names(project)) == ([], ["p0", "p1"])
