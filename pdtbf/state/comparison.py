"""The end of a later pass: the arrivals are compared with the baseline, which gives the report and the rulings.

It changes no version, so it can be begun again after a kill, or when a finished pass goes on. It holds one page's or
one key's versions in memory at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import NamedTuple

import msgspec
from xxhash import xxh3_128_digest

from pdtbf.state.absence import Absence, Fate
from pdtbf.state.crawl_db import CrawlDb, Row
from pdtbf.state.meta import Report
from pdtbf.state.url_status import DONE
from pdtbf.state.versions import FORGET_VALIDATORS, Ruling
from pdtbf.store.likeness import (
    DISTINCT_SHARE,
    Fields,
    at_the_ends,
    change_row,
    labels,
    old_values,
    own_fields,
    own_text,
    pair_up,
    spelling,
)
from pdtbf.store.records import positional_id

_SAMPLED_RECORDS = 10_000
_ROWS_PER_STEP = 2000
_VERSIONS = """
SELECT seq, task, page, key, versions.pass, is_doubted, data, coalesce(readings.pass <= versions.pass, 1)
FROM versions LEFT JOIN readings USING (page) WHERE {}
"""
_SCRATCH = (
    "DROP TABLE IF EXISTS temp.strays",
    "DROP TABLE IF EXISTS temp.marks",
    # Versions with no key and no partner on their own page. An arrival has no standing.
    "CREATE TEMP TABLE strays (seq INTEGER PRIMARY KEY, standing INTEGER, may_move INTEGER)",
    # What two strays may be paired by, round by round.
    "CREATE TEMP TABLE marks (round INTEGER, mark BLOB, task TEXT, seq INTEGER)",
)
_SAME_VALUES, _SAME_LABEL, _SAME_PLACE = range(3)
_NEVER_READ_WHOLE = "SELECT id FROM urls WHERE task = ? AND fingerprint NOT IN (SELECT page FROM readings)"
_IS_LIVE = f"""
SELECT 1 FROM versions LEFT JOIN rulings USING (seq) WHERE {{}} AND ruling IS NOT {Ruling.DROPPED:d} LIMIT 1
"""


class _Version(NamedTuple):
    seq: int
    task: str
    page: bytes
    key: str | None
    pass_number: int
    is_doubted: bool
    data: bytes | None
    # Its page has not been read again since.
    is_current: bool


class _Standing(Enum):
    """Of a version in the baseline."""

    LOST = auto()
    # Lost, but a fault may be the cause.
    DOUBTED = auto()
    HIDDEN = auto()
    # Its page answered 304.
    THERE = auto()


class Comparison:
    """What it writes goes into the next commit. `steps` yields True where that commit has to come first."""

    def __init__(self, db: CrawlDb) -> None:
        assert db.meta.compared_from is not None
        self._db = db
        self._since = db.meta.compared_from
        self._tasks = {task.task_id for task in db.tasks if task.storage.target != "none"}
        self._absence = Absence(db)
        self._published = db.meta.report.number if db.meta.report else 0
        self._unknown: Counter[str] = Counter()
        # By task: the first labels that were met, to see whether they tell items apart across pages too.
        self._sampled: dict[str, list[bytes]] = defaultdict(list)
        self._keys_at_the_ends = lru_cache(1000)(self._find_keys_at_the_ends)
        self._checked_for_shared_keys = set(db.meta.unshared_keys)
        # Rows by kind of change, and under "hidden" the records that only a fault keeps from being gone or met.
        self.counts: Counter[str] = Counter()
        # If there are any, the comparison was given up: these pages must be fetched whole first.
        self.to_read_again: list[int] = []

    @property
    def report(self) -> Report:
        return Report(self._published + 1, dict(self._unknown))

    def steps(self) -> Iterator[bool]:
        db = self._db
        db.with_next_commit("DELETE FROM changes WHERE report != ?", self._published)
        db.with_next_commit("DELETE FROM rulings")
        yield True
        for statement in _SCRATCH:
            db.sql.execute(statement)
        for stage in (self._absence.survey, self._compare_keys, self._compare_pages, self._pair_strays):
            for count, _ in enumerate(stage(), 1):
                if count % _ROWS_PER_STEP == 0 or db.pending >= _ROWS_PER_STEP:
                    yield db.pending > 0
            if self.to_read_again:
                break
        yield True

    def _versions(self, condition: str, *values: object) -> Iterator[_Version]:
        rows = map(_Version._make, self._db.sql.execute(_VERSIONS.format(condition), values))
        return (each for each in rows if each.task in self._tasks)

    def _standing(self, version: _Version, *, may_have_moved: bool) -> _Standing:
        absence = self._absence
        fate = absence.of_page(version.page)
        if fate is Fate.READ and version.is_current:
            return _Standing.THERE
        if fate is Fate.HIDDEN:
            return _Standing.HIDDEN
        if fate is Fate.DOUBTFUL or (fate is Fate.READ and version.task in absence.cut_short):
            return _Standing.DOUBTED
        if fate is Fate.BESIDE_A_FAULT and version.is_doubted:
            return _Standing.DOUBTED
        may_have_moved = may_have_moved or version.is_doubted
        return _Standing.DOUBTED if may_have_moved and absence.has_a_listing_failed else _Standing.LOST

    def _may_have_slid(self, old: list[_Version], stayed: Collection[int], arrivals: int) -> set[int]:
        """The places of a page's old versions that paging may have moved to a listing that failed."""
        if not (old and self._absence.has_a_listing_failed) or 0 < arrivals <= len(stayed):
            return set()
        is_listing = arrivals > 1 or self._absence.listed_records(old[0].page)
        return at_the_ends(range(len(old)), stayed) if is_listing else set()

    def _compare_keys(self) -> Iterator[None]:
        for _, group in groupby(self._versions("key IS NOT NULL ORDER BY key, seq"), attrgetter("key")):
            yield
            self._compare_key(*self._split(list(group)))
            if self.to_read_again:
                return

    def _compare_key(self, old: list[_Version], new: list[_Version]) -> None:
        """A key may be on several pages. The sink has its latest version, even if only another page still gives it."""
        was, standings = _latest(old), {}
        for each in old:
            is_missed = not new and self._absence.has_a_listing_failed
            may_have_moved = is_missed and each.key in self._keys_at_the_ends(each.page)
            standings[each.seq] = self._standing(each, may_have_moved=may_have_moved)
        kinds = set(standings.values())
        if (now := _latest(new)) is not None:
            self._note_arrival(was, now)
        elif was is not None and kinds == {_Standing.LOST}:
            if self._may_be_on_an_unread_page(was.task):
                return
            self._note_gone(was)
        elif _Standing.THERE not in kinds:
            self.counts["hidden"] += 1
        holds_the_values = was if now is None and kinds != {_Standing.LOST} else None
        for each in old:
            standing = standings[each.seq]
            if standing is _Standing.DOUBTED and now is None:
                self._judge(each, Ruling.DOUBTED)
            elif standing in (_Standing.LOST, _Standing.DOUBTED) and each is not holds_the_values:
                self._judge(each, Ruling.DROPPED)

    def _find_keys_at_the_ends(self, page: bytes) -> set[str | None]:
        old, new = self._split(list(self._versions("page = ? AND +key IS NOT NULL ORDER BY seq", page)))
        new_keys = {each.key for each in new}
        stayed = {place for place, each in enumerate(old) if each.key in new_keys}
        return {old[place].key for place in self._may_have_slid(old, stayed, len(new))}

    def _may_be_on_an_unread_page(self, task: str) -> bool:
        """The first pass noted only one page for each key, so another that answered 304 may have it too."""
        db = self._db
        if task not in self._checked_for_shared_keys:
            self._checked_for_shared_keys.add(task)
            found = db.sql.execute(_NEVER_READ_WHOLE, (task,))
            self.to_read_again = [url_id for (url_id,) in found if db.statuses.by_id[url_id] == DONE]
        return bool(self.to_read_again)

    def forget_validators(self, row: Row) -> None:
        """For a page of `to_read_again`, as it is queued."""
        self._db.with_next_commit(f"{FORGET_VALIDATORS} = ?", row.fingerprint)
        self._db.counts["unchanged"] = max(0, self._db.counts["unchanged"] - 1)

    def _compare_pages(self) -> Iterator[None]:
        for _, group in groupby(self._versions("+key IS NULL ORDER BY page, seq"), attrgetter("page")):
            yield
            old, new = self._split(list(group))
            if old and len(sample := self._sampled[old[0].task]) < _SAMPLED_RECORDS:
                records = [own_fields(each.data) for each in old if each.data]
                sample += [(own or [spelling(each)])[0] for each, own in zip(records, labels(records), strict=True)]
            if new and any(each.data is None for each in old):
                self._unknown[new[0].task] += len(old)
            elif new and [own_text(each.data or b"") for each in old] == [own_text(each.data or b"") for each in new]:
                pass
            else:
                if new or any(self._standing(each, may_have_moved=False) is not _Standing.THERE for each in old):
                    self._compare_page(old, new)
                continue
            for each in old:
                self._judge(each, Ruling.DROPPED)

    def _compare_page(self, old: list[_Version], new: list[_Version]) -> None:
        was, now = ([own_fields(each.data or b"{}") for each in side] for side in (old, new))
        old_marks, new_marks = _marks(was), _marks(now)
        pairs = pair_up(old_marks, new_marks)
        for old_place, new_place in pairs.items():
            self._note_arrival(old[old_place], new[new_place])
            self._judge(old[old_place], Ruling.DROPPED)
        ends = self._may_have_slid(old, pairs, len(new))
        is_redirected = bool(old) and self._absence.of_page(old[0].page) is Fate.REDIRECTED
        is_alone = len(old) == len(new) == 1
        for side, records, marks, paired in ((old, was, old_marks, pairs), (new, now, new_marks, set(pairs.values()))):
            shapes = Counter(map(tuple, records))
            for place, version in enumerate(side):
                standing = self._standing(version, may_have_moved=place in ends) if side is old else None
                if place in paired or standing is _Standing.THERE:
                    continue
                # The only record of its kind on a page is that page's, whatever its values.
                shape = () if is_alone else tuple(records[place])
                own = [(_SAME_PLACE, version.page + spelling(shape))] if is_alone or shapes[shape] == 1 else []
                if version.data is not None:
                    own += zip((_SAME_VALUES, _SAME_LABEL), marks[place], strict=False)
                self._add_stray(version, standing, own, may_move=len(side) > 1 or is_redirected)

    def _add_stray(
        self, version: _Version, standing: _Standing | None, marks: list[tuple[int, bytes]], *, may_move: bool
    ) -> None:
        sql = self._db.sql
        sql.execute("INSERT INTO strays VALUES (?, ?, ?)", (version.seq, standing and standing.value, may_move))
        rows = [(turn, xxh3_128_digest(mark), version.task, version.seq) for turn, mark in marks]
        sql.executemany("INSERT INTO marks VALUES (?, ?, ?, ?)", rows)

    def _pair_strays(self) -> Iterator[None]:
        """A listing's items slide from page to page. What is still unpaired then is new, or missing."""
        sql = self._db.sql
        # Labels that recur from page to page, as the sizes of garments do, name an item only on its own page.
        unmoving = {task for task, seen in self._sampled.items() if len(set(seen)) < DISTINCT_SHARE * len(seen)}
        query = """
            SELECT task, mark, seq, standing, may_move FROM marks JOIN strays USING (seq) WHERE round = ?
            ORDER BY task, mark, standing, may_move DESC, seq
        """
        for turn in (_SAME_VALUES, _SAME_LABEL, _SAME_PLACE):
            for (task, _), group in groupby(sql.execute(query, (turn,)), itemgetter(0, 1)):
                yield
                if task in unmoving and turn != _SAME_PLACE:
                    continue
                strays = list(group)
                old, new = ([each for each in strays if (each[3] is None) == is_new] for is_new in (False, True))
                if turn != _SAME_VALUES and not len(old) == len(new) == 1:
                    continue
                for (_, _, old_seq, _, was_listed), (_, _, new_seq, _, is_listed) in zip(old, new, strict=False):
                    if was_listed or is_listed or turn == _SAME_PLACE:
                        was, now = self._versions("seq IN (?, ?) ORDER BY versions.pass", old_seq, new_seq)
                        self._note_arrival(was, now)
                        self._judge(was, Ruling.DROPPED)
                        sql.execute("DELETE FROM strays WHERE seq IN (?, ?)", (old_seq, new_seq))
                        yield
        for seq, standing in sql.execute("SELECT seq, standing FROM strays ORDER BY seq"):
            yield
            [version] = self._versions("seq = ?", seq)
            if standing is None:
                self._note_arrival(None, version)
            elif _Standing(standing) is _Standing.LOST:
                self._note_gone(version)
                self._judge(version, Ruling.DROPPED)
            else:
                self.counts["hidden"] += 1
                if _Standing(standing) is _Standing.DOUBTED:
                    self._judge(version, Ruling.DOUBTED)

    def _split(self, versions: list[_Version]) -> tuple[list[_Version], list[_Version]]:
        """The baseline's, and the arrivals."""
        since = self._since
        return [v for v in versions if v.pass_number < since], [v for v in versions if v.pass_number >= since]

    def _note_arrival(self, was: _Version | None, now: _Version) -> None:
        if now.data is None or (was is not None and was.data is None):
            self._unknown[now.task] += 1
        elif was is None:
            self._add_row("new", now.task, msgspec.json.decode(now.data))
        elif before := old_values(was.data or b"", now.data):
            self._add_row("changed", now.task, msgspec.json.decode(now.data), before)

    def _note_gone(self, was: _Version) -> None:
        if was.data is not None:
            self._add_row("gone", was.task, msgspec.json.decode(was.data))
            return
        self._unknown[was.task] += 1
        query = "SELECT count(*) FROM versions WHERE page = ? AND +key IS NULL AND seq < ?"
        record_id = was.key or positional_id(was.page, self._db.sql.execute(query, (was.page, was.seq)).fetchone()[0])
        self._add_row("gone", was.task, {"_id": record_id, "_task": was.task})

    def _add_row(self, change: str, task: str, record: Fields, before: Fields | None = None) -> None:
        self.counts[change] += 1
        data = msgspec.json.encode(change_row(change, record, before))
        insert = "INSERT INTO changes VALUES (NULL, ?, ?, ?)"
        self._db.with_next_commit(insert, self._published + 1, task, data, size=len(data))

    def _judge(self, version: _Version, ruling: Ruling) -> None:
        self._db.with_next_commit("INSERT INTO rulings VALUES (?, ?)", version.seq, ruling)
        if ruling is Ruling.DROPPED and version.is_current:
            # Should its page come back as it was, a 304 would not bring the record back.
            self._db.with_next_commit(f"{FORGET_VALIDATORS} = ?", version.page)


def _latest(versions: list[_Version]) -> _Version | None:
    if len(versions) < 2:
        return versions[0] if versions else None
    return max(versions, key=lambda v: (v.pass_number, msgspec.json.decode(v.data or b"{}").get("_fetched_at", ""), v))


def _marks(records: list[Fields]) -> list[list[bytes]]:
    return [[spelling(record), *own] for record, own in zip(records, labels(records), strict=True)]


def gone_records(db: CrawlDb) -> Iterator[set[tuple[str, bytes | str]]]:
    """For a pass that is compared: the stored records that it or an earlier one found gone, in batches.

    Each is a task and a key, or a task and a page whose records by position are all gone.
    """
    tasks, last = {task.task_id for task in db.tasks}, 0
    query = "SELECT seq, task, coalesce(key, page) FROM records WHERE seq > ? ORDER BY seq LIMIT ?"

    def is_live(name: bytes | str) -> bool:
        condition = "key = ?" if isinstance(name, str) else "page = ? AND +key IS NULL"
        return db.sql.execute(_IS_LIVE.format(condition), (name,)).fetchone() is not None

    while rows := db.sql.execute(query, (last, _ROWS_PER_STEP)).fetchall():
        last, named = rows[-1][0], {(task, name) for _, task, name in rows if task in tasks}
        yield {(task, name) for task, name in named if not is_live(name)}
