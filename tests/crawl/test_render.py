import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.chromium import need_chromium
from tests.commands import wait_until
from tests.sites import Answer, page, redirect

pytestmark = pytest.mark.slow

DRAW = """
async function draw(url, options) {
  for (const name of await (await fetch(url, options)).json())
    document.body.insertAdjacentHTML("beforeend", `<h1>${name}</h1>`);
}
"""
HEADINGS = {"parse": [{"type": "css", "pattern": "h1", "content": {"title": "::text"}}]}


@pytest.fixture
def chromium():
    need_chromium()


def script(code):
    return Answer(code, headers={"Content-Type": "text/javascript"})


def data(*names, **headers):
    return Answer(json.dumps(names), headers={"Content-Type": "application/json", **headers})


def shell(code, markup=""):
    return f"<html><body>{markup}<script src='/draw.js'></script><script>{code}</script></body></html>"


def descendants(root):
    listing = subprocess.run(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], capture_output=True, text=True).stdout
    rows = [line.split(None, 2) for line in listing.splitlines()]
    found = {}
    while new := {int(p): args for p, parent, args in rows if int(parent) in (root, *found) and int(p) not in found}:
        found |= new
    return found


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_drawn_products_give_records_politely_and_with_cookies(chromium, project, serve):
    first = """
        document.cookie = "drawn=" + document.cookie.match(/given=(\\w+)/)[1];
        fetch("/secret").catch(() => {});
        draw("/moved").then(() => document.body.insertAdjacentHTML("beforeend", "<a href='/leave'>on</a>"));
    """
    second = Answer(
        shell("draw('/api/2', {method: 'POST', body: '茶'})", "<h1>绿茶</h1>").encode("gbk"),
        headers={"Content-Type": "text/html; charset=gbk"},
    )
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /secret",
            "/": Answer(shell(first, "<img src='/photo.png'>"), headers={"Set-Cookie": "given=1", "ETag": '"a"'}),
            "/draw.js": script(DRAW),
            "/moved": redirect("/api/1"),
            "/api/1": data("Kettle", "Teapot", **{"Set-Cookie": "api=2; Path=/"}),
            "/leave": "<script>location = '/2'</script>",
            "/2": second,
            "/api/2": data("Cup"),
        }
    )
    project.configure(site.url("/"), task={"render": True, **HEADINGS}, politeness={"delay_s": 0.05})
    project.run("--procs", 1)

    assert project.titles() == ["Cup", "Kettle", "Teapot", "绿茶"]
    assert site.paths == ["/", "/draw.js", "/moved", "/api/1", "/leave", "/2", "/api/2"]
    assert site.most_at_once() == 1
    assert site.shortest_gap_s() >= 0.05
    hits = {hit.path: hit for hit in site.hits}
    assert sorted(hits["/moved"].headers["Cookie"].split("; ")) == ["drawn=1", "given=1"]
    assert sorted(hits["/2"].headers["Cookie"].split("; ")) == ["api=2", "drawn=1", "given=1"]
    assert hits["/api/2"].body.decode() == "茶"
    assert all(hit.headers["User-Agent"].startswith("pdtbf/") for hit in site.hits)


def test_a_page_reaches_only_what_the_crawl_may_and_fails_whole(chromium, project, serve):
    unnamed = serve({}, host="localhost")
    named = serve({"/robots.txt": "User-agent: *\nDisallow: /no.js", "/draw.js": script(DRAW)})
    reach = f"""
        <link rel=prefetch href='{unnamed.origin}/prefetch'><iframe src='{unnamed.origin}/frame'></iframe>
        <script src='{unnamed.origin}/a.js'></script><script src='/away.js'></script>
        <script src='{named.origin}/no.js'></script><script src='{named.origin}/draw.js'></script>
        <script>
          new WebSocket('ws://localhost:{unnamed.port}/'); new WebSocket('ws://127.0.0.1:{named.port}/socket');
          navigator.sendBeacon('{unnamed.origin}/beacon');
          fetch('{unnamed.origin}/data').catch(() => draw('/api'));
        </script>
    """
    site = serve(
        {
            "/reach": f"<body>{reach}",
            "/away.js": redirect(unnamed.url("/b.js")),
            "/api": data("Kettle"),
            "/never": "<script>for (;;);</script>",
            "/broken": shell("draw('/down').catch(() => {})"),
            "/draw.js": script(DRAW),
            "/down": Answer("", 500),
        }
    )
    render = {"wait_for": "h1", "hosts": ["*"]}
    project.configure(
        site.url("/reach"),
        site.url("/broken"),
        site.url("/never"),
        task={"render": render},
        fetch={"timeout_s": 4, "retries": 0},
        auth={"bearer": "hush"},
    )
    project.start("run", "--procs", 1).wait(90)

    assert project.titles() == ["Kettle"]
    assert unnamed.hits == []
    assert named.paths == ["/draw.js"]
    assert [hit.headers["Authorization"] for hit in named.hits] == [None, None]
    assert [hit.headers["Authorization"] for hit in site.hits if hit.path == "/api"] == ["Bearer hush"]
    failed = project.output("failed")
    assert "render_timeout" in failed and "nothing matched 'h1'" in failed
    assert "http_500" in failed and "/down" in failed


def test_a_crashed_browser_is_replaced_and_a_killed_worker_leaves_nothing(chromium, project, serve):
    gate = threading.Event()
    site = serve({"/": shell("draw('/api')"), "/draw.js": script(DRAW), "/api": lambda hit: gate.wait(60) and data()})
    project.configure(site.url("/"), task={"render": {"wait_for": "h1"}})
    with contextlib.ExitStack() as stack:
        # Not under tmp_path: Chromium puts a socket there, whose path must be short.
        temp = Path(tempfile.mkdtemp())
        stack.callback(shutil.rmtree, temp)
        stack.callback(gate.set)
        run = project.start("run", "--procs", 1, env={"TMPDIR": str(temp)})
        wait_until(lambda: "/api" in site.paths)
        family = descendants(run.pid)
        browser = next(pid for pid, args in family.items() if "--headless" in args and "--type=" not in args)
        os.kill(browser, signal.SIGKILL)
        gate.set()
        wait_until(lambda: site.paths.count("/api") == 2)

        family |= descendants(run.pid)
        assert list(temp.glob("playwright*"))
        # Its workers get SIGKILL when it dies.
        run.kill()
        wait_until(lambda: not any(map(is_alive, family)))
        assert list(temp.glob("playwright*")) == []


def test_what_is_missing_is_said_before_anything_starts(chromium, project, serve):
    site = serve({"/": page("Home")})
    project.configure(site.url("/"), task={"render": True})
    (line,) = project.run(status=2, env={"PDTBF_CHROMIUM": str(project.folder / "none")}).splitlines()
    assert "PDTBF_CHROMIUM" in line
    project.configure(site.url("/"), task={"render": {"wait_for": "h1 >"}})
    assert "render.wait_for" in project.run(status=2)
    assert site.hits == []


def test_another_origins_robots_txt_is_asked_for_as_its_scripts_are(chromium, project, serve):
    other = serve({"/draw.js": script(DRAW)})
    markup = f"<body><script src='{other.origin}/draw.js'></script><script>draw('/api')</script>"
    site = serve({"/": Answer(markup, headers={"Set-Cookie": "given=1"}), "/api": data("Kettle")})
    project.configure(site.url("/"), task={"render": True, **HEADINGS}, auth={"bearer": "open-sesame"})
    project.run("--procs", 1)
    sent = [(hit.path, hit.headers["Cookie"], hit.headers["Authorization"]) for hit in other.hits]
    assert sent == [("/robots.txt", "given=1", None), ("/draw.js", "given=1", None)]
    assert {hit.headers["Authorization"] for hit in site.hits} == {"Bearer open-sesame"}
