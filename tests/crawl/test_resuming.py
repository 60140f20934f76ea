"""Stopping a crawl in every way, and running the same command again."""

import os
import signal

import pytest

from tests.commands import group_members, titles_of_tree, wait_until
from tests.sites import tree

PAGES = 400


def storage_for(sink, request):
    if sink == "sqlite":
        return {}
    table = request.node.name.replace("$", "")
    uri = request.getfixturevalue("mongod").uri
    return {"storage": {"target": "mongodb", "handler": sink, "uri": uri, "db": "resuming", "table": table}}


def start_midway(project, site):
    run = project.start("run", "--procs", 2)
    wait_until(lambda: len(site.hits) > PAGES // 4)
    return run


@pytest.mark.parametrize("sink", ["sqlite", "master", "crawler"])
@pytest.mark.parametrize("how", ["ctrl-c", "kill all"])
def test_the_same_command_finishes_the_crawl(project, serve, request, sink, how):
    site = serve(tree(PAGES), pause_s=0.01)
    project.configure(site.url("/0"), task=storage_for(sink, request))
    run = start_midway(project, site)
    if how == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
        assert "Run the same command again" in run.finish(130)
    else:
        run.kill_all()
    status = project.status()
    assert status["state"] == "stopped" and status["pages"]["queued"] > 0
    site.pause_s = 0
    assert "Resuming" in project.run()
    assert project.titles() == titles_of_tree(PAGES)
    assert project.status()["records"] == PAGES
    if how == "ctrl-c":
        assert len(site.paths) == PAGES


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["supervisor", "master"])
def test_when_one_leader_is_killed_no_process_stays(project, serve, victim):
    site = serve(tree(PAGES), pause_s=0.01)
    project.configure(site.url("/0"))
    run = start_midway(project, site)
    os.kill(run.pid if victim == "supervisor" else run.children()[0], signal.SIGKILL)
    if victim == "master":
        assert "run the same command again" in run.finish(1)
    wait_until(lambda: not group_members(run.pid))
    site.pause_s = 0
    project.run()
    assert project.titles() == titles_of_tree(PAGES)


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_crawl_goes_on_without_its_worker(project, serve, number):
    site = serve(tree(PAGES), pause_s=0.01)
    project.configure(site.url("/0"), lease_s=2)
    run = start_midway(project, site)
    os.kill(run.children()[1], number)
    run.finish()
    assert project.titles() == titles_of_tree(PAGES)
    assert group_members(run.pid) == []


@pytest.mark.slow
def test_a_live_run_holds_the_lock_and_shows_its_status(project, serve):
    site = serve(tree(PAGES), pause_s=0.1)
    project.configure(site.url("/0"))
    run = project.start("run", "--procs", 1)
    wait_until(lambda: len(site.hits) > 20)
    assert f"process {run.pid}" in project.run("--fresh", status=1)
    status = project.status()
    assert (status["state"], status["pid"], status["workers"]) == ("running", run.pid, 1)
    assert status["records"] == status["pages"]["done"] > 0
    assert "Waiting for" in project.output("status")


@pytest.mark.slow
def test_a_finished_crawl_says_so_until_it_is_started_afresh(project, serve):
    site = serve(tree(10))
    project.configure(site.url("/0"))
    project.run()
    ids = sorted(record["_id"] for record in project.records())
    said = project.run()
    assert "already finished" in said and "--recrawl" in said
    assert len(site.paths) == 10
    (project.folder / ".pdtbf/config/notes.txt").write_text("mine")
    assert "10 records go with it" in project.run("--fresh")
    assert len(site.paths) == 20
    assert sorted(record["_id"] for record in project.records()) == ids
    assert (project.folder / ".pdtbf/config/notes.txt").exists()


def test_raising_max_pages_goes_on(project, serve):
    site = serve(tree(50))
    project.configure(site.url("/0"), scope={"max_pages": 7})
    assert "scope.max_pages" in project.run()
    assert len(site.paths) == len(project.records()) == 7
    project.run("--set", "scope.max_pages=20", "--set", "politeness.per_host=2")
    assert len(site.paths) == len(project.records()) == 20
