"""Opens the catalog's database, bringing an older format up to date and refusing a newer one."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote_to_bytes

from sqlalchemy import Connection, column, inspect, make_url, select, table

from pdtbf.catalog.db.current import latest_snapshot
from pdtbf.catalog.db.engines import Database, DatabaseError, Lock
from pdtbf.catalog.ranking import update_rankings
from pdtbf.catalog.search.index import update_index

# Also the name of the latest migration.
FORMAT_VERSION = 2
# Not Alembic's default, which another program in the same database may use.
VERSION_TABLE = "catalog_format"
MIGRATIONS = Path(__file__).with_name("migrations")


@contextlib.contextmanager
def open_database(url: str) -> Iterator[Database]:
    parsed = make_url(url)
    if url.startswith("sqlite:///"):
        # SQLAlchemy would take the path for UTF-8.
        parsed = parsed.set(database=os.fsdecode(unquote_to_bytes(url.removeprefix("sqlite:///").partition("?")[0])))
    with Database(parsed) as database:
        with database.reading() as connection:
            version = _version(database, connection)
        if version < FORMAT_VERSION:
            with database.writing(Lock.SCHEMA) as connection:
                _migrate(connection)
        yield database


def refuse_newer(database: Database, found: object, known: int) -> DatabaseError:
    return DatabaseError(
        f"{database.name} has format {found}, and this pdtbf knows formats up to {known}. "
        "Upgrade pdtbf. Nothing was changed."
    )


def _version(database: Database, connection: Connection) -> int:
    if not inspect(connection).has_table(VERSION_TABLE):
        return 0
    found: str = connection.scalar(select(table(VERSION_TABLE, column("version_num")))) or "0"
    if not found.isdecimal() or int(found) > FORMAT_VERSION:
        raise refuse_newer(database, found, FORMAT_VERSION)
    return int(found)


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    # These are derived, in a way that only today's code knows, so no migration fills them.
    if snapshot := latest_snapshot(connection):
        update_index(connection, snapshot.id)
        update_rankings(connection, snapshot.id)
