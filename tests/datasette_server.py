"""A real datasette for tests, with one faceted table, on a free loopback port. It contacts nothing."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest

from tests.commands import Running, free_port, wait_until

FACETS = {
    "kind": ("black", "green", "oolong", "white", "pu'er"),
    "origin": ("China", "India", "Japan", "Kenya", "Nepal", "Sri Lanka", "Việt Nam"),
    "grade": ("whole", "broken", "dust"),
}
ROWS = [
    {"id": number, "name": f"Tea {number}"}
    | {name: values[number % len(values)] for name, values in FACETS.items()}
    | {"price": number / 4, "note": None if number % 10 else 'Sold as "rare"'}
    for number in range(1, 341)
]


class Datasette:
    """Use as `with Datasette() as server`. `url` is the table's page, and `url/ID` a row's. A page has 100 rows."""

    def __init__(self):
        if find_spec("datasette") is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("needs datasette: pip install datasette")
        self._port = free_port()
        self.origin = f"http://127.0.0.1:{self._port}"
        self.url = f"{self.origin}/shop/teas"

    def __enter__(self):
        self._folder = folder = Path(tempfile.mkdtemp(prefix="pdtbf-datasette-"))
        with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database, database:
            database.execute("CREATE TABLE teas (id INTEGER PRIMARY KEY, name, kind, origin, grade, price REAL, note)")
            database.executemany("INSERT INTO teas VALUES (:id, :name, :kind, :origin, :grade, :price, :note)", ROWS)
        metadata = {"databases": {"shop": {"tables": {"teas": {"facets": list(FACETS)}}}}}
        (folder / "metadata.json").write_text(json.dumps(metadata))
        options = f"--immutable shop.db --metadata metadata.json --host 127.0.0.1 --port {self._port}".split()
        # On a busy machine, its usual limits would drop facets and fail pages.
        for limit in ("sql_time_limit_ms", "facet_time_limit_ms", "facet_suggest_time_limit_ms"):
            options += ("--setting", limit, "30000")
        command = [sys.executable, "-m", "datasette", "serve", *options]
        self._process = Running(command, cwd=folder, stdout=subprocess.DEVNULL)
        wait_until(self._is_up)
        return self

    def __exit__(self, *exc_info):
        self._process.end()
        shutil.rmtree(self._folder)

    def _is_up(self):
        assert self._process.poll() is None, self._process.said
        try:
            return httpx.get(f"{self.url}.json", trust_env=False, timeout=60).is_success
        except httpx.TransportError:
            return False
