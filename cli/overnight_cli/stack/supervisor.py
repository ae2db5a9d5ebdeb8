"""The process that owns a home. `overnight up` is one; other commands start one in the background."""

import asyncio
import contextlib
import socket
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import structlog
from starlette.types import ASGIApp

from overnight import logs, programs, tracing
from overnight.errors import UnavailableError
from overnight.models.catalog import preload
from overnight.runs import views
from overnight.runs.platform import Platform, open_platform
from overnight.runs.search.agents import preload_hints
from overnight.runs.submission import Task
from overnight.settings import Settings
from overnight.store import errands, keys, queries
from overnight.team import credentials, members
from overnight_api import frame
from overnight_cli import sample_repo
from overnight_cli.stack import listing, serving, worker
from overnight_cli.stack.home import Home, State
from overnight_cli.stack.serving import listen, serve_http, until_one_ends
from overnight_cli.stack.temporal import DevServer

_IDLE_CHECK_SECONDS = 0.1

log = structlog.get_logger("overnight_cli.supervisor")


class Supervisor:
    def __init__(self, settings: Settings, home: Home, state: State, on_change: Callable[[State], None]) -> None:
        self._settings = settings
        self._home = home
        self._state = state
        self._on_change = on_change
        self._bar: BinaryIO | None = None
        self.login_link = ""

    async def serve(self, host: str = "127.0.0.1", port: int = 0, metrics_port: int | None = None) -> None:
        """Until a signal, or until idle if the state says so."""
        logs.configure(self._settings)
        stop = serving.on_signal()
        self._update()
        self._home.listing.unlink(missing_ok=True)
        admin = self._settings.api_key.get_secret_value() if self._settings.api_key else None
        with (
            tracing.exporting("overnight"),
            listen(host, port) as listener,
            listen(host, metrics_port) if metrics_port else contextlib.nullcontext() as monitored,
        ):
            async with open_platform(self._settings) as platform:
                await platform.database.write(partial(keys.register, home=self._home.ensure_key(), admin=admin))
                app = self._app(platform)
                if not self._state.exits_when_idle:
                    token = await platform.database.write(lambda s: credentials.make_link(s, members.owner(s)))
                    self.login_link = f"{self._settings.public_url or _url(listener)}/sign-in#{token}"
                self._update(url=_url(listener))
                parts = [serve_http(app, listener), self._work(platform), stop.wait()]
                if monitored:
                    parts.append(serve_http(serving.monitoring(lambda: self._state.ready), monitored))
                if self._state.exits_when_idle:
                    parts.append(self._until_idle(platform))
                await until_one_ends(parts)
                runs = await _listing(platform)
        if runs is not None:
            listing.leave(self._home, runs)
        log.info("stopped")

    def _app(self, platform: Platform) -> ASGIApp:
        if self._state.exits_when_idle:
            return frame.runs_first(platform, lambda: self._state.ready, self._demo)
        from overnight_api.app import create_app

        return create_app(platform, lambda: self._state.ready, self._demo)

    def _demo(self) -> Task:
        return Task(sample_repo.TASK, str(sample_repo.create(self._home.folder / "demo")), model="recorded:demo")

    def _update(self, **changes: Any) -> None:
        vars(self._state).update(changes)
        self._home.publish(self._state)
        self._on_change(self._state)

    async def _work(self, platform: Platform) -> None:
        # A provider's library takes a second or two to import, which can pass while Temporal starts.
        loading = threading.Thread(target=preload, args=[self._settings], daemon=True)
        loading.start()
        if not self._state.exits_when_idle:
            self._update(progress="Checking the sandbox")
            await platform.check_sandbox()
            # Once a server says that it is ready, its first run should not have to wait.
            await asyncio.gather(asyncio.to_thread(loading.join), preload_hints(platform))
        if address := self._settings.temporal_address:
            return await self._run_worker(platform, address)
        program = await programs.provide(
            programs.TEMPORAL, self._settings.cache, lambda text: self._update(progress=text)
        )
        self._update(progress="Starting Temporal")
        temporal = DevServer(program, self._home.folder / "temporal.db", self._home.log.with_name("temporal.log"))
        try:
            address = await temporal.start()
            await until_one_ends([self._run_worker(platform, address), temporal.keep_alive()])
        finally:
            await temporal.stop()

    async def _run_worker(self, platform: Platform, address: str) -> None:
        def ready() -> None:
            log.info("ready", url=self._state.url, temporal=address)
            self._update(ready=True, temporal=address)

        # A stack that a command started must not take up work that nobody here asked for.
        alone, listens = not self._settings.temporal_address, not self._state.exits_when_idle
        parts = [worker.work(platform, address, ready, alone=alone, listens=listens)]
        # With a Temporal that others use too, training is left to `overnight worker --trainer`.
        if alone and self._settings.weights_base:
            parts.append(worker.train(platform, address))
        await until_one_ends(parts)

    async def _until_idle(self, platform: Platform) -> None:
        while True:
            await asyncio.sleep(_IDLE_CHECK_SECONDS)
            if self._home.has_clients() or await _has_work(platform):
                continue
            # With clients barred, nobody can add a run between this last look and the exit.
            if bar := self._home.bar_clients():
                if not await _has_work(platform):
                    self._bar = bar
                    return
                bar.close()


async def _has_work(platform: Platform) -> bool:
    with contextlib.suppress(UnavailableError):
        return await platform.database.read(
            lambda session: bool(queries.active_run_ids(session)) or errands.any_due(session)
        )
    return True


async def _listing(platform: Platform) -> list[dict[str, Any]] | None:
    """None if others may change the runs, or if the next command should start a stack for their sake."""
    if platform.settings.database_url or await _has_work(platform):
        return None
    page = await platform.database.read(lambda session: queries.runs(session, listing.RUNS, None))
    return [views.Run.of(*row).model_dump(mode="json", by_alias=True, exclude_none=True) for row in page.items]


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
