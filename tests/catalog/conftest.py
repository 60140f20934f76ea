import contextlib
import os
from datetime import UTC, datetime, timedelta

import pytest

from pdtbf.catalog import clock
from tests.catalog.rig import Catalog
from tests.postgres import REMEDY, Postgres, find_programs


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(REMEDY)
    with Postgres("-c", "fsync=off") as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/catalog.db"
    return request.getfixturevalue("postgres").new_database().replace("://", "+psycopg://")


@pytest.fixture
def either(project, database_url):
    """A catalog on each database in turn."""
    with contextlib.ExitStack() as stack:
        yield Catalog(project, database_url, stack)


@pytest.fixture
def catalog(project):
    with contextlib.ExitStack() as stack:
        yield Catalog(project, "sqlite:///catalog.db", stack)


@pytest.fixture
def pass_time(monkeypatch):
    """`pass_time(hours=73)` moves this process's catalog clock on."""
    ahead = []
    monkeypatch.setattr(clock, "now", lambda: datetime.now(UTC) + sum(ahead, timedelta()))
    return lambda **span: ahead.append(timedelta(**span))
