"""Faults in real crawls: a slice of the harness, storage that holds the crawl back, and pages that do harm."""

import os
import sys
from collections import Counter

import pytest

from bench.faults.audit import Audit
from bench.faults.crawl import SINKS, Settings, Setup
from bench.faults.disk import SmallDisk
from bench.faults.new_rules import names_given
from bench.faults.site import ChangingSite, Fate, is_keyed
from bench.faults.trial import run_trial
from tests.commands import TITLES, titles_of_tree, wait_until
from tests.mongod import Mongod
from tests.sites import Hit, page, tree

pytestmark = pytest.mark.slow

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit and /proc")

SLICE = {
    Setup("sqlite"): {
        "first": ["kill-worker", "full-disk-kill-all", "kill-supervisor", "ctrl-c"],
        "reparse": ["kill-all-at-start", "kill-master", "kill-all-in-pruning"],
    },
    Setup("mongodb-master", "remote"): {
        "first": ["kill-master", "cut-connection", "mongodb-kill-all"],
        "recrawl": ["full-disk-at-start", "stall-connection", "kill-machine"],
    },
    Setup("mongodb-crawler"): {"first": ["freeze-worker", "kill-all"]},
    Setup("mongodb-crawler", "remote-mongo-uri"): {
        "first": ["freeze-worker", "kill-worker"],
        "reparse": ["kill-master", "mongodb-kill-in-pruning"],
    },
}
# A full disk comes after a commit, whose records the first sabotage is then still holding.
SABOTAGED = {
    "first": (Setup("sqlite"), {"first": ["full-disk-kill-all"] * 2}, "storing", "lost"),
    "remote": (Setup("sqlite", "remote"), {"first": ["full-disk-kill-all"] * 2}, "storing", "lost"),
    "mongo-uri": (Setup("mongodb-crawler", "remote-mongo-uri"), {"first": ["mongodb-kill-all"]}, "storing", "lost"),
    "recrawl": (Setup("sqlite"), {"recrawl": []}, "redirects", "stale"),
    "reparse": (Setup("sqlite"), {"reparse": []}, "pruning", "stale"),
}


@pytest.fixture(scope="module")
def own_mongod():
    """One that these tests may take down."""
    with Mongod() as server:
        yield server


def storage_for(sink, request):
    if sink == "sqlite":
        return {}
    mongod = request.getfixturevalue("own_mongod")
    mongod.start()
    handler = sink.removeprefix("mongodb-")
    return {"target": "mongodb", "handler": handler, "uri": mongod.uri, "db": "faults", "table": request.node.name}


def trial(request, setup, faults, seed, **settings):
    mongod = None if setup.sink == "sqlite" else request.getfixturevalue("own_mongod")
    return run_trial(setup, faults, seed, Settings(pages=400, **settings), mongod)


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize("setup", SLICE, ids=" ".join)
def test_faults_lose_and_double_nothing(request, setup):
    results = trial(request, setup, SLICE[setup], 1)
    assert [result.problems for result in results] == [[]] * len(SLICE[setup])
    assert all(result.struck for result in results) and any(result.replayed for result in results)


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize("mode", SABOTAGED)
def test_sabotage_is_caught(request, mode):
    setup, faults, sabotage, kind = SABOTAGED[mode]
    # On a busy machine the crawl can end before any fault strikes.
    for seed in range(1, 5):
        if (result := trial(request, setup, faults, seed, sabotage=sabotage)[-1]).problems:
            break
    assert result.pass_name in faults
    assert any(problem.startswith(kind) for problem in result.problems), result


class PerfectCrawl:
    """Stores what the docs promise, with no process, so that a test can damage one thing."""

    def __init__(self, last_pass):
        self.site, self.stored, self.fetches, self.clock = ChangingSite(300, 1), {}, {}, 0
        for name in dict.fromkeys(["first", last_pass]):
            self.before = [dict(record) for record in self.stored.values()]
            self.site.begin(name)
            self.drop(lambda record: record["_url"] in self.site.renamed and record["_task"] == "pages")
            if name == "reparse":
                self.drop(lambda record: record["_url"] in self.site.pages)
            for path in sorted(self.site.pages, key=lambda path: self.fetches.get(path, ("z",))[0] + path):
                if (name == "reparse" and path in self.fetches) or self.fetch(path):
                    self.store(path)

    def fetch(self, path, *, is_conditional=True):
        validators = self.fetches[path][2] if path in self.fetches and is_conditional else {}
        asks = {{"ETag": "If-None-Match"}.get(name, "If-Modified-Since"): value for name, value in validators.items()}
        answer, self.clock = self.site.answer(Hit("GET", path, asks, b"", 0)), self.clock + 1
        if answer.status == 200:
            self.fetches[path] = (f"{self.clock:06}", len(self.site.served[path]) - 1, answer.headers)
        return answer.status == 200

    def store(self, path):
        fetched_at, version, _ = self.fetches[path]
        names, task = self.site.served[path][version].names, "keyed" if is_keyed(path) else "pages"
        rules = {"rules": "new"} if self.site.pass_name == "reparse" else {}
        for name in self.site.served[path][0].names if task == "pages" else ():
            self.stored.pop(name, None)
        for name in names_given(path, names) if rules else names:
            meta = {"_id": name, "_url": path, "_task": task, "_fetched_at": fetched_at}
            self.stored[name] = {"name": name, "version": version, **rules, **meta}

    def drop(self, is_dropped):
        self.stored = {name: record for name, record in self.stored.items() if not is_dropped(record)}

    def pick(self, fate, kind="/page/"):
        """The first record, as it was before this pass, of a directly linked page with this fate."""
        return next(
            record
            for record in self.before or self.stored.values()
            if record["name"].startswith(kind)
            and self.site.fates[record["_url"]] is fate
            and self.site.must_be_conditional(record["_url"])
            and (record["_url"] in self.site.pages | self.site.gone | self.site.renamed or fate is Fate.UNLINKED)
        )

    def lose(self, record):
        del self.stored[record["name"]]

    def put(self, record, **changes):
        self.stored[changes.get("_id", record["name"])] = record | changes

    def put_back(self, is_chosen):
        self.put(next(record for record in self.before if is_chosen(record)))

    def kinds_of_problem(self, **figures):
        records = list(self.stored.values())
        pages = {"done": len(self.site.pages), "failed": len(self.site.gone), "queued": 0, "skipped": 0}
        counts = Counter(record["_task"] for record in records)
        status = {"state": "finished", "pages": pages, "failed": {}, "records_by_task": counts} | figures
        return {
            each.partition(":")[0] for each in Audit(self.site, Setup("sqlite"), records, self.before).problems(status)
        }


DAMAGE = {
    "a record is lost": ("first", "lost", lambda c: c.lose(c.pick(Fate.CHANGED))),
    "a record is stored twice": ("first", "doubled", lambda c: c.put(c.pick(Fate.CHANGED), _id="again")),
    "a record is of another fetch": ("first", "mixed", lambda c: c.put(c.pick(Fate.CHANGED), version=1)),
    "a key is lost": ("first", "lost", lambda c: c.lose(c.pick(Fate.CHANGED, "/keyed/"))),
    "a shared key is lost": ("first", "lost", lambda c: c.lose({"name": "shared-0"})),
    "an earlier fetch wins a key": ("first", "stale", lambda c: c.put(c.stored["shared-0"], _fetched_at="0")),
    "a 304 loses a record": ("recrawl", "lost", lambda c: c.lose(c.pick(Fate.UNCHANGED))),
    "a 304 changes a date": ("recrawl", "mixed", lambda c: c.put(c.pick(Fate.UNCHANGED), _fetched_at="9")),
    "a 404 loses a record": ("recrawl", "lost", lambda c: c.drop(lambda r: r["_url"] in c.site.gone)),
    "an unlinked page loses one": (
        "recrawl",
        "lost",
        lambda c: c.lose(c.pick(Fate.UNLINKED)),
    ),
    "a redirect keeps one": ("recrawl", "stale", lambda c: c.put(c.pick(Fate.RENAMED))),
    "a changed page keeps one": ("recrawl", "mixed", lambda c: c.put(c.pick(Fate.CHANGED))),
    "a recrawl prunes": (
        "recrawl",
        "lost",
        lambda c: c.drop(
            lambda r: r in c.before and is_keyed(r["name"]) and r["_url"] in c.site.answered - c.site.confirmed.keys()
        ),
    ),
    "no validator is sent": (
        "recrawl",
        "overfetched",
        lambda c: c.fetch(c.pick(Fate.CHANGED)["_url"], is_conditional=False),
    ),
    "a cached page is fetched": ("reparse", "overfetched", lambda c: c.fetch("/page/0")),
    "a record keeps its old rules": (
        "reparse",
        "mixed",
        lambda c: c.put_back(lambda r: r["_task"] == "pages" and "rules" in c.stored.get(r["name"], {})),
    ),
    "a key is not pruned": (
        "reparse",
        "stale",
        lambda c: c.put_back(lambda r: is_keyed(r["name"]) and r["name"] not in c.stored),
    ),
    "a shared key keeps its old rules": (
        "reparse",
        "stale",
        lambda c: c.put_back(lambda r: r["name"].startswith("shared") and r["_url"] in c.site.pages),
    ),
    "an unreached page is pruned": ("reparse", "lost", lambda c: c.drop(lambda r: r["_url"] not in c.site.pages)),
    "a cached page is dated anew": ("reparse", "mixed", lambda c: c.put(c.stored["own-/keyed/0"], _fetched_at="0")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_the_audit_names_each_kind_of_damage(damage):
    last_pass, kind, do_damage = DAMAGE[damage]
    crawl = PerfectCrawl(last_pass)
    assert crawl.kinds_of_problem() == set()
    do_damage(crawl)
    assert kind in crawl.kinds_of_problem()


def test_the_audit_checks_the_changes():
    crawl = PerfectCrawl("recrawl")
    audit = Audit(crawl.site, Setup("sqlite"), list(crawl.stored.values()), crawl.before)
    gone, unchanged = crawl.pick(Fate.UNLINKED)["_url"], crawl.pick(Fate.UNCHANGED)["_url"]
    rows = [record | {"_change": "gone"} for record in crawl.before if record["_url"] in (gone, unchanged)]
    for given, blamed in (([], gone), (rows, unchanged)):
        assert {problem.split()[1] for problem in audit.problems_with_changes(given)} & {gone, unchanged} == {blamed}


def test_the_audit_checks_the_status():
    crawl = PerfectCrawl("recrawl")
    assert (
        crawl.kinds_of_problem(records_by_task={"pages": 1})
        == crawl.kinds_of_problem(state="stopped")
        == {"miscounted"}
    )
    assert crawl.kinds_of_problem(gaps=[{"kind": "failures"}]) == {"gap"}


def start_on_many_pages(project, serve, storage, **settings):
    """All the pages are queued from the start, so only holding back can stop them from being fetched."""
    site = serve(tree(300), pause_s=0.1)
    project.configure(*map(site.url, site.pages), task={"storage": storage}, **settings)
    run = project.start("run", "--procs", 2)
    wait_until(lambda: len(site.hits) > 10 or run.poll() is not None)
    assert run.poll() is None, run.said
    return site, run


def assert_held_back(project, site, run, words):
    wait_until(lambda: "Holding back" in run.said)
    assert words in run.said

    def has_stood_still():
        hits = len(site.hits)
        # Asking takes long enough for a crawl that was going on to show it.
        return project.status()["state"] == "running" and len(site.hits) == hits

    wait_until(has_stood_still)
    assert len(site.paths) < len(site.pages)
    # Not sooner: a worker that has yet to notice the outage could fetch all the rest in a moment.
    site.pause_s = 0


def assert_goes_on(project, site, run):
    run.finish()
    assert project.titles() == titles_of_tree(len(site.pages))
    assert len(site.paths) == len(site.pages)


@pytest.mark.slow
@pytest.mark.parametrize("sink", SINKS[1:])
def test_the_crawl_waits_for_mongodb(project, serve, request, own_mongod, sink):
    storage = storage_for(sink, request)
    storage["uri"] += "/?serverSelectionTimeoutMS=1000"
    site, run = start_on_many_pages(project, serve, storage)
    own_mongod.kill()
    assert_held_back(project, site, run, f"MongoDB at {own_mongod.uri}")
    own_mongod.start()
    assert_goes_on(project, site, run)


@on_linux
@pytest.mark.parametrize("mount", [True, False], ids=["tmpfs", "file limit"])
def test_the_crawl_waits_for_room_on_its_disk(project, serve, tmp_path, mount):
    with SmallDisk(tmp_path / "state", mount=mount) as disk:
        if mount and not disk.is_mounted:
            pytest.skip(f"user {os.geteuid()} may not mount a tmpfs here")
        site, run = start_on_many_pages(project, serve, {}, state_dir=str(disk.folder))
        with disk.full(run.children()[0]):
            assert_held_back(project, site, run, "make room on its disk")
        assert_goes_on(project, site, run)


AWKWARD_RECORDS = """
def parse(page):
    title = page.css("h1::text").get()
    if title == "Huge":
        yield {"title": "Too large", "text": "x" * 17_000_000}
    if title == "Many":
        yield from ({"title": "Item", "n": n, "text": "x" * 4096} for n in range(5000))
    if title == "Odd":
        yield {"title": "Integer", "sku": 12345678901234567890}
        yield {"title": "Keys", "specs": {"Max. load": "5 kg", "$price": 1}, "$set": {"a.b": 2}}
        yield {"title": "Surrogate", "text": "a\\ud800b"}
    yield {"title": title}
"""


@pytest.mark.parametrize("sink", SINKS)
def test_an_awkward_record_is_repaired_or_reported_alone(project, serve, request, sink):
    titles = ["Huge", "Many", "Odd", "Plain"]
    site = serve({f"/{title}": page(title) for title in titles})
    (project.folder / "awkward.py").write_text(AWKWARD_RECORDS)
    task = {"parse": [{"type": "module", "module_name": "awkward"}], "storage": storage_for(sink, request)}
    project.configure(*map(site.url, site.pages), task=task)
    said = project.run("--procs", 1)
    records, status = project.records(), project.status()
    by_title = {record["title"]: record for record in records}
    fits = sink == "sqlite"
    assert set(by_title) == {*titles, "Item", "Integer", "Keys", "Surrogate", *(["Too large"] if fits else [])}
    assert sorted(record["n"] for record in records if "n" in record) == list(range(5000))
    assert (by_title["Integer"]["sku"], by_title["Surrogate"]["text"]) == ("12345678901234567890", "a\ufffdb")
    assert (by_title["Keys"]["specs"], by_title["Keys"]["$set"]) == ({"Max. load": "5 kg", "$price": 1}, {"a.b": 2})
    assert (status["records"], status["counts"]["repaired"]) == (len(records), 2)
    assert status["counts"].get("too_large", 0) == (0 if fits else 1)
    assert ("too large for MongoDB" in said) != fits


HARMFUL_RULE = """
import ctypes, os, resource, signal

def parse(page):
    title = page.css("h1::text").get()
    if title == "Page 7":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        {harm}
    yield {{"title": title}}
"""
HARMS = {
    "exit": "os._exit(0)",
    "abort": "os.abort()",
    # As in a busy extension, no signal handler of Python's gets to run.
    "hang": "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM]); ctypes.PyDLL(None).sleep(600)",
}


@pytest.mark.slow
@pytest.mark.parametrize("harm", HARMS)
def test_a_page_that_kills_workers_fails_alone(project, serve, harm):
    site = serve(tree(30))
    (project.folder / "harmful.py").write_text(HARMFUL_RULE.format(harm=HARMS[harm]))
    task = {**TITLES, "parse": [{"type": "module", "module_name": "harmful"}]}
    project.configure(*map(site.url, site.pages), task=task, lease_s=1, politeness={"per_host": 16})
    assert "crashed_worker" in project.run()
    assert project.titles() == [title for title in titles_of_tree(30) if title != "Page 7"]
    assert project.status()["failed"] == {"crashed_worker": 1}
