"""python -m bench.faults --faults 200 --seed 1"""

import argparse
import contextlib
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from bench.faults.crawl import SINKS, Settings
from bench.faults.injuries import FAULTS, faults_for
from bench.faults.trial import Result, run_trial
from tests.mongod import Mongod, find_mongod

_FAULTS_PER_CRAWL = 10
_PROBLEMS_SHOWN = 5


def main() -> int:
    arguments = _read_arguments()
    settings = Settings(
        pages=arguments.pages,
        padding=arguments.padding,
        outage_s=arguments.outage_s,
        overrides=arguments.set,
        sabotage=arguments.sabotage,
    )
    sinks, began = arguments.sink, time.monotonic()
    # Side by side, since a fault is mostly waiting. Each has a MongoDB of its own to take down.
    with ThreadPoolExecutor(len(sinks)) as pool:
        shares = [len(range(position, arguments.faults, len(sinks))) for position in range(len(sinks))]
        jobs = [
            pool.submit(_try_sink, sink, share, arguments.only, arguments.seed, settings)
            for sink, share in zip(sinks, shares, strict=True)
        ]
        results = {sink: job.result() for sink, job in zip(sinks, jobs, strict=True)}
    _report(results, time.monotonic() - began)
    return int(any(result.problems for each in results.values() for result in each))


def _read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.faults", description="Injects faults into real crawls.")
    add, defaults = parser.add_argument, Settings()
    add("--faults", type=int, default=200, help="how many must strike, over all sinks")
    add("--seed", type=int, default=1)
    add("--sink", action="append", choices=SINKS, help="only this sink; may be repeated")
    add("--only", action="append", choices=FAULTS, help="only this fault; may be repeated")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to `pdtbf run`")
    add("--pages", type=int, default=defaults.pages, help="the size of the site")
    add("--padding", type=int, default=defaults.padding, help="bytes added to each record")
    add("--outage-s", type=float, default=defaults.outage_s, help="the least time that MongoDB stays down")
    add("--sabotage", action="store_true", help="acknowledge before storing; the harness must then fail")
    arguments = parser.parse_args()
    arguments.sink = list(dict.fromkeys(arguments.sink or SINKS))
    arguments.only = arguments.only or list(FAULTS)
    arguments.sink = [sink for sink in arguments.sink if set(faults_for(sink)) & set(arguments.only)]
    if not arguments.sink:
        parser.error("those faults need a MongoDB sink")
    if arguments.faults < 1 or arguments.pages < 100:
        parser.error("it takes at least 1 fault and 100 pages")
    if arguments.sink != ["sqlite"]:
        try:
            find_mongod()
        except (pytest.skip.Exception, pytest.fail.Exception) as error:
            parser.error(f"{error}; or use --sink sqlite")
    return arguments


def _try_sink(sink: str, wanted: int, only: list[str], seed: int, settings: Settings) -> list[Result]:
    random = Random(f"{seed} {sink}")
    names = [name for name in faults_for(sink) if name in only]
    results: list[Result] = []
    with contextlib.nullcontext() if sink == "sqlite" else Mongod() as mongod:
        while wanted > 0:
            faults = random.choices(names, k=min(wanted, _FAULTS_PER_CRAWL))
            result = run_trial(sink, faults, random.getrandbits(32), settings, mongod)
            results.append(result)
            wanted -= result.struck.total()
            lines = [f"{sink}: {result.struck.total()} faults, {len(result.problems)} problems"]
            if result.problems:
                lines += [f"after {', '.join(faults)}", *result.problems[:_PROBLEMS_SHOWN]]
            print("\n  ".join(lines), file=sys.stderr)
            # Every further crawl would most likely break in the same way, and never reach the count.
            if result.problems and not result.struck:
                break
    return results


def _report(results: dict[str, list[Result]], elapsed_s: float) -> None:
    struck: Counter[str] = Counter()
    for sink, each in results.items():
        faults = sum((result.struck for result in each), Counter())
        struck += faults
        problems = Counter(problem.partition(":")[0] for result in each for problem in result.problems)
        print(
            f"{sink}: {faults.total()} faults in {len(each)} crawls, {sum(r.records for r in each):,} records, "
            f"{sum(r.replayed for r in each):,} pages fetched again; problems: {_listed(problems) or 'none'}"
        )
        if any(result.peak_mb for result in each):
            master, worker = (max(result.peak_mb.get(role, 0) for result in each) for role in ("master", "worker"))
            print(f"  peak memory with MongoDB down: master {master:.0f} MB, a worker {worker:.0f} MB")
    print(f"{struck.total()} faults in {elapsed_s:.0f} s: {_listed(struck)}")


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


if __name__ == "__main__":
    sys.exit(main())
