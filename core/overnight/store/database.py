"""Transactions as plain functions, run off the event loop.

A transaction is one call in one thread, so cancelling a task can never leave it half done.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, Insert, func, insert, inspect, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DatabaseError, DataError, OperationalError
from sqlalchemy.orm import class_mapper
from sqlmodel import Session, SQLModel

from overnight.errors import InputError, UnavailableError
from overnight.settings import Settings
from overnight.store import engines
from overnight.store.bus import Bus
from overnight.text import headline

T = TypeVar("T")

RESTART_SECONDS = 15
"""How long a transaction waits for a server that refuses connections, before it has done anything."""
_READERS = 4
_POSTGRESQL_WRITERS = 6
_TOPICS = "topics"
_FENCE: ContextVar[Callable[[Session], None] | None] = ContextVar("fence", default=None)


class Database:
    def __init__(self, place: Path | str, bus: Bus | None = None) -> None:
        """A file for SQLite, or a URL for PostgreSQL."""
        self.bus = bus or Bus()
        self._is_file = isinstance(place, Path)
        # SQLite has one writer. Queueing here is faster and fairer than its busy loop.
        writers = 1 if self._is_file else _POSTGRESQL_WRITERS
        if isinstance(place, Path):
            self.engine, self.name = engines.sqlite(place, _READERS + writers), str(place)
        else:
            self.engine = engines.postgresql(place, _READERS + writers)
            self.name = f"PostgreSQL at {self.engine.url.host or 'its socket'}/{self.engine.url.database or ''}"
        self._writers = ThreadPoolExecutor(writers, "sql-write")
        self._readers = ThreadPoolExecutor(_READERS, "sql-read")
        self._closed = threading.Event()

    @classmethod
    def of(cls, settings: Settings) -> "Database":
        url, bus = settings.database_url, None
        if settings.redis_url:
            from overnight.store.redis_bus import RedisBus

            bus = RedisBus(settings.redis_url.get_secret_value())
        return cls(url.get_secret_value() if url else settings.database_file, bus)

    def migrate(self) -> None:
        with self._explained(), self.engine.begin() as connection:
            take_turns(connection, "migration")
            if not _has_newest_revision(connection):
                from overnight.store import migrating

                migrating.upgrade(connection, self.name)

    def is_migrated(self) -> bool:
        from overnight.store import migrating

        with self._explained(), self.engine.connect() as connection:
            return migrating.is_at_head(connection, self.name)

    async def read(self, query: Callable[[Session], T]) -> T:
        deadline = time.monotonic() + RESTART_SECONDS

        def run() -> T:
            with self._connection(deadline) as connection:
                if not self._is_file:
                    # As in SQLite, all of a reader's queries see one moment.
                    connection.execution_options(isolation_level="REPEATABLE READ")
                with Session(connection) as session:
                    return query(session)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(self, change: Callable[[Session], T]) -> T:
        loop, deadline, fence = asyncio.get_running_loop(), time.monotonic() + RESTART_SECONDS, _FENCE.get()

        def run() -> T:
            with self._connection(deadline) as connection:
                connection.execution_options(**{engines.WRITES: True})
                with Session(connection, expire_on_commit=False) as session:
                    if fence:
                        fence(session)
                    result = change(session)
                    session.commit()
            for topic in session.info.get(_TOPICS, ()):
                loop.call_soon_threadsafe(self.bus.notify, topic)
            return result

        return await loop.run_in_executor(self._writers, run)

    async def check_fence(self) -> None:
        """Before a change to something other than the database."""
        if _FENCE.get():
            await self.write(lambda _: None)

    def close(self) -> None:
        self._closed.set()
        self._writers.shutdown()
        self._readers.shutdown()
        self.engine.dispose()

    @contextmanager
    def _connection(self, deadline: float) -> Iterator[Connection]:
        try:
            with self._connect(deadline) as connection:
                yield connection
        except OperationalError as error:
            # Our own faulty SQL is such an error in SQLite, and that must not pass for an outage.
            if self._is_file and "disk" not in str(error.orig):
                raise
            message = f"{self.name} is unavailable: {_reason(error)}. Try again shortly."
            raise UnavailableError("database_unavailable", message) from None
        except DataError as error:
            raise InputError("validation_error", f"A value does not fit the database: {_reason(error)}.") from None

    def _connect(self, deadline: float) -> Connection:
        while True:
            try:
                return self.engine.connect()
            except OperationalError:
                if self._is_file or time.monotonic() > deadline or self._closed.wait(0.2):
                    raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            fix = "Restore it, or set OVERNIGHT_HOME to another folder"
            fix = fix if self._is_file else "Check OVERNIGHT_DATABASE_URL; its user must be able to create tables"
            raise InputError("database_unusable", f"{self.name} cannot be used: {_reason(error)}. {fix}.") from None


@contextmanager
def fenced(check: Callable[[Session], None] | None) -> Iterator[None]:
    """Begin each write of this task, and of the tasks that it starts, with a check that may raise."""
    token = _FENCE.set(check)
    try:
        yield
    finally:
        _FENCE.reset(token)


def notify(session: Session, topic: str) -> None:
    """Notify a topic's listeners once this transaction has committed."""
    session.info.setdefault(_TOPICS, set()).add(topic)


def take_turns(connection: Connection, name: str) -> None:
    """Wait for other transactions that took this name. It stands in for a lock on a row that does not exist yet."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))


def append(session: Session, table: type[SQLModel], **values: object) -> None:
    """For the rows that every step adds: a third of the cost of `session.add`."""
    if session.new:  # The row may refer to one of them.
        session.flush()
    session.connection().execute(_insertion(table), values)


@cache
def _insertion(table: type[SQLModel]) -> Insert:
    return insert(table)


def insert_into(session: Session, table: type[SQLModel]) -> sqlite.Insert | postgresql.Insert:
    """One that can say what to do about a row that exists."""
    return (sqlite.insert if session.get_bind().dialect.name == "sqlite" else postgresql.insert)(table)


def upsert(session: Session, row: SQLModel) -> None:
    """Unlike `merge`, it is safe when two do it at once."""
    values, keys = row.model_dump(), [column.name for column in class_mapper(type(row)).primary_key]
    session.exec(insert_into(session, type(row)).values(values).on_conflict_do_update(index_elements=keys, set_=values))


def _has_newest_revision(connection: Connection) -> bool:
    """A migration's file starts with its revision."""
    newest = max(path.name for path in Path(__file__).parent.glob("migrations/versions/[0-9]*.py")).partition("_")[0]
    if not inspect(connection).has_table("alembic_version"):
        return False
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == newest


def _reason(error: DatabaseError) -> str:
    return headline(str(error.orig), 300).rstrip(".")
