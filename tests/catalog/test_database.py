from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import Column, MetaData, Table, func, select, text

from pdtbf.catalog.db import tables
from pdtbf.catalog.db.columns import Moment, Money
from pdtbf.catalog.db.engines import DatabaseError, Lock
from pdtbf.catalog.db.opening import FORMAT_VERSION, VERSION_TABLE, open_database
from tests.commands import free_port


def test_the_migrations_give_the_tables_that_the_code_expects(database_url):
    with open_database(database_url) as database, database.reading() as connection:
        # The search index has another shape on each database.
        options = {"version_table": VERSION_TABLE, "include_name": lambda name, *_: "search_terms" not in str(name)}
        context = MigrationContext.configure(connection, opts=options)
        assert context.get_current_revision() == str(FORMAT_VERSION)
        assert compare_metadata(context, tables.metadata) == []


def test_a_newer_format_is_refused(database_url):
    with open_database(database_url) as database, database.writing(Lock.SCHEMA) as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '{FORMAT_VERSION + 1}'"))
    with pytest.raises(DatabaseError, match=rf"format {FORMAT_VERSION + 1}.*Upgrade"), open_database(database_url):
        pass


def test_amounts_stay_exact_and_times_come_back_in_utc(database_url):
    scratch = Table("scratch", MetaData(), Column("amount", Money), Column("at", Moment))
    amounts = [Decimal(each) for each in ("0.000001", "9.99", "10", "999999999998.999999")]
    at = datetime(2030, 1, 1, 8, tzinfo=timezone(timedelta(hours=8)))
    with open_database(database_url) as database, database.writing(Lock.SCHEMA) as connection:
        scratch.create(connection)
        connection.execute(scratch.insert(), [{"amount": amount, "at": at} for amount in reversed(amounts)])
        assert connection.scalars(select(scratch.c.amount).order_by(scratch.c.amount)).all() == amounts
        assert connection.scalar(select(func.min(scratch.c.at))).isoformat() == "2030-01-01T00:00:00+00:00"


def test_writers_with_one_lock_take_turns(database_url):
    def append(_):
        with database.writing(Lock.OFFERS) as connection:
            count = connection.scalar(select(func.count()).select_from(tables.catalog_snapshots))
            connection.execute(tables.catalog_snapshots.insert().values(id=count + 1, published_at=datetime.now()))
            return count

    with open_database(database_url) as database, ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(append, range(20))) == list(range(20))


def test_an_unreachable_server_is_named_without_its_password():
    url = f"postgresql+psycopg://shop:hunter2222@127.0.0.1:{free_port()}/catalog"
    with pytest.raises(DatabaseError, match=r"127.0.0.1.*Check the server") as caught, open_database(url):
        pass
    assert "hunter2222" not in str(caught.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (path := tmp_path / "notes.db").write_text("my notes " * 100)
    with pytest.raises(DatabaseError, match="not a database"), open_database(f"sqlite:///{path}"):
        pass
    assert path.read_text() == "my notes " * 100
