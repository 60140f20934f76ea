import contextlib
from datetime import UTC, datetime, timedelta

import pytest

from pdtbf.catalog import clock
from tests.catalog.rig import Catalog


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
