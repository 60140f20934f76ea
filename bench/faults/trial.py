"""One crawl from start to audit, with faults on the way."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from bench.errors import BenchError
from bench.faults.audit import audit
from bench.faults.crawl import Crawl, Settings
from bench.faults.disk import SmallDisk
from bench.faults.injuries import FAULTS
from bench.faults.site import ChangingSite
from tests.commands import Project
from tests.mongod import Mongod


@dataclass
class Result:
    # Only the faults that struck while the crawl had pages left to fetch.
    struck: Counter[str] = field(default_factory=Counter)
    records: int = 0
    # Pages that one URL leads to, yet were served more than once.
    replayed: int = 0
    peak_mb: dict[str, float] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def run_trial(sink: str, faults: Sequence[str], seed: int, settings: Settings, mongod: Mongod | None = None) -> Result:
    result = Result()
    with (
        tempfile.TemporaryDirectory(prefix="pdtbf-faults-") as folder,
        SmallDisk(Path(folder) / "state") as disk,
        ChangingSite(settings.pages, seed, settings.padding) as site,
        Project(Path(folder)) as project,
    ):
        crawl = Crawl(project, site, disk, sink, mongod, settings, result.peak_mb)
        crawl.configure()
        crawl.start()
        try:
            _injure(crawl, faults, Random(seed), result.struck)
            crawl.await_end()
        except BenchError as error:
            result.problems.append(f"broke: {error}")
            return result
        finally:
            crawl.run.end()
        records = project.records()
        result.records = len(records)
        result.replayed = sum(len(each) > 1 for path, each in site.served.items() if path not in site.reached_twice)
        result.problems += audit(site, records, project.status(), in_mongodb=mongod is not None)
    return result


def _injure(crawl: Crawl, faults: Sequence[str], random: Random, struck: Counter[str]) -> None:
    site = crawl.site
    for position, name in enumerate(faults):
        # Pages that were never served before show that the crawl has got over the last fault.
        left = site.unserved - random.randint(1, max(1, site.unserved // (len(faults) - position + 1)))
        if not crawl.wait_for("more pages", lambda left=left: site.unserved <= left) or not site.unserved:
            return
        # A generator of its own, so that what one fault draws does not shift the next.
        if FAULTS[name](crawl, Random(random.random())):
            struck[name] += 1
