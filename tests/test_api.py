"""The Python API and plug-in sinks, through the docs' own examples."""

import asyncio
import re
import tomllib
from pathlib import Path

import pytest
import yaml

import pdtbf
from tests.commands import TITLES, titles_of_tree
from tests.sites import page, tree

DOCS = Path(__file__).parents[1] / "docs"


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.S)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_public_surface_is_the_documented_one():
    text = (DOCS / "python.md").read_text(encoding="utf-8")
    assert [name for name in pdtbf.__all__ if f"`{name}" not in text] == []


def test_it_runs_twice_in_one_process_and_inside_an_event_loop_as_in_a_notebook(serve, capsys):
    code = examples("python.md", "python")[0]
    first, second = serve({"/": page("home", "/a"), "/a": page("a")}), serve({"/": page("other")})

    async def cell():
        exec(code.replace("https://shop.example", second.origin), {})

    exec(code.replace("https://shop.example", first.origin), {})
    asyncio.run(cell())
    shown = capsys.readouterr()
    assert shown.out.split() == ["home", "a", "other"]
    assert shown.err.count("Finished in") == 2


def test_errors_are_raised_and_a_stored_crawl_can_be_opened(project, serve, capsys):
    site = serve(tree(3))
    with pytest.raises(pdtbf.UsageError, match="did you mean 'tasks'"):
        pdtbf.run({"task": []})
    project.configure(site.url("/0"), task={"min_records": 9})
    with pytest.raises(pdtbf.PdtbfError, match="below its min_records"):
        pdtbf.run("config.yaml", procs=1, quiet=True)
    crawl = pdtbf.Crawl("config.yaml")
    assert (crawl.status()["pages"]["done"], len(list(crawl.records("pages"))), capsys.readouterr().err) == (3, 3, "")


@pytest.mark.slow
def test_the_documented_sink_plugs_in(project, serve):
    (group, names), *_ = tomllib.loads(examples("python.md", "toml")[0])["project"]["entry-points"].items()
    (info := project.folder / "installed/folder_sink-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: folder-sink\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in names.items()))
    (info.parent / "folder_sink.py").write_text(examples("python.md", "python")[2])
    project.configure(serve(tree(20)).url("/0"), task=yaml.safe_load(examples("python.md", "yaml")[0]))
    assert "there is no sink 'folder'" in project.output("check", status=2)
    project.env["PYTHONPATH"] = str(info.parent)
    assert "storage.options" in project.run("--set", "tasks.0.storage.options.wrong=1", status=1)
    assert "20 in the sink folder" in project.run()
    assert len(list(project.folder.glob("pages/*.json"))) == 20
    assert project.titles() == titles_of_tree(20)
    said = project.run("--fresh", "--set", "scope.max_pages=1")
    assert "20 records in the sink folder will stay" in said and "MongoDB" not in said


def test_the_translated_spider(serve):
    card = "<div class=card><h2>{0}</h2><a href=/{0}></a></div>"
    lists = {"/": card.format("Mug") + "<a class=next href=/2></a>", "/2": card.format("Pot")}
    site = serve(lists | {"/Mug": "<p class=price>$4.50", "/Pot": "<p class=price>$12"})
    config = yaml.safe_load(examples("scrapy.md", "yaml")[0].replace("https://shop.example", site.origin))
    assert {record["name"]: record["price"] for record in pdtbf.run(config).records()} == {"Mug": 4.5, "Pot": 12}


def test_the_summary_names_a_field_that_was_always_empty(project, serve):
    pages = tree(30)
    pages["/2"] += "<i>rare</i>"
    rule = TITLES["parse"][0] | {"content": {"title": "h1", "rare": "i", "price": ".price"}}
    project.configure(serve(pages).url("/0"), task={"parse": [rule]})
    project.run("--set", "scope.max_pages=20")
    assert "every record had an empty price;" in project.run()
    assert project.status()["empty_fields"] == {"pages": ["price"]}


def test_python_is_told_of_its_own_arguments_and_methods(serve, capsys):
    site = serve(tree(3))
    del site.pages["/2"]
    config = {"state_dir": "state", "tasks": [{"task_id": "pages", "start_urls": [site.url("/0")], **TITLES}]}
    with pytest.raises(pdtbf.PdtbfError, match=r"pdtbf\.run"):
        pdtbf.Crawl(config).status()
    crawl = pdtbf.run(config, procs=1)
    said = capsys.readouterr().err
    assert all(f"Crawl.{name}()" in said for name in ("records", "failed", "retry")) and "pdtbf " not in said
    assert [(each["url"], each["reason"]) for each in crawl.failed()] == [(site.url("/2"), "http_404")]
    assert crawl.retry() == 1
    assert crawl.status()["pages"]["queued"] == 1
    with pytest.raises(pdtbf.UsageError, match=r"(?s)fresh=True.*reparse=True.*accept_changes=True"):
        pdtbf.run(config | {"scope": {"deny": ["/x"]}}, procs=1)


@pytest.mark.slow
def test_the_pipeline_example(serve, capsys):
    site = serve({"/": page("home", "/untitled", "/gone"), "/untitled": page("", "/")})
    exec(examples("python.md", "python")[1].replace("https://shop.example", site.origin), {"__name__": "__main__"})
    printed = capsys.readouterr()
    assert printed.out.startswith("['HOME'] [{")
    assert "http_404" in printed.out
    assert "1 records dropped by a pipeline" in printed.err
