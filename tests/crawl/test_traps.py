"""Wikis and faceted tables: the crawl names the trap, and the line that it suggests gives each item once."""

import re
from types import SimpleNamespace

import pytest
import yaml

from pdtbf.base.audience import for_flags
from pdtbf.frontier.traps import TrapWatch, remedy_for_endless
from pdtbf.protocol.work import Link
from pdtbf.state.masking import Masker
from tests import datasette_server, mediawiki
from tests.cli.test_guides import recipe


def deny_line(message):
    return yaml.safe_load(re.search(r"`(deny: .*?)`", message)[1])


def suggested(project):
    [gap] = [gap for gap in project.status()["gaps"] if gap["kind"] == "likely_trap"]
    return deny_line(gap["message"])


def notices_for(queries, path="/w"):
    notices = []
    db = SimpleNamespace(meta=SimpleNamespace(signs=[]), masker=Masker({}, "salt"), note_sign=lambda *_, **__: None)
    watch = TrapWatch(db, notices.append)
    for query in queries:
        watch.note(Link(bytes(16), "t", f"https://a.test{path}?{query}"))
    return notices


def test_many_values_in_few_shapes_are_no_trap():
    shapes = ("id={}", "cat={}", "cat={}&page=2", "page={}", "id={}&lang=de")
    assert notices_for(shape.format(n) for n in range(1000) for shape in shapes) == []


@pytest.mark.parametrize("path", ["/index.php", "/", "/o'brien (1)"])
def test_the_pattern_spares_the_parameters_that_name_pages_and_turn_them(path):
    extras = ("", "&page=2", "&action=edit", "&oldid=1", "&oldid=1&diff=2", "&printable=yes")
    [notice] = notices_for((f"title={n}{extra}" for n in range(100) for extra in extras), path)
    [pattern] = deny_line(notice)["deny"]
    assert [bool(re.search(pattern, f"https://a.test{path}?title=x{extra}")) for extra in extras] == [0, 0, 1, 1, 1, 1]
    assert not re.search(pattern, "https://a.test/other/?action=edit")
    assert f"add `--deny '{pattern}'`" in for_flags(notice)


@pytest.mark.parametrize(
    ("example", "denied", "spared"),
    [("/cal/2031/05", "/cal/1999/12", "/cal/"), ("/cal?view=all&month=2031-05", "/cal?month=1", "/cal?view=all")],
)
def test_an_endless_way_gets_a_pattern_too(example, denied, spared):
    [pattern] = deny_line(remedy_for_endless(f"https://a.test{example}"))["deny"]
    assert re.search(pattern, f"https://a.test{denied}")
    assert not re.search(pattern, f"https://a.test{spared}")


@pytest.mark.slow
def test_a_wiki_gives_each_article_once(project):
    with mediawiki.MediaWiki() as wiki:
        text = recipe("A wiki, or a faceted table").replace("https://wiki.example", wiki.origin)
        config = yaml.safe_load(re.search(r"```yaml\n(.*?)```", text, re.S)[1])
        written = config["scope"].pop("deny")
        project.configure(**config | {"scope": config["scope"] | {"max_pages": 150}})
        assert "look like versions of" in project.run().partition("Finished")[0]
        assert suggested(project) == {"deny": written}
        project.configure(**config | {"scope": config["scope"] | {"deny": written}})
        project.run("--fresh", "--strict")
        records = project.records()
        assert sorted((each["title"], each["_url"]) for each in records) == sorted(wiki.article_urls().items())
    assert all(each["text"].startswith(mediawiki.LEADS[each["title"]]) for each in records)


@pytest.mark.slow
def test_a_faceted_table_gives_each_row_once(project):
    rule = {"type": "css", "pattern": "table.rows-and-columns tbody tr", "content": {"name": "td.col-name"}}
    with datasette_server.Datasette() as server:
        scope = {"allow": [r"/teas(\?|$)"]}
        project.configure(server.url, task={"parse": [rule]}, scope=scope | {"max_pages": 60})
        project.run()
        project.configure(server.url, task={"parse": [rule]}, scope=scope | suggested(project))
        project.run("--fresh", "--strict")
    assert sorted(each["name"] for each in project.records()) == sorted(row["name"] for row in datasette_server.ROWS)
