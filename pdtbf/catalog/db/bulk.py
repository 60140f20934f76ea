"""Writing many rows at once. PostgreSQL gets them by COPY: a statement for each is several times slower there."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ARRAY, BigInteger, Connection, Table, any_, bindparam, literal
from sqlalchemy.exc import DBAPIError

# In one call, all have the same keys in the same order.
Values = dict[str, Any]
# Below SQLite's limit of 32,766 parameters, with room for the rest of a statement.
_IDS_PER_STATEMENT = 30_000


def insert_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    if rows and connection.dialect.name == "sqlite":
        connection.execute(table.insert(), rows)
    elif rows:
        _copy(connection, table.name, rows)


def update_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Each row names its `id`."""
    if rows and connection.dialect.name == "sqlite":
        values = [{"row_id" if name == "id" else name: value for name, value in row.items()} for row in rows]
        connection.execute(table.update().where(table.c.id == bindparam("row_id")), values)
    elif rows:
        run, changes = (
            connection.exec_driver_sql,
            ", ".join(f"{name} = fresh.{name}" for name in rows[0] if name != "id"),
        )
        run(f"CREATE TEMPORARY TABLE fresh AS SELECT {', '.join(rows[0])} FROM {table.name} LIMIT 0")
        _copy(connection, "fresh", rows)
        run(f"UPDATE {table.name} SET {changes} FROM fresh WHERE {table.name}.id = fresh.id")
        run("DROP TABLE fresh")


def update_ids(connection: Connection, table: Table, ids: Sequence[int], values: Values) -> None:
    for start in range(0, len(ids), _IDS_PER_STATEMENT):
        some, is_sqlite = ids[start : start + _IDS_PER_STATEMENT], connection.dialect.name == "sqlite"
        is_chosen = table.c.id.in_(some) if is_sqlite else table.c.id == any_(literal(some, ARRAY(BigInteger)))
        connection.execute(table.update().where(is_chosen), values)


def _copy(connection: Connection, table_name: str, rows: Sequence[Values]) -> None:
    import psycopg

    driver = connection.connection.driver_connection
    assert driver is not None
    statement = f"COPY {table_name} ({', '.join(rows[0])}) FROM STDIN"
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(tuple(row.values()))
    except psycopg.Error as error:
        raise DBAPIError(statement, None, error) from error
