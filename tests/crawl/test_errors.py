"""Each fault gives a message with its cause and remedy, the documented exit status, and no traceback."""

import contextlib
import socket
import sqlite3

import pytest

from tests.sites import tree


@pytest.fixture
def unused_port():
    """Ours, but nobody listens on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("    folow: []", ["config.yaml:4", "folow", "follow"]),
        ("    parse:\n      - {type: css, pattern: 'a[['}", ["config.yaml:5", "CSS"]),
        ("master_host: 0.0.0.0", ["config.yaml:4", "token", "allow_clients"]),
    ],
)
def test_a_bad_config(project, unused_port, command, lines, words):
    text = f"tasks:\n  - task_id: a\n    start_urls: [http://127.0.0.1:{unused_port}/]\n{lines}\n"
    (project.folder / "config.yaml").write_text(text)
    said = project.output(command, status=2)
    assert all(word in said for word in words), said
    assert not (project.folder / ".pdtbf").exists()


def test_bad_usage(project):
    assert "config.yaml" in project.output("run", status=2)
    assert "--procs" in project.output("run", "--procs", "0", status=2)


def test_a_port_in_use(project, serve):
    site = serve(tree(1))
    project.configure(site.url("/0"), master_port=site.port)
    said = project.run(status=1)
    assert f"Port {site.port}" in said and "master_port" in said


@pytest.mark.slow
def test_an_unreachable_mongodb_is_found_before_anything_is_fetched_or_emptied(project, serve, unused_port):
    site = serve(tree(1))
    project.configure(site.url("/0"))
    project.run()
    storage = f"{{target: mongodb, uri: 'mongodb://ann:hunter2@127.0.0.1:{unused_port}', db: d, table: t}}"
    said = project.run("--fresh", "--set", f"tasks.0.storage={storage}", status=1)
    assert "MongoDB" in said and str(unused_port) in said and "hunter2" not in said
    assert (site.paths, project.titles()) == (["/0"], ["Page 0"])


def test_an_unreachable_start_url_is_tried_again_by_the_next_run(project, serve):
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        project.configure(f"http://127.0.0.1:{port}/0", fetch={"retries": 1})
        said = project.run(status=1)
    assert "No start URL could be fetched" in said and "connection refused" in said
    serve(tree(1), port=port)
    project.run()
    assert project.titles() == ["Page 0"]


def test_a_task_below_its_min_records(project, serve):
    project.configure(serve(tree(3)).url("/0"), task={"min_records": 4})
    assert "ended with 3 records, below its min_records of 4" in project.run(status=1)


@pytest.mark.parametrize("command", ["status", "export"])
def test_asking_about_a_crawl_that_never_ran(project, unused_port, command):
    project.configure(f"http://127.0.0.1:{unused_port}/")
    assert "pdtbf run" in project.output(command, status=1)


def test_an_error_in_the_last_commit_ends_the_run_with_its_own_words(project, serve):
    project.configure(serve(tree(3)).url("/0"), scope={"max_pages": 1})
    project.run()
    with contextlib.closing(sqlite3.connect(next(project.folder.glob(".pdtbf/*/crawl.db")))) as sql:
        sql.execute(
            "CREATE TRIGGER t BEFORE INSERT ON meta WHEN new.value LIKE '%finished%' "
            "BEGIN SELECT RAISE(ABORT, 'the last commit'); END"
        )
    run = project.start("run", "--procs", 1, "--set", "scope.max_pages=9")
    assert run.wait(60) == 1 and "the last commit" in run.said
