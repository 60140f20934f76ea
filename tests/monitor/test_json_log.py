import json
import re
import threading
from datetime import datetime

import pytest

from tests.commands import wait_until
from tests.sites import page


def entries(said):
    found = [json.loads(line) for line in said.splitlines()]
    for entry in found:
        assert list(entry)[:4] == ["time", "level", "event", "message"]
        assert datetime.fromisoformat(entry["time"]).tzname() == "UTC"
    return found


def test_a_master_and_a_worker_log_only_json(project, serve):
    gate = threading.Event()
    site = serve({"/": page("Home", "/last", "/dead"), "/last": lambda hit: gate.wait(60) and page("Last")})
    project.configure(site.url("/"))
    master = project.start("master", "--log-format", "json")
    address = wait_until(lambda: re.search(r'"address": "(.*?)"', master.said))[1]
    worker = project.start("worker", "--master", address, "--procs", 1, "--log-format=json")
    wait_until(lambda: '"progress"' in master.said)
    gate.set()
    start, progress, *_, summary = entries(master.finish())
    assert [each["event"] for each in (start, progress, summary)] == ["start", "progress", "summary"]
    assert progress["state"] == "running"
    assert (summary["state"], summary["pages"]["done"], summary["failed"]) == ("finished", 2, {"http_404": 1})
    assert entries(worker.finish())[-1]["message"] == "The crawl is over."


def test_stray_text_becomes_json_and_the_dashboard_is_not_imported_unasked(project, serve):
    rule = "import sys\ndef parse(page):\n    print('pdtbf.monitor.dashboard' in sys.modules, file=sys.stderr)\n"
    (project.folder / "noisy.py").write_text(rule + "    return []\n")
    task = {"parse": [{"type": "module", "module_name": "noisy"}]}
    project.configure(serve({"/": page("Home")}).url("/"), task=task)
    logged = entries(project.run("--log-format", "json", "--procs", 1))
    assert [each["message"] for each in logged if each["event"] == "stderr"] == ["False"]


@pytest.mark.parametrize("fault", ["--no-such-option", "absent.yaml"])
def test_errors_are_json(project, fault):
    (entry,) = entries(project.run(fault, "--log-format", "json", status=2))
    assert (entry["level"], entry["event"]) == ("error", "error")
    assert fault in entry["message"]
