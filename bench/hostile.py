"""What a hostile reply costs a crawl: `python -m bench.hostile` prints the time and each process's peak memory."""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import repeat
from pathlib import Path

from bench.errors import BenchError

# Each path, and the reason with which it must fail.
TRAPS = {
    "/bomb": "body_too_large",
    "/endless": "body_too_large",
    "/trickle": "timeout",
    "/loop": "too_many_redirects",
    "/loop-across": "too_many_redirects",
}
GOOD_PAGES = 10
_TIMEOUT_S = 2
_MAX_MB = 300
_PDTBF = (sys.executable, "-m", "pdtbf")


@cache
def _bomb() -> bytes:
    """10 GiB of zeros. As one member repeated it is valid gzip, and takes no time to make."""
    return gzip.compress(bytes(40 * 2**20)) * 256


def _trickle() -> Iterator[bytes]:
    while True:
        yield b"."
        time.sleep(0.05)


class _Server(ThreadingHTTPServer):
    twin = ""


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        path = self.path
        if path == "/bomb":
            self._send(200, {"Content-Encoding": "gzip", "Content-Length": str(len(_bomb()))}, [_bomb()])
        elif path == "/endless":
            self._send(200, {}, repeat(b"<p>more" * 10_000))
        elif path == "/trickle":
            self._send(200, {}, _trickle())
        elif path in ("/loop", "/loop-across"):
            self._send(302, {"Location": path if path == "/loop" else self.server.twin + path}, [])
        else:
            self._send(404 if path == "/robots.txt" else 200, {}, [b"<h1>Good</h1>"])

    def _send(self, status: int, headers: dict[str, str], body: Iterable[bytes]) -> None:
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": "text/html", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in body:
                self.wfile.write(chunk)

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""


@contextlib.contextmanager
def hostile_site() -> Iterator[str]:
    """Yields its origin. Any path that is not a trap is a good page."""
    _bomb()
    with _Server(("127.0.0.1", 0), _Handler) as first, _Server(("127.0.0.1", 0), _Handler) as second:
        second.twin, first.twin = (f"http://127.0.0.1:{each.server_port}" for each in (first, second))
        for server in (first, second):
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield second.twin
        finally:
            first.shutdown()
            second.shutdown()


def _note_peaks(pid: int, peaks: dict[int, float]) -> None:
    """The kernel's own high-water mark, so a peak between two looks is not missed."""
    with contextlib.suppress(OSError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                peaks[pid] = int(line.split()[1]) / 1024
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            _note_peaks(int(child), peaks)


def _crawl(origin: str, traps: list[str], engine: str, folder: Path) -> tuple[float, list[float]]:
    """Seconds, and the peak MB of the supervisor, the master and each worker."""
    paths = [*traps, *(f"/good/{n}" for n in range(GOOD_PAGES))]
    task = {
        "task_id": "pages",
        "start_urls": [origin + path for path in paths],
        "parse": [{"type": "css", "content": {"title": "h1"}}],
    }
    fetch = {"engine": engine, "timeout_s": _TIMEOUT_S, "retries": 0}
    (folder / "config.yaml").write_text(json.dumps({"master_port": 0, "fetch": fetch, "tasks": [task]}))
    peaks: dict[int, float] = {}
    began = time.perf_counter()
    with subprocess.Popen([*_PDTBF, "run", "--procs", "2"], cwd=folder, stderr=subprocess.DEVNULL) as run:
        while run.poll() is None:
            _note_peaks(run.pid, peaks)
            time.sleep(0.005)
    seconds = time.perf_counter() - began
    status = json.loads(subprocess.check_output([*_PDTBF, "status", "--json"], cwd=folder))
    reasons = sorted(reason for reason, count in status["failed"].items() for _ in range(count))
    if reasons != sorted(TRAPS[path] for path in traps) or status["records"] != GOOD_PAGES:
        raise BenchError(f"With {engine}, the crawl of {traps} ended wrongly: {status}")
    return seconds, list(peaks.values())


def main() -> int:
    if not os.path.exists("/proc/self/status"):
        raise BenchError("Peak memory is read from /proc. Run this on Linux.")
    print(f"timeout_s {_TIMEOUT_S}, no retries. Peak resident MB of the supervisor, the master and two workers.")
    highest = 0.0
    cases = {"no trap": [], **{path[1:]: [path] for path in TRAPS}, "all at once": list(TRAPS)}
    with hostile_site() as origin:
        for engine in ("curl", "httpx"):
            for name, traps in cases.items():
                with tempfile.TemporaryDirectory() as folder:
                    seconds, peaks = _crawl(origin, traps, engine, Path(folder))
                print(f"{engine:<6} {name:<12} {seconds:5.1f} s {''.join(f'{each:6.0f}' for each in peaks)}")
                highest = max([highest, *peaks])
    print(f"Highest: {highest:.0f} MB; the limit is {_MAX_MB}.")
    return int(highest > _MAX_MB)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(str(error))
