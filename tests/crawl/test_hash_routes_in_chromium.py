import json
import re
from urllib.parse import unquote

import pytest

from tests.chromium import need_chromium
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


def test_each_route_of_docsify_gives_its_markdown_file_once(project, serve, pdtbf):
    need_chromium()
    site = serve(docsify_site())
    rule = {"type": "css", "pattern": "article.markdown-section", "content": {"title": "h1", "text": {"as": "text"}}}
    project.configure(site.url("/"), task={"render": True, "parse": [rule]}, dedup={"ignore_params": ["id"]})
    project.run("--strict", "--procs", 1)
    assert_records_are_the_markdown_files(project.records(), site)
    assert {hit.status for hit in site.hits if hit.path != "/robots.txt"} == {200}
    assert json.dumps("Water") in pdtbf("try", site.url("/#/deep/water"))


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
