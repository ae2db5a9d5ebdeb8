"""The processes of an installation that has replicas. Each waits for what it needs, and drains on SIGTERM."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import TypeVar

import structlog

from overnight import logs, tracing
from overnight.errors import InputError, UnavailableError
from overnight.runs import platform as platforms
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.store import keys
from overnight.store.blobs import check_blobs
from overnight_cli.stack import serving
from overnight_cli.stack.serving import listen, serve_http, until_one_ends

T = TypeVar("T")

_SHARED = ("database_url", "blob_url", "redis_url", "secret_key")
_MAY_PASS = ("database_unusable", "blob_store_unusable", "temporal_unreachable", "not_migrated")
_RETRY_SECONDS = 1
# Load balancers go on sending for a moment after a pod is told to stop.
_DEREGISTRATION_SECONDS = 3
_REQUEST_SECONDS = 10

log = structlog.get_logger(__name__)


class Process:
    def __init__(self, name: str, settings: Settings, host: str, metrics_port: int) -> None:
        self._name = name
        self._settings = settings
        self._host = host
        self._metrics_port = metrics_port
        self._ready = False

    async def run(self, body: Callable[[], Awaitable[None]], *, notice: float = 0) -> None:
        """After a signal it is unready for `notice` seconds, and then `body` is cancelled."""
        logs.configure(self._settings)
        signalled = serving.on_signal()

        async def stop() -> None:
            await signalled.wait()
            log.info("draining")
            was_ready, self._ready = self._ready, False
            await asyncio.sleep(min(notice, self._settings.drain_seconds) if was_ready else 0)

        async def perform() -> None:
            await body()

        with tracing.exporting(f"overnight-{self._name}"), listen(self._host, self._metrics_port) as listener:
            await until_one_ends([stop(), perform(), serve_http(serving.monitoring(lambda: self._ready), listener)])
        log.info("stopped")

    async def api(self, port: int) -> None:
        from overnight.runs import reaper
        from overnight.threads import listening
        from overnight_api.app import create_app

        settings = self._settings
        settings.require("`overnight serve`", *_SHARED, "api_key")
        admin = settings.api_key.get_secret_value() if settings.api_key else None

        async def body() -> None:
            async with platforms.connected(settings, embedded=False) as platform:
                await _until_usable(platform)
                # A home's key may name hosts and lend settings. One that came with a backup must not work here.
                await _patiently(partial(platform.database.write, partial(keys.register, home=None, admin=admin)))
                platform.in_background(reaper.patrol_home(platform))
                with listen(self._host, port) as listener:
                    platform.in_background(listening.catch_up(platform))
                    self._become_ready()
                    await serve_http(create_app(platform, lambda: self._ready), listener, grace=_REQUEST_SECONDS)

        await self.run(body, notice=_DEREGISTRATION_SECONDS)

    async def worker(self) -> None:
        from overnight.models.catalog import preload
        from overnight.runs.search.agents import preload_hints
        from overnight_cli.stack import worker

        settings = self._settings
        settings.require("`overnight worker`", *_SHARED, "temporal_address")
        address = settings.temporal_address or ""

        async def body() -> None:
            async with platforms.connected(settings, embedded=False) as platform:
                # Other back ends are probed now, since a worker that cannot start a sandbox should take no run.
                if settings.sandbox != "kubernetes":
                    await platform.sandboxes.check()
                await _until_usable(platform)
                await _patiently(partial(worker.connect, settings, address))
                await asyncio.gather(asyncio.to_thread(preload, settings), preload_hints(platform))
                await worker.work(platform, address, self._become_ready, alone=False)

        await self.run(body)

    async def trainer(self) -> None:
        from overnight.runs.learning.weights import terms, training
        from overnight_cli.stack import worker

        settings = self._settings
        settings.require("`overnight worker --trainer`", *_SHARED, "temporal_address")
        address = settings.temporal_address or ""
        terms.template(settings)
        await training.require_libraries(settings)

        async def body() -> None:
            async with platforms.connected(settings, embedded=False) as platform:
                await _until_usable(platform)
                await _patiently(partial(worker.connect, settings, address))
                await worker.train(platform, address, self._become_ready)

        await self.run(body)

    async def proxy(self, port: int) -> None:
        from overnight.sandbox.kubernetes.gateway import Gateway

        self._settings.require("`overnight proxy`", "sandbox_key")
        key = self._settings.sandbox_key.get_secret_value() if self._settings.sandbox_key else ""
        gateway = Gateway(key.encode(), dict(os.environ))

        async def body() -> None:
            async with AsyncExitStack() as listening:
                try:
                    await listening.enter_async_context(
                        gateway.listening(None if self._host == "*" else self._host, port)
                    )
                except OSError as error:
                    raise serving.port_unusable(self._host, port, error) from None
                self._become_ready()
                try:
                    await asyncio.Event().wait()
                finally:
                    with suppress(ValueError):  # There are none.
                        await asyncio.wait(gateway.connections, timeout=self._settings.drain_seconds)

        await self.run(body, notice=_DEREGISTRATION_SECONDS)

    def _become_ready(self) -> None:
        self._ready = True
        log.info("ready")


async def migrate(settings: Settings, patience: float) -> int:
    async with platforms.connected(settings, embedded=False) as platform:
        return await _patiently(partial(platforms.migrate, platform), patience)


async def _until_usable(platform: Platform) -> None:
    async def check() -> None:
        if not await asyncio.to_thread(platform.database.is_migrated):
            raise InputError("not_migrated", "The database is not up to date. Run `overnight migrate`.")
        await platform.keyring.open()
        await check_blobs(platform.blobs.raw)

    await _patiently(check)


async def _patiently(attempt: Callable[[], Awaitable[T]], seconds: float = float("inf")) -> T:
    """In a cluster everything starts at once, and a process that exits is restarted ever more slowly."""
    said, deadline = "", asyncio.get_running_loop().time() + seconds
    while True:
        try:
            return await attempt()
        except (InputError, UnavailableError) as error:
            passing = isinstance(error, UnavailableError) or error.code in _MAY_PASS
            if not passing or asyncio.get_running_loop().time() >= deadline:
                raise
            if error.message != said:
                log.warning("waiting", reason=(said := error.message))
        await asyncio.sleep(_RETRY_SECONDS)
