import contextlib
import gzip
import re
import sqlite3
import sys
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from tests.auth import django_admin
from tests.auth.django_admin import CODE, PASSWORD, ROWS, ROWS_A_PAGE
from tests.commands import Running, wait_until

pytestmark = pytest.mark.slow

USERS = {
    "parse": [{"type": "css", "content": {"users": {"select": "#result_list", "as": "table"}}}],
    "follow": [{"css": ".paginator a:not(.showall)"}],
}


@pytest.fixture
def start_admin(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", django_admin.__name__, tmp_path / "django.db", *arguments]
            server = Running(command, cwd=Path(__file__).parents[2])
            stack.callback(server.end)
            found = wait_until(lambda: re.search(r"Serving at (\S+)/\n", server.said) or server.poll() is not None)
            assert server.poll() is None, server.said
            return f"{found[1]}/admin"

        yield start


def steps(user="user0", password="${ADMIN_PASSWORD}", code="${ADMIN_CODE}"):
    return [{"fields": {"username": user}}, {"fields": {"password": password}}, {"fields": {"code": code}}]


@pytest.mark.parametrize("login_at", ["/login/", "/login/?next=/admin/", "/auth/user/"])
def test_sessions_deleted_in_mid_crawl_cost_no_row_and_add_no_login_page(project, start_admin, login_at):
    admin = start_admin("25", "60")
    project.configure(
        f"{admin}/",
        task={"parse": [{"type": "css", "content": {"title": "title"}}]},
        scope={"deny": [r"\?", "/history/", "/delete/", r"\d/$"]},
        login={"url": admin + login_at, "fields": {"username": "user0", "password": PASSWORD}},
    )
    project.run()
    titles = [title.removesuffix(" | Django site admin") for title in project.titles()]
    assert {f"user{n} | Change user" for n in range(ROWS)} | {"Add user", "Password change"} <= set(titles)
    assert sum(bool(re.match("(Set|Change) password: ", title)) for title in titles) == ROWS
    assert not [title for title in titles if "Log in" in title]
    status = project.status()
    assert (status["counts"]["logins"], status["failed"], status["gaps"]) == (3, {}, [])


def assert_users_are_those_of_the_database(project):
    with contextlib.closing(sqlite3.connect(project.folder / "django.db")) as database:
        stored = database.execute("SELECT username, email, first_name, last_name FROM auth_user").fetchall()
    pages = [record["users"] for record in project.records()]
    assert max(map(len, pages)) == ROWS_A_PAGE
    columns = ("Username", "Email address", "First name", "Last name")
    # The admin shows a dash for an empty value.
    expected = sorted(tuple(value or "-" for value in row) for row in stored)
    assert sorted(tuple(row[name] for name in columns) for rows in pages for row in rows) == expected
    assert len(expected) == ROWS


def test_a_paged_table_gives_each_row_of_the_database_once(project, start_admin):
    admin = start_admin("--paged")
    login = {"url": f"{admin}/login/", "fields": {"username": "user0", "password": PASSWORD}}
    project.configure(f"{admin}/auth/user/?p=1", task=USERS, login=login)
    project.run("--strict")
    assert_users_are_those_of_the_database(project)


def test_a_login_over_three_pages_is_repeated_without_the_step_that_the_site_leaves_out(project, start_admin):
    admin = start_admin("12", "--steps", "--paged")
    project.env |= {"ADMIN_PASSWORD": PASSWORD, "ADMIN_CODE": CODE}
    login = {"url": f"{admin}/login/", "steps": steps()}
    project.configure(f"{admin}/auth/user/?p=1", task=USERS, login=login, fetch={"warc": "warc", "cache": True})
    said = project.run("--strict")
    assert_users_are_those_of_the_database(project)
    assert project.status()["counts"]["logins"] == 2
    files = [each for each in project.folder.rglob("*") if each.is_file() and each.name != "django.db"]
    kept = [gzip.decompress(each.read_bytes()) if each.suffix == ".gz" else each.read_bytes() for each in files]
    for secret in (PASSWORD, quote_plus(PASSWORD), CODE):
        assert not any(secret.encode() in each for each in (said.encode(), *kept))


def test_the_step_that_fails_is_named(project, start_admin, pdtbf):
    admin = start_admin("--steps")
    right = steps(password=PASSWORD, code=CODE)

    def attempt(steps, status=1, **login):
        login |= {"url": f"{admin}/login/", "steps": steps}
        project.configure(f"{admin}/auth/user/", task=USERS, login=login)
        said = pdtbf("try", f"{admin}/auth/user/", status=status)
        assert PASSWORD not in said and CODE not in said
        return " ".join(said.split())

    for number, wrong in enumerate(({"username": "nobody"}, {"password": "wrong horse"}, {"code": "00000000"})):
        said = attempt([*right[:number], {"fields": wrong}, *right[number + 1 :]])
        assert "The site refused the login" in said and f"login.steps[{number}].fields" in said
    said = attempt([right[0], {"fields": {"pass": PASSWORD}}, right[2]])
    assert "/verify/1/ (status 200) has no form with pass." in said and "password (password)" in said
    assert "Check login.steps[1] and login.steps[0]" in said
    said = attempt(right[:2])
    assert "/verify/2/" in said and "code (text)" in said and "login.steps" in said
    assert "user0" in attempt(right[1:], status=0, **right[0])
