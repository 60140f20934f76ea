"""Follows the tutorial, the recipes and the README's one-liner as they are written, with their sites on loopback."""

import csv
import json
import re
import shlex
from pathlib import Path

import pytest

from pdtbf.demo import categories, items
from tests import manuals
from tests.commands import wait_until
from tests.sites import Answer

ROOT = Path(__file__).parents[2]


@pytest.fixture
def follow(project, pdtbf):
    def follow(text, written_origin, origin):
        """Saves each config, runs each command, and looks for each quoted output in that of the command before."""
        name, said = "config.yaml", ""
        pattern = r"Save this as `(\S+)`|```(\w+)\n(.*?)```"
        for new_name, language, block in re.findall(pattern, text.replace(written_origin, origin), re.S):
            name = new_name or name
            if language == "yaml":
                assert block.count("\n") < 30
                (project.folder / name).write_text(block)
            elif language == "sh":
                for _, verb, *words in map(shlex.split, block.replace("\\\n", "").splitlines()):
                    said = project.start(verb, *words).finish() if verb in ("crawl", "run") else pdtbf(verb, *words)
            elif block.startswith("Rule"):
                assert block.strip().removesuffix("...") in said

    return follow


def recipe(heading):
    text = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
    return re.search(rf"^## {heading}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]


def rows(project, name):
    with (project.folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lines(project, name):
    with (project.folder / name).open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def listing(name, price, next_page=None):
    link = f"<a class=next href={next_page}>next</a>" if next_page else ""
    item = f"<div class=item><h2><a href=/{name}>{name}</a></h2><p class=price>{price}</div>"
    return f"<meta charset=utf-8>{item}{link}"


@pytest.fixture
def shop(serve):
    return serve({"/": listing("mug", "1.299,00 €", "/2"), "/2": listing("pot", "$5")})


@pytest.mark.slow
def test_the_tutorial(project, follow):
    server = project.start("shop", "--port", 0)
    origin = wait_until(lambda: re.search(r"(http://\S+)/ ", server.said))[1]
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").partition("pdtbf shop\n```")[2]
    follow(text, "http://127.0.0.1:8750", origin)
    assert len(rows(project, "pages.csv")) > len(categories())
    found = [(row["name"], int(row["items"])) for row in rows(project, "categories.csv")]
    assert found == [(each.name, len(each.items)) for each in categories()]
    found = {(row["title"], float(row["price"]), float(row["rating"])) for row in rows(project, "items.csv")}
    assert found == {(each.title, each.price, each.rating) for each in items()}


def test_the_readme(project, follow, shop):
    block = re.search(r"```sh\npdtbf crawl \S+ --each.*?```", (ROOT / "README.md").read_text(encoding="utf-8"), re.S)[0]
    follow(block, "https://shop.example", shop.origin)
    assert [row["title"] for row in rows(project, "items.csv")] == ["mug", "pot"]


@pytest.mark.slow
def test_the_readme_needs_no_selectors_for_the_practice_shop(project, follow):
    server = project.start("shop", "--port", 0)
    origin = wait_until(lambda: re.search(r"(http://\S+)/ ", server.said))[1]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for_articles, for_products = re.findall(r"^pdtbf crawl \S+ --extract [^#\n]*", readme, re.M)
    follow(f"```sh\n{for_products}\n```", "https://shop.example", origin)
    found = [(row["sku"], row["name"], float(row["price"]), row["availability"]) for row in rows(project, "items.csv")]
    stocks = {True: "in_stock", False: "out_of_stock"}
    assert sorted(found) == sorted((each.sku, each.title, each.price, stocks[each.stock > 0]) for each in items())
    follow(f"```sh\n{for_articles}\n```", "https://docs.example/", origin + items()[0].path)
    [file] = (project.folder / "corpus").glob("*.md")
    assert f"# {items()[0].title}\n" in file.read_text(encoding="utf-8")


def test_a_paged_shop(project, follow, shop):
    follow(recipe("A paged shop to CSV"), "https://shop.example", shop.origin)
    found = [(row["title"], float(row["price"]), row["link"]) for row in rows(project, "items.csv")]
    assert found == [("mug", 1299, shop.url("/mug")), ("pot", 5, shop.url("/pot"))]
    assert shop.paths == ["/", "/2"]


def test_an_api_with_a_cursor(project, follow, serve, monkeypatch):
    def reply(number, cursor):
        data = {"orders": [{"id": number, "customer": {"name": "Ann"}, "total": 2.5}], "next_cursor": cursor}
        return Answer(json.dumps(data), headers={"Content-Type": "application/json"})

    api = serve({"/orders": reply(1, "a+b="), "/orders?cursor=a%2Bb%3D": reply(2, None)})
    project.env["API_TOKEN"] = "token"
    monkeypatch.setenv("API_TOKEN", "token")
    follow(recipe("A JSON API with a cursor"), "https://api.example", api.origin)
    assert [(each["id"], each["customer"]) for each in lines(project, "orders.jsonl")] == [(1, "Ann"), (2, "Ann")]
    assert (len(api.paths), api.hits[-1].headers["Authorization"]) == (2, "Bearer token")


def test_the_text_of_a_manual(project, follow, serve):
    folder = manuals.locate("postgresql")
    names = ("index", "tutorial", "tutorial-table", "datatype", "datatype-boolean")
    site = serve({f"/{name}.html": (folder / f"{name}.html").read_bytes() for name in names})
    follow(recipe("The text of a manual"), "http://127.0.0.1:8000", site.origin)
    texts = {each["_url"]: each["text"] for each in lines(project, "manual.jsonl")}
    assert "CREATE TABLE weather (\n    city            varchar(80),\n" in texts[site.url("/tutorial-table.html")]
    assert "\nboolean\t1 byte\tstate of true or false\n" in texts[site.url("/datatype-boolean.html")]
    assert not any("Prev\n" in text for text in texts.values())
    assert len(list(project.folder.glob("manual/*.md"))) == len(texts)


@pytest.mark.slow
def test_a_nightly_recrawl(project, follow, shop):
    def night(second_page):
        shop.pages["/2"] = second_page
        follow(recipe("A nightly recrawl"), "https://shop.example", shop.origin)
        changes = sorted((row["_change"], row["title"], row.get("_before", "")) for row in rows(project, "changes.csv"))
        return changes, {row["title"]: float(row["price"]) for row in rows(project, "prices.csv")}

    assert night(listing("pot", 5)) == ([("new", "mug", ""), ("new", "pot", "")], {"mug": 1299, "pot": 5})
    assert night(listing("pot", 7)) == ([("changed", "pot", '{"price":5.0}')], {"mug": 1299, "pot": 7})
    assert night(Answer(status=403)) == ([], {"mug": 1299, "pot": 7})
    assert night(listing("jug", 3)) == ([("gone", "pot", ""), ("new", "jug", "")], {"mug": 1299, "jug": 3})
