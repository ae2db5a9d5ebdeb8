"""One database, and the replica of the API that serves it."""

import asyncio
import os
import secrets
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

import httpx2
import psutil
import psycopg
from sqlalchemy import text
from sqlmodel import Session, select

from benchmarks.large_database.filling import PREFIX, Size, fill, stir
from overnight.states import Role
from overnight.store.database import Database
from overnight.store.rollups import upkeep
from overnight.store.tables import Agent, Member
from overnight.team import credentials
from tests.fixtures.servers import free_port
from tests.fixtures.stack import ADMIN_KEY, Cli, wait_for

# Where strings sort as in C, PostgreSQL uses plain indexes for prefixes. Few real databases do.
_LOCALE = "C.UTF-8"


@dataclass(frozen=True, eq=False)
class Side:
    size: Size
    database: Database
    url: str
    redis_url: str
    server: psutil.Process
    clients: dict[str, httpx2.Client]
    """For the `admin`, a `member` with three repositories, and a member whose only one is `quiet`."""

    def ask(self, query):
        with self.database.engine.connect() as connection:
            return connection.execute(text(query)).all()

    def processes(self):
        """The client, the server, and PostgreSQL's for both."""
        backends = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND client_port > 0"
        return [os.getpid(), self.server.pid, *(pid for (pid,) in self.ask(backends))]


def cpu_seconds(processes):
    """By Linux's clock for each process, since `/proc` counts only in steps of 10 ms."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in processes)


@contextmanager
def opened(postgres, redis, folder, name, size):
    url, port = _prepared(postgres, name, size), free_port()
    environ = {
        "OVERNIGHT_DATABASE_URL": url,
        "OVERNIGHT_REDIS_URL": redis.url,
        "OVERNIGHT_BLOB_URL": (folder / "blobs").as_uri(),
        "OVERNIGHT_SECRET_KEY": "dummy-secret-key-0123456789abcdefg",
        "OVERNIGHT_API_KEY": ADMIN_KEY,
        "OVERNIGHT_RATE_LIMIT": "0",
    }
    cli = Cli(folder / name, environ)
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(url)))
        _fill_once(database, size, cli)
        log = stack.enter_context((folder / f"{name}.log").open("w"))
        server = stack.enter_context(cli.start("serve", "--port", port, stdout=log, stderr=log))
        stack.callback(server.kill)
        few = [f"{PREFIX}app{size.repositories * tenths // 10}" for tenths in (2, 4, 6)]
        keys = {"admin": ADMIN_KEY, "member": _key(database, few), "quiet": _key(database, [f"{PREFIX}quiet"])}
        options = {"base_url": f"http://127.0.0.1:{port}/v1", "timeout": 120, "trust_env": False}
        clients = {
            who: stack.enter_context(httpx2.Client(headers={"Authorization": f"Bearer {key}"}, **options))
            for who, key in keys.items()
        }

        def answers():
            assert server.poll() is None, (folder / f"{name}.log").read_text()
            with suppress(httpx2.TransportError):
                return clients["admin"].get("/me").is_success

        wait_for(answers)
        yield Side(size, database, url, redis.url, psutil.Process(server.pid), clients)


def _prepared(postgres, name, size):
    name = f"{name}_{size.agents}"
    with psycopg.connect(postgres.url(), autocommit=True) as connection, suppress(psycopg.errors.DuplicateDatabase):
        connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE '{_LOCALE}'")
    return postgres.url(name)


def _fill_once(database, size, cli):
    database.migrate()
    with database.engine.connect() as connection:
        is_new = not connection.execute(select(Agent.id).limit(1)).first()
    if is_new:
        # It makes the data key. Later it would refuse the filling's secrets, which are empty.
        cli("migrate")
        with database.engine.begin() as connection:
            fill(connection, size)
    asyncio.run(upkeep.tend(database))
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE" if is_new else "VACUUM ANALYZE rollup, stale"))
        stir(connection)


def _key(database, repositories):
    name = f"{secrets.token_hex(4)}@example.com"
    member = Member(id=name, name=name, display_name=name, role=Role.MEMBER, admitted_by="admin")
    member.repositories = repositories
    with Session(database.engine) as session:
        session.add(member)
        _, token = credentials.make_key(session, member, "benchmark", Role.MEMBER, None, 1)
        session.commit()
    return token
