"""Alembic, which is slow to load and which most starts do not need."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection

from overnight.errors import InputError


def upgrade(connection: Connection, name: str) -> None:
    with _refusing_newer(name):
        command.upgrade(migration_config(connection), "head")


def is_at_head(connection: Connection, name: str) -> bool:
    with _refusing_newer(name):
        scripts = ScriptDirectory.from_config(migration_config(connection))
        current = MigrationContext.configure(connection).get_current_revision()
        # This raises for a revision that only a newer version knows.
        return current is not None and scripts.get_revision(current).is_head


def migration_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "overnight.store:migrations")
    return config


@contextmanager
def _refusing_newer(name: str) -> Iterator[None]:
    try:
        yield
    except CommandError as error:
        raise InputError(
            "database_too_new", f"{name} was written by a newer Overnight ({error}). Upgrade Overnight."
        ) from None
