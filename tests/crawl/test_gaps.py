"""One crawl with a task for each way of losing data, and one healthy crawl."""

import itertools
import json
import re

import pytest

import pdtbf
from tests.commands import TITLES, Project
from tests.sites import Answer, Site, page, tree

ROWS = [{"type": "json", "pattern": "data.rows", "content": {"title": "@"}}]
CURSOR = [*ROWS, {"type": "json", "content": {"cursor": "data.cursor"}, "store": False}]


def reply(*rows, **more):
    return Answer(json.dumps({"data": {"rows": rows, **more}}), headers={"Content-Type": "application/json"})


def once(first, afterwards):
    answers = itertools.chain([first], itertools.repeat(afterwards))
    return lambda hit: next(answers)


def listing(name, second):
    return {
        f"/{name}": reply("a"),
        f"/{name}?page=2": second,
        f"/{name}?page=3": reply("c"),
        f"/{name}?page=4": reply(),
    }


@pytest.fixture(scope="module")
def crawl(tmp_path_factory):
    pages = {
        **listing("held", once("<h1>One moment</h1>", reply("b"))),
        **listing("cut", Answer(status=502)),
        **listing("forbidden", reply("b")),
        "/robots.txt": "User-agent: *\nDisallow: /forbidden?",
        "/ends-with-404": reply("a"),
        **listing("ends-with-400", Answer('{"code": "rest_post_invalid_page_number"}', 400)),
        "/graphql": reply("a", cursor="x"),
        "/graphql?c=x": Answer(
            '{"data": null, "errors": [{"message": "busy"}]}', headers={"Content-Type": "text/json"}
        ),
        "/linked": page("One") + "<a class=next href=/linked/2>",
        "/linked/2": Answer("upstream error", headers={"Content-Type": "text/plain"}),
        "/plain": page("Plain"),
        "/ignored": reply("a", cursor="x"),
    }
    counted = {"parse": ROWS, "paginate": {}}
    tasks = {
        **{name: (f"/{name}", counted) for name in ("held", "cut", "forbidden", "ends-with-404", "ends-with-400")},
        "graphql": ("/graphql", {"parse": CURSOR, "follow": [{"url": "/graphql?c={cursor}"}]}),
        "ignored": ("/ignored", {"parse": CURSOR, "follow": [{"url": "/ignored?sid={cursor}"}]}),
        "linked": ("/linked", TITLES | {"follow": [{"css": "a.next"}]}),
        "no-start": ("/gone", TITLES),
        "raises": ("/plain", {"parse": [{"type": "module", "module_name": "raises"}]}),
        "empty": ("/plain", {"parse": [{"type": "css", "pattern": ".item"}]}),
        "routes": ("/plain#/install", TITLES),
    }
    with Site(pages) as site, Project(tmp_path_factory.mktemp("gaps")) as project:
        (project.folder / "raises.py").write_text("def parse(page): raise KeyboardInterrupt")
        project.configure(
            tasks=[{"task_id": name, "start_urls": [site.url(path)], **task} for name, (path, task) in tasks.items()],
            fetch={"retries": 1},
            dedup={"ignore_params": ["sid"]},
        )
        yield project, site, project.run("--strict", status=3), project.status()


def test_each_loss_is_a_gap_of_its_task(crawl):
    _, site, _, status = crawl
    found = {(gap["task"], gap["kind"]): (gap["example"] or "").removeprefix(site.origin) for gap in status["gaps"]}
    assert found == {
        ("cut", "chain_cut"): "/cut?page=2",
        ("forbidden", "chain_cut"): "/forbidden?page=2",
        ("graphql", "chain_cut"): "/graphql?c=x",
        ("linked", "chain_cut"): "/linked/2",
        ("ignored", "same_request"): "/ignored",
        ("no-start", "start_failed"): "/gone",
        ("no-start", "empty_task"): "",
        ("raises", "rules_failed"): "/plain",
        ("empty", "empty_task"): "",
        ("routes", "hash_routes"): "/plain#/install",
    }
    assert status["failed"] == {"unreadable_reply": 2, "http_502": 1, "http_404": 1, "rule_error": 1}
    assert (status["records_by_task"]["held"], status["skipped"]["past_last_page"]) == (3, 2)


def test_the_summary_and_status_say_the_same(crawl, pdtbf, monkeypatch):
    project, _, said, status = crawl
    monkeypatch.chdir(project.folder)
    for text in (said, pdtbf("status")):
        assert "Finished with gaps" in text
        assert re.findall(r"^  Gap +(.*)", text, re.M) == [gap["message"] for gap in status["gaps"]]


def test_retry_goes_on_from_the_cut_and_python_warns_of_the_rest(crawl):
    project, site, *_ = crawl
    site.pages["/cut?page=2"] = reply("b")
    project.output("retry", "--reason", "http_502")
    with pytest.warns(UserWarning) as warnings:
        result = pdtbf.run(project.folder / "config.yaml", procs=1, quiet=True)
    assert [record["title"] for record in result.records("cut")] == ["a", "b", "c"]
    assert [str(each.message) for each in warnings] == [gap["message"] for gap in result.gaps()]
    assert len(warnings) == 9 and "cut" not in [gap["task"] for gap in result.gaps()]


def test_a_healthy_crawl_with_a_few_dead_links_has_no_gap(project, serve):
    pages = tree(20) | {"/0": page("Home", *(f"/{n}" for n in range(20)), "/gone", "/lost", "/old?page=2", "/broken")}
    pages["/1"] += "<a href=/setup.exe>x</a>"
    pages["/setup.exe"] = Answer(b"MZ\0", headers={"Content-Type": "application/octet-stream"})
    project.configure(serve(pages | {"/broken": Answer(status=500)}).url("/0"), fetch={"retries": 0})
    assert "gap" not in project.run("--strict").lower().replace(str(project.folder), "")
    assert (project.status()["gaps"], project.status()["pages"]["failed"]) == ([], 4)


def test_strict_crawl_still_writes_its_records_and_a_calendar_is_a_likely_trap(project, serve):
    site = serve(lambda hit: page(hit.path, "/", f"/?month={int(hit.path.partition('=')[2] or 0) + 1}"))
    said = project.start("crawl", site.url("/"), "--field", "a=h1", "--max-pages", 105, "--strict", "-o", "a.json")
    assert r"--deny '/\?(.*&)?month='" in said.finish(3)
    assert len(json.loads((project.folder / "a.json").read_bytes())) == 105


def test_carried_values_that_cannot_reach_their_page_are_listed(project, serve, pdtbf):
    def rows(*pairs):
        return "".join(f"<li><b>{name}</b><a href={href}></a>" for name, href in pairs)

    first = rows(("red", "/mug"), ("blue", "/mug"), ("red", "/mug"), ("red", "/pot")) + "<a class=next href=/2>"
    site = serve({"/": first, "/2": rows(("green", "/mug"), ("red", "/pot")), "/mug": page("Mug"), "/pot": page("Pot")})
    rule = {"type": "css", "pattern": "li", "content": {"colour": "b", "link": "a::attr(href)"}, "store": False}
    follow = [{"field": "link", "task": "item", "carry": ["colour"]}, {"css": "a.next"}]
    tasks = [{"task_id": "list", "start_urls": [site.url("/")], "parse": [rule], "follow": follow}]
    project.configure(tasks=[*tasks, {"task_id": "item", "parse": TITLES["parse"]}])
    assert "2 links lost carried fields" in project.run()
    assert sorted((each["title"], each["colour"]) for each in project.records()) == [("Mug", "red"), ("Pot", "red")]
    assert re.findall(r'carried \{"colour":"(\w+)"', pdtbf("failed", "--skipped")) == ["blue", "green"]


def test_why_knows_a_filtered_link_after_a_304(project, serve, pdtbf):
    pages = {"/": page("Home", "/a", "/x.pdf", "http://[bad"), "/a": page("A", "/x.pdf")}

    def answer(hit):
        tag = f'"{len(pages.get(hit.path, ""))}"'
        return Answer(pages.get(hit.path, ""), 304 if hit.headers["If-None-Match"] == tag else 200, {"ETag": tag})

    site = serve(lambda hit: Answer(status=304) if (reply := answer(hit)).status == 304 else reply)
    project.configure(site.url("/"), task={"follow": [{"css": "a", "deny": "pdf$"}]})
    project.run("--procs", 1)
    # The link is now only on the page that found it settled.
    pages["/"] = page("Home", "/a", "http://[bad")
    for _ in range(2):
        project.run("--recrawl", "--procs", 1)
        assert "follow_filter" in pdtbf("why", site.url("/x.pdf")) and "bad_url" in pdtbf("why", "http://[bad")
    assert "/x.pdf" not in site.paths and [hit.status for hit in site.hits[-2:]] == [304, 304]
