"""The supervisor that a command starts. A person waits, so a new home's tables are made while its libraries load."""

import asyncio
import os
from typing import NoReturn

from overnight.errors import InputError
from overnight.settings import Settings, load
from overnight_cli.stack.home import Home, State


def run(lock: int) -> NoReturn:
    os.set_inheritable(lock, False)
    settings = load()
    home = Home(settings.home)
    # Holding the user's folder would keep it from being unmounted, and break us if it were deleted.
    os.chdir(home.folder)
    migration = _begin_database(settings)
    from overnight_cli.stack.supervisor import Supervisor

    if migration:
        os.waitpid(migration, 0)
    state = State(os.getpid(), exits_when_idle=True)
    try:
        asyncio.run(Supervisor(settings, home, state, lambda _: None).serve())
    except InputError as error:
        state.error = (error.code, error.message)
        home.publish(state)
    # Everything is closed. A client is waiting for us to go, and unloading the libraries takes most of a second.
    os._exit(1 if state.error else 0)


def _begin_database(settings: Settings) -> int | None:
    """Returns the process that makes a new home's tables. It shares the home's lock, so it never meets a rival."""
    if settings.database_url or settings.database_file.exists():
        return None
    if child := os.fork():
        return child
    try:
        from overnight.store.database import Database

        database = Database(settings.database_file)
        database.migrate()
        database.close()
    finally:
        # What went wrong here goes wrong again in the supervisor, which explains it.
        os._exit(0)
