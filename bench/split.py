"""How pdtbf's CPU time divides between the master and the workers.

Run as a program, this is `pdtbf` with the kernel's account of each child noted as it is reaped. Sampling /proc
would miss each child's last moments.
"""

import os
import runpy
import sys
import tempfile
from pathlib import Path

from bench.contenders.pdtbf import PDTBF, Pdtbf
from bench.errors import BenchError
from bench.job import Job
from bench.measure import measure

_WORKERS = 2
_ACCOUNTS = "children.txt"


def cpu_per_page(job: Job) -> dict[str, float]:
    """In microseconds."""
    contender = Pdtbf(procs=_WORKERS)
    contender.install()
    with tempfile.TemporaryDirectory(prefix="pdtbf-bench-") as temp:
        folder = Path(temp)
        arguments = contender.command(job, folder)[len(PDTBF) :]
        root = Path(__file__).parents[1]
        cost = measure(["env", f"PYTHONPATH={root}", sys.executable, "-m", "bench.split", *arguments], folder)
        job.check("pdtbf", contender.records(folder))
        accounts = sorted(tuple(map(float, line.split())) for line in (folder / _ACCOUNTS).read_text().splitlines())
    if len(accounts) != 1 + _WORKERS:
        raise BenchError(f"pdtbf had {len(accounts)} children, not a master and {_WORKERS} workers; run it again")
    # The supervisor forks the master first.
    master, *workers = (cpu_s for _, cpu_s in accounts)
    parts = {"master": master, "workers": sum(workers), "supervisor": cost.cpu_s - master - sum(workers)}
    return {name: cpu_s / len(job.truth) * 1e6 for name, cpu_s in parts.items()}


def _run_with_accounts() -> None:
    forked: list[int] = []
    real_fork = os.fork

    def fork() -> int:
        forked.append(real_fork())
        return forked[-1]

    def waitpid(pid: int, options: int) -> tuple[int, int]:
        reaped, status, usage = os.wait4(pid, options)
        if reaped and reaped in forked:
            with open(_ACCOUNTS, "a") as file:
                print(forked.index(reaped), usage.ru_utime + usage.ru_stime, file=file)
        return reaped, status

    os.fork, os.waitpid = fork, waitpid
    runpy.run_module("pdtbf", run_name="__main__")


if __name__ == "__main__":
    _run_with_accounts()
