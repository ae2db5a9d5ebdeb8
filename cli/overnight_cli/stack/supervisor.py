"""The process that owns a home. `overnight up` is one; other commands start one in the background."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, BinaryIO

import structlog
import uvicorn
from sqlmodel import Session

from overnight import logs, programs
from overnight.errors import InputError, UnavailableError
from overnight.models.catalog import preload
from overnight.runs.platform import Platform, open_platform
from overnight.settings import Settings, load
from overnight.store import keys, queries
from overnight_api.app import create_app
from overnight_cli.stack import worker
from overnight_cli.stack.home import Home, State
from overnight_cli.stack.temporal import DevServer

_IDLE_CHECK_SECONDS = 0.1

log = structlog.get_logger("overnight_cli.supervisor")


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The supervisor decides when to stop."""
        yield


class Supervisor:
    def __init__(self, settings: Settings, home: Home, state: State, on_change: Callable[[State], None]) -> None:
        self._settings = settings
        self._home = home
        self._state = state
        self._on_change = on_change
        self._bar: BinaryIO | None = None

    async def serve(self, host: str = "127.0.0.1", port: int = 0) -> None:
        """Until a signal, or until idle if the state says so."""
        logs.configure(self._settings.log_level)
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        self._update()
        with _listen(host, port) as listener:
            async with open_platform(self._settings) as platform:
                await platform.database.write(self._register_keys)
                parts = [self._api(platform, listener), self._work(platform), stop.wait()]
                if self._state.exits_when_idle:
                    parts.append(self._until_idle(platform))
                await _until_one_ends(parts)
        log.info("stopped")

    def _update(self, **changes: Any) -> None:
        vars(self._state).update(changes)
        self._home.publish(self._state)
        self._on_change(self._state)

    def _register_keys(self, session: Session) -> None:
        keys.put(session, keys.HOME_KEY, self._home.ensure_key())
        admin = self._settings.api_key.get_secret_value() if self._settings.api_key else None
        keys.put(session, keys.ADMIN_KEY, admin if admin != self._home.key() else None)

    async def _api(self, platform: Platform, listener: socket.socket) -> None:
        app = create_app(platform, lambda: self._state.ready)
        server = _Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        self._update(url=_url(listener))
        try:
            await asyncio.shield(serving)
        finally:
            # Streams never end by themselves; their clients resume.
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            server.should_exit = server.force_exit = True
            await serving

    async def _work(self, platform: Platform) -> None:
        if not self._state.exits_when_idle:
            self._update(progress="Checking the sandbox")
            await platform.check_sandbox()
        if address := self._settings.temporal_address:
            return await self._run_worker(platform, address)
        program = await programs.provide(
            programs.TEMPORAL, self._settings.cache, lambda text: self._update(progress=text)
        )
        self._update(progress="Starting Temporal")
        temporal = DevServer(program, self._home.folder / "temporal.db", self._home.log.with_name("temporal.log"))
        try:
            address = await temporal.start()
            await _until_one_ends([self._run_worker(platform, address), temporal.keep_alive()])
        finally:
            await temporal.stop()

    async def _run_worker(self, platform: Platform, address: str) -> None:
        def ready() -> None:
            log.info("ready", url=self._state.url, temporal=address)
            self._update(ready=True, temporal=address)
            # A provider's library takes seconds to import; the first run should not wait for that.
            threading.Thread(target=preload, args=[self._settings.model], daemon=True).start()

        await worker.work(platform, address, ready, alone=not self._settings.temporal_address)

    async def _until_idle(self, platform: Platform) -> None:
        while True:
            await asyncio.sleep(_IDLE_CHECK_SECONDS)
            if await _has_work(platform):
                continue
            # With clients barred, nobody can add a run between this last look and the exit.
            if bar := self._home.bar_clients():
                if not await _has_work(platform):
                    self._bar = bar
                    return
                bar.close()


async def _has_work(platform: Platform) -> bool:
    with contextlib.suppress(UnavailableError):
        return bool(await platform.database.read(queries.active_run_ids))
    return True


async def _until_one_ends(parts: list[Coroutine[Any, Any, Any]]) -> None:
    """Then end the others, in order."""
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
    for task in done:
        task.result()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            "port_unusable", f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, a reply's headers and body are 40 ms apart.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _run_in_background(lock: int) -> None:
    os.set_inheritable(lock, False)
    settings = load()
    home = Home(settings.home)
    # Holding the user's folder would keep it from being unmounted, and break us if it were deleted.
    os.chdir(home.folder)
    state = State(os.getpid(), exits_when_idle=True)
    supervisor = Supervisor(settings, home, state, lambda _: None)
    try:
        asyncio.run(supervisor.serve())
    except InputError as error:
        state.error = (error.code, error.message)
        home.publish(state)
    # Everything is closed. A client is waiting for us to go, and unloading the libraries takes most of a second.
    os._exit(1 if state.error else 0)


if __name__ == "__main__":
    _run_in_background(int(sys.argv[1]))
