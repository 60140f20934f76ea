"""Running the real `pdtbf` command from tests."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time

import yaml

PDTBF = [sys.executable, "-m", "pdtbf"]
TITLES = {"parse": [{"type": "css", "content": {"title": "h1"}}], "follow": [{"css": "a"}]}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return result


def served_at(process):
    """The address of a running catalog."""
    found = wait_until(lambda: re.search(r"Serving the catalog at (\S+)/", process.said) or process.poll() is not None)
    assert process.poll() is None, process.said
    return found[1]


def group_members(group):
    """The live processes of a process group, oldest first."""
    listing = subprocess.run(["ps", "-A", "-o", "pid=,pgid=,stat="], capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in listing.splitlines()]
    pids = [int(pid) for pid, pgid, state in rows if int(pgid) == group and not state.startswith("Z")]
    return sorted(pids, key=lambda pid: (pid < group, pid))


class Running(subprocess.Popen):
    """A command in a process group of its own, with its stderr kept."""

    def __init__(self, command, **options):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by end()
        options.setdefault("stdin", subprocess.DEVNULL)
        super().__init__(command, stderr=self._log, start_new_session=True, **options)

    @property
    def said(self):
        return os.pread(self._log.fileno(), 2**24, 0).decode()

    def children(self):
        """The master, if there is one, comes first."""
        return [pid for pid in group_members(self.pid) if pid != self.pid]

    def finish(self, status=0):
        assert self.wait(90) == status, self.said
        assert "Traceback" not in self.said, self.said
        return self.said

    def kill_all(self):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def end(self):
        self.kill_all()
        self._log.close()


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if name != "PDTBF_TOKEN"}
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        for process in self._started:
            process.end()

    def configure(self, *start_urls, task=None, tasks=None, **settings):
        """By default, one task that follows every link and keeps each page's h1 as `title`."""
        tasks = tasks or [{"task_id": "pages", "start_urls": list(start_urls), **TITLES, **(task or {})}]
        config = {"master_port": 0, **settings, "tasks": tasks}
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False))

    def start(self, *arguments, env=None, prefix=(), **options):
        command = [*prefix, *PDTBF, *map(str, arguments)]
        self._started.append(Running(command, cwd=self.folder, env=self.env | (env or {}), **options))
        return self._started[-1]

    def run(self, *arguments, status=0, **options):
        """`pdtbf run` to its end. Returns what it said."""
        procs = () if "--procs" in arguments else ("--procs", 2)
        return self.start("run", *procs, *arguments, **options).finish(status)

    def output(self, *arguments, status=0):
        done = subprocess.run([*PDTBF, *arguments], cwd=self.folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout if status == 0 else done.stdout + done.stderr

    def status(self):
        return json.loads(self.output("status", "--json"))

    def records(self, *arguments):
        return [json.loads(line) for line in self.output("export", "-o", "-", *arguments).splitlines()]

    def titles(self):
        return sorted(record["title"] for record in self.records())


def titles_of_tree(size):
    return sorted(f"Page {n}" for n in range(size))
