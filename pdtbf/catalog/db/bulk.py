"""Writing many rows at once."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Table, bindparam

Values = dict[str, Any]
# Below SQLite's limit of 32,766 parameters, with room for the rest of a statement.
_IDS_PER_STATEMENT = 10_000


def insert_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """All rows have the same keys, in the same order."""
    if not rows:
        return
    if connection.dialect.name == "sqlite":
        connection.execute(table.insert(), rows)
        return
    import psycopg
    from sqlalchemy.exc import DBAPIError

    driver = connection.connection.driver_connection
    assert driver is not None
    statement = f"COPY {table.name} ({', '.join(rows[0])}) FROM STDIN"
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(tuple(row.values()))
    except psycopg.Error as error:
        raise DBAPIError(statement, None, error) from error


def update_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Each row names its `id`, and the same other columns."""
    if rows:
        values = [{"row_id" if name == "id" else name: value for name, value in row.items()} for row in rows]
        connection.execute(table.update().where(table.c.id == bindparam("row_id")), values)


def update_ids(connection: Connection, table: Table, ids: Sequence[int], values: Values) -> None:
    for start in range(0, len(ids), _IDS_PER_STATEMENT):
        connection.execute(table.update().where(table.c.id.in_(ids[start : start + _IDS_PER_STATEMENT])), values)
