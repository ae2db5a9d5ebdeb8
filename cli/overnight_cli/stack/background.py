"""The supervisor that a command starts. A person is waiting, so other processes work while its libraries load."""

import asyncio
import importlib
import os
from typing import NoReturn

from overnight.errors import InputError
from overnight.settings import Settings, load
from overnight_cli.stack import temporal
from overnight_cli.stack.home import Home, State


def run(lock: int) -> NoReturn:
    os.set_inheritable(lock, False)
    settings = load()
    home = Home(settings.home)
    # Holding the user's folder would keep it from being unmounted, and break us if it were deleted.
    os.chdir(home.folder)
    state = State(os.getpid(), exits_when_idle=True)
    try:
        asyncio.run(_serve(settings, home, state, _begin_database(settings)))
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


async def _serve(settings: Settings, home: Home, state: State, migration: int | None) -> None:
    def on_progress(text: str) -> None:
        state.progress = text
        home.publish(state)

    begun = None if settings.temporal_address else asyncio.create_task(temporal.start_in(home, settings, on_progress))
    module = await asyncio.to_thread(importlib.import_module, "overnight_cli.stack.supervisor")
    if migration:
        await asyncio.to_thread(os.waitpid, migration, 0)
    await module.Supervisor(settings, home, state, lambda _: None, begun).serve()
