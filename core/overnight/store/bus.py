"""Tells listeners in this process that there is something new to read. It carries no data, so it can lose none."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Listener:
    def __init__(self) -> None:
        self.notified = asyncio.Event()

    async def wait(self, seconds: float) -> bool:
        """Whether there was news since the last wait, or within `seconds`."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.notified.wait()
        news = self.notified.is_set()
        self.notified.clear()
        return news


class Bus:
    def __init__(self) -> None:
        self._listeners: dict[str, set[Listener]] = {}

    async def run(self) -> None:
        """Carry notifications to and from other processes, if there are any, until cancelled."""

    def notify(self, topic: str) -> None:
        for listener in self._listeners.get(topic, ()):
            listener.notified.set()

    @contextmanager
    def listen(self, topic: str) -> Iterator[Listener]:
        """Start listening before the first read, and nothing falls between the two."""
        listener = Listener()
        self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield listener
        finally:
            self._listeners[topic].discard(listener)
            if not self._listeners[topic]:
                del self._listeners[topic]
