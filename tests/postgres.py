"""A real PostgreSQL server for tests and benchmarks, on a free loopback port."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.commands import free_port, wait_until

REMEDY = "PostgreSQL's server was not found: apt-get install postgresql, or put its initdb on PATH"


def find_programs():
    """The folder that holds initdb and postgres, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Postgres:
    def __init__(self, *options):
        self._options = options
        self._numbers = itertools.count()
        self.port = free_port()

    def __enter__(self):
        programs = find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="pdtbf-postgres-"))
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self._folder, user)
        data, log = self._folder / "data", self._folder / "log"
        with log.open("wb") as output:
            options = {"user": user, "cwd": self._folder, "stdout": output, "stderr": output}
            make = [programs / "initdb", data, "-U", "pdtbf", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
            subprocess.run(make, check=True, **options)
            serve = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
            self._process = subprocess.Popen([*serve, *self._options], **options)
        self.pid = self._process.pid
        wait_until(lambda: "ready to accept connections" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()
        return self

    def __exit__(self, *exc_info):
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def url(self, name):
        return f"postgresql://pdtbf@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        name = f"catalog_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)
