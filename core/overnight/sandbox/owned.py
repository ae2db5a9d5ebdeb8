"""Sandboxes that belong to this process: it holds the one connection to each, and they stop when it does."""

import asyncio
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from overnight.errors import OvernightError
from overnight.sandbox.client import Connection, ProxiedSandbox, unreachable
from overnight.sandbox.proxy import Proxy
from overnight.sandbox.types import Egress, ListedHosts, fence, gone

_saving = threading.Lock()


class Record(BaseModel):
    """Out of the sandbox's sight, and written last, so that a half-made sandbox does not exist."""

    egress: Egress
    env: dict[str, str]
    epoch: int
    reached: frozenset[str] = frozenset()
    container: str | None = None

    def save(self, path: Path) -> None:
        with _saving:
            draft = path.with_suffix(".new")
            with draft.open("w") as file:
                file.write(self.model_dump_json())
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)


@dataclass(frozen=True)
class Running:
    record: Record
    connection: Connection
    proxy: Proxy
    end: Callable[[OvernightError], Awaitable[None]]
    """Returns once every process of the sandbox is gone."""


class OwnedSandboxes(ABC):
    def __init__(self, listed_hosts: ListedHosts, environ: Mapping[str, str]) -> None:
        self._listed_hosts = listed_hosts
        self._environ = environ
        self._running: dict[str, Running] = {}
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    @abstractmethod
    def _record_file(self, name: str) -> Path: ...

    @abstractmethod
    async def _launch(self, name: str, record: Record, proxy: Proxy) -> Running: ...

    def _exists(self, name: str) -> bool:
        return self._record_file(name).exists()

    async def attach(self, name: str, *, epoch: int = 0) -> ProxiedSandbox:
        async with self._lock(name):
            running = self._running.get(name)
            restarted = running is None or not running.connection.is_open or not self._exists(name)
            if running is None or restarted:
                await self._stop(name, unreachable("it stopped"))
                if not (record := await self._fenced_record(name, epoch)):
                    raise gone(name)
                running = await self._start(name, record)
            await running.connection.ask("attach", epoch=epoch)
            if epoch > running.record.epoch:
                running.record.epoch = epoch
                try:
                    await asyncio.to_thread(running.record.save, self._record_file(name))
                except FileNotFoundError:
                    raise gone(name) from None
            return ProxiedSandbox(name, running.connection, running.proxy, epoch=epoch, restarted=restarted)

    async def stop(self, name: str) -> None:
        async with self._lock(name):
            await self._stop(name, unreachable("it was stopped"))

    async def tend(self) -> None:
        """They start too fast to be worth keeping ready."""
        return

    async def close(self) -> None:
        await asyncio.gather(*(self.stop(name) for name in {*self._running, *self._locks}))

    async def _fenced_record(self, name: str, epoch: int) -> Record | None:
        if not self._exists(name):
            return None
        try:
            record = Record.model_validate_json(await asyncio.to_thread(self._record_file(name).read_bytes))
        except FileNotFoundError:
            return None
        fence(record.epoch, epoch)
        return record

    async def _begin(self, name: str, record: Record) -> ProxiedSandbox:
        await asyncio.to_thread(record.save, self._record_file(name))
        running = await self._start(name, record)
        return ProxiedSandbox(name, running.connection, running.proxy, epoch=record.epoch, restarted=False)

    async def _start(self, name: str, record: Record) -> Running:
        async def remember(reached: frozenset[str]) -> None:
            record.reached = reached
            await asyncio.to_thread(record.save, self._record_file(name))

        proxy = Proxy(record.egress, self._listed_hosts, self._environ, record.reached, remember)
        try:
            self._running[name] = await self._launch(name, record, proxy)
        except BaseException:
            await proxy.close()
            raise
        return self._running[name]

    async def _stop(self, name: str, failure: OvernightError) -> None:
        if running := self._running.get(name):
            await running.end(failure)
            await running.proxy.close()
            del self._running[name]

    def _lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())
