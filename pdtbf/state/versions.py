"""What a crawl keeps to tell what a pass changed, from its second pass on, and the report that it reads from that.

`versions` holds each record as each page gave it: the *baseline*, as the last finished pass left it, and the
*arrivals* since. It is written in the commit that marks a page done, whichever sink has the records, so a kill cannot
put the two at odds. comparison.py writes the report and a ruling on the baseline, which the next pass applies.
"""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any

import msgspec

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.base.wording import counted
from pdtbf.config.schema import Config, Task
from pdtbf.state.damage import reading
from pdtbf.state.meta import CrawlMeta, Report, read_meta
from pdtbf.state.records import chosen_tasks, iter_records
from pdtbf.store.likeness import change_row
from pdtbf.store.records import is_positional
from pdtbf.store.routes import can_read_back, read_outside

_TABLES = (
    # `data` is NULL where a sink could not give the record back. `is_doubted`: it went missing beside a fault.
    """CREATE TABLE versions (
        seq INTEGER PRIMARY KEY, task TEXT NOT NULL, page BLOB NOT NULL, key TEXT, pass INTEGER NOT NULL,
        is_doubted INTEGER NOT NULL DEFAULT 0, data BLOB
    )""",
    "CREATE INDEX versions_by_page ON versions (page)",
    "CREATE INDEX versions_by_key ON versions (key) WHERE key IS NOT NULL",
    # The last pass that read each page whole. A version from an earlier pass is no longer on its page.
    "CREATE TABLE readings (page BLOB PRIMARY KEY, pass INTEGER NOT NULL) WITHOUT ROWID",
    # The page on which each page was found, in the last pass before this one that wanted it.
    # `is_target`: that page redirected to it.
    """CREATE TABLE trails (
        page BLOB PRIMARY KEY, parent BLOB, pass INTEGER NOT NULL, is_target INTEGER NOT NULL
    ) WITHOUT ROWID""",
    "CREATE INDEX trails_by_parent ON trails (parent)",
    # A version with no ruling stays as it is.
    "CREATE TABLE rulings (seq INTEGER PRIMARY KEY, ruling INTEGER NOT NULL)",
    # The rows of `pdtbf changes`, as JSON. Only those of the meta value `report` count.
    "CREATE TABLE changes (seq INTEGER PRIMARY KEY, report INTEGER NOT NULL, task TEXT NOT NULL, data BLOB NOT NULL)",
)
_COPY = "INSERT INTO versions (task, page, key, pass, data) SELECT task, page, key, ?1, {data} FROM records WHERE {}"
_READ_BACK = {
    True: _COPY.format("page = ?2 AND key IS NULL AND data IS NULL LIMIT 1", data="?3"),
    False: _COPY.format("key = ?2 AND data IS NULL", data="?3"),
}
_NOT_READ_BACK = _COPY.format(
    """data IS NULL AND CASE WHEN key IS NULL
        THEN NOT EXISTS (SELECT 1 FROM versions WHERE page = records.page AND +key IS NULL)
        ELSE NOT EXISTS (SELECT 1 FROM versions WHERE key = records.key) END""",
    data="NULL",
)
_TRAILS = """
INSERT OR REPLACE INTO trails
SELECT urls.fingerprint, parents.fingerprint, ?, redirects.id IS NOT NULL
FROM urls LEFT JOIN urls AS parents ON parents.id = urls.parent
LEFT JOIN (SELECT DISTINCT id, target FROM notes WHERE target IS NOT NULL) AS redirects
    ON redirects.id = urls.parent AND target = urls.id
WHERE was_wanted(urls.id) ORDER BY 1
"""
FORGET_VALIDATORS = "UPDATE kept SET etag = NULL, modified = NULL WHERE fingerprint"
_decode = msgspec.json.Decoder(dict[str, Any]).decode


class Ruling(IntEnum):
    DROPPED = 0
    DOUBTED = 1


def renew_baseline(
    sql: sqlite3.Connection, tasks: Sequence[Task], old: CrawlMeta, new: CrawlMeta, was_wanted: Callable[[int], bool]
) -> None:
    """Inside the transaction that begins a pass. A pass that was left unfinished counts as a part of the new one."""
    is_finished = old.progress.state == "finished"
    if old.compared_from is None:
        _copy_records(sql, tasks, old.pass_number)
        new.compared_from = new.pass_number if is_finished or old.pass_number else 0
        new.report = Report() if is_finished and not old.pass_number else None
    elif is_finished:
        judged = "seq IN (SELECT seq FROM rulings WHERE ruling = ?)"
        sql.execute(f"DELETE FROM versions WHERE {judged}", (Ruling.DROPPED,))
        sql.execute(f"UPDATE versions SET is_doubted = 1 WHERE {judged}", (Ruling.DOUBTED,))
        sql.execute("DELETE FROM rulings")
        new.compared_from = new.pass_number
    sql.create_function("was_wanted", 1, was_wanted)
    sql.execute(_TRAILS, (old.pass_number,))


def _copy_records(sql: sqlite3.Connection, tasks: Sequence[Task], pass_number: int) -> None:
    """The first pass keeps no versions, so that a crawl which never has a second pays nothing."""
    for statement in _TABLES:
        sql.execute(statement)
    sql.execute(_COPY.format("data IS NOT NULL ORDER BY seq", data="CAST(data AS BLOB)"), (pass_number,))
    for task in filter(can_read_back, tasks):
        for record in read_outside(task):
            # The sink may also hold records of an earlier crawl, or of another program.
            try:
                by_position = is_positional(record_id := str(record["_id"]))
                name = bytes.fromhex(record_id.partition("-")[0]) if by_position else record_id
            except (KeyError, ValueError):
                continue
            sql.execute(_READ_BACK[by_position], (pass_number, name, msgspec.json.encode(record)))
    sql.execute(_NOT_READ_BACK, (pass_number,))
    # A 304 would leave their values unknown for ever.
    sql.execute(f"{FORGET_VALIDATORS} IN (SELECT page FROM versions WHERE data IS NULL)")


def iter_changes(config: Config, task_id: str | None) -> Iterator[dict[str, Any]]:
    """What the last finished pass changed, in one task or in all, in the config's order."""
    tasks = chosen_tasks(config, task_id)
    with reading(Path(config.state_dir)) as sql:
        # One snapshot, in which a running crawl cannot replace the report.
        sql.execute("BEGIN")
        meta = read_meta(sql)
        if meta.report is not None:
            for task in tasks:
                yield from _rows(sql, meta.report, task)
            return
    if meta.compared_from is None and meta.pass_number:
        raise PdtbfError(
            "An older pdtbf began this pass, and kept nothing to compare it with. "
            "Changes are known from the next pass on: run the crawl with --recrawl."
        )
    if meta.progress.state != "finished":
        raise PdtbfError("No pass of this crawl has finished yet, so there are no changes. Let `pdtbf run` finish one.")
    for record in iter_records(config, task_id):
        yield change_row("new", record)
    with reading(Path(config.state_dir)) as sql:
        if read_meta(sql).pass_number:
            raise PdtbfError("A new pass began while the first one's records were being read. Try again.")


def _rows(sql: sqlite3.Connection, report: Report, task: Task) -> Iterator[dict[str, Any]]:
    unknown = report.unknown.get(task.task_id, 0)
    if report.number:
        query = "SELECT data FROM changes WHERE report = ? AND task = ? ORDER BY seq"
        yield from (_decode(data) for (data,) in sql.execute(query, (report.number, task.task_id)))
    else:
        for (data,) in sql.execute("SELECT data FROM versions WHERE pass = 0 AND task = ?", (task.task_id,)):
            if data is None:
                unknown += 1
            else:
                yield change_row("new", _decode(data))
    if unknown:
        say(
            f"The changes of task {task.task_id} are incomplete: its sink did not give back the earlier values of "
            f"{counted(unknown, 'record')}. From the next pass on, they are compared like any other.",
            level="warning",
        )
