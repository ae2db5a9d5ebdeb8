"""Taking deliveries in as they come, at little cost each, so that a burst is answered quickly."""

import asyncio
import time
from collections.abc import Mapping

from overnight.runs.platform import Platform
from overnight.threads import deliveries

_SECRET_SECONDS = 10
"""For how long a secret that was replaced still works."""
_SMALL_BYTES = 256 * 1024


class Intake:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._secrets: dict[str, tuple[float, asyncio.Task[list[str]]]] = {}
        self._writing = asyncio.Lock()
        self._next: tuple[list[deliveries.Arrival], asyncio.Task[set[str]]] | None = None

    async def is_signed(self, forge: str, body: bytes, headers: Mapping[str, str]) -> bool:
        arrived = time.monotonic()
        # A second try, since another process may have just stored a new App.
        for since in (arrived - _SECRET_SECONDS, arrived):
            if deliveries.is_signed(body, headers, await self._secrets_of(forge, since)):
                return True
        return False

    async def store(self, forge: str, body: bytes, headers: Mapping[str, str]) -> tuple[str, bool]:
        """Its id, and whether it is new, once it has committed. Those that come together share a transaction."""
        if len(body) < _SMALL_BYTES:
            delivery = deliveries.parse(forge, body, headers)
        else:
            delivery = await asyncio.to_thread(deliveries.parse, forge, body, headers)
        if not self._next:
            batch: list[deliveries.Arrival] = []
            self._next = batch, asyncio.create_task(self._write(batch))
        batch, written = self._next
        batch.append(delivery)
        return delivery.id, delivery.id in await asyncio.shield(written)

    async def _secrets_of(self, forge: str, since: float) -> list[str]:
        began, reading = self._secrets.get(forge, (0.0, None))
        if not reading or began < since or (reading.done() and reading.exception()):
            reading = asyncio.create_task(self._platform.forges.webhook_secrets(forge))
            self._secrets[forge] = time.monotonic(), reading
        return await asyncio.shield(reading)

    async def _write(self, batch: list[deliveries.Arrival]) -> set[str]:
        async with self._writing:
            self._next = None
            return await self._platform.database.write(lambda session: deliveries.store(session, batch))
