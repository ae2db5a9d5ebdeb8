"""The parts of an installation, opened once by whichever process serves it."""

import asyncio
import importlib
import json
import math
import time
import uuid
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from overnight.forge.access import Forges
from overnight.sandbox.backends import open_sandboxes
from overnight.sandbox.types import Sandboxes
from overnight.settings import Settings
from overnight.store import connections, hosts
from overnight.store.blobs import check_blobs, open_blobs
from overnight.store.blobs.sealed import SealedBlobs
from overnight.store.database import Database
from overnight.store.keyring import Keyring
from overnight.store.secrets import Vault
from overnight.store.tables import Stored
from overnight.workspace.mirror import Mirrors

if TYPE_CHECKING:
    from overnight.index.library import Library

T = TypeVar("T")

MODEL_CONNECTION = "model connection"


class Platform:
    def __init__(self, settings: Settings, *, embedded: bool = True) -> None:
        self.settings = self.started_with = settings
        self.stored: dict[str, Any] = {}
        """The settings of the model that an admin connected, which `settings` includes."""
        self._refreshed = -math.inf
        self.embedded = embedded
        """One process does everything, on the machine of the person who uses it."""
        self.draining = False
        """The process is about to stop, so attempts end at their next step."""
        self.database = Database.of(settings)
        self.keyring = Keyring(self.database, settings)
        self.vault = Vault(self.database, self.keyring)
        self.forges = Forges(settings, self.database, self.keyring)
        self.blobs = SealedBlobs(open_blobs(settings), self.keyring)
        self.mirrors = Mirrors(settings.home / "mirrors")
        self.background: set[asyncio.Task[Any]] = set()
        self._library: Library | None = None
        self._lent: dict[str, Settings] = {}
        self._sandbox_works = False
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def sandboxes(self) -> Sandboxes:
        """An API that has workers of its own never opens them."""
        return open_sandboxes(self.settings, self.allowed_hosts, self.blobs)

    @cached_property
    def sandbox_place(self) -> str:
        """The same for all processes that see the same sandboxes."""
        if self.settings.sandbox == "kubernetes":
            return f"kubernetes/{self.settings.sandbox_namespace}"
        path = self.settings.home / "id"
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.write_text(uuid.uuid4().hex)
        return f"{self.settings.sandbox}/{path.read_text()}"

    async def library(self) -> "Library":
        """Its libraries take a while to load, and many processes never search."""
        if not self._library:
            module = await asyncio.to_thread(importlib.import_module, "overnight.index.library")
            self._library = self._library or module.Library(self.settings.home, self.blobs)
        return self._library

    def in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """It is cancelled when the platform closes."""
        self.background.add(task := asyncio.create_task(work))
        task.add_done_callback(self.background.discard)
        return task

    async def refresh(self, if_older_than: float = 0) -> None:
        """Another process may have stored a model."""
        if time.monotonic() - self._refreshed < if_older_than:
            return
        self._refreshed = time.monotonic()
        row = await self.database.read(lambda session: session.get(Stored, MODEL_CONNECTION))
        stored = json.loads((await self.keyring.unseal(row.sealed, MODEL_CONNECTION) if row else None) or "{}")
        if stored != self.stored:
            self.stored, self.settings = stored, self.started_with.overridden(stored)

    async def check_sandbox(self) -> None:
        """Probes until it has once succeeded."""
        if self.embedded and not self._sandbox_works:
            await self.sandboxes.check()
            self._sandbox_works = True

    async def allowed_hosts(self) -> frozenset[str]:
        return await self.database.read(hosts.listed) | frozenset(self.settings.allowed_hosts)

    def exclusive(self, run_id: str) -> asyncio.Lock:
        """Held while anything in this process acts for a run, so that a fenced attempt is over before the next."""
        return self._locks.setdefault(run_id, asyncio.Lock())

    def lend(self, work_id: str, overrides: Mapping[str, Any]) -> None:
        """Let a run or a project use the settings of the shell that asked. They hold keys, so they stay in memory."""
        if overrides:
            self._lent[work_id] = self.settings_for(work_id).overridden(overrides)

    def lend_if_needed(self, work_id: str, overrides: Mapping[str, Any]) -> None:
        """A word from another shell must not move a run to that shell's model server."""
        if work_id not in self._lent:
            self.lend(work_id, overrides)

    def take_back(self, work_id: str) -> None:
        self._lent.pop(work_id, None)

    def settings_for(self, work_id: str) -> Settings:
        return self._lent.get(work_id, self.settings)


@asynccontextmanager
async def connected(settings: Settings, *, embedded: bool) -> AsyncIterator[Platform]:
    """Nothing has been tried yet."""
    platform = Platform(settings, embedded=embedded)
    platform.in_background(platform.database.bus.run())
    try:
        yield platform
    finally:
        for task in platform.background:
            task.cancel()
        await asyncio.gather(*platform.background, return_exceptions=True)
        if "sandboxes" in vars(platform):
            await platform.sandboxes.close()
        await asyncio.to_thread(platform.database.close)


@asynccontextmanager
async def open_platform(settings: Settings) -> AsyncIterator[Platform]:
    """The embedded stack's, which migrates its own database."""
    async with connected(settings, embedded=True) as platform:
        await migrate(platform)
        if settings.blob_url:
            await check_blobs(platform.blobs.raw)
        yield platform


async def migrate(platform: Platform) -> int:
    """Bring the tables up to date, and what is encrypted to the newest key. Returns how many secrets were moved."""
    await asyncio.to_thread(platform.database.migrate)
    await platform.keyring.open()
    return await platform.vault.reseal() + await connections.reseal(platform.database, platform.keyring)
