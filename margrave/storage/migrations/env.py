"""Alembic runs this file. The caller's connection is already in a transaction, and holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="margrave_version")
context.run_migrations()
