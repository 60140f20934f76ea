"""Real crawls of one site at three sizes: their speed, their workers' memory, and the cost of the filter's capacity."""

import argparse
import os
import sys
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from statistics import median

from bench import markdown, vitals
from bench.contenders.pdtbf import Pdtbf
from bench.errors import BenchError
from bench.job import Job
from bench.measure import measure
from bench.program import run_program
from bench.scale import mall
from pdtbf.config.schema import Dedup

_PDTBF = Pdtbf()
_SMALL = 1000
_TINY_CAPACITY = 2000
_MOMENTS = (0.1, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Run:
    wall_s: float
    cpu_s: float
    # From the first page fetched to the last. Without start-up, which would flatter the longer crawl.
    crawling_s: float
    peak_pss_bytes: int
    # The largest worker's own memory, at even intervals.
    worker_bytes: list[int]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scale", description=__doc__)
    parser.add_argument("--medium", type=int, default=20_000, help="pages (default: %(default)s)")
    parser.add_argument("--large", type=int, default=200_000, help="pages (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=1, help="of the large crawl; the others run more often")
    options = parser.parse_args()
    medium, large = options.medium, options.large
    if not _SMALL < medium < large or medium % mall.SHOP_PAGES or large % mall.SHOP_PAGES or options.runs < 1:
        parser.error(f"sizes must be rising multiples of {mall.SHOP_PAGES} above {_SMALL}, and --runs at least 1")
    vitals.require_proc()
    _PDTBF.install()
    by_capacity: dict[int, list[_Run]] = {Dedup().capacity: [], _TINY_CAPACITY: []}
    by_size: dict[int, list[_Run]] = {medium: [], large: []}
    with mall.templates() as root:
        with mall.serve(root, _SMALL) as job:
            for capacity in list(by_capacity) * 5:
                by_capacity[capacity].append(_run(job, 0.05, "--set", f"dedup.capacity={capacity}"))
        # The medium crawl runs on both sides of the large one, so that a drift of the machine cancels out.
        for pages in [medium, *[large, medium] * options.runs]:
            with mall.serve(root, pages) as job:
                by_size[pages].append(_run(job, 0.25))
    print("\n\n".join([_speeds(by_size, medium), _worker_memory(by_size), _capacities(by_capacity)]))


def _run(job: Job, sample_s: float, *arguments: str) -> _Run:
    print(f"Crawling {len(job.truth):,} pages {' '.join(arguments)}", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="pdtbf-bench-scale-") as temp:
        folder, sampler = Path(temp), _Sampler(sample_s)
        sampler.start()
        try:
            cost = measure([*_PDTBF.command(job, folder), *arguments], folder)
        finally:
            sampler.finished.set()
            sampler.join()
        records = _PDTBF.records(folder)
    job.check("pdtbf", records)
    if not sampler.worker_bytes:
        raise BenchError("the crawl ended before its workers' memory could be read; use more pages")
    times = sorted(str(record["_fetched_at"]) for record in records)
    return _Run(
        wall_s=cost.wall_s,
        cpu_s=cost.cpu_s,
        crawling_s=(datetime.fromisoformat(times[-1]) - datetime.fromisoformat(times[0])).total_seconds(),
        peak_pss_bytes=sampler.peak_pss_bytes,
        worker_bytes=sampler.worker_bytes,
    )


class _Sampler(threading.Thread):
    """Watches the next command that this process starts."""

    def __init__(self, every_s: float) -> None:
        super().__init__()
        self._every_s = every_s
        self._others = set(vitals.children(os.getpid()))
        self.finished = threading.Event()
        self.peak_pss_bytes = 0
        self.worker_bytes: list[int] = []

    def run(self) -> None:
        while not self.finished.wait(self._every_s):
            for supervisor in set(vitals.children(os.getpid())) - self._others:
                sizes = [vitals.memory(pid, "smaps_rollup") for pid in (supervisor, *vitals.children(supervisor))]
                self.peak_pss_bytes = max(self.peak_pss_bytes, sum(each.get("Pss", 0) for each in sizes))
                if workers := [each["Anonymous"] for each in sizes[2:] if each]:
                    self.worker_bytes.append(max(workers))


def _speeds(by_size: dict[int, list[_Run]], medium: int) -> str:
    speeds = {pages: median(pages / run.crawling_s for run in runs) for pages, runs in by_size.items()}
    rows = [["Pages", "Pages/s while crawling", "Ratio", "Pages/s with start-up", "CPU µs a page", "Peak PSS, MB"]]
    for pages, runs in by_size.items():
        rows.append(
            [
                f"{pages:,}",
                f"{speeds[pages]:,.0f}",
                f"{speeds[pages] / speeds[medium]:.0%}",
                f"{median(pages / run.wall_s for run in runs):,.0f}",
                f"{median(run.cpu_s for run in runs) / pages * 1e6:,.0f}",
                _megabytes([run.peak_pss_bytes for run in runs]),
            ]
        )
    return markdown.table(rows)


def _worker_memory(by_size: dict[int, list[_Run]]) -> str:
    rows = [["Largest worker, MB, at", *(f"{moment:.0%}" for moment in _MOMENTS)]]
    for pages, runs in by_size.items():
        at = [[run.worker_bytes[int(moment * len(run.worker_bytes))] for run in runs] for moment in _MOMENTS]
        rows.append([f"{pages:,} pages", *map(_megabytes, at)])
    return markdown.table(rows)


def _capacities(by_capacity: dict[int, list[_Run]]) -> str:
    rows = [[f"`dedup.capacity`, for {_SMALL:,} pages", "Seconds", "CPU seconds", "Peak PSS, MB"]]
    for capacity, runs in by_capacity.items():
        wall_s, cpu_s = median(run.wall_s for run in runs), median(run.cpu_s for run in runs)
        peak = _megabytes([run.peak_pss_bytes for run in runs])
        rows.append([f"{capacity:,}", f"{wall_s:.2f}", f"{cpu_s:.2f}", peak])
    return markdown.table(rows)


def _megabytes(sizes: Sequence[int]) -> str:
    return f"{median(sizes) / 1e6:,.0f}"


if __name__ == "__main__":
    run_program(main)
