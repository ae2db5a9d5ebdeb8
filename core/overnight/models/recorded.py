"""A model that replays replies recorded earlier, so that the demo needs no key. It does not read its prompt."""

import json
from importlib.resources import files
from typing import Any

from overnight.errors import InputError
from overnight.models.jobs import Line
from overnight.models.types import OnDelta, Reply, Request, ToolCall, Usage


class Recording:
    context_window = None
    sees_images = False

    def __init__(self, replies: list[dict[str, Any]], line: Line) -> None:
        self.line = line
        self._replies = replies

    def cost_ceiling(self, context_tokens: int) -> float:
        return 0.0

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        step = sum(isinstance(message, Reply) for message in request.messages)
        # Past the end, as in a repair round, all that a recording can do is finish again.
        recorded = self._replies[min(step, len(self._replies) - 1)]
        text = recorded.get("text", "")
        on_delta("assistant", text)
        calls = tuple(
            ToolCall(f"call_{step}_{index}", call["name"], call["arguments"])
            for index, call in enumerate(recorded["calls"])
        )
        return Reply(text, calls, usage=Usage(cost_usd=0.0))

    def wasted(self) -> Usage | None:
        return None

    async def close(self) -> None:
        return None


def read_recording(name: str) -> list[dict[str, Any]]:
    recordings = {entry.name.removesuffix(".json"): entry for entry in (files(__package__) / "recordings").iterdir()}
    if name not in recordings:
        raise InputError("invalid_model", f"There is no recording {name!r}. Use one of: {', '.join(recordings)}.")
    return list(json.loads(recordings[name].read_text(encoding="utf-8")))
