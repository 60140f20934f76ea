"""Times each crawler's whole command on the same job, checks its records, and prints the medians."""

import argparse
import os
import platform
import sys
import tempfile
from pathlib import Path

from bench import report, site
from bench.contenders import CONTENDERS
from bench.errors import BenchError
from bench.job import Job
from bench.measure import Cost, measure
from bench.workloads import WORKLOADS


def main() -> None:
    options = _options()
    names = list(dict.fromkeys(options.only or CONTENDERS))
    setups = [CONTENDERS[name].install() for name in names]
    for workload, start in WORKLOADS.items():
        costs: dict[str, list[Cost]] = {name: [] for name in names}
        with start(options.pages) as job:
            # Contenders take turns, so that a slow spell of the machine does not fall on one alone.
            for run in range(1, options.runs + 1):
                for name in names:
                    print(
                        f"{workload}, run {run} of {options.runs}: {name} ",
                        end="",
                        file=sys.stderr,
                        flush=True,
                    )
                    costs[name].append(_checked_run(name, job))
                    print(f"took {costs[name][-1].wall_s:.2f} s", file=sys.stderr)
        print(f"\n{workload}: {job.description}; {job.per_host} requests in flight\n")
        print(report.table(costs, len(job.truth)))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    print(f"\nRuns of each: {options.runs} (medians shown). Cores, shared with the server: {cores}.")
    print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}.\n")
    print("\n".join(f"- {setup}" for setup in setups))


def _checked_run(name: str, job: Job) -> Cost:
    contender = CONTENDERS[name]
    with tempfile.TemporaryDirectory(prefix=f"pdtbf-bench-{name}-") as temp:
        folder = Path(temp)
        cost = measure(contender.command(job, folder), folder)
        job.check(name, contender.records(folder))
    return cost


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--pages", type=int, default=20_000, help="size of the site (default: %(default)s)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each crawler (default: %(default)s)")
    parser.add_argument("--only", nargs="+", action="extend", choices=CONTENDERS, help="crawlers to run")
    options = parser.parse_args()
    if options.pages < site.MIN_PAGES:
        parser.error(f"--pages is {options.pages}; it must be at least {site.MIN_PAGES}, the links on a page")
    if options.runs < 1:
        parser.error(f"--runs is {options.runs}; it must be at least 1")
    return options


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"\nbench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
