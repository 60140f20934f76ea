"""One crawl from start to audit, with faults on the way, and then perhaps a second pass in the same manner."""

import json
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bench.errors import BenchError
from bench.faults.audit import Audit, Json
from bench.faults.crawl import Crawl, Settings, Setup
from bench.faults.disk import SmallDisk
from bench.faults.injuries import AT_THE_END, AT_THE_START, FAULTS
from bench.faults.site import ChangingSite
from tests.commands import Project
from tests.mongod import Mongod


@dataclass
class Result:
    """Of one pass."""

    setup: Setup
    pass_name: str
    faults: Sequence[str]
    # Only the faults that struck while the pass had work left.
    struck: Counter[str] = field(default_factory=Counter)
    records: int = 0
    # Pages that one URL leads to, yet were served or parsed more than once.
    replayed: int = 0
    peak_mb: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def run_trial(
    setup: Setup, faults: Mapping[str, Sequence[str]], seed: int, settings: Settings, mongod: Mongod | None = None
) -> list[Result]:
    """`faults` is by pass: the first, one later pass, or both. A pass with problems is the last."""
    results: list[Result] = []
    random, before = Random(seed), []
    with (
        tempfile.TemporaryDirectory(prefix="pdtbf-faults-") as folder,
        SmallDisk(Path(folder) / "state") as disk,
        ChangingSite(settings.pages, seed, settings.padding) as site,
        Project(Path(folder)) as project,
    ):
        crawl = Crawl(project, site, disk, setup, mongod, settings)
        passes = {"first": (), **faults}
        for name, own in passes.items():
            results.append(result := Result(setup, name, own, peak_mb=crawl.peak_mb))
            site.begin(name)
            try:
                # Only the last pass is sabotaged, so that it is that pass's audit which has to notice.
                sabotage = settings.sabotage if len(results) == len(passes) else None
                with crawl.running(keeps_pages="reparse" in faults, sabotage=sabotage):
                    _injure(crawl, own, random, result.struck)
                    crawl.await_end()
                    crawl.await_workers()
            except BenchError as error:
                result.problems.append(f"broke: {error}")
            else:
                before = _audit(crawl, before, result)
            if result.problems:
                break
    return results


def _injure(crawl: Crawl, faults: Sequence[str], random: Random, struck: Counter[str]) -> None:
    for position, name in enumerate(faults):
        if name not in AT_THE_START | AT_THE_END:
            # Pages that this pass has not had before show that the crawl has got over the last fault.
            left = crawl.pages_left - random.randint(1, max(1, crawl.pages_left // (len(faults) - position + 1)))
            if left <= 0 or not crawl.wait_for("more pages", lambda left=left: crawl.pages_left <= left):
                continue
            if not crawl.pages_left:
                continue
        # A generator of its own, so that what one fault draws does not shift the next.
        if FAULTS[name](crawl, Random(random.random())):
            struck[name] += 1


def _audit(crawl: Crawl, before: list[Json], result: Result) -> list[Json]:
    site, records = crawl.site, crawl.project.records()
    audit = Audit(site, crawl.setup, records, before, crawl.has_late_writer)
    result.problems += audit.problems(crawl.project.status())
    if site.pass_name != "first":
        changes = [json.loads(line) for line in crawl.project.output("changes").splitlines()]
        result.problems += audit.problems_with_changes(changes)
    result.records = len(records)
    times = Counter(crawl.parsed_again) or {path: len(site.versions(path, site.pass_name)) for path in site.pages}
    result.replayed = sum(count > 1 for path, count in times.items() if path not in site.reached_twice)
    return records
