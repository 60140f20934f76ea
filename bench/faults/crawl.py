"""One crawl under test: its config, and the `pdtbf run` that is now working on it."""

import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.errors import BenchError
from bench.faults.disk import SmallDisk
from bench.faults.site import ChangingSite
from tests.commands import Project, Running, group_members
from tests.mongod import Mongod

SINKS = ("sqlite", "mongodb-master", "mongodb-crawler")
_PATIENCE_S = 60
_CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True, kw_only=True)
class Settings:
    pages: int = 1000
    # Bytes added to each record.
    padding: int = 0
    outage_s: float = 0.3
    # For `pdtbf run --set`.
    overrides: Sequence[str] = ()
    sabotage: bool = False


@dataclass
class Crawl:
    project: Project
    site: ChangingSite
    disk: SmallDisk
    sink: str
    mongod: Mongod | None
    settings: Settings
    # The most resident memory that a "master" and a "worker" had reached by the end of a MongoDB outage.
    peak_mb: dict[str, float] = field(default_factory=dict)
    run: Running = field(init=False)

    def configure(self) -> None:
        storage = {}
        if self.mongod is not None:
            handler, table = self.sink.removeprefix("mongodb-"), uuid.uuid4().hex
            storage = {"target": "mongodb", "handler": handler, "uri": self.mongod.uri, "db": "faults", "table": table}
        content = {"name": "b", "version": {"select": "i", "as": "int"}, "padding": "u"}
        common = {"parse": [{"type": "css", "pattern": "p", "content": content}], "storage": storage}
        follow = [{"css": "a.page"}, {"css": "a.keyed", "task": "keyed"}]
        self.project.configure(
            tasks=[
                {"task_id": "pages", "start_urls": [self.site.server.url("/page/0")], "follow": follow, **common},
                {"task_id": "keyed", "key": ["name"], **common},
            ],
            lease_s=1,
            state_dir=str(self.disk.folder),
            politeness={"per_host": 8},
        )

    def start(self) -> None:
        module = "bench.faults.sabotage" if self.settings.sabotage else "pdtbf"
        overrides = [part for each in self.settings.overrides for part in ("--set", each)]
        config = str(self.project.folder / "config.yaml")
        command = [sys.executable, "-m", module, "run", config, "--procs", "2", *overrides]
        self.run = Running(command, cwd=_CHECKOUT, env=self.project.env)

    def resume(self, *statuses: int) -> None:
        """Runs the same command again, once the last run has ended with one of these and left no process."""
        self.await_end(*statuses)
        self.run.end()
        self.start()

    def await_end(self, *statuses: int) -> None:
        self.wait_for("the run to end", lambda: False)
        # A fault that comes with the last pages may find the crawl over.
        if self.run.returncode not in (0, *statuses) or "Traceback" in self.run.said:
            raise BenchError(f"the run ended with status {self.run.returncode}:\n{self.run.said[-3000:]}")
        deadline = time.monotonic() + _PATIENCE_S
        while left := group_members(self.run.pid):
            if time.monotonic() > deadline:
                raise BenchError(f"the processes {left} outlived their run")
            time.sleep(0.01)

    def wait_for(self, what: str, condition: Callable[[], bool]) -> bool:
        """False if the run ends first."""
        deadline = time.monotonic() + _PATIENCE_S
        while self.run.poll() is None:
            if condition():
                return True
            if time.monotonic() > deadline:
                raise BenchError(f"gave up waiting for {what}. The run said:\n{self.run.said[-3000:]}")
            time.sleep(0.005)
        return False

    def signal(self, pid: int, number: signal.Signals) -> bool:
        """False if that process is no longer one of the run's."""
        try:
            if os.getpgid(pid) != self.run.pid:
                return False
            os.kill(pid, number)
        except ProcessLookupError:
            return False
        return True

    def note_memory(self) -> None:
        for position, pid in enumerate(self.run.children()):
            role = "worker" if position else "master"
            self.peak_mb[role] = max(self.peak_mb.get(role, 0), _peak_mb(pid))


def _peak_mb(pid: int) -> float:
    try:
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    except (OSError, IndexError):
        return 0
