import contextlib

import pytest
from hypothesis import settings

from tests.commands import Project
from tests.mongod import Mongod
from tests.sites import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def mongod():
    with Mongod() as server:
        yield server


@pytest.fixture
def project(tmp_path):
    """A folder in which to write a config and run the real command."""
    with Project(tmp_path) as project:
        yield project


@pytest.fixture
def serve():
    """`serve(pages)` starts a loopback site that lasts for the test."""
    with contextlib.ExitStack() as stack:
        yield lambda pages, **options: stack.enter_context(Site(pages, **options))
