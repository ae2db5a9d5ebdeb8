"""SQLite and PostgreSQL, set up to behave alike."""

from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, event, make_url
from sqlmodel import create_engine

from overnight.text import storable

WRITES = "writes"
"""The execution option of a connection whose transactions change something."""
_CONNECT_SECONDS = 10
# Without these, a server that vanished would hold a thread until the kernel gave up, a quarter of an hour later.
_KEEP_ALIVE = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 30_000}


def sqlite(path: Path, connections: int) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(path)), pool_size=connections, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # The driver would begin no transaction for reads or migrations, so we begin them ourselves.
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "foreign_keys=ON", "busy_timeout=30000"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer that began by reading would be refused, not made to wait, if another process had written since.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get(WRITES) else "BEGIN")

    return engine


def postgresql(address: str, connections: int) -> Engine:
    url = make_url(address).set(drivername="postgresql+psycopg")
    defaults = {"connect_timeout": _CONNECT_SECONDS, "application_name": "overnight", **_KEEP_ALIVE}
    engine = create_engine(
        url,
        pool_size=connections,
        pool_pre_ping=True,
        hide_parameters=True,
        # Prepared statements break behind a pooler such as PgBouncer.
        connect_args={name: value for name, value in defaults.items() if name not in url.query}
        | {"prepare_threshold": None},
    )

    @event.listens_for(engine, "before_cursor_execute", retval=True)
    def without_nul(_: object, __: object, statement: str, parameters: Any, *___: object) -> tuple[str, Any]:
        """PostgreSQL refuses NUL even in a comparison, and a write that is refused would be retried for ever."""
        return statement, _storable(parameters)

    return engine


def _storable(parameters: Any) -> Any:
    if isinstance(parameters, dict):
        return {name: storable(value) if isinstance(value, str) else value for name, value in parameters.items()}
    return list(map(_storable, parameters))
