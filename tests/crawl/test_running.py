"""Whole crawls, through the real command."""

import csv
import json
import os
import shutil
import ssl
import sys
from pathlib import Path

import pytest
import trustme
import yaml

from pdtbf import demo
from tests.commands import free_port, group_members, titles_of_tree, wait_until
from tests.parse import taobao_pages
from tests.sites import Answer, page, redirect, tree

ROOT = Path(__file__).parents[2]


def test_the_root_config_crawls_the_practice_shop(project):
    text = (ROOT / "config.yaml").read_text(encoding="utf-8").replace("8750", str(free_port()))
    (project.folder / "config.yaml").write_text(text, encoding="utf-8")
    said = project.run("--set", "master_port=0", "--strict")
    assert ".pdtbf/config/crawl.db" in said
    got = {r["sku"]: (r["title"], r["price"], r["category"]) for r in project.records("--task", "items")}
    assert got == {item.sku: (item.title, float(item.price), item.category_name) for item in demo.items()}
    project.output("export", "--task", "categories", "-o", "out.csv")
    with (project.folder / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["category"] for row in csv.DictReader(file)] == [each.name for each in demo.categories()]


def test_sixteen_pinned_workers_leave_nothing_behind(project, serve):
    site = serve(tree(300), pause_s=0.02)
    project.configure(site.url("/0"), politeness={"per_host": 16})
    run = project.start("run", "--procs", 16)
    wait_until(lambda: len(run.children()) == 17 and len(site.hits) > 30)
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        expected = [{cores[n % len(cores)]} for n in range(16)]
        wait_until(lambda: [os.sched_getaffinity(pid) for pid in run.children()[1:]] == expected, 5)
        assert len(os.listdir(f"/proc/{run.pid}/task")) == 1
        # Shared memory that has no name cannot outlive the processes.
        maps = Path(f"/proc/{run.pid}/maps").read_text()
        assert "/dev/shm" not in maps and "SYSV" not in maps
    run.finish()
    assert group_members(run.pid) == []
    assert project.titles() == titles_of_tree(300)
    assert sorted(site.paths) == sorted(tree(300))


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["curl", "httpx"])
def test_redirects_retries_cookies_and_robots(project, serve, engine):
    answers = iter([Answer(status=500), Answer(status=503), page("flaky")])
    elsewhere = serve({"/there": page("there"), "/robots.txt": "User-agent: *\nDisallow: /secret"})
    outside = serve({}, host="localhost")
    site = serve(
        {
            "/": page(
                "home", "/old", "/new", "/flaky", "/dead", "/private", "/gate", "/away", "/sneak", "/out", "/a.png"
            ),
            "/robots.txt": "User-agent: *\nDisallow: /private",
            "/old": redirect("/new", 301),
            "/new": page("new"),
            "/flaky": lambda hit: next(answers),
            "/gate": lambda hit: page("in") if hit.headers["Cookie"] == "s=1" else redirect("/gate", Set_Cookie="s=1"),
            "/away": redirect(elsewhere.url("/there")),
            "/sneak": redirect(elsewhere.url("/secret")),
            "/out": redirect(outside.url("/")),
            "/a.png": Answer(b"\x89PNG", headers={"Content-Type": "image/png"}),
        }
    )
    project.configure(site.url("/"), fetch={"engine": engine})
    project.run()
    records = {record["title"]: record for record in project.records()}
    assert project.titles() == ["flaky", "home", "in", "new", "there"]
    assert (records["there"]["_url"], records["there"]["_request_url"]) == (elsewhere.url("/there"), site.url("/away"))
    status = project.status()
    assert status["pages"] == {"done": 5, "failed": 1, "queued": 0, "skipped": 4}
    assert status["failed"] == {"http_404": 1}
    assert status["skipped"] == {"robots_txt": 2, "out_of_scope": 1, "unusable_type": 1}
    assert (outside.hits, elsewhere.paths) == ([], ["/there"])
    assert site.hits[0].headers["User-Agent"].startswith("pdtbf/")


def test_tls_is_verified(project, serve):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project.folder / "ca.pem")
    project.configure(serve(tree(5), tls=context).url("/0"))
    assert "fetch.ca_file" in project.run(status=1)
    project.run("--set", "fetch.ca_file=ca.pem")
    assert project.titles() == titles_of_tree(5)


@pytest.mark.slow
def test_posts_carry_and_keys_through_three_levels(project, serve):
    def api(hit):
        sku = json.loads(hit.body)["sku"]
        return Answer(json.dumps({"reviews": [{"id": sku}, {"id": 0}]}), headers={"Content-Type": "application/json"})

    site = serve({"/": "<a href=/1>One</a><a href=/2>Two</a>", "/1": "<b>1</b>", "/2": "<b>2</b>", "/api": api})
    project.configure(
        tasks=[
            {
                "task_id": 1,
                "start_urls": [site.url("/")],
                "parse": [{"type": "xpath", "pattern": "./a", "content": {"name": "./text()", "url": "./@href"}}],
                "follow": [{"field": "url", "task": 2, "carry": ["name"]}],
                "storage": {"target": "none"},
            },
            {
                "task_id": 2,
                "parse": [{"type": "css", "content": {"sku": {"select": "b", "as": "int"}}}],
                "follow": [{"url": "/api", "json": {"sku": "{sku}"}, "task": 3}],
            },
            {"task_id": 3, "key": ["id"], "parse": [{"type": "json", "pattern": "reviews", "content": {"id": "id"}}]},
        ]
    )
    project.run()
    reviews = {record["id"]: record["name"] for record in project.records("--task", "3")}
    assert (reviews.keys(), reviews[1], reviews[2]) == ({0, 1, 2}, "One", "Two")
    assert project.status()["records_by_task"] == {"2": 2, "3": 3}


def test_max_depth_does_not_depend_on_which_path_is_found_first(project, serve):
    def slow(hit):
        wait_until(lambda: "/c" in site.paths)
        return page("slow", "/c")

    chain = {"/a": page("a", "/b"), "/b": page("b", "/c"), "/c": page("c", "/d"), "/d": page("d", "/e")}
    site = serve({"/": page("home", "/slow", "/a"), "/slow": slow, "/e": page("e"), **chain})
    project.configure(site.url("/"), scope={"max_depth": 3})
    project.run()
    assert project.titles() == ["a", "b", "c", "d", "home", "slow"]
    assert len(site.paths) == 6


@pytest.mark.slow
def test_the_taobao_example_on_made_up_pages(project, serve, mongod):
    def answer(hit):
        if hit.path == "/market":
            return taobao_pages.market_list("/list")
        if hit.path.startswith("/list"):
            query = dict(part.split("=") for part in hit.path.partition("?")[2].split("&"))
            return taobao_pages.listing(query["q"], int(query.get("s", 0)))
        return None

    site = serve(answer)
    shutil.copy(ROOT / "examples/taobao.yaml", project.folder / "config.yaml")
    assert yaml.safe_load((project.folder / "config.yaml").read_text())["tasks"][0]["storage"]["db"] == "taobao"
    here = ["master_port=0", "scope.hosts=[]", "politeness.delay_s=0", f"tasks.0.start_urls=[{site.url('/market')}]"]
    here += [f"tasks.{n}.storage.uri={mongod.uri}" for n in (0, 1)]
    overrides = [f"--set={each}" for each in here]
    assert "taobao.category_info" in project.run(*overrides)
    records = project.records(*overrides)
    assert sorted(r["category_name"] for r in records if r["_task"] == "categories") == ["茶叶", "茶杯"]
    assert len({r["item_id"] for r in records if r["_task"] == "listings"}) == len(records) - 2 == 100
