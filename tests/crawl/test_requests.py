"""What a crawl sends with a request, and what it makes of a reply's status, robots tags and canonical URL."""

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.config import config_from_dict
from pdtbf.config.schema import Dedup
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.parse import Rules
from pdtbf.parse.page import Document
from tests.commands import TITLES
from tests.sites import Answer, page, redirect

URL = "https://a.test/dir/page"


def extract(tmp_path, body, headers=None, url=URL, task=None, **settings):
    config = {"tasks": [{"task_id": "t", "start_urls": [url], **TITLES, **(task or {})}], **settings}
    rules = Rules(config_from_dict(config, tmp_path, "test").config, tmp_path)
    return rules.extract("t", Document(url, body.encode(), "text/html", headers=headers or {}))


def urls_of(found):
    return [url for links in found.links for url in links.urls]


def naming(canonical, title, *links):
    return f"<link rel=canonical href='{canonical}'>" + page(title, *links)


@pytest.mark.parametrize(
    ("meta", "header", "is_stored", "is_followed"),
    [
        ("", "", True, True),
        ("<meta name=ROBOTS content='NoIndex'>", "", False, True),
        ("<meta name=robots content='index,nofollow'>", "", True, False),
        ("<meta name=robots content='noindex nofollow'>", "", False, False),
        ("<meta name=pdtbf content=none>", "", False, False),
        ("<meta name=googlebot content=none>", "", True, True),
        ("<meta name=robots content='max-image-preview: none'>", "", True, True),
        ("", "noindex, nofollow", False, False),
        ("", "googlebot: noindex, nofollow", True, True),
        ("", "googlebot: noindex, pdtbf: nofollow", True, False),
        ("", "unavailable_after: 25 Jun 2030 15:00:00 PST, noindex", False, True),
        ("", "max-image-preview: none", True, True),
    ],
)
def test_robots_tags(tmp_path, meta, header, is_stored, is_followed):
    body, headers = meta + page("Title", "/next"), {"x-robots-tag": header}
    found = extract(tmp_path, body, headers, politeness={"nofollow": True})
    assert (bool(found.records), bool(found.links)) == (is_stored, is_followed)
    assert found.skipped == ([] if is_followed else [("t", "https://a.test/next", "nofollow")])
    unheeded = extract(tmp_path, body, headers)
    assert unheeded.records
    assert unheeded.links


@pytest.mark.parametrize("follow", [{"css": "a"}, {"every_link": True}, {"field": "links"}])
def test_a_link_is_followed_unless_every_copy_of_it_says_nofollow(tmp_path, follow):
    body = "<a href=no rel='UGC NoFollow'>x</a><a href=both rel=nofollow>x</a><a href=both>x</a><a href=yes>x</a>"
    links = {"select": "a", "all": True, "as": "url"}
    task = {"parse": [{"type": "css", "content": {"links": links}}], "follow": [follow]}
    found = extract(tmp_path, body, task=task, politeness={"nofollow": True})
    assert urls_of(found) == ["https://a.test/dir/both", "https://a.test/dir/yes"]


@pytest.mark.parametrize(
    ("path", "href", "canonical"),
    [
        ("/p?ref=x", "/p", "/p"),
        ("/p", "/p#top", None),
        ("/index.php?ref=x", "/", "/"),
        ("/p", "/", None),
        ("/p", "/index.html", None),
        ("/en/about", "/en/", None),
        ("/de/", "/", None),
        ("/en/index.html?ref=x", "/en/", "/en/"),
        ("/en", "/en/", "/en/"),
        ("/", "/en-gb/", "/en-gb/"),
        ("/wiki/Tea", "/index.php?title=Tea", "/index.php?title=Tea"),
        ("/item.php?id=7", "/item.php", None),
        ("/item.php?id=7&ref=x", "/item.php?id=7", "/item.php?id=7"),
        ("/list?page=2", "/list", None),
        ("/list/page/2/", "/list/", None),
        ("/list?p=2", "/list", None),
        ("/list?page=2&ref=x", "/list?page=2", "/list?page=2"),
        ("/?p=2", "/hello-world", "/hello-world"),
        ("/p", "mailto:x", None),
        ("/p", "/q'><link rel=canonical href='/r", None),
    ],
)
def test_a_canonical_url_is_believed_unless_it_is_a_usual_mistake(tmp_path, path, href, canonical):
    found = extract(tmp_path, naming(href, "Title"), url=f"https://a.test{path}", scope={"canonical": True})
    assert found.canonical == (canonical and f"https://a.test{canonical}")


@pytest.mark.parametrize(
    ("render", "expected"),
    [
        (True, ["/app/#/a%20b", "/app/#!/c?d=1", "/app/", "/other#/e"]),
        ({"hash_routes": False}, ["/app/", "/other"]),
        (False, ["/app/", "/other"]),
    ],
)
def test_routes_name_pages_only_where_scripts_run(tmp_path, render, expected):
    body = page("Title", "#/a b#part", "#!/c?d=1", "#/", "#top", "../other#/e")
    found = extract(tmp_path, body, url="https://a.test/app/" + "#/x/y" * bool(render), task={"render": render})
    assert urls_of(found) == [f"https://a.test{path}" for path in expected]


def test_ignored_parameters_are_left_out_of_paths_and_routes_too():
    fingerprints = Fingerprinter(Dedup(ignore_params=("jsessionid", "utm_*")))
    same = ["/a;v=1/b?x=1#/r", "/a;v=1;jsessionid=9/b;utm_id=2?x=1&utm_a=3#/r?utm_b=4"]
    different = ["/a;v=2/b?x=1#/r", "/a;v=1/b?x=1;jsessionid=9#/r", "/a;v=1/b?x=1#/s"]
    found = fingerprints.of_many("t", [f"https://a.test{path}" for path in same + different], None)
    assert found[0] == found[1]
    assert len(set(found)) == 1 + len(different)


@pytest.mark.slow
def test_each_page_is_stored_once_and_none_is_lost_to_a_bad_canonical_url(project, serve):
    away = serve({}, host="127.0.0.2")
    paths = ["/old", "/a?ref=1", "/a?ref=2", "/dead", "/loop", "/away", "/secret", "/chain", "/header", "/b?y=2&x=1"]
    site = serve(
        {
            "/robots.txt": "User-agent: *\nDisallow: /closed",
            "/": page("Home", *paths),
            "/a": naming("/a", "A"),
            "/old": naming("/a", "A as it was", "/only-from-alias"),
            "/only-from-alias": page("Only"),
            "/a?ref=1": naming("/a", "A"),
            "/a?ref=2": naming("/a", "A"),
            "/chain": naming("/old", "A as it was"),
            "/header": Answer(page("A"), headers={"Link": "</a>; rel=canonical"}),
            "/b?y=2&x=1": naming("/b?x=1&y=2", "B"),
            "/dead": naming("/missing", "Dead"),
            "/loop": naming("/loop/", "Loop"),
            "/loop/": redirect("/loop"),
            "/away": naming(away.url("/page"), "Away"),
            "/secret": naming("/closed", "Secret"),
        }
    )
    project.configure(site.url("/"), scope={"canonical": True})
    expected = {"/": "Home", "/a": "A", "/b?x=1&y=2": "B", "/only-from-alias": "Only"}
    expected |= {path: path[1:].title() for path in ("/dead", "/loop", "/away", "/secret")}
    for flags in ((), ("--recrawl",)):
        assert " 0 failed" in project.run(*flags)
        stored = sorted((each["_url"].removeprefix(site.origin), each["title"]) for each in project.records())
        assert stored == sorted(expected.items())
    assert not away.hits
    assert "/closed" not in site.paths


@pytest.mark.slow
def test_an_error_page_is_no_alias_and_stands_for_none(project, serve):
    site = serve(
        {
            "/": page("Home", "/a", "/b", "/dead", "/nothing", "/later"),
            "/a": naming("/missing", "A"),
            "/b": naming("/", "B"),
            "/later": page("Later", "/c", "/b?ref=1"),
            "/c": naming("/dead", "C"),
            "/b?ref=1": naming("/b", "B"),
            "/missing": Answer(page("Missing"), 404),
            "/dead": Answer(page("Dead"), 404),
            "/nothing": Answer(naming("/b", "Nothing"), 404),
        }
    )
    project.configure(site.url("/"), task={"accept_statuses": [404]}, scope={"canonical": True})
    assert "3 pages that name another as canonical" in project.run()
    stored = sorted(each["title"] for each in project.records())
    assert stored == ["A", "B", "C", "Dead", "Home", "Later", "Nothing"]


@pytest.mark.slow
@pytest.mark.parametrize("follow", [{"link": "next"}, {"url": "/?page={next}"}])
def test_a_recrawl_finds_the_page_that_a_header_adds_after_an_unchanged_one(project, serve, follow):
    pages = ['[{"id": 1}]', '[{"id": 2}]']

    def answer(hit):
        if hit.path == "/robots.txt":
            return None
        number = int(hit.path.partition("=")[2])
        headers = {"ETag": f'"{number}"', "Content-Type": "application/json"}
        if number + 1 < len(pages):
            headers |= {"Link": f"</?page={number + 1}>; rel=next", "X-Next-Page": str(number + 1)}
        is_same = hit.headers.get("If-None-Match") == headers["ETag"]
        return Answer("" if is_same else pages[number], 304 if is_same else 200, headers)

    cursor = {"type": "json", "content": {"next": {"header": "X-Next-Page"}}, "store": False}
    parse = [{"type": "json", "pattern": "@", "content": "*"}, cursor]
    project.configure(serve(answer).url("/?page=0"), task={"parse": parse, "follow": [follow]})
    project.run()
    pages.append('[{"id": 3}]')
    assert "1 pages unchanged" in project.run("--recrawl")
    assert sorted(each["id"] for each in project.records()) == [1, 2, 3]


def test_a_repeated_page_ends_a_listing_though_a_nested_field_has_its_url(tmp_path):
    content = {"name": "::text", "offers": {"select": "b", "all": True, "content": {"at": {"response": "url"}}}}
    task = {"task_id": "t", "start_urls": [URL], "paginate": {"param": "page"}}
    task["parse"] = [{"type": "css", "pattern": "li", "content": content}]
    rules = Rules(config_from_dict({"tasks": [task]}, tmp_path, "test").config, tmp_path)
    first = rules.extract("t", Document(URL, b"<li>Mug<b></b>", "text/html"))
    assert first.records == [{"name": "Mug", "offers": [{"at": URL}]}]
    [following] = first.links
    second = rules.extract("t", Document(following.urls[0], b"<li>Mug<b></b>", "text/html", following.options))
    assert (second.records, second.links) == ([], [])


@pytest.mark.parametrize("link", ["a.next", ".next", "a[rel=next]", "li.next a", "#next", ""])
def test_a_selector_is_not_taken_for_a_relation(tmp_path, link):
    with pytest.raises(ConfigError, match="write it under `css`"):
        extract(tmp_path, "", task={"follow": [{"link": link}]})


@pytest.mark.slow
def test_rules_run_on_accepted_statuses(project, serve):
    gone = Answer(b"\x89PNG", 410, {"Content-Type": "image/png"})
    pages = {"/": page("Home", "/404", "/410", "/301", "/403"), "/404": Answer(page("Not here"), 404), "/410": gone}
    site = serve(pages | {"/301": redirect("/", 301), "/403": Answer(page("No"), 403)})
    content = {"title": "h1", "status": {"response": "status"}, "to": {"header": "Location"}}
    task = {"accept_statuses": [301, 404, 410], "parse": [{"type": "css", "content": content}]}
    project.configure(site.url("/"), task=task)
    assert "1 http_403" in project.run()
    rows = sorted((each["status"], each["title"], each["to"]) for each in project.records())
    assert rows == [(200, "Home", None), (301, None, "/"), (404, "Not here", None), (410, None, None)]
    assert '"title": "Not here"' in project.output("try", site.url("/404"))


@pytest.mark.slow
def test_the_referer_is_the_linking_page_as_a_browser_sends_it_and_never_a_secret(project, serve):
    other = serve({"/far": page("Far"), "/moved": page("Moved")}, host="127.0.0.2")
    pages = {"/start?key=s3cr3t-value": page("Start", "/list?x=1"), "/item": page("Item")}
    pages |= {"/list?x=1": page("List", "/item", "/move", other.url("/far")), "/move": redirect(other.url("/moved"))}
    site = serve(pages)
    settings = {"fetch": {"referer": True}, "scope": {"hosts": ["127.0.0.1", "127.0.0.2"]}}
    project.configure(site.url("/start?key=${API_KEY}"), **settings)
    project.run(env={"API_KEY": "s3cr3t-value"})
    assert {hit.path: hit.headers["Referer"] for hit in site.hits + other.hits} == {
        "/robots.txt": None,
        "/start?key=s3cr3t-value": None,
        "/list?x=1": site.url("/"),
        "/item": site.url("/list?x=1"),
        "/move": site.url("/list?x=1"),
        "/far": site.url("/"),
        "/moved": site.url("/"),
    }
