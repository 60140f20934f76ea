"""A real `pdtbf master`, and what it costs."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from bench import vitals
from bench.errors import BenchError
from pdtbf.protocol.client import MasterAddress

_START_TIMEOUT_S = 300


class Master:
    def __init__(self, folder: Path) -> None:
        self._log = folder / "master.log"
        self.started_at = time.monotonic()
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "pdtbf", "master"],
                cwd=folder,
                env={name: value for name, value in os.environ.items() if name != "PDTBF_TOKEN"},
                stdin=subprocess.DEVNULL,
                stderr=log,
                process_group=0,
            )
        self._killed = threading.Event()
        self._peak_bytes = 0
        self._pid = 0

    def address(self) -> MasterAddress:
        """Waits until the master has opened its state."""
        while not (found := re.search(r"listens on 127\.0\.0\.1:(\d+)\.", self._log.read_text())):
            if self._process.poll() is not None or time.monotonic() > self.started_at + _START_TIMEOUT_S:
                raise BenchError(f"the master did not start:\n{self.said}")
            time.sleep(0.02)
        self._pid = vitals.children(self._process.pid)[0]
        threading.Thread(target=self._watch, daemon=True).start()
        return MasterAddress("127.0.0.1", int(found[1]))

    @property
    def said(self) -> str:
        return self._log.read_text()[-2000:]

    @property
    def cpu_s(self) -> float:
        return vitals.cpu_s(self._pid)

    @property
    def filter_bytes(self) -> int:
        return vitals.memory(self._pid)["RssShmem"]

    @property
    def peak_bytes(self) -> int:
        """Resident memory beside the filter: the larger of the samples and the kernel's own high-water mark."""
        return max(self._peak_bytes, vitals.memory(self._pid)["VmHWM"] - self.filter_bytes)

    def kill(self) -> None:
        self._killed.set()
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        # The state folder's lock goes with the last of its files.
        while self._pid and _has_open_files(self._pid):
            time.sleep(0.01)

    def _watch(self) -> None:
        while not self._killed.wait(0.05) and "VmRSS" in (now := vitals.memory(self._pid)):
            self._peak_bytes = max(self._peak_bytes, now["VmRSS"] - now["RssShmem"])


def _has_open_files(pid: int) -> bool:
    with suppress(OSError):
        return bool(os.listdir(f"/proc/{pid}/fd"))
    return False
