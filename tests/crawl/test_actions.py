"""`render.actions`, in Chromium."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.chromium import need_chromium
from tests.commands import free_port, wait_until
from tests.sites import Answer

pytestmark = pytest.mark.slow

ITEMS = {"parse": [{"type": "css", "pattern": "li", "content": {"title": "::text"}}], "follow": []}
LIST = """<style>li {height: 400px} footer {height: 1500px}</style><ul></ul>%s<footer></footer><script>
let next = 0, busy = false;
const list = document.querySelector("ul"), button = document.querySelector("button"), options = location.search;
async function load() {
  if (busy || next === null) return;
  busy = true;
  if (button) button.disabled = true;
  try {
    const reply = await (await fetch(`/api${options}&page=${next}`)).json();
    if (options.includes("late")) await new Promise(done => setTimeout(done, 900));
    if (options.includes("replace")) list.innerHTML = "";
    list.insertAdjacentHTML("beforeend", reply.items.map(each => `<li>${each}</li>`).join(""));
    next = reply.next;
  } catch { next = null; }
  busy = false;
  if (button) button.disabled = false;
  if (next === null && !options.includes("stays")) button?.remove();
}
button?.addEventListener("click", load);
const end = document.querySelector("hr");
if (end) new IntersectionObserver(seen => seen.some(each => each.isIntersecting) && load()).observe(end);
load();
</script>"""
BANNER = "<div style='position: fixed; inset: 0'>We use cookies</div>"
MORE = "<button>Load more</button>"
PAGES = {
    "/more": LIST % MORE,
    "/covered": LIST % (MORE + BANNER),
    "/endless": LIST % "<hr>",
    "/pane": LIST.replace("<ul></ul>", "<div style='height: 500px; overflow: auto'><ul></ul><hr></div>") % "",
    "/link": "<li>first</li><a href=/link?again><button>Load more</button></a>",
    "/throws": """<button onclick="document.querySelector('li') ? broken() : this.after(document.createElement('li'),
        'more')">Load more</button>""",
    "/asks": """<li>first</li><button onclick="if (confirm('Sure?')) this.outerHTML = '<li>second'">More</button>""",
    "/opens": "<li>first</li><a href=/link target=_blank>More</a>",
}


@pytest.fixture(autouse=True)
def chromium():
    need_chromium()


def lists(hit):
    """`?name=a&pages=3` has three pages of three items. With `&denied=2`, its third page is forbidden."""
    parts = urlsplit(hit.path)
    if parts.path != "/api":
        return PAGES.get(parts.path)
    query = {name: values[0] for name, values in parse_qs(parts.query).items()}
    page = int(query["page"])
    if query.get("denied") == str(page):
        return Answer("", 403)
    items = [f"{query['name']}{3 * page + n}" for n in range(3)]
    return json.dumps({"items": items, "next": page + 1 if page + 1 < int(query["pages"]) else None})


def items(**pages):
    return sorted(f"{name}{n}" for name, count in pages.items() for n in range(3 * count))


def task(name, site, paths, *actions):
    return {"task_id": name, "start_urls": list(map(site.url, paths)), "render": {"actions": list(actions)}, **ITEMS}


def titles(project, name):
    return sorted(record["title"] for record in project.records("--task", name))


def test_clicks_and_scrolls_load_every_item_politely(project, serve):
    site = serve(lists)
    more = ["/more?name=a&pages=4", "/more?name=b&pages=1", "/more?name=c&pages=2&stays", "/more?name=d&pages=3&late"]
    more.append("/covered?name=e&pages=2")
    tasks = [
        task("click", site, more, {"click": "button:contains(more)", "repeat": 20}),
        task("scroll", site, ["/endless?name=f&pages=4", "/pane?name=g&pages=3"], {"scroll": 20}),
    ]
    project.configure(tasks=tasks)
    project.run("--strict", "--procs", 1)
    assert titles(project, "click") == items(a=4, b=1, c=2, d=3, e=2)
    assert titles(project, "scroll") == items(f=4, g=3)
    assert len(site.paths) == len(set(site.paths))


def test_whatever_may_have_kept_data_from_a_page_is_a_gap(project, serve):
    site = serve(lists)
    click = {"click": "button", "repeat": 2}
    tasks = [
        task("limit", site, ["/more?name=a&pages=9"], click),
        task("scroll", site, ["/endless?name=b&pages=9"], {"scroll": 1}),
        task("unanswered", site, ["/more?name=c&pages=9&denied=2"], click),
        task("replaced", site, ["/more?name=d&pages=3&replace"], click),
        task("unused", site, ["/more?name=e&pages=3"], click | {"click": "button.typo"}),
        task("missing", site, ["/more?name=f&pages=3"], {"click": "button"}, {"click": "a.typo"}),
        task("leaves", site, ["/link"], click),
        task("no_field", site, ["/link"], {"fill": "li", "with": "tea"}),
        task("throws", site, ["/throws"], click | {"repeat": 5}),
        task("asks", site, ["/asks"], {"click": "button"}),
        task("opens", site, ["/opens"], {"click": "a"}),
    ]
    project.configure(tasks=tasks, fetch={"timeout_s": 15}, politeness={"per_host": 8})
    project.run("--strict", status=3)
    gaps = {each["task"]: each for each in project.status()["gaps"] if each["kind"].startswith("action_")}
    assert {name: gap["kind"].removeprefix("action_") for name, gap in gaps.items()} == {
        **{name: name for name in ("limit", "unanswered", "replaced", "unused")},
        **dict.fromkeys(("missing", "leaves", "no_field"), "failed"),
        **dict.fromkeys(("throws", "asks", "opens"), "unanswered"),
        "scroll": "limit",
    }
    assert "render.actions[1]: nothing that is visible and enabled matched 'a.typo'" in gaps["missing"]["message"]
    assert "it led to another page" in gaps["leaves"]["message"]
    assert "no text field" in gaps["no_field"]["message"]
    assert titles(project, "limit") == items(a=3)
    assert titles(project, "missing") == []


def test_try_does_the_actions_at_the_hosts_pace_and_warns(project, serve):
    site = serve(lists)
    tasks = [task("more", site, ["/more?name=a&pages=9"], {"click": "button", "repeat": 2})]
    project.configure(tasks=tasks, politeness={"delay_s": 0.8})
    trial = project.start("try", site.url("/more?name=a&pages=9"), stdout=(project.folder / "out").open("w"))
    assert "there may be more to load" in trial.finish()
    assert "Records: 9" in (project.folder / "out").read_text()
    assert site.shortest_gap_s() >= 0.8


def test_a_remote_worker_sends_a_form_and_goes_on_with_the_next_action_keeping_the_secret(project, serve):
    secret = "open sesame~42"
    form = """<form method=post action=/results><input name=key oninput="this.setAttribute('value', this.value)">
        <select name=kind><option>Tea<option value=2>Coffee</select><input name=q><input type=submit></form>"""

    def results(hit):
        if parse_qs(hit.body.decode()) != {"key": [secret], "kind": ["2"], "q": ["mocha"]}:
            return Answer("", 400)
        return f"""{form}<li>found</li><button onclick="setTimeout(() => this.outerHTML = '<li id=z>late', 900)">+"""

    site, port = serve({"/": form, "/results": results}), free_port()
    fill_key = {"fill": "[name=key]", "with": "${SHOP_KEY}"}
    actions = [fill_key, {"fill": "select", "with": "Coffee"}, {"fill": "[name=q]", "with": "mocha\n"}]
    actions += [fill_key, {"click": "button"}, {"wait_for": "#z"}]
    tasks = [task("search", site, ["/"], *actions)]
    project.configure(tasks=tasks, master_port=port, token="${PDTBF_TOKEN}", fetch={"cache": True})
    project.env |= {"SHOP_KEY": secret, "PDTBF_TOKEN": "a-token-for-this-test"}
    master = project.start("master")
    wait_until(lambda: str(port) in master.said or master.poll() is not None)
    worker = project.start("worker", "--master", f"127.0.0.1:{port}", "--procs", 1, env={"SHOP_KEY": ""})
    said = worker.finish() + master.finish()
    assert project.titles() == ["found", "late"]
    assert site.paths == ["/", "/results"]
    kept = [each.read_bytes() for each in (project.folder / ".pdtbf").rglob("*") if each.is_file()]
    assert not any(b"sesame" in each for each in (said.encode(), *kept))


def test_parsing_again_keeps_the_gap_and_takes_no_page_that_other_actions_drew(project, serve):
    site = serve(lists)

    def run(repeat, *arguments):
        clicks = {"short": 1, "long": repeat}
        tasks = [
            task(name, site, ["/more?name=a&pages=4"], {"click": "button", "repeat": clicks[name]}) for name in clicks
        ]
        project.configure(tasks=tasks, fetch={"cache": True})
        site.hits.clear()
        project.run("--procs", 1, *arguments)
        assert (titles(project, "short"), titles(project, "long")) == (items(a=2), items(a=1 + repeat))
        return sum(path.startswith("/more") for path in site.paths), sorted(
            gap["task"] for gap in project.status()["gaps"]
        )

    assert run(2) == (2, ["long", "short"])
    assert run(2, "--reparse") == (0, ["long", "short"])
    assert run(3, "--reparse") == (1, ["short"])
