"""Storing deliveries as they come. Those that arrive together share a transaction, so a burst is answered quickly."""

import asyncio

from overnight.store.database import Database
from overnight.store.tables import Delivery
from overnight.threads import deliveries


class Intake:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._turn = asyncio.Lock()
        self._next: tuple[list[Delivery], asyncio.Task[set[str]]] | None = None

    async def store(self, delivery: Delivery) -> bool:
        """Returns once it has committed: whether it is new."""
        if not self._next:
            batch: list[Delivery] = []
            self._next = batch, asyncio.create_task(self._write(batch))
        batch, written = self._next
        batch.append(delivery)
        return delivery.id in await asyncio.shield(written)

    async def _write(self, batch: list[Delivery]) -> set[str]:
        async with self._turn:
            self._next = None
            return await self._database.write(lambda session: deliveries.store(session, batch))
