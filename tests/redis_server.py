"""A private redis-server on a free loopback port, with a password."""

import os
import shutil
import subprocess

import pytest

from tests.commands import free_port, wait_until

PASSWORD = "hush-4711"


class RedisServer:
    def __init__(self, folder):
        self._folder = folder
        self._port = free_port()
        self.uri = f"redis://:{PASSWORD}@127.0.0.1:{self._port}/0"

    def __enter__(self):
        if shutil.which("redis-server") is None:
            remedy = "redis-server is not installed; run `apt-get install redis-server` or `brew install redis`"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(remedy)
        import redis

        self.client = redis.Redis.from_url(self.uri)
        self.start()
        return self

    def __exit__(self, *exc_info):
        self.client.close()
        self.kill()

    def start(self):
        """It comes back with its last snapshot, if a test asked for one."""
        log = self._folder / "redis.log"
        options = ["--bind", "127.0.0.1", "--port", str(self._port), "--requirepass", PASSWORD, "--save", ""]
        with log.open("wb") as output:
            self._process = subprocess.Popen(["redis-server", *options], cwd=self._folder, stdout=output)
        wait_until(lambda: "Ready to accept" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def kill(self):
        self._process.kill()
        self._process.wait()
