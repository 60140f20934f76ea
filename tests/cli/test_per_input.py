import json
import threading
import uuid

import openpyxl
import pytest

from tests.commands import wait_until
from tests.sites import Answer, page, redirect

TITLE = [{"type": "css", "pattern": "h1", "content": {"title": ":scope"}}]


def per_input(pdtbf, *arguments):
    return [json.loads(line) for line in pdtbf("export", "--per-input", *arguments).splitlines() if line[0] == "{"]


@pytest.mark.slow
@pytest.mark.parametrize(("sink", "key"), [("sqlite", []), ("mongodb", ["title"])])
def test_every_row_is_accounted_for(project, serve, pdtbf, request, sink, key):
    other = serve({"/far": page("Far")})
    site = serve(
        {
            "/a": page("A"),
            "/two": "<h1>One</h1><h1>Two</h1>",
            "/bare": "<p>No heading",
            "/old": redirect("/a"),
            "/away": redirect(other.url("/far")),
            "/lost": redirect(other.url("/gone")),
            "/pdf": Answer("%PDF", headers={"Content-Type": "application/pdf"}),
            "/robots.txt": "User-agent: *\nDisallow: /secret",
        }
    )
    at = site.url
    cases = [
        (at("/gone"), "http_404", [None]),
        (at("/old"), "done", ["A"]),
        (at("/a"), "done", ["A"]),
        ("n/a", "bad_url", [None]),
        (at("/two"), "done", ["One", "Two"]),
        (at("/%61#top"), "done", ["A"]),
        (None, "bad_url", [None]),
        (at("/bare"), "done", [None]),
        (at("/away"), "done", ["Far"]),
        (at("/lost"), "http_404", [None]),
        (at("/pdf"), "unusable_type", [None]),
        (at("/secret"), "robots_txt", [None]),
        (at("/gone"), "http_404", [None]),
        (at("/" + "x" * 17_000), "url_too_long", [None]),
    ]
    text = "SKU,Link,Note\n" + "".join(f"#{n},{case[0] or ''},x\n" for n, case in enumerate(cases))
    (project.folder / "list.csv").write_text(text)
    storage = {"target": sink}
    if sink == "mongodb":
        storage |= {"uri": request.getfixturevalue("mongod").uri, "db": f"t{uuid.uuid4().hex}", "table": "t"}
    listed = {"path": "list.csv", "carry": ["sku"]}
    project.configure(
        tasks=[{"task_id": "t", "start_urls_file": listed, "parse": TITLE, "key": key, "storage": storage}]
    )
    project.run("--procs", 1)

    def expected():
        return [(f"#{n}", url, outcome, title) for n, (url, outcome, titles) in enumerate(cases) for title in titles]

    def found():
        return [(row["sku"], row["_input_url"], row["_outcome"], row["title"]) for row in per_input(pdtbf)]

    assert found() == expected()
    assert list(per_input(pdtbf)[0]) == ["sku", "_input_url", "_outcome", "title"]

    # A page that fails in a later pass keeps its record, which must not pass for today's.
    del site.pages["/two"]
    project.run("--procs", 1, "--recrawl")
    (project.folder / "list.csv").write_text(f"{text}#{len(cases)},{at('/new')}\n")
    cases[4] = (at("/two"), "http_404", [None])
    cases.append((at("/new"), "queued", [None]))
    assert found() == expected()


@pytest.mark.slow
def test_a_row_has_the_records_of_the_pages_that_it_leads_to(project, serve, pdtbf):
    lists = {"/x": ["/1"], "/x?page=2": ["/2"], "/y": ["/3"]}
    site = serve({path: page("", *links) for path, links in lists.items()} | {f"/{n}": page(n) for n in "123"})
    (project.folder / "list.csv").write_text(f"url,title\n{site.url('/y')},Why\n{site.url('/x')},Ex\n")
    follow = [{"css": "a", "task": "items"}]
    shelves = {"task_id": "shelves", "start_urls_file": "list.csv", "paginate": {"param": "page"}, "follow": follow}
    project.configure(tasks=[shelves, {"task_id": "items", "parse": TITLE}])
    project.run("--procs", 1)
    for flags in ((), ("--task", "items")):
        rows = [(row["input_title"], row["_outcome"], row["title"]) for row in per_input(pdtbf, *flags)]
        assert rows == [("Why", "done", "3"), ("Ex", "done", "1"), ("Ex", "done", "2")]


@pytest.mark.slow
def test_a_workbook_in_and_out_is_exact_after_a_kill(project, serve, pdtbf):
    released = threading.Event()

    def answer(hit):
        if hit.path == "/150":
            released.wait(60)
        return None if hit.path.endswith(("7", "txt")) else f"<title>={hit.path}</title><a href=/other>x</a>"

    site, book = serve(answer), openpyxl.Workbook()
    numbers = [n % 200 for n in range(230)]
    book.active.append(["Shop", "Id"])
    for position, number in enumerate(numbers):
        book.active.append([f"Shop {number}", position])
        book.active.cell(position + 2, 1).hyperlink = site.url(f"/{number}")
    book.save(project.folder / "shops.xlsx")
    command = ("crawl", "--from", "shops.xlsx", "-o", "out.xlsx", "--procs", 1)
    running = project.start(*command)
    wait_until(lambda: "/150" in site.paths)
    [config] = project.folder.glob(".pdtbf/*/crawl.yaml")
    wait_until(lambda: json.loads(pdtbf("status", config, "--json"))["pages"]["done"])
    running.kill_all()
    released.set()
    midway = per_input(pdtbf, config)
    assert [row["Id"] for row in midway] == [str(n) for n in range(230)]
    assert midway[150]["_outcome"] == "queued"
    assert all((row["title"] is not None) == (row["_outcome"] == "done") for row in midway)

    assert "230 in the list: 207 done, 23 http_404" in project.start(*command).finish()
    header, *rows = (row[:5] for row in openpyxl.load_workbook(project.folder / "out.xlsx").active.values)
    assert header == ("Shop", "Id", "_input_url", "_outcome", "title")
    assert rows == [
        (f"Shop {n}", str(position), site.url(f"/{n}"), *(("http_404", None) if n % 10 == 7 else ("done", f"=/{n}")))
        for position, n in enumerate(numbers)
    ]
    assert "/other" not in site.paths


@pytest.mark.slow
def test_an_alias_has_the_records_of_its_canonical_page_and_of_its_links(project, serve, pdtbf):
    def alias(target, *rest):
        return f"<link rel=canonical href={target}>{page(*rest)}"

    site = serve({"/a": page("A"), "/b": alias("/a", "A", "/c"), "/c": page("C"), "/d": alias("/gone", "D")})
    (project.folder / "list.txt").write_text("\n".join(map(site.url, ["/d", "/b"])))
    task = {"task_id": "t", "start_urls_file": "list.txt", "parse": TITLE, "follow": [{"css": "a"}]}
    project.configure(tasks=[task], scope={"canonical": True})
    project.run("--procs", 1)
    rows = [(row["_input_url"], row["_outcome"], row["title"]) for row in per_input(pdtbf)]
    assert sorted(rows) == [(site.url(path), "done", title) for path, title in (("/b", "A"), ("/b", "C"), ("/d", "D"))]


@pytest.mark.slow
def test_files_go_to_the_current_folder(project, serve):
    site = serve({"/": "<img src=/a.png>", "/a.png": Answer(b"PNG", headers={"Content-Type": "image/png"})})
    (project.folder / "list.txt").write_text(site.url("/"))
    project.start("crawl", "--from", "list.txt", "--field", "photo:file=img", "-o", "out.json", "--procs", 1).finish()
    [row] = json.loads((project.folder / "out.json").read_text())
    assert (project.folder / "files" / row["photo"]).read_bytes() == b"PNG"


@pytest.mark.slow
def test_a_list_of_dead_urls_still_gets_its_rows(project, serve):
    url = serve({}).url("/gone")
    (project.folder / "a${b}.txt").write_text(url)
    project.start("crawl", "--from", "a${b}.txt", "-o", "out.csv", "--procs", 1).finish(1)
    assert (project.folder / "out.csv").read_text("utf-8-sig") == f"_input_url,_outcome,title\n{url},http_404,\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["crawl"], "--from FILE"),
        (["crawl", "--from", "two.csv", "shop.test"], "either"),
        (["crawl", "--column", "a", "shop.test"], "--from"),
        (["crawl", "--from", "none.csv"], "--from: there is no file"),
        (["crawl", "--from", "."], "save it as a file"),
        (["crawl", "--from", "two.csv"], "`--column 1`"),
        (["crawl", "--from", "two.csv", "--column", "olde"], "did you mean 'old'"),
        (["crawl", "--from", "two.csv", "--column", "2", "-o", "two.csv"], "would be replaced"),
        (["export", "--per-input"], "start_urls_file"),
    ],
)
def test_bad_flags(project, pdtbf, arguments, words):
    project.configure("shop.test")
    (project.folder / "two.csv").write_text("old,new\nhttps://shop.test/a,https://shop.test/b\n")
    assert words in pdtbf(*arguments, status=2)
    assert not (project.folder / ".pdtbf").exists()


@pytest.mark.slow
def test_a_field_that_a_pipeline_renames_leaves_no_column_behind(project, serve, pdtbf):
    site = serve({"/a": page("A")})
    (project.folder / "list.csv").write_text(f"title,url\nmine,{site.url('/a')}\n")
    (project.folder / "steps.py").write_text("def rename(record):\n    return {'name': record['title']}\n")
    task = {"task_id": "t", "start_urls_file": "list.csv", "parse": TITLE, "pipeline": ["steps.py:rename"]}
    project.configure(tasks=[task])
    project.run("--procs", 1)
    [row] = per_input(pdtbf)
    assert {name: value for name, value in row.items() if name[0] != "_"} == {"title": "mine", "name": "A"}
