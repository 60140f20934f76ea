"""The `pdtbf` command, patched to break the promise that its first argument names. The harness must notice."""

import sys
from collections.abc import Callable

from pdtbf.cli import main
from pdtbf.coordinator.storage import Committer
from pdtbf.state.records import RecordTable
from pdtbf.store.records import EncodedRecord
from pdtbf.store.writer import PageRecords, SinkWriter


def confirm_before_writing() -> None:
    submit = SinkWriter.submit

    def hasty_submit(
        writer: SinkWriter,
        pages: list[PageRecords],
        done: Callable[[bool], None],
        still_valid: Callable[[], bool] | None = None,
    ) -> None:
        submit(writer, pages, lambda stored: None, still_valid)
        done(True)

    SinkWriter.submit = hasty_submit


def store_one_commit_late() -> None:
    """A run that ends in peace commits once more, and so still stores everything."""
    put, committed = RecordTable.put, RecordTable.committed
    held: list[tuple[str, bytes, list[EncodedRecord]]] = []

    def hold(table: RecordTable, task_id: str, page_key: bytes, records: list[EncodedRecord]) -> None:
        held.append((task_id, page_key, records))

    def put_held(table: RecordTable, counts: dict[str, int]) -> None:
        committed(table, counts)
        for page in held:
            put(table, *page)
        held.clear()

    RecordTable.put, RecordTable.committed = hold, put_held


def keep_redirected_pages() -> None:
    """A page that has become a redirect is stored as a page with no records. This stores no such page."""
    put, write = RecordTable.put, Committer._write

    def put_unless_empty(table: RecordTable, task_id: str, page_key: bytes, records: list[EncodedRecord]) -> None:
        if records:
            put(table, task_id, page_key, records)

    RecordTable.put = put_unless_empty
    Committer._write = lambda self, pages, *rest: write(self, [page for page in pages if page.records], *rest)


def skip_pruning() -> None:
    async def remove_nothing(committer: Committer) -> None:
        committer._db.meta.reparse = False

    Committer.remove_unparsed_keys = remove_nothing


SABOTAGES = {
    "storing": (confirm_before_writing, store_one_commit_late),
    "redirects": (keep_redirected_pages,),
    "pruning": (skip_pruning,),
}

if __name__ == "__main__":
    for patch in SABOTAGES[sys.argv.pop(1)]:
        patch()
    main()
