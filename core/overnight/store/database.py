"""Transactions as plain functions, run off the event loop.

A transaction is one call in one thread, so cancelling a task can never leave it half done.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, event
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, create_engine

from overnight.errors import InputError
from overnight.store.bus import Bus

T = TypeVar("T")

_READERS = 4
_TOPICS = "topics"


class Database:
    def __init__(self, path: Path) -> None:
        self.bus = Bus()
        self.engine = _sqlite(path)
        self._path = path
        # SQLite has one writer. Queueing here is faster and fairer than its busy loop.
        self._writer = ThreadPoolExecutor(1, "sql-write")
        self._readers = ThreadPoolExecutor(_READERS, "sql-read")

    def migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                command.upgrade(migration_config(connection), "head")
        except CommandError as error:
            raise InputError(
                "database_too_new", f"{self._path} was written by a newer Overnight ({error}). Upgrade Overnight."
            ) from None
        except DatabaseError as error:
            raise InputError(
                "database_unusable",
                f"{self._path} cannot be used: {error.orig}. Restore it, or set OVERNIGHT_HOME to another folder.",
            ) from None

    async def read(self, query: Callable[[Session], T]) -> T:
        def run() -> T:
            with Session(self.engine) as session:
                return query(session)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(self, change: Callable[[Session], T]) -> T:
        loop = asyncio.get_running_loop()

        def run() -> T:
            with Session(self.engine, expire_on_commit=False) as session:
                result = change(session)
                session.commit()
            for topic in session.info.get(_TOPICS, ()):
                loop.call_soon_threadsafe(self.bus.notify, topic)
            return result

        return await loop.run_in_executor(self._writer, run)

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self.engine.dispose()


def notify(session: Session, topic: str) -> None:
    """Notify a topic's listeners once this transaction has committed."""
    session.info.setdefault(_TOPICS, set()).add(topic)


def migration_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "overnight.store:migrations")
    return config


def _sqlite(path: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), pool_size=_READERS + 1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # The driver would begin no transaction for reads or migrations, so we begin them ourselves.
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "busy_timeout=30000"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    return engine
