import json
import re
from urllib.parse import unquote

import pytest

from tests.chromium import need_chromium
from tests.cli.test_guides import follow, lines, recipe, rows  # noqa: F401
from tests.crawl.test_actions import items, lists
from tests.docsify import MARKDOWN, docsify_site

pytestmark = pytest.mark.slow


def assert_records_are_the_markdown_files(records, site):
    found = {}
    for record in records:
        route = unquote(record["_url"].removeprefix(site.url("/")).removeprefix("#/").partition("?")[0])
        name = f"{route}README" if route[-1:] in ("", "/") else route
        found[name] = (record["title"], record["text"].split())
    plain = {name: re.sub(r"#+ |\[|\]\(.*?\)", "", text) for name, text in MARKDOWN.items()}
    assert found == {name: (text.partition("\n")[0], text.split()) for name, text in plain.items()}
    assert len(records) == len(MARKDOWN)


def test_the_recipe_gives_each_markdown_file_of_docsify_once_and_a_whole_list(project, serve, follow, pdtbf):  # noqa: F811
    need_chromium()
    site = serve(docsify_site())
    shop = serve(lists)
    text = recipe("A single-page app").replace("https://shop.example/all", shop.url("/more?name=a&pages=3"))
    follow(text, "https://manual.example", site.origin)
    assert_records_are_the_markdown_files(lines(project, "pages.jsonl"), site)
    assert {hit.status for hit in site.hits if hit.path != "/robots.txt"} == {200}
    assert sorted(row["title"] for row in rows(project, "items.csv")) == items(a=3)
    for config in ("app.yaml", "list.yaml"):
        assert json.loads(pdtbf("status", config, "--json"))["gaps"] == []
    assert json.dumps("Water") in pdtbf("try", site.url("/#/deep/water"), "--config", "app.yaml")


@pytest.mark.parametrize("has_routes", [True, False])
def test_a_script_that_goes_to_a_route_is_a_redirect(project, serve, has_routes):
    need_chromium()
    app = """<h1></h1><a href='#!/old'></a><a href='#!/new'></a><script>
        if (location.hash === "#!/old") location.replace("#!/new");
        document.querySelector("h1").textContent = location.hash || "home";
    </script>"""
    site = serve({"/": "<script>location = '/app#!/first'</script>", "/app": app})
    project.configure(site.url("/"), task={"render": True if has_routes else {"hash_routes": False}})
    project.run("--strict", "--procs", 1)
    found = sorted((record["_url"].removeprefix(site.origin), record["title"]) for record in project.records())
    assert found == ([("/app#!/first", "#!/first"), ("/app#!/new", "#!/new")] if has_routes else [("/app", "home")])
