"""Holds a finished pass's records and figures to docs/guarantees.md, running-again.md and changes.md."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from bench.faults.crawl import Setup
from bench.faults.new_rules import names_given
from bench.faults.site import ChangingSite, is_keyed, own_key

Json = dict[str, Any]
# A record's version, its name, and the rules that made it.
Content = tuple[int, str, str]


@dataclass
class Audit:
    site: ChangingSite
    setup: Setup
    records: Sequence[Json]
    # The records as this pass found them.
    before: Sequence[Json] = ()
    has_late_writer: bool = False

    def __post_init__(self) -> None:
        self._in_mongodb = self.setup.sink != "sqlite"
        self._is_reparse = self.site.pass_name == "reparse"
        self._stored, self._stored_before = _by_path(self.records), _by_path(self.before)
        self._keyed, self._keyed_before = _by_key(self.records), _by_key(self.before)

    def problems(self, status: Json) -> list[str]:
        """What is wrong, each line starting with its kind."""
        paths = sorted(self.site.pages | self._stored.keys() | self._stored_before.keys())
        return [
            *self._check_requests(),
            *(problem for path in paths if not is_keyed(path) for problem in self._check_page(path)),
            *(problem for path in paths if is_keyed(path) for problem in self._check_keyed_page(path)),
            *self._check_keys(),
            *self._check_status(status),
        ]

    def problems_with_changes(self, rows: Sequence[Json]) -> Iterator[str]:
        """The rows of `pdtbf changes` must lead from the records before the pass to those that the site still gives."""
        by_path = _by_path([row for row in rows if "_url" in row])
        # These have only an id: MongoDB held a later, empty fetch of their page.
        bare = len(rows) - sum(map(len, by_path.values()))
        emptied = [path for path in self.site.served if self._in_mongodb and not self._stored_before[path]]
        fetches = [each for path in emptied for each in self.site.served[path] if each.served_in == "first"]
        if bare > sum(len(each.names) for each in fetches):
            yield f"misreported: {bare} rows have no values"
        for path in sorted(by_path.keys() | self._stored.keys() | self._stored_before.keys()):
            # The report is of the fetch that finished the page, and MongoDB may hold another as well.
            if self._in_mongodb and len(set(passes := self._passes_of(path))) < len(passes):
                continue
            was = self._given(self._stored_before[path])
            now = self._given(self._stored[path]) if path in self.site.pages else set()
            own = [row for row in by_path[path] if not _is_shared(row["name"])]
            old = [_content_before(row) for row in own if row["_change"] != "new"]
            new = [_content(row) for row in own if row["_change"] != "gone"]
            if (sorted(old), sorted(new)) != (sorted(was - now), sorted(now - was)):
                yield f"misreported: {path} went from {was} to {now}, and the rows lead from {old} to {new}"

    def _passes_of(self, path: str) -> list[str]:
        return [version.served_in for version in self.site.served.get(path, ())]

    @staticmethod
    def _given(stored: list[Json]) -> set[Content]:
        """A page's records without shared keys, and without keys that only an older version of it gave."""
        own = [record for record in stored if not _is_shared(record["name"])]
        latest = max((record["version"] for record in own), default=0)
        return {_content(record) for record in own if record["version"] == latest}

    def _check_requests(self) -> Iterator[str]:
        site = self.site
        cached = {path for path in site.served if self._is_cached(path)}
        yield from (f"lost: {path} was never fetched" for path in sorted(site.pages - site.answered - cached))
        yield from (f"overfetched: {path} is not linked" for path in sorted(site.answered - site.pages))
        yield from (f"overfetched: {path} is in the cache" for path in sorted(site.answered & cached))
        for path in sorted(site.asked_whole if site.pass_name == "recrawl" else ()):
            # Before a key is called gone, pages that answered 304 are read once, in case one of them shares it.
            if site.must_be_conditional(path) and not (is_keyed(path) and path in site.confirmed):
                yield f"overfetched: {path} was asked for with no validator"

    def _check_page(self, path: str) -> Iterator[str]:
        stored, before = self._stored[path], self._stored_before[path]
        if path in self.site.renamed:
            yield from [f"stale: {path} redirects, yet has {_contents(stored)}"] if stored else ()
        elif self._is_left_alone(path):
            if stored != before:
                kind = "lost" if len(stored) < len(before) else "mixed"
                yield f"{kind}: {path} should have kept {before}, and has {stored}"
            yield from self._check_validator(path)
        elif not any(self._holds(path, stored, self._expected(path, each)) for each in self._candidates(path)):
            # One way to the page may have answered 304 before the other was fetched.
            if stored == before and path in self.site.confirmed:
                return
            contents, expected = _contents(stored), [self._expected(path, each) for each in self._candidates(path)]
            if len({name for _, name, _ in contents}) < len(contents):
                kind = "doubled"
            elif any(set(contents) < set(each) for each in expected):
                kind = "lost"
            else:
                kind = "stale" if stored == before else "mixed"
            yield f"{kind}: {path} has {contents}, and should have one of {expected}"
        elif self._is_cached(path) and path not in self.site.reached_twice and stored and before:
            yield from _check_age(max(stored, key=_age), max(before, key=_age))

    def _check_validator(self, path: str) -> Iterator[str]:
        """A 304 vouches for the version whose validator was sent, so that must be the one that is stored."""
        if others := self.site.confirmed.get(path, set()) - set(self._versions_before(path)):
            yield f"stale: {path} was found unchanged since the versions {others}, which are not stored"

    def _check_keyed_page(self, path: str) -> Iterator[str]:
        """The keys that no other page has."""
        stored, before = (
            {record["name"]: record for record in each[path] if not _is_shared(record["name"])}
            for each in (self._stored, self._stored_before)
        )
        if self._is_left_alone(path):
            if stored != before:
                yield f"{'lost' if before.keys() - stored else 'mixed'}: {path} should have kept {before}: {stored}"
            yield from self._check_validator(path)
            return
        candidates = self._candidates(path)
        if (own := stored.get(own_key(path))) is None or own["version"] not in candidates:
            yield f"{'stale' if own else 'lost'}: {path} has {own}, and should have a version among {candidates}"
            return
        if self._is_cached(path) and own_key(path) in before:
            yield from _check_age(own, before[own_key(path)])
        expected = {each[1]: each for each in self._expected(path, own["version"]) if not _is_shared(each[1])}
        for name in sorted(expected.keys() | stored.keys() | before.keys()):
            now, then = stored.get(name), before.get(name)
            if name in expected:
                if now is None or _content(now) != expected[name]:
                    yield f"{'mixed' if now else 'lost'}: {path} should have {expected[name]}, and has {now}"
            elif now is None:
                yield from [] if self._is_reparse else [f"lost: a recrawl has removed {then}"]
            elif (self._is_reparse or now != then) and not self._is_from_interrupted_fetch(now, own):
                yield f"{'stale' if now == then else 'mixed'}: {path} does not give {now}"

    def _is_from_interrupted_fetch(self, record: Json, own: Json) -> bool:
        """In MongoDB a key stays if only such a fetch saw it. So does its version of a key that is not updated."""
        path, version = _path(record), record["version"]
        is_other_fetch = version != own["version"] and version in self.site.versions(path, self._fetched_in(path))
        return self._in_mongodb and is_other_fetch and self._was_served(record)

    def _check_keys(self) -> Iterator[str]:
        names = Counter(record["name"] for record in self.records if record["_task"] == "keyed")
        yield from (f"doubled: the key {name} has {count} records" for name, count in names.items() if count > 1)
        # For each shared key, the fetches that must have given it. A page's own key tells which was stored.
        givers = defaultdict(list)
        for path in self.site.served:
            own = self._keyed.get(own_key(path))
            if own and self._was_served(own) and (not self._is_reparse or path in self.site.pages):
                for _, name, _ in self._expected(path, own["version"]):
                    givers[name].append(own)
        for name in sorted(filter(_is_shared, givers.keys() | self._keyed.keys() | self._keyed_before.keys())):
            now, then = self._keyed.get(name), self._keyed_before.get(name)
            is_kept = then is not None and _path(then) not in self.site.pages
            if now is None:
                yield from [f"lost: the key {name} has no record"] if givers[name] or is_kept else ()
            elif not self._was_served(now):
                yield f"mixed: {now} was never served"
            elif self._is_reparse and "rules" not in now and not (is_kept and now == then):
                yield f"stale: its page no longer gives {now}"
            elif any(_age(own) > _age(now) for own in givers[name]):
                yield f"stale: a later fetch than {now} has that key: {max(givers[name], key=_age)}"

    def _check_status(self, status: Json) -> Iterator[str]:
        pages = {"done": len(self.site.pages), "failed": len(self.site.gone), "queued": 0, "skipped": 0}
        if (status["state"], status["pages"]) != ("finished", pages) or status["failed"].keys() - {"http_404"}:
            yield f"miscounted: {status['state']} with {status['pages']}, not {pages}; failed: {status['failed']}"
        yield from (f"gap: the site is healthy, yet status has {gap}" for gap in status.get("gaps", ()))
        for task in ("pages", "keyed"):
            bounds = [self._countable(path) for path in self.site.served if is_keyed(path) == (task == "keyed")]
            least, most = sum(map(min, bounds)), sum(map(max, bounds))
            if not least <= (counted := status["records_by_task"].get(task, 0)) <= most:
                yield f"miscounted: status has {counted} records for the task {task}, not {least} to {most}"

    def _countable(self, path: str) -> list[int]:
        """Status counts the fetch that finished a page, which is not always all that MongoDB holds of it."""
        stored, versions = self._stored[path], self.site.served[path]
        if not self._in_mongodb or len({each.served_in for each in versions}) == len(versions):
            return [len(stored)]
        if is_keyed(path):
            in_every_version = set.intersection(*(set(each.names) for each in versions))
            return [len(stored), sum(record["name"] in in_every_version for record in stored)]
        if path in self.site.reached_twice:
            names = [each.names for each in versions]
            return [*map(len, names), *(len(names_given(path, each)) for each in names if self._is_reparse)]
        if self._may_have_surplus(path):
            return [len(stored), *Counter(record["version"] for record in stored).values(), 0]
        return [len(stored)]

    def _is_cached(self, path: str) -> bool:
        return self._is_reparse and bool(self.site.versions(path, "first"))

    def _fetched_in(self, path: str) -> str:
        return "first" if self._is_cached(path) else self.site.pass_name

    def _is_left_alone(self, path: str) -> bool:
        """It failed, is no longer linked, or answered 304."""
        return path not in self.site.pages or (path in self.site.confirmed and not self._candidates(path))

    def _candidates(self, path: str) -> list[int]:
        """The versions that this pass may have stored. The cache holds the fetch that the records came from."""
        if self._is_cached(path) and path not in self.site.reached_twice:
            return self._versions_before(path)
        return self.site.versions(path, self._fetched_in(path))

    def _versions_before(self, path: str) -> list[int]:
        if is_keyed(path):
            return [own["version"]] if (own := self._keyed_before.get(own_key(path))) else []
        return [
            version
            for version in self.site.versions(path, "first")
            if self._holds(path, self._stored_before[path], self._expected(path, version, "old"))
        ]

    def _expected(self, path: str, version: int, rules: str | None = None) -> list[Content]:
        rules, names = rules or ("new" if self._is_reparse else "old"), self.site.served[path][version].names
        return sorted((version, name, rules) for name in (names_given(path, names) if rules == "new" else names))

    def _was_served(self, record: Json) -> bool:
        path, (version, _, rules) = _path(record), _content(record)
        return version < len(self.site.served.get(path, ())) and _content(record) in self._expected(
            path, version, rules
        )

    def _holds(self, path: str, stored: list[Json], expected: list[Content]) -> bool:
        if self._may_have_surplus(path):
            # Past the end of the page's records, and from another fetch of it.
            stored = [
                record
                for record in stored
                if int(record["_id"].partition("-")[2]) < len(expected)
                or not self._was_served(record)
                or not (self._is_refetched(record) and all(record["version"] != each[0] for each in expected))
            ]
        return _contents(stored) == expected

    def _is_refetched(self, record: Json) -> bool:
        path = _path(record)
        return len(self.site.versions(path, self.site.served[path][record["version"]].served_in)) > 1

    def _may_have_surplus(self, path: str) -> bool:
        """Two writers of one page are not promised to be ordered."""
        return self.has_late_writer or (self.setup.workers_write and path in self.site.reached_twice)


def _check_age(record: Json, before: Json) -> Iterator[str]:
    if record["version"] == before["version"] and _age(record) != _age(before):
        yield f"mixed: {record} has not kept the time of its fetch, {_age(before)}"


def _path(record: Json) -> str:
    return urlsplit(record["_url"]).path


def _age(record: Json) -> str:
    return record["_fetched_at"]


def _is_shared(name: str) -> bool:
    return name.startswith("shared-")


def _content(record: Json) -> Content:
    return record["version"], record["name"], record.get("rules", "old")


def _content_before(row: Json) -> Content:
    return _content({name: value for name, value in (row | row.get("_before", {})).items() if value is not None})


def _contents(records: list[Json]) -> list[Content]:
    return sorted(map(_content, records))


def _by_path(records: Sequence[Json]) -> dict[str, list[Json]]:
    by_path = defaultdict(list)
    for record in sorted(records, key=lambda record: record["_id"]):
        by_path[_path(record)].append(record)
    return by_path


def _by_key(records: Sequence[Json]) -> dict[str, Json]:
    return {record["name"]: record for record in records if record["_task"] == "keyed"}
