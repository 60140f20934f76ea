"""The staging file: the last good scan of each LDXP shop, and the shops that discovery found."""

import contextlib
from collections.abc import Iterator

from sqlalchemy import URL, Column, Connection, Integer, LargeBinary, MetaData, Table, Text, inspect

from pdtbf.catalog.db.columns import Moment
from pdtbf.catalog.db.engines import Database, DatabaseError, Lock
from pdtbf.catalog.db.opening import refuse_newer

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"pdts")

metadata = MetaData()

scans = Table(
    "scans",
    metadata,
    Column("source_key", Text, primary_key=True),
    # Of the latest attempt. After a failure the shop is left alone until `retry_at`.
    Column("outcome", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("retry_at", Moment),
    # A `Scan` as JSON. Only another success replaces it.
    Column("last_good", LargeBinary),
)

# The columns that review reads and writes are those of `source_intakes`.
candidates = Table(
    "candidates",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("status", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("url", Text, nullable=False),
    Column("source_key", Text, nullable=False, unique=True),
    Column("name", Text, nullable=False),
    Column("detail", Text, nullable=False),
    # Where it was found.
    Column("note", Text, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
)


@contextlib.contextmanager
def open_staging(path: str) -> Iterator[Database]:
    with Database(URL.create("sqlite", database=path)) as staging:
        with staging.writing(Lock.SCHEMA) as connection:
            _check_or_create(staging, connection)
        yield staging


def _check_or_create(staging: Database, connection: Connection) -> None:
    if not inspect(connection).get_table_names():
        metadata.create_all(connection)
        connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
    elif connection.exec_driver_sql("PRAGMA application_id").scalar() != _APPLICATION_ID:
        raise DatabaseError(f"{staging.name} is some other database. Set `staging` to a file of its own.")
    elif (version := connection.exec_driver_sql("PRAGMA user_version").scalar_one()) > FORMAT_VERSION:
        raise refuse_newer(staging, version, FORMAT_VERSION)
