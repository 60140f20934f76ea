"""One file of a gigabyte: `python -m bench.large_file` prints the peak memory of the crawl that downloads it."""

import argparse
import hashlib
import json
import random
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from bench import nginx
from bench.errors import BenchError
from bench.measure import measure
from bench.program import run_program

TARGET_MB = 200
_HOST = "127.0.0.1"
_PDTBF = (sys.executable, "-m", "pdtbf")


def _write_site(root: Path, megabytes: int) -> str:
    """Returns the file's digest."""
    (root / "index.html").write_text("<a href=/large.bin>Download</a>")
    digest, noise = hashlib.sha256(), random.Random(1)
    with (root / "large.bin").open("wb") as file:
        for _ in range(megabytes):
            file.write(part := noise.randbytes(2**20))
            digest.update(part)
    return digest.hexdigest()


def _download(url: str, engine: str, worker: str, folder: Path, digest: str) -> tuple[float, float]:
    """Seconds, and the peak in MB of all the crawl's processes together."""
    port = nginx.free_port(_HOST, [0])
    rule = {"type": "css", "content": {"file": {"select": "a", "as": "file"}}}
    config = {"master_port": port, "fetch": {"engine": engine, "retries": 0}}
    config["tasks"] = [{"task_id": "files", "start_urls": [url], "parse": [rule]}]
    (folder / "config.yaml").write_text(json.dumps(config))
    both = f'"$@" master & "$@" worker --master {_HOST}:{port} --procs 1 && wait $!'
    cost = measure(
        [*_PDTBF, "run", "--procs", "2"] if worker == "forked" else ["sh", "-c", both, "sh", *_PDTBF], folder
    )
    record = json.loads(subprocess.check_output([*_PDTBF, "export", "-o", "-"], cwd=folder))
    with (folder / "files" / record["file"]).open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != digest:
            raise BenchError("the downloaded file differs from the one that was served")
    if cost.peak_pss_bytes is None:
        raise BenchError("memory is read from /proc; run this on Linux")
    return cost.wall_s, cost.peak_pss_bytes / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.large_file", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024)
    megabytes, port, highest = parser.parse_args().megabytes, nginx.free_port(_HOST, [0]), 0.0
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        digest = _write_site(Path(root), megabytes)
        with nginx.run([f'root "{root}"; listen {_HOST}:{port};']):
            for engine, worker in product(("curl", "httpx"), ("forked", "remote")):
                with tempfile.TemporaryDirectory() as folder:
                    seconds, peak_mb = _download(
                        f"http://{_HOST}:{port}/index.html", engine, worker, Path(folder), digest
                    )
                print(f"{megabytes:,} MB  {engine:<6} {worker} worker {seconds:6.1f} s {peak_mb:6.0f} MB", flush=True)
                highest = max(highest, peak_mb)
    if highest >= TARGET_MB:
        raise BenchError(f"the peak of {highest:.0f} MB is over the target of {TARGET_MB}")


if __name__ == "__main__":
    run_program(main)
