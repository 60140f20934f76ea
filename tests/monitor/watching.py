"""Starting a crawl with its dashboard, and asking that dashboard without a browser."""

import contextlib
import http.client
import json
import re

from tests.commands import wait_until


class Watched:
    def __init__(self, project, *arguments, **options):
        self.run = run = project.start(*arguments, "--dashboard-port", 0, **options)
        found = wait_until(
            lambda: re.search(r"dashboard is at (http://\S+:(\d+)/)", run.said) or run.poll() is not None
        )
        assert found is not True, run.said
        self.url, self.port = found[1], int(found[2])

    @contextlib.contextmanager
    def open(self, method, path, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request(method, path, headers=headers or {})
            with connection.getresponse() as reply:
                yield reply

    def status_of(self, method, path, headers=None):
        with self.open(method, path, headers) as reply:
            return reply.status

    def post(self, path):
        assert self.status_of("POST", path, {"X-Pdtbf": "1"}) == 200

    def snapshot(self):
        with self.open("GET", "/events") as reply:
            return json.loads(reply.readline().removeprefix(b"data: "))

    def snapshot_where(self, condition):
        return wait_until(lambda: condition(snapshot := self.snapshot()) and snapshot)
