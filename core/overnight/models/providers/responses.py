"""OpenAI's Responses API, with nothing stored at OpenAI."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict

import openai
from pydantic_ai.messages import TextPart, ThinkingPart
from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
from pydantic_ai.providers.openai import OpenAIProvider

from overnight.models.connection import OPENAI_URL, Connection
from overnight.models.providers.base import (
    UNUSED_KEY,
    CallPart,
    Item,
    Provider,
    ReplyPart,
    arguments_text,
    bearer,
    identifier,
)
from overnight.models.types import Picture, ToolResult, ToolSpec
from overnight.settings import Settings

MAX_CACHE_KEY_LENGTH = 64


class Responses(Provider):
    prefix = "openai"
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    price_list = "openai"
    conversation_field = "input"

    def options(self, max_tokens: int, cache_key: str) -> OpenAIResponsesModelSettings:
        if len(cache_key) > MAX_CACHE_KEY_LENGTH:
            cache_key = hashlib.sha256(cache_key.encode()).hexdigest()
        return OpenAIResponsesModelSettings(
            max_tokens=max_tokens, openai_store=False, openai_prompt_cache_key=cache_key
        )

    def tool(self, spec: ToolSpec) -> Item:
        # Strict mode, the default, would make every optional argument required.
        return {"type": "function", **asdict(spec), "strict": False}

    def user_turn(self, results: Sequence[ToolResult], texts: Sequence[str], pictures: Sequence[Picture]) -> list[Item]:
        items: list[Item] = [
            {"type": "function_call_output", "call_id": r.call_id, "output": _result(r)} for r in results
        ]
        words = "\n\n".join(texts)
        if shown := [{"type": "input_image", "image_url": each.url, "detail": "auto"} for each in pictures]:
            return [*items, {"role": "user", "content": [{"type": "input_text", "text": words}, *shown]}]
        return items + ([{"role": "user", "content": words}] if texts else [])

    def model_turn(self, parts: Sequence[ReplyPart]) -> list[Item]:
        # Reasoning is refused without the item that followed it, and an item's id without its reasoning.
        thoughts = [part for part in parts if isinstance(part, ThinkingPart)]
        sealed = {part.id: part.signature for part in thoughts if part.signature}
        whole = all(part.id in sealed for part in thoughts) and all(map(_item_id, parts))
        linked = bool(thoughts) and whole and not isinstance(parts[-1], ThinkingPart)
        items: list[Item] = []
        for part in parts:
            if not isinstance(part, ThinkingPart):
                items.append(_output(part) | ({"id": _item_id(part)} if linked else {}))
            elif linked and part.id in sealed:
                summary = [
                    {"type": "summary_text", "text": t.content} for t in thoughts if t.id == part.id and t.content
                ]
                items.append(
                    {"type": "reasoning", "id": part.id, "summary": summary, "encrypted_content": sealed.pop(part.id)}
                )
        return items


def _result(result: ToolResult) -> str | list[Item]:
    if not result.picture:
        return result.text
    return [{"type": "input_text", "text": result.text}, {"type": "input_image", "image_url": result.picture.url}]


def _item_id(part: ReplyPart) -> str | None:
    return part.item_id if isinstance(part, CallPart) else part.id


def _output(part: TextPart | CallPart) -> Item:
    if isinstance(part, CallPart):
        call = part.call
        return {
            "type": "function_call",
            "call_id": call.id,
            "name": identifier(call.name),
            "arguments": arguments_text(call),
        }
    content = [{"type": "output_text", "text": part.content, "annotations": []}]
    item = {"type": "message", "role": "assistant", "status": "completed", "content": content}
    phase = (part.provider_details or {}).get("phase")
    return item | ({"phase": phase} if phase else {})


def connect(model: str, settings: Settings) -> Provider:
    key = settings.openai_api_key
    connection = Connection(bearer(key), settings.model_timeout)
    url = (settings.openai_base_url or OPENAI_URL).removesuffix("/responses")
    client = openai.AsyncOpenAI(
        api_key=UNUSED_KEY, base_url=url, http_client=connection, timeout=connection.timeout, max_retries=0
    )
    return Responses(OpenAIResponsesModel(model, provider=OpenAIProvider(openai_client=client)), connection, key)
