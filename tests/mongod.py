"""A real MongoDB server for tests, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

LOCAL_MONGOD = Path(__file__).parent.parent / ".tools/mongodb/bin/mongod"
START_TIMEOUT_S = 60


def find_mongod():
    found = shutil.which("mongod") or shutil.which(LOCAL_MONGOD)
    if found:
        return found
    message = (
        "mongod was not found: put it on PATH, or run "
        "`micromamba create -y -p .tools/mongodb -c conda-forge mongodb` in the checkout"
    )
    if os.environ.get("CI"):
        pytest.fail(message)
    pytest.skip(message)


class Mongod:
    """Use as `with Mongod() as server`. Its port and data survive `stop`, `kill` and `restart`."""

    def __init__(self, *options):
        self._command = [find_mongod(), *options]
        self._folder = Path(tempfile.mkdtemp(prefix="pdtbf-mongod-"))
        self._process = None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.uri = f"mongodb://127.0.0.1:{self.port}"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exc_info):
        self.close()

    def start(self):
        if self._process is not None:
            return
        log = self._folder / "mongod.log"
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [
                    *self._command,
                    *("--dbpath", self._folder, "--bind_ip", "127.0.0.1", "--port", str(self.port)),
                    *("--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"),
                    *("--setParameter", "diagnosticDataCollectionEnabled=false"),
                    *("--setParameter", "enableTestCommands=1"),
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        # The log, unlike an open port, proves that it is this server that listens.
        while b"Waiting for connections" not in log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"mongod did not start:\n{log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.05)

    def stop(self):
        if self._process is not None:
            self._process.terminate()
            try:
                self._process.wait(START_TIMEOUT_S)
            finally:
                self.kill()

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)
