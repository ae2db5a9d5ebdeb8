"""Whatever a model wrote, made safe to store, to run and to send back."""

import json
import secrets
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse, TextPart, ThinkingPart, ToolCallPart

from overnight.models.providers.base import CallPart, ReplyPart
from overnight.models.types import ToolCall
from overnight.text import rejoined, storable

MAX_ID_LENGTH = 64
MAX_NAME_LENGTH = 128
MAX_ARGUMENT_DEPTH = 32


def repaired_parts(response: ModelResponse, earlier_ids: Collection[str]) -> list[ReplyPart]:
    parts: list[ReplyPart] = []
    ids: set[str] = set()
    for part in response.parts:
        if isinstance(part, TextPart):
            parts.append(replace(part, content=storable(rejoined(part.content))))
        elif isinstance(part, ThinkingPart):
            parts.append(replace(part, content=rejoined(part.content)))
        elif isinstance(part, ToolCallPart):
            call_id = str(part.tool_call_id)
            usable = call_id.strip() and call_id.isprintable() and len(call_id) <= MAX_ID_LENGTH
            if not usable or call_id in ids or call_id in earlier_ids:
                call_id = f"call_{secrets.token_hex(12)}"
            ids.add(call_id)
            call = ToolCall(call_id, storable(part.tool_name)[:MAX_NAME_LENGTH], parse_arguments(part.args))
            parts.append(CallPart(call, part.id, part.provider_details))
    if refusal := (response.provider_details or {}).get("refusal"):
        parts.append(TextPart(storable(str(refusal))))
    return parts


def parse_arguments(written: object) -> dict[str, Any] | None:
    """A JSON object that any store can hold, or None. NUL stays: a model may mean to write one to a file."""
    try:
        # Not strict, because small models put raw line breaks in strings.
        value = json.loads(written.strip() or "{}", strict=False) if isinstance(written, str) else written or {}
        arguments = json.loads(rejoined(json.dumps(value, ensure_ascii=False, allow_nan=False)))
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) and _within(arguments, MAX_ARGUMENT_DEPTH) else None


def _within(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_within(child, depth - 1) for child in children)
