"""`--per-input`: each row of a URL list, joined with what became of its URL and with the records that it led to.

The join is made when it is asked for, from the list and the committed state. So it is as exact as they are.
"""

from array import array
from collections import Counter
from collections.abc import Container, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pdtbf.base.errors import UsageError
from pdtbf.base.secrets import redact_uri
from pdtbf.config import Source
from pdtbf.config.schema import Task
from pdtbf.config.url_file import UrlList, url_file_of
from pdtbf.config.url_layout import BLANKS
from pdtbf.coordinator.starts import listed_links
from pdtbf.dedup.fingerprint import Fingerprinter
from pdtbf.state.history import History, open_history
from pdtbf.state.input_join import InputJoin, open_join
from pdtbf.state.records import iter_records
from pdtbf.store.records import META_FIELDS

_NOBODY = 2**32 - 1


class InputRows:
    def __init__(self, source: Source, task_id: str | None, scratch: Path | None) -> None:
        """`scratch` is a folder with room for a copy of the records. None is the system's."""
        self._source, self._task_id, self._scratch = source, task_id, scratch
        listed = [task for task in source.config.tasks if task.start_urls_file is not None]
        if not listed:
            raise UsageError("--per-input needs a task with a `start_urls_file`. Add one, or leave the flag out.")
        self._tasks = [task for task in listed if task.task_id == task_id] or listed
        chosen = [task for task in source.config.tasks if task_id in (None, task.task_id)]
        self._fields = dict.fromkeys(name for task in chosen for name in task.columns)
        # Of the list's rows that have been given so far.
        self.outcomes: Counter[str] = Counter()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with open_join(self._scratch) as join:
            with open_history(self._source) as history:
                owners = array("I", [_NOBODY]) * len(history.db.statuses.by_id)
                for task in self._tasks:
                    join.add_rows(self._inputs(task, history, owners))
                for url_id, parent in history.parents():
                    if owners[url_id] == _NOBODY:
                        owners[url_id] = owners[parent]
                met: set[str] = set()
                join.add_records(self._records(history, owners, met))
            yield from self._joined(join, met)

    def _inputs(self, task: Task, history: History, owners: "array[int]") -> Iterator[tuple[Any, ...]]:
        spec = url_file_of(task)
        assert spec is not None
        urls = UrlList(spec)
        fingerprints = Fingerprinter(self._source.config.dedup, self._source.identity_secrets)
        for row, link in listed_links(task, urls, fingerprints):
            end, owner = history.end_of(link.fingerprint), None
            if end is not None and end.status == "done":
                # A page that is stored under its canonical URL is still the parent of its links.
                owners[history.id_of(link.fingerprint) or 0] = owners[end.row.id] = owner = end.row.id
            outcome = str(link.skip or "queued") if end is None else end.outcome
            written = redact_uri(row.written.strip(BLANKS)) or None
            yield owner, (written, outcome, urls.values(row))

    def _records(self, history: History, owners: "array[int]", met: set[str]) -> Iterator[tuple[Any, ...]]:
        """Adds their fields' names to `met`."""
        for record in iter_records(self._source.config, self._task_id):
            page = history.page_of(str(record.get("_id")))
            if page is not None and owners[page] != _NOBODY:
                met.update(record)
                yield owners[page], page, record

    def _joined(self, join: InputJoin, met: set[str]) -> Iterator[dict[str, Any]]:
        # A record has the carried cells of the first row with its URL. Each row gets its own in their place.
        carried = {name for spec in filter(None, map(url_file_of, self._tasks)) for name in spec.carry}
        carried -= self._fields.keys()
        taken = {*self._fields, *META_FIELDS, "_input_url", "_outcome"} | (met - carried)
        for (url, outcome, cells), records in join.rows():
            self.outcomes[outcome] += 1
            own = _renamed(cells, taken) | {"_input_url": url, "_outcome": outcome}
            for record in chain([next(records, {})], records):
                yield own | self._fields | record | own


def _renamed(cells: dict[str, Any], taken: Container[str]) -> dict[str, Any]:
    """A column that is named as a field is, such as `title`, must not hide it or be hidden."""
    renamed: dict[str, Any] = {}
    for written, value in cells.items():
        name = written
        while name in taken or name in renamed or (name in cells and name != written):
            name = f"input_{name.lstrip('_')}"
        renamed[name] = value
    return renamed
