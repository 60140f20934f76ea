"""`as: file`: each file is fetched once, and appears whole or not at all, inside `files_dir`."""

import os
import random
import re
import time
from collections import Counter
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.faults.disk import SmallDisk
from pdtbf.base.files import file_path
from pdtbf.base.urls import normalize
from tests.commands import wait_until
from tests.protocol.wire import start_master
from tests.sites import Answer, page, redirect

PHOTOS = {"select": "img", "all": True, "as": "file"}
TASK = {"parse": [{"type": "css", "content": {"title": "h1", "photos": PHOTOS}}]}


def content(path, size=2000):
    return random.Random(path).randbytes(size)


def picture(path, size=2000):
    return Answer(content(path, size), headers={"Content-Type": "image/png"})


def showing(title, *sources, links=()):
    return page(title, *links) + "".join(f"<img src='{source}'>" for source in sources)


def saved(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def gallery(serve, count, size, **options):
    names = [f"/{number}.png" for number in range(count)]
    site = serve({"/": showing("All", *names)} | {name: picture(name, size) for name in names}, **options)
    return site, {file_path(site.url(name)): content(name, size) for name in names}


def test_the_paths_that_records_hold_never_change():
    assert (
        file_path("https://cdn.test/a/Caf%C3%A9%20au%20lait.JPG?w=2")
        == "cdn.test/Café-au-lait-309a41d31a50947c0bba.jpg"
    )
    assert file_path("http://[::1]:8080/dump.tar.gz") == "1-8080/dump-c0a687e88a452619f538.tar.gz"


PIECES = ("..", "/", "%2e", "%2F", "%5c", "\\", "%00", ".", "-", "~", "é" * 200, "%ff", "?", ":", " ", "a", ".exe")


@given(st.sampled_from(["a.test", "..", ".", "-", "a." * 200]), st.lists(st.sampled_from(PIECES), max_size=12))
def test_a_path_cannot_leave_its_folder(host, pieces):
    if url := normalize(f"http://{host}/{''.join(pieces)}"):
        parts = PurePosixPath(file_path(url)).parts
        assert len(parts) == 2
        assert all(re.fullmatch(r"\w[\w.-]*", part) and len(part.encode()) <= 255 for part in parts)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["curl", "httpx"])
def test_files_come_once_from_any_host_and_a_missing_one_is_a_gap(project, serve, engine):
    cdn = serve({"/robots.txt": "User-agent: *\nDisallow: /closed", "/far.png": picture("far")}, host="127.0.0.2")
    private = serve({"/inner.png": picture("inner")}, host="127.0.0.3")
    good = ["/a.png", "/a.png?x=1&y=2", "/a.png?y=2&x=1", "/moved.png", "/away.png", cdn.url("/far.png"), "/empty"]
    bad = ["/gone.png", "/large.png", cdn.url("/closed.png"), private.url("/inner.png")]
    pages = {"/": showing("Home", *good, *bad, links=["/two"]), "/two": showing("Two", "/a.png", "/b.png")}
    pages |= {path: picture("a") for path in good[:3]} | {"/b.png": picture("b"), "/large.png": picture("l", 2**20)}
    pages |= {"/moved.png": redirect("/b.png"), "/away.png": redirect(cdn.url("/far.png")), "/empty": Answer(b"")}
    site = serve(pages)
    # The second host is named, so that its loopback address is allowed, but it is not in scope.
    settings = {"politeness": {"hosts": {"127.0.0.2": {}}}, "scope": {"deny": ["png"], "max_depth": 1}}
    project.configure(site.url("/"), task=TASK, fetch={"max_file_mb": 0.5, "engine": engine}, **settings)
    said = project.run()
    assert "Pages    2 done" in said
    assert "Files    8 in files" in said
    [gap] = project.status()["gaps"]
    assert (gap["kind"], gap["count"]) == ("files_missing", 4)
    photos = {record["title"]: record["photos"] for record in project.records()}
    expected = [*[content("a")] * 3, content("b"), content("far"), content("far"), b""]
    expected = dict(zip(photos["Home"], expected, strict=False)) | {photos["Two"][1]: content("b")}
    assert saved(project.folder / "files") == expected
    assert sorted(os.listdir(project.folder / "files")) == [f"127.0.0.1-{site.port}", f"127.0.0.2-{cdn.port}"]
    assert site.paths.count("/a.png") == 1
    assert "/closed.png" not in cdn.paths
    assert not private.hits
    assert f"saved as {photos['Two'][0]}" in project.output("why", site.url("/a.png"))
    assert "fetch.max_file_mb" in project.output("failed")


@pytest.mark.slow
def test_a_later_pass_fetches_only_the_files_that_are_not_there(project, serve):
    site, expected = gallery(serve, 3, 100)
    home = site.pages["/"]
    site.pages["/"] = lambda hit: Answer("", 304) if hit.headers["If-None-Match"] else Answer(home, 200, {"ETag": "1"})
    project.configure(site.url("/"), task=TASK)
    project.run()
    (project.folder / "files" / file_path(site.url("/1.png"))).unlink()
    assert "3 in files, of which 2 were there already" in project.run("--recrawl")
    assert Counter(site.paths) == {"/": 2, "/0.png": 1, "/1.png": 2, "/2.png": 1}
    assert saved(project.folder / "files") == expected


@pytest.mark.slow
def test_the_pages_within_max_pages_get_their_files_and_a_dropped_record_gets_none(project, serve):
    pages = {f"/{n}": showing(f"Page {n}", f"/{n}.png", links=[f"/{n + 1}"]) for n in range(5)}
    failures = [Answer("", 500)]
    pages |= {"/0.png": picture("0"), "/1.png": picture("1"), "/2.png": lambda hit: (failures or [picture("2")]).pop()}
    site = serve(pages)
    (project.folder / "keep.py").write_text("def even(record):\n    return None if '1' in record['title'] else record")
    project.configure(site.url("/0"), task=TASK | {"pipeline": ["keep.py:even"]}, scope={"max_pages": 3})
    project.run()
    assert sorted(saved(project.folder / "files").values()) == sorted([content("0"), content("2")])
    assert "/3" not in site.paths


@pytest.mark.slow
def test_no_kill_leaves_a_file_torn_or_missing(project, serve):
    site, expected = gallery(serve, 150, 300_000, pause_s=0.02)
    project.configure(site.url("/"), task=TASK)
    for hits in (20, 60, 100):
        run = project.start("run", "--procs", 2)
        wait_until(lambda: len(site.hits) >= hits)  # noqa: B023
        run.kill_all()
        shown = {path: data for path, data in saved(project.folder / "files").items() if not path.startswith(".")}
        assert shown.items() <= expected.items()
    project.run()
    assert saved(project.folder / "files") == expected


def start(project, is_remote):
    if not is_remote:
        return [project.start("run", "--procs", 2)]
    master, port = start_master(project)
    return [master, project.start("worker", "--master", f"127.0.0.1:{port}", "--procs", 1)]


@pytest.mark.slow
def test_a_remote_workers_files_end_up_at_the_master(project, serve, tmp_path):
    site, expected = gallery(serve, 5, 2 * 2**20 + 1)
    site.pages["/0.png"], expected[file_path(site.url("/0.png"))] = Answer(b""), b""
    project.configure(site.url("/"), task=TASK, files_dir="at the master")
    for process in start(project, is_remote=True):
        process.finish()
    assert saved(tmp_path / "at the master") == expected
    assert not (tmp_path / "files").exists()


@pytest.mark.slow
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_full_disk_holds_the_crawl(project, serve, tmp_path, is_remote):
    site, expected = gallery(serve, 20, 200_000)
    with SmallDisk(tmp_path / "disk") as disk:
        if not disk.is_mounted:
            pytest.skip(f"user {os.geteuid()} may not mount a tmpfs here")
        project.configure(site.url("/"), task=TASK, files_dir=str(disk.folder / "files"))
        with disk.full(os.getpid()):
            processes = start(project, is_remote)
            wait_until(lambda: len(site.paths) > 1)
            wait_until(lambda: "make room on its disk" in (project.status()["waiting_for"] or ""))
            hits = len(site.hits)
            time.sleep(1.5)
            assert len(site.hits) <= hits + 4
        assert " 0 failed" in processes[0].finish()
        assert saved(disk.folder / "files") == expected


def test_a_folder_that_cannot_be_made_is_refused_at_the_start(project):
    (project.folder / "files").write_text("")
    project.configure("http://127.0.0.1:9/", task=TASK)
    assert "Set files_dir" in project.run(status=1)


@pytest.mark.slow
def test_a_page_that_comes_in_the_place_of_a_file_is_not_saved(project, serve):
    form = "<form method=post action=/login><input name=user><input type=password name=word></form>"
    logins, challenges = [], [page("Are you a robot?")]

    def log_in(hit):
        if hit.method == "GET":
            return form
        logins.append(hit)
        return redirect("/", Set_Cookie=f"session={len(logins)}")

    pages = {
        "/": showing("Home", "/soft.png", "/moved.pdf", "/mislabelled.png", "/terms", "/lapsed", "/guarded"),
        "/login": log_in,
        "/soft.png": page("No such picture"),
        "/moved.pdf": redirect("/terms"),
        "/mislabelled.png": b"\x89PNG\0",
        "/terms": page("Terms"),
        "/lapsed": lambda hit: form if len(logins) == 1 else picture("lapsed"),
        "/guarded": lambda hit: challenges.pop() if challenges else picture("guarded"),
    }
    site = serve(pages)
    login = {"url": site.url("/login"), "fields": {"user": "ann", "word": "a-long-password"}}
    project.configure(site.url("/"), task=TASK, login=login, challenge={"text": "a robot", "pause_s": 0})
    assert "2 not_a_file" in project.run()
    expected = {"/mislabelled.png": b"\x89PNG\0", "/terms": page("Terms").encode()}
    expected |= {f"/{name}": content(name) for name in ("lapsed", "guarded")}
    assert saved(project.folder / "files") == {file_path(site.url(path)): data for path, data in expected.items()}
