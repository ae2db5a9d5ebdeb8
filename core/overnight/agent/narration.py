"""The events through which people watch an agent work."""

import asyncio
from collections.abc import Awaitable
from itertools import groupby
from typing import Any, Literal, TypeVar

from overnight.agent.tools.base import ToolOutput
from overnight.models.types import ToolCall
from overnight.store.ledger import Ledger, Transaction
from overnight.text import clip, storable

T = TypeVar("T")

FLUSH_SECONDS = 0.2
MAX_ARGUMENT_CHARACTERS = 16_000


class LiveText:
    """Streamed text, written a few times a second rather than once a token."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._pieces: list[tuple[Literal["assistant", "thinking"], str]] = []
        self._has_pieces = asyncio.Event()

    def add(self, kind: Literal["assistant", "thinking"], text: str) -> None:
        if text:
            self._pieces.append((kind, text))
            self._has_pieces.set()

    async def during(self, reply: Awaitable[T]) -> T:
        """Await a reply. What is left over is for `flush`, in the transaction that stores the reply."""
        task = asyncio.ensure_future(reply)
        task.add_done_callback(lambda _: self._has_pieces.set())
        try:
            # A model may be silent for minutes, and hundreds of agents should not wake to find that out.
            while not task.done():
                await self._has_pieces.wait()
                if not task.done() and not (await asyncio.wait([task], timeout=FLUSH_SECONDS))[0]:
                    self._has_pieces.clear()
                    await self._ledger.write(self.flush)
            return task.result()
        finally:
            task.cancel()

    def flush(self, tx: Transaction) -> None:
        # This runs in the database's thread while the stream may still append.
        ready = self._pieces[:]
        del self._pieces[: len(ready)]
        for kind, pieces in groupby(ready, key=lambda piece: piece[0]):
            tx.emit(kind, text=storable("".join(text for _, text in pieces)))


def call_started(tx: Transaction, call: ToolCall) -> None:
    tx.emit("tool_call", status="running", **_describe(call))


def call_completed(tx: Transaction, call: ToolCall, output: ToolOutput) -> None:
    facts = _describe(call) | ({"broken": True} if output.is_broken else {})
    tx.emit("tool_call", status="completed", result=output.text, isError=output.is_error, **facts)
    for refusal in output.refusals:
        tx.emit("notice", code="host_refused", message=refusal.message)


def _describe(call: ToolCall) -> dict[str, Any]:
    given = call.arguments or {}
    shown = {
        name: storable(clip(value, MAX_ARGUMENT_CHARACTERS)) if isinstance(value, str) else value
        for name, value in given.items()
    }
    return {"callId": call.id, "name": call.name, "args": shown} | ({"truncated": True} if shown != given else {})
