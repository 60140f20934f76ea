"""A real Gitea gives complete data, or a gap: also when it is restarted, or its proxy fails."""

import httpx
import pytest

from tests.cli.test_guides import follow, lines, recipe  # noqa: F401
from tests.commands import wait_until
from tests.gitea import USER, Gitea
from tests.sites import Answer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

TITLES = sorted(f"Issue {n}" for n in range(130))
API = f"/api/v1/repos/{USER}/shop/issues"
LISTING = {"parse": [{"type": "json", "pattern": "@", "content": {"title": "title"}}], "follow": [], "paginate": {}}


@pytest.fixture(scope="module")
def gitea():
    with Gitea() as server:
        server.api("POST", "/api/v1/user/repos", json={"name": "shop"}).raise_for_status()
        for title in TITLES:
            server.api("POST", API, json={"title": title}).raise_for_status()
        yield server


def test_a_restart_in_mid_crawl_loses_no_page(project, gitea):
    lists = {
        "task_id": "lists",
        "start_urls": [f"{gitea.origin}{API}?limit=50"],
        "parse": [{"type": "json", "pattern": "@", "content": {"link": "html_url"}, "store": False}],
        "follow": [{"field": "link", "task": "issues"}],
        "paginate": {},
    }
    title = {"select": "#issue-title-display h1", "remove": ".index"}
    issues = {"task_id": "issues", "parse": [{"type": "css", "content": {"title": title}}]}
    project.configure(tasks=[lists, issues], politeness={"delay_s": 0.05})
    run = project.start("run", "--procs", 2, "--strict")
    wait_until(lambda: "listens" in run.said and project.start("status").wait() == 0 and project.status()["records"])
    gitea.kill()
    wait_until(lambda: project.status()["counts"].get("retries", 0) > 12)
    gitea.start()
    run.finish()
    assert project.titles() == TITLES


@pytest.mark.parametrize("times", [1, 100])
def test_a_502_on_one_api_page_is_retried_or_is_a_gap(project, gitea, serve, times):
    failures = [Answer("<h1>502 Bad Gateway</h1>", 502)] * times

    def proxy(hit):
        if hit.path.endswith("page=2") and failures:
            return failures.pop()
        reply = gitea.api("GET", hit.path)
        return Answer(reply.content, reply.status_code, {"Content-Type": reply.headers.get("content-type", "")})

    project.configure(url := serve(proxy).url(f"{API}?limit=50"), task=LISTING, fetch={"retries": 1})
    project.run("--strict", status=0 if times == 1 else 3)
    if failures:
        assert [(gap["kind"], gap["example"]) for gap in project.status()["gaps"]] == [("chain_cut", f"{url}&page=2")]
        assert len(project.titles()) == 50
        failures.clear()
        project.output("retry")
        project.run("--strict")
    assert project.titles() == TITLES


def test_the_recipe_follows_the_link_header(project, follow, gitea):  # noqa: F811
    follow(recipe("A JSON API"), "https://git.example", gitea.origin)
    found = [{name: each[name] for name in each if name[0] != "_"} for each in lines(project, "issues.jsonl")]
    assert sorted(each["title"] for each in found) == TITLES
    assert httpx.get(f"{gitea.origin}{API}/7", trust_env=False).json() in found
