"""What a page costs pdtbf with no crawl around it: fetching alone, and parsing alone."""

from contextlib import closing
from itertools import islice
from pathlib import Path
from time import process_time

import msgspec

from bench.contenders.pdtbf import task
from bench.errors import BenchError
from bench.job import Job, Record
from pdtbf.config.schema import Config, Fetch
from pdtbf.fetch import open_engine, preload
from pdtbf.fetch.exchange import Call, Reply
from pdtbf.fetch.guard import AddressGuard
from pdtbf.parse import Document, Rules
from pdtbf.reactor import Reactor
from pdtbf.tuning import tune_process


def cpu_per_page(job: Job) -> dict[str, float]:
    """In microseconds."""
    tune_process()
    parts = {"fetching alone": _fetch(job, None)}
    # A second pass, because keeping every body costs page faults that a crawl does not pay.
    bodies: dict[str, bytes] = {}
    _fetch(job, bodies)
    parts["parsing alone, fast path"] = _parse(job, bodies, fast=True)
    parts["parsing alone, tree path"] = _parse(job, bodies, fast=False)
    return {name: cpu_s / len(job.truth) * 1e6 for name, cpu_s in parts.items()}


def _fetch(job: Job, bodies: dict[str, bytes] | None) -> float:
    settings = Fetch()
    preload(settings)
    waiting = iter(job.truth)
    statuses: list[int] = []
    with closing(Reactor()) as reactor, closing(open_engine(settings, AddressGuard(True, []), reactor)) as engine:

        def start(url: str) -> None:
            def on_reply(reply: Reply) -> None:
                statuses.append(0 if reply.fault else reply.status)
                if bodies is not None:
                    bodies[url] = reply.body
                if following := next(waiting, None):
                    start(following)

            engine.start(Call(url, on_reply))

        started = process_time()
        for url in list(islice(waiting, job.per_host)):
            start(url)
        while len(statuses) < len(job.truth):
            reactor.run_once(1)
        cpu_s = process_time() - started
    if failed := len(statuses) - statuses.count(200):
        raise BenchError(f"{failed:,} fetches failed; run workload a to see why")
    return cpu_s


def _parse(job: Job, bodies: dict[str, bytes], *, fast: bool) -> float:
    rules = Rules(msgspec.convert({"tasks": [task(job)]}, Config), Path(), fast=fast)
    records: list[Record] = []
    started = process_time()
    for url, body in bodies.items():
        for record in rules.extract("pages", Document(url, body, "text/html; charset=utf-8")).records:
            records.append(record | {"_url": url})
    cpu_s = process_time() - started
    job.check("Rules.extract", records)
    if (rules.fast_pages if fast else rules.tree_pages) != len(bodies):
        raise BenchError(f"some pages left the {'fast' if fast else 'tree'} path; docs/fast-path.md says when they do")
    return cpu_s
