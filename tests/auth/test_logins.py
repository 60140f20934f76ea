import base64
import itertools
import subprocess

import pytest

from tests.auth.members_site import PASSWORD, Members, captcha_image
from tests.commands import titles_of_tree, wait_until
from tests.sites import Answer, page, tree

FORM = {"css": "form#login"}


def configure(project, site, expired=FORM, settings=None, **login):
    project.env["SHOP_PASSWORD"] = PASSWORD
    login = {"url": site.url("/login"), "fields": {"user": "ann", "password": "${SHOP_PASSWORD}"}, **login}
    project.configure(site.url("/0"), login=login | {"expired": expired}, **(settings or {}))


@pytest.mark.slow
@pytest.mark.parametrize(("turn_away", "expired"), [("form", FORM), ("redirect", FORM), ("status", {"status": 401})])
def test_a_session_that_expires_twice_takes_three_logins(project, serve, turn_away, expired):
    members = Members(200, lifetimes=[50, 50], turn_away=turn_away)
    site = serve(members, pause_s=0.002)
    configure(project, site, expired)
    said = project.run("--procs", 4)
    assert project.titles() == titles_of_tree(200)
    assert members.logins == 3
    assert project.status()["skipped"].keys() <= {"login_page", "robots_txt"}
    assert site.most_at_once() <= 4
    stored = said.encode() + b"".join(path.read_bytes() for path in project.folder.glob(".pdtbf/*/*"))
    assert b"ss&word" not in stored and b"ss%26word" not in stored


def test_the_session_is_kept_over_a_resume_and_the_login_keeps_the_delay(project, serve):
    members = Members(8)
    site = serve(members)
    configure(project, site, settings={"politeness": {"delay_s": 0.05}})
    project.run("--set", "scope.max_pages=3")
    project.run()
    assert (project.titles(), members.logins) == (titles_of_tree(8), 1)
    assert site.shortest_gap_s() >= 0.05


def test_a_page_that_no_login_opens_fails_alone(project, serve):
    members = Members(10)
    members.pages["/9"] += "<a href=/admin>admin</a>"
    configure(project, serve(members))
    project.run()
    assert (project.titles(), project.status()["failed"]) == (titles_of_tree(10), {"login_failed": 1})


def test_a_refused_login_stops_the_run_before_any_page(project, serve):
    site = serve(Members(3))
    configure(project, site)
    said = project.run(env={"SHOP_PASSWORD": "hunter2"}, status=1)
    assert "refused the login" in said and "login.fields" in said and "hunter2" not in said
    assert site.paths == ["/login", "/session"]
    assert "has no form#other" in project.run("--set", "login.form=form#other", status=1)


def test_a_captcha_goes_to_the_operator_or_a_function(project, serve):
    members = Members(3, captcha=True)
    configure(project, serve(members))
    assert "Nobody is there" in project.run(status=1)
    run = project.start("run", "--procs", 1, stdin=subprocess.PIPE)
    for number, answer in enumerate([b"blue\n", b"red\n"], 1):
        wait_until(lambda number=number: run.said.count("Type what it says") == number)
        assert (project.folder / ".pdtbf/config/captcha.png").read_bytes() == captcha_image()
        run.stdin.write(answer)
        run.stdin.flush()
    run.finish()
    run.stdin.close()
    (project.folder / "eyes.py").write_text("def read(image):\n    return 'red' if image[1:4] == b'PNG' else ''\n")
    project.run("--fresh", "--set", "login.captcha.solver=eyes:read")
    assert (project.titles(), members.logins) == (titles_of_tree(3), 2)


def test_a_challenge_pauses_its_host_alone_and_is_never_stored(project, serve):
    def guarded(hit):
        if len(site.paths) > 5 and len(other.paths) < 30:
            return page("Are you human?")
        return tree(20).get(hit.path)

    def patient(hit):
        wait_until(lambda: "sent a challenge page" in run.said)
        return tree(30).get(hit.path)

    site, other = serve(guarded), serve(patient, host="localhost")
    walled = serve({"/": Answer(page("Wall"), 403, {"cf-mitigated": "challenge"})}, host="localhost")
    challenge = {"text": "you human", "pause_s": 0.5}
    project.configure(site.url("/0"), other.url("/0"), challenge=challenge, fetch={"retries": 20})
    run = project.start("run", "--procs", 2)
    assert "127.0.0.1 sent a challenge page, which was not stored. It is paused for 0.5 s" in run.finish()
    assert project.titles() == sorted(titles_of_tree(20) + titles_of_tree(30))
    project.configure(walled.url("/"), challenge={"pause_s": 0.1}, fetch={"retries": 1})
    assert "challenge" in project.run("--fresh", status=1)


@pytest.mark.parametrize("how", ["basic", "bearer", "in the url"])
def test_credentials_reach_the_chosen_host_only(project, serve, how):
    stranger = serve({"/": page("stranger")}, host="localhost")
    site = serve({"/": page("home", "/more", stranger.url("/")), "/more": page("more")})
    auth = {"basic": {"basic": {"user": "ann", "password": "s3cr@t"}}, "bearer": {"bearer": "s3cr@t"}}.get(how, {})
    start = site.url("/") if auth else site.url("/").replace("//", "//ann:s3cr%40t@")
    project.configure(start, auth=auth, scope={"hosts": ["*"]}, fetch={"allow_private": True})
    project.run()
    wanted = "Bearer s3cr@t" if how == "bearer" else f"Basic {base64.b64encode(b'ann:s3cr@t').decode()}"
    assert [hit.headers["Authorization"] for hit in site.hits[1:]] == [wanted] * 2
    assert [hit.headers["Authorization"] for hit in stranger.hits] == [None] * 2
    assert b"s3cr" not in b"".join(path.read_bytes() for path in project.folder.glob(".pdtbf/*/*"))


def test_imported_cookies_are_shared_and_give_way_to_the_sites_own(project, serve):
    pages = tree(40)
    pages["/0"] = Answer(pages["/0"], headers={"Set-Cookie": "sid=fresh"})
    site = serve(pages)
    lines = ["#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\told", "bank.test\tTRUE\t/\tFALSE\t0\tsid\tnot-ours"]
    (project.folder / "cookies.txt").write_text("\r\n".join(["# Netscape HTTP Cookie File", *lines]))
    project.configure(site.url("/0"), auth={"cookies_file": "cookies.txt"})
    project.run("--procs", 4, "--set", "scope.max_pages=20")
    project.run()
    assert [hit.headers["Cookie"] for hit in site.hits[1:]] == ["sid=old"] + ["sid=fresh"] * 39
    assert b"not-ours" not in (project.folder / ".pdtbf/config/crawl.db").read_bytes()


@pytest.mark.slow
def test_a_key_in_a_url_is_sent_but_not_stored_or_shown(project, serve):
    key = "?key=s3cret-key"
    site = serve({f"/tea-cups/{key}": page("a", f"b{key}", f"dead{key}"), f"/tea-cups/b{key}": page("b")})
    project.env |= {"API_KEY": "s3cret-key", "KEYWORD": "tea-cups"}
    project.configure(site.url("/${KEYWORD}/?key=${API_KEY}"))
    said = project.run("--set", "scope.max_pages=1") + project.run() + project.output("failed")
    assert sorted(record["_url"] for record in project.records()) == [
        site.url(f"/tea-cups/{name}?key=${{API_KEY}}") for name in ("", "b")
    ]
    said += project.output("why", site.url(f"/tea-cups/dead{key}"))
    assert said.count("dead?key=${API_KEY}") == 2 and "never met" not in said
    project.run("--recrawl")
    assert b"s3cret" not in said.encode() + (project.folder / ".pdtbf/config/crawl.db").read_bytes()


def test_sessions_that_begin_and_lapse_by_meta_refresh(project, serve):
    def refresh(path):
        return f"<meta http-equiv=refresh content='0;url={path}'>"

    def site_of_refreshes(hit):
        if hit.path == "/finish":
            return Answer("<h1>In</h1>", headers={"Set-Cookie": finishing.pop()})
        answer = members(hit)
        if hit.path == "/session" and answer.status == 303:
            finishing.append(answer.headers["Set-Cookie"])
            return refresh("/finish")
        return refresh("/login") if getattr(answer, "status", 200) == 302 else answer

    members, finishing = Members(12, lifetimes=[5], turn_away="redirect"), []
    configure(project, serve(site_of_refreshes))
    project.run()
    assert (project.titles(), members.logins) == (titles_of_tree(12), 2)
    assert "refused the login" in project.run("--recrawl", "--set", "login.fields.user=bob", status=1)


@pytest.mark.slow
def test_many_forbidden_pages_cause_few_logins(project, serve):
    members = Members(1, turn_away="status")
    members.pages["/0"] += "".join(f"<a href=/admin?{n}>x</a>" for n in range(40))
    site = serve(lambda hit: Answer(status=401) if hit.path.startswith("/admin") else members(hit))
    configure(project, site, {"status": 401}, settings={"lease_s": 1})
    project.run()
    assert project.status()["failed"] == {"login_failed": 40}
    times = [hit.began for hit in site.hits if hit.path == "/session"]
    assert all(later - earlier > 0.9 for earlier, later in zip(times, times[5:], strict=False))


@pytest.mark.slow
def test_a_new_login_waits_for_a_site_that_is_restarting_and_obeys_retry_after(project, serve):
    members, outage = Members(12, lifetimes=[5], turn_away="status"), [Answer("", 503, {"Retry-After": 1})] * 3
    site = serve(lambda hit: outage.pop() if hit.path == "/login" and members.logins and outage else members(hit))
    configure(project, site, {"status": 401}, settings={"fetch": {"retries": 1}})
    project.run()
    assert project.titles() == titles_of_tree(12)
    assert all(b.began - a.ended >= 1 for a, b in itertools.pairwise(site.hits) if a.status == 503)
