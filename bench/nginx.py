"""A private nginx that serves one folder on loopback, with or without root."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.errors import BenchError

MISSING = "nginx is not installed; run `apt-get install nginx-light` or `brew install nginx`"
_START_TIMEOUT_S = 30


def find() -> str | None:
    # Debian keeps nginx in /usr/sbin, which is not on an ordinary user's PATH.
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin:/usr/local/sbin")


@contextmanager
def serve(
    root: Path, *, directives: str = "", listen_options: str = "", access_log: Path | None = None
) -> Iterator[str]:
    """Serves `root` on a free port and gives its origin, such as `http://127.0.0.1:41234`.

    `directives` go into the server block and `listen_options` (`ssl http2`) after its address.
    Started by root, nginx reads the files as `nobody`, so they must be readable by everyone.
    """
    program = find()
    if program is None:
        raise BenchError(MISSING)
    with tempfile.TemporaryDirectory(prefix="pdtbf-nginx-") as folder:
        prefix = Path(folder)
        prefix.chmod(0o755)
        port = _free_port()
        server = f"""
            listen 127.0.0.1:{port} backlog=4096 {listen_options};
            root "{root.resolve()}";
            access_log {f'"{access_log.resolve()}"' if access_log else "off"};
            {directives}
        """
        (prefix / "nginx.conf").write_text(_config(server), encoding="utf-8")
        log = prefix / "error.log"
        command = [program, "-p", f"{prefix}{os.sep}", "-c", "nginx.conf", "-e", "stderr"]
        with log.open("wb") as stderr, subprocess.Popen(command, stderr=stderr) as process:
            try:
                _wait_until_listening(process, prefix / "nginx.pid", log)
                yield f"{'https' if 'ssl' in listen_options.split() else 'http'}://127.0.0.1:{port}"
            finally:
                process.terminate()


def _config(server: str) -> str:
    # The temp paths that nginx is built with are writable only by root.
    temp_paths = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    return f"""
        daemon off;
        pid nginx.pid;
        error_log stderr;
        worker_processes 1;
        worker_rlimit_nofile 8192;
        events {{ worker_connections 4096; }}
        http {{
            {temp_paths}
            types {{ text/html html; text/plain txt; text/css css; text/xml xml; image/svg+xml svg; }}
            default_type application/octet-stream;
            access_log off;
            log_not_found off;
            sendfile on;
            tcp_nopush on;
            keepalive_requests 10000000;
            server {{ {server} }}
        }}
    """


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _wait_until_listening(process: subprocess.Popen[bytes], pid_file: Path, log: Path) -> None:
    # nginx writes its pid once it listens. A trial connection could reach whoever else took the port.
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not pid_file.exists():
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError(f"nginx did not start:\n{log.read_text(errors='replace')}")
        time.sleep(0.01)
