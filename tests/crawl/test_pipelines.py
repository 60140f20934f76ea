"""A task's `pipeline`, and callables in `pdtbf.run`."""

import pickle
import re
import subprocess
import sys
import threading
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest

import pdtbf
from pdtbf.config import config_from_dict
from pdtbf.launch import compile_config
from pdtbf.parse.page import Document, RuleError
from pdtbf.process.callables import name_callables, pack
from tests.commands import TITLES, free_port, wait_until
from tests.sites import tree

CODE = """
calls = []

def number(record):
    calls.append(1)
    record["tags"].append("seen")
    return {"number": int(record["title"].split()[1]), "tags": record["tags"]}

def odd(record):
    assert calls
    return record if record["number"] % 2 else None

def wrong(record):
    return [record]

def reserved(record):
    return record | {"_url": "x"}

def process_item(item, spider):
    return item

def yields(record):
    yield record

async def waits(record):
    return record

def forgets(record):
    record["seen"] = True
"""
ITEMS = {"type": "css", "pattern": "h1", "content": {"title": "::text", "tags": {"value": ["a"]}}}


def rules_of(folder, *pipeline):
    (folder / "steps.py").write_text(CODE)
    task = {
        "task_id": "t",
        "start_urls": ["https://a.test/"],
        "parse": [ITEMS],
        "pipeline": pipeline,
        "key": ["number"],
    }
    return compile_config(config_from_dict({"tasks": [task]}, folder, "test")).rules


def extract(rules, *titles):
    body = "".join(f"<h1>{title}</h1>" for title in titles)
    return rules.extract("t", Document("https://a.test/", body.encode(), "text/html"))


def test_records_go_through_each_function_in_turn_and_drops_are_counted(tmp_path):
    found = extract(rules_of(tmp_path, "steps.py:number", "steps:odd"), "Page 1", "Page 2", "Page 3")
    assert found.records == [{"number": 1, "tags": ["a", "seen"]}, {"number": 3, "tags": ["a", "seen"]}]
    assert found.counts == {"dropped_by_pipeline": 1}


@pytest.mark.parametrize(
    ("step", "message"),
    [("number", "line 7: IndexError"), ("wrong", "as a dict, or None, not a list"), ("reserved", "sets _url itself")],
)
def test_a_function_that_fails_is_named(tmp_path, step, message):
    with pytest.raises(RuleError, match=f"pipeline steps.py:{step}.*{message}"):
        extract(rules_of(tmp_path, f"steps.py:{step}"), "Page")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("steps.py", "write FILE:FUNCTION"),
        ("steps.py:absent", r"has no function absent\(record\)"),
        ("steps.py:process_item", "a record alone .*'spider'"),
        ("steps.py:yields", "is async, or yields"),
        ("steps.py:waits", "is async, or yields"),
        ("absent.py:number", "there is no absent.py"),
        ("no.such.package:number", "no module no.such.package is installed"),
    ],
)
def test_a_function_that_is_not_there_is_found_out_before_the_crawl(tmp_path, entry, message):
    with pytest.raises(pdtbf.PdtbfError, match=rf"pipeline\[0\].*{message}"):
        rules_of(tmp_path, entry)


def test_an_importable_callable_goes_by_its_name_and_others_get_one_each():
    first, second = (lambda record: record for _ in range(2))
    config, handed = name_callables({"tasks": [{"pipeline": [re.escape, first, second, first, "a.py:b"]}]})
    names = config["tasks"][0]["pipeline"]
    assert (names[0], names[4]) == ("re:escape", "a.py:b")
    assert [handed[name] for name in names[1:4]] == [first, second, first]


def test_a_callable_that_cannot_be_copied_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lock = threading.Lock()
    task = {"task_id": "t", "start_urls": ["http://127.0.0.1:9/"], "pipeline": [lambda record: lock and record]}
    with pytest.raises(pdtbf.PdtbfError, match="lambda> cannot be copied to the workers"):
        pdtbf.run({"tasks": [task]})


# Run from standard input, it has no file, as a notebook's cell has none.
CELL = """
import pdtbf
WANTED = {wanted}

def parse(page):
    yield {{"title": page.css("h1::text").get(), "status": page.status}}

class Shout:
    def __call__(self, record):
        return record | {{"title": record["title"].upper()}}

task = {{"task_id": "t", "start_urls": [{url!r}], "follow": [{{"css": "a"}}]}}
task["parse"] = [{{"type": "module", "module_name": parse}}]
task["pipeline"] = [lambda record: record if record["title"][-1] in WANTED else None, Shout()]
crawl = pdtbf.run({{"master_port": {port}, "tasks": [task]}}, procs=1, quiet=True)
print(sorted((record["title"], record["status"]) for record in crawl.records()))
"""


@pytest.mark.slow
def test_a_notebooks_callables_run_and_the_same_cell_resumes_but_a_changed_one_does_not(tmp_path, serve):
    site = serve(tree(4))

    def run(wanted, above=""):
        code = above + CELL.format(wanted=wanted, url=site.url("/0"), port=0)
        return subprocess.run([sys.executable, "-"], input=code, cwd=tmp_path, capture_output=True, text=True)

    for above in ("", "# Another cell.\n"):
        done = run({"1", "3", "x", "y"}, above)
        assert done.stdout == "[('PAGE 1', 200), ('PAGE 3', 200)]\n", done.stderr
    assert len(site.paths) == 4
    assert "accept_changes=True" in run({"2"}).stderr


@pytest.mark.parametrize("kind", [Decimal, Fraction, timedelta, date.fromordinal, lambda n: Path(str(n))])
def test_a_callable_changes_with_a_plain_value_that_it_uses(kind):
    def digest(number):
        value = kind(number)
        return pickle.loads(pack({"step": lambda record: value}))["step"][1]

    assert digest(1) == digest(1) != digest(2)


@pytest.mark.slow
def test_a_remote_worker_is_sent_no_callable_and_says_so(project, serve):
    site, port = serve(tree(50), pause_s=0.5), free_port()
    (project.folder / "cell.py").write_text(CELL.format(wanted={"1"}, url=site.url("/0"), port=port))
    with subprocess.Popen([sys.executable, "cell.py"], cwd=project.folder) as cell:
        try:
            wait_until(lambda: site.hits)
            said = project.start("worker", "--master", f"127.0.0.1:{port}", "--procs", 1).finish(1)
        finally:
            cell.kill()
    assert "<parse>" in said
    assert "never sends code" in said


@pytest.mark.slow
def test_a_remote_worker_runs_its_own_copy_of_an_installed_pipeline(project, serve):
    for place, suffix in (("ours", "!"), ("same", "!"), ("other", "?")):
        (package := project.folder / place / "shop").mkdir(parents=True)
        (package / "steps.py").write_text(f"def mark(record):\n    return {{'title': record['title'] + '{suffix}'}}")

    def start(place, *arguments):
        paths = f"{project.folder / place}:{project.env.get('PYTHONPATH', '')}"
        return project.start(*arguments, env={"PYTHONPATH": paths})

    port = free_port()
    project.configure(serve(tree(2)).url("/0"), task=TITLES | {"pipeline": ["shop.steps:mark"]}, master_port=port)
    master, join = start("ours", "master"), ("worker", "--master", f"127.0.0.1:{port}", "--procs", 1)
    assert "differs" in start("other", *join).finish(1)
    start("same", *join).finish()
    master.finish()
    assert project.titles() == ["Page 0!", "Page 1!"]


@pytest.mark.slow
def test_a_pipeline_that_drops_everything_is_named_as_the_cause(project, serve):
    (project.folder / "steps.py").write_text(CODE)
    project.configure(serve(tree(2)).url("/0"), task={"pipeline": ["steps.py:forgets"]})
    assert "gave no records, and a pipeline dropped 2. Check that each of its functions returns" in project.run()
