"""The catalog at one moment."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Connection, func, select

from pdtbf.catalog import clock
from pdtbf.catalog.db import AnyRow, AnySelect
from pdtbf.catalog.db.current import is_public, latest_snapshot
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.settings import Settings

MAX_PAGE = 1_000_000

_Item = TypeVar("_Item")


class Paging(NamedTuple):
    page: int = 1
    per_page: int = 100


@dataclass(frozen=True, slots=True)
class View:
    connection: Connection
    # 0 before the first publish.
    snapshot_id: int
    published_at: datetime | None
    fresh_since: datetime

    @property
    def is_public(self) -> ColumnElement[bool]:
        return is_public(self.snapshot_id)

    def page_of(
        self, query: AnySelect, paging: Paging, *, run_once: bool = False
    ) -> tuple[list[AnyRow], dict[str, Any]]:
        """The rows, and the fields that every paged reply has. `run_once` suits a costly query with few rows."""
        skipped = (paging.page - 1) * paging.per_page
        if run_once:
            query = query.add_columns(func.count().over().label("rows_in_all"))
        rows = list(self.connection.execute(query.limit(paging.per_page).offset(skipped)))
        total = skipped + len(rows)
        if run_once and rows:
            total = rows[0].rows_in_all
        elif len(rows) == paging.per_page or (skipped and not rows):
            total = self.connection.execute(
                select(func.count()).select_from(query.order_by(None).subquery())
            ).scalar_one()
        return rows, self._page_fields(total, paging)

    def slice_of(self, items: list[_Item], paging: Paging) -> tuple[list[_Item], dict[str, Any]]:
        """The same, of a list."""
        end = paging.page * paging.per_page
        return items[end - paging.per_page : end], self._page_fields(len(items), paging)

    def _page_fields(self, total: int, paging: Paging) -> dict[str, Any]:
        return {"snapshot_id": self.snapshot_id or None, "total": total, **paging._asdict()}


@contextlib.contextmanager
def open_view(database: Database, settings: Settings) -> Iterator[View]:
    with database.reading() as connection:
        yield view_on(connection, settings)


def view_on(connection: Connection, settings: Settings) -> View:
    snapshot_id, published_at = latest_snapshot(connection) or (0, None)
    return View(connection, snapshot_id, published_at, settings.fresh_since(clock.now()))
