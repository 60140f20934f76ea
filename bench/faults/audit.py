"""Compares a finished crawl's records and figures with what the site served."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from bench.faults.site import ChangingSite

Json = dict[str, Any]


def audit(site: ChangingSite, records: list[Json], status: Json, *, in_mongodb: bool) -> list[str]:
    """Returns what is wrong, each line starting with its kind."""
    plain = [record for record in records if record["_task"] == "pages"]
    keyed = [record for record in records if record["_task"] == "keyed"]
    return [
        *(f"lost: {path} was never fetched" for path in site.pages + site.keyed_pages if path not in site.served),
        *_check_pages(site, plain),
        *_check_keyed(site, keyed),
        *_check_status(site, plain, keyed, status, in_mongodb),
    ]


def _path(record: Json) -> str:
    return urlsplit(record["_url"]).path


def _check_pages(site: ChangingSite, records: list[Json]) -> Iterator[str]:
    by_path: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for record in records:
        by_path[_path(record)].append((record["version"], record["name"]))
    for path in sorted(by_path.keys() | site.served.keys() - set(site.keyed_pages)):
        stored = sorted(by_path[path])
        versions = [[(version, name) for name in names] for version, names in enumerate(site.served.get(path, []))]
        if stored in versions:
            continue
        if len({name for _, name in stored}) < len(stored):
            kind = "doubled"
        else:
            kind = "lost" if any(set(stored) < set(version) for version in versions) else "mixed"
        yield f"{kind}: {path} has {stored}; its versions had {[len(each) for each in versions]} records"


def _check_keyed(site: ChangingSite, records: list[Json]) -> Iterator[str]:
    stored = Counter(record["name"] for record in records)
    yield from (f"doubled: the key {name} has {count} records" for name, count in stored.items() if count > 1)
    served = {
        (path, version, name)
        for path in site.keyed_pages
        for version, names in enumerate(site.served.get(path, []))
        for name in names
    }
    for record in records:
        if (_path(record), record["version"], record["name"]) not in served:
            yield f"mixed: {record} was never served"
    for path in site.keyed_pages:
        if path in site.served and not any(all(name in stored for name in names) for names in site.served[path]):
            yield f"lost: no version of {path} has all its keys stored"


def _check_status(
    site: ChangingSite, plain: list[Json], keyed: list[Json], status: Json, in_mongodb: bool
) -> Iterator[str]:
    pages = {"done": len(site.pages) + len(site.keyed_pages), "failed": 0, "queued": 0, "skipped": 0}
    if (status["state"], status["pages"]) != ("finished", pages):
        yield f"miscounted: {status['state']} with {status['pages']}, not {pages}; failed: {status['failed']}"
    bounds = {"pages": (len(plain), len(plain)), "keyed": (len(keyed), len(keyed))}
    if in_mongodb:
        # Status counts the fetch that finished a page. MongoDB may also hold the keys of a fetch that was cut
        # short, and keeps the later fetch of a page that two URLs lead to.
        sure = sum(_path(record) not in site.reached_twice for record in plain)
        sizes = [[len(names) for names in site.served.get(path, [[]])] for path in site.reached_twice]
        bounds["pages"] = (sure + sum(map(min, sizes)), sure + sum(map(max, sizes)))
        in_every_version = [set.intersection(*map(set, site.served.get(path, [[]]))) for path in site.keyed_pages]
        bounds["keyed"] = (len(set().union(*in_every_version)), len(keyed))
    for task, (least, most) in bounds.items():
        if not least <= (counted := status["records_by_task"].get(task, 0)) <= most:
            yield f"miscounted: status has {counted} records for the task {task}, not {least} to {most}"
