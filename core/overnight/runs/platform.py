"""The parts of an installation, opened once by whichever process serves it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from overnight.sandbox.backends import open_sandboxes
from overnight.settings import Settings
from overnight.store import hosts
from overnight.store.blobs import check_blobs, open_blobs
from overnight.store.database import Database
from overnight.workspace.mirror import Mirrors


class Platform:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database.of(settings)
        self.blobs = open_blobs(settings)
        self.mirrors = Mirrors(settings.home / "mirrors")
        self.sandboxes = open_sandboxes(settings, self.allowed_hosts)
        self._lent: dict[str, Settings] = {}
        self._sandbox_works = False
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def check_sandbox(self) -> None:
        """Probes until it has once succeeded."""
        if not self._sandbox_works:
            await self.sandboxes.check()
            self._sandbox_works = True

    async def allowed_hosts(self) -> frozenset[str]:
        return await self.database.read(hosts.listed) | frozenset(self.settings.allowed_hosts)

    def exclusive(self, run_id: str) -> asyncio.Lock:
        """Held while anything in this process acts for a run, so that a fenced attempt is over before the next."""
        return self._locks.setdefault(run_id, asyncio.Lock())

    def lend(self, run_id: str, overrides: Mapping[str, Any]) -> None:
        """Let a run use the settings of the shell that asked for it. They hold keys, so they stay in memory."""
        if overrides:
            self._lent[run_id] = self.settings_for(run_id).overridden(overrides)

    def lend_if_needed(self, run_id: str, overrides: Mapping[str, Any]) -> None:
        """A word from another shell must not move a run to that shell's model server."""
        if run_id not in self._lent:
            self.lend(run_id, overrides)

    def take_back(self, run_id: str) -> None:
        self._lent.pop(run_id, None)

    def settings_for(self, run_id: str) -> Settings:
        return self._lent.get(run_id, self.settings)


@asynccontextmanager
async def open_platform(settings: Settings) -> AsyncIterator[Platform]:
    platform = Platform(settings)
    try:
        await asyncio.to_thread(platform.database.migrate)
        if settings.blob_url:
            await check_blobs(platform.blobs)
        yield platform
    finally:
        await platform.sandboxes.close()
        await asyncio.to_thread(platform.database.close)
