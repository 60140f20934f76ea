"""Where a source under review is stored: an application in the database, and a candidate in the staging file."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, Table, select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow
from pdtbf.catalog.db.engines import Lock
from pdtbf.catalog.db.tables import decisions, source_intakes
from pdtbf.catalog.refusals import NotFound
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.staging import candidates, open_staging
from pdtbf.catalog.terms import Status

_ID = re.compile(r"(c?)([0-9]{1,18})")


@dataclass(slots=True)
class Record:
    """One source, locked. Its decisions and its trial are in the database, wherever its own row is."""

    review_id: str
    row: AnyRow
    connection: Connection
    _store: Connection
    _table: Table

    @property
    def is_application(self) -> bool:
        return self._table is source_intakes

    def update(self, **values: object) -> None:
        change = self._table.update().where(self._table.c.id == self.row.id).values(**values, updated_at=clock.now())
        self.row = self._store.execute(change.returning(self._table)).one()

    def decide(
        self, decision: str, status: Status, reason: str, *, crawl: bool = False, ignore_robots: bool = False
    ) -> None:
        self.update(status=status)
        values = {"decision": decision, "status": status, "reason": reason, "decided_at": clock.now()}
        terms = {"crawl": crawl, "ignore_robots": ignore_robots}
        self.connection.execute(decisions.insert().values(review_id=self.review_id, **values, **terms))


@contextlib.contextmanager
def locked(connection: Connection, settings: Settings, review_id: str) -> Iterator[Record]:
    """Within a writing transaction. Every writer locks the database, then the source, then its trial."""
    unknown = NotFound(f"There is no source {review_id[:40]!r} to review. `pdtbf catalog review --all` lists the ids.")
    if (match := _ID.fullmatch(review_id)) is None:
        raise unknown
    with contextlib.ExitStack() as stack:
        store, table = connection, source_intakes
        if match[1]:
            staging = stack.enter_context(open_staging(settings.staging))
            store, table = stack.enter_context(staging.writing(Lock.INTAKES)), candidates
        # For update, because the publisher may be promoting it under a lock of its own.
        if (row := store.execute(select(table).where(table.c.id == int(match[2])).with_for_update()).first()) is None:
            raise unknown
        yield Record(f"{match[1]}{row.id}", row, connection, store, table)
