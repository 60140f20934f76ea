import re

import pytest
import yaml

from pdtbf.base.errors import PdtbfError, StateDamaged, UsageError
from pdtbf.store import article_folder
from pdtbf.store.article_folder import file_name, open_folder
from pdtbf.store.export import export, export_articles


def article(path, **fields):
    return {
        "title": path,
        "text": "Words",
        "markdown": "# Words",
        "_url": f"https://a.test/{path}",
        "_id": "1",
    } | fields


def write(folder, *records):
    return export_articles(iter(records), f"{folder}/")


def contents(folder):
    return {path.name: path.read_text("utf-8") for path in folder.iterdir()}


@pytest.mark.parametrize("in_memory", [1, 100])
def test_a_file_for_each_article_and_an_index(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(article_folder, "_ENTRIES_IN_MEMORY", in_memory)
    folder = tmp_path / "new" / "corpus"
    assert write(folder, article("tea", author=None), article("cups.html")) == f"Wrote 2 articles to {folder}/."
    tea, cups = file_name("https://a.test/tea"), file_name("https://a.test/cups.html")
    files = contents(folder)
    assert files.keys() == {tea, cups, "llms.txt"}
    assert files[tea] == '---\nurl: "https://a.test/tea"\ntitle: "tea"\nauthor: null\n---\n\n# Words\n'
    assert files["llms.txt"] == (
        "# corpus\n\n> Articles saved by pdtbf, one Markdown file each.\n\n## a.test\n\n"
        f"- [cups.html]({cups}): <https://a.test/cups.html>\n- [tea]({tea}): <https://a.test/tea>\n"
    )


@pytest.mark.parametrize(
    "text",
    ["a\n---\nurl: x", 'say "hi": #1 \\', "no", "*a &b !c", "\0\x1b\x7f\x85\u2028\ufeff\uffff", "茶🍵", "](x) <b>"],
)
def test_crawled_text_stays_text(tmp_path, text):
    write(tmp_path, article("a", title=text, tags=[text], url=text, **{text: 1.5}))
    files = contents(tmp_path)
    _, front, body = files[file_name("https://a.test/a")].split("---")
    wanted = {"url": "https://a.test/a", "title": text, "tags": [text], "url_field": text, text: 1.5}
    assert (yaml.safe_load(front), body) == (wanted, "\n\n# Words\n")
    assert re.fullmatch(r"- \[(?:[^\\\[\]<]|\\.)*\]\([\w.-]+\): <\S+>", files["llms.txt"].splitlines()[-1])


@pytest.mark.parametrize(
    ("url", "stem"),
    [
        ("https://www.a.test/3/library/os.path.html", "a.test-3-library-os.path"),
        ("http://a.test:81/index.php/H%C5%8Djicha?x=1", "a.test-81-index-Hōjicha-x-1"),
        ("http://a.test/%2E%2E%2F%2E%2E%2Fetc%00", "a.test-etc"),
        ("http://a.test/" + "茶" * 500, "a.test-" + "茶" * 47),
    ],
)
def test_names_are_readable_and_plain(url, stem):
    assert re.fullmatch(rf"{re.escape(stem)}-[0-9a-f]{{20}}\.md", file_name(url))


def test_names_differ_even_where_case_is_ignored():
    paths = ("a", "A", "a/", "a.html", "a?", "a#/", "a-b", "a/b", "x" * 300, "x" * 301)
    assert len({file_name(f"http://a.test/{path}").lower() for path in paths}) == len(paths)


def test_a_second_export_removes_its_stale_articles_and_nothing_else(tmp_path):
    write(tmp_path, article("old"), article("kept"))
    old = contents(tmp_path)[file_name("https://a.test/old")]
    own = {"notes.md": "mine", "copy.md": old, f"copy-{'0' * 20}.md": old, file_name("https://a.test/x"): "mine"}
    for name, text in own.items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".pdtbf-export").mkdir()
    (tmp_path / ".pdtbf-export" / "0").write_text("left by a killed export")
    assert "Removed 1 stale article" in write(tmp_path, article("kept", markdown="New"))
    files = contents(tmp_path)
    assert "/old" not in files.pop("llms.txt")
    assert files.pop(file_name("https://a.test/kept")).endswith("\nNew\n")
    assert files == own


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_export_changes_nothing(tmp_path, fault):
    def records():
        yield article("new")
        raise fault

    write(tmp_path, article("old"))
    before = contents(tmp_path)
    with pytest.raises((KeyboardInterrupt, PdtbfError)):
        export_articles(records(), f"{tmp_path}/")
    assert contents(tmp_path) == before


def test_a_damaged_crawl_removes_no_article(tmp_path):
    def records():
        yield article("new")
        raise StateDamaged("It is damaged.")

    write(tmp_path, article("old"))
    with pytest.raises(StateDamaged, match=r"Wrote 1 article .* may not be all"):
        export_articles(records(), f"{tmp_path}/")
    assert len(list(tmp_path.glob("*.md"))) == 2


def test_other_records_are_counted_or_refused(tmp_path):
    product = {"name": "Pot", "_url": "https://a.test/pot"}
    with pytest.raises(UsageError, match="none has the field markdown; crawl with --extract article"):
        write(tmp_path / "corpus", product)
    assert not list(tmp_path.iterdir())
    said = write(tmp_path, article("a"), article("a"), product)
    assert "1 record with no field markdown" in said and "1 record for a URL that has a file already" in said


def test_a_place_that_cannot_serve_is_refused(tmp_path):
    with open_folder(f"{tmp_path}/"), pytest.raises(PdtbfError, match="another export is writing"):
        write(tmp_path, article("a"))
    (tmp_path / "llms.txt").write_text("mine")
    with pytest.raises(UsageError, match="is not pdtbf's"):
        write(tmp_path, article("a"))
    with pytest.raises(UsageError, match="Not a directory"):
        write(tmp_path / "llms.txt", article("a"))
    with pytest.raises(UsageError, match="only articles can go to a folder"):
        export([], f"{tmp_path}/rows.csv/")
    assert contents(tmp_path) == {"llms.txt": "mine"}
