import os

import pytest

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
