"""Tells listeners in this process that there is something new to read. It carries no data, so it can lose none.

It also counts requests for rate limits, which may be forgotten just as harmlessly.
"""

import asyncio
import time
from collections import Counter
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
        self._minute, self._counts = 0, Counter[str]()

    async def run(self) -> None:
        """Carry notifications to and from other processes, if there are any, until cancelled."""

    async def count(self, name: str) -> int:
        """Count a request, and return how many this minute has had."""
        if (minute := int(time.time() // 60)) != self._minute:
            self._minute, self._counts = minute, Counter()
        self._counts[name] += 1
        return self._counts[name]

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
