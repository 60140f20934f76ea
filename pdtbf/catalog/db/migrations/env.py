"""Runs the migrations inside the caller's transaction, so that an interrupted upgrade changes nothing."""

from alembic import context

from pdtbf.catalog.db.opening import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
