"""Chat completions, as any compatible server speaks them: few fields going out, much forgiven coming in."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import httpx2
import openai
from openai.types.chat import ChatCompletionChunk
from pydantic_ai.messages import TextPart, ThinkingPart
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIStreamedResponse
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider
from pydantic_ai.settings import ModelSettings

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
from overnight.models.types import REASONING_FIELDS, Picture, ToolResult, ToolSpec, pictures_in
from overnight.settings import Settings

# A name says nothing about the server behind it, so every model gets the same plain treatment.
_PROFILE = OpenAIModelProfile(
    context_window=None,
    openai_chat_supports_max_completion_tokens=False,
    openai_chat_streaming_requires_finish_reason=True,
    openai_chat_streaming_repeats_usage_totals=True,
    openai_chat_thinking_field="reasoning_content",
)


@dataclass(frozen=True)
class Chat(Provider):
    prefix = "openai-compatible"
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"
    price_list: ClassVar[str | None] = None
    sees_images = False
    conversation_field = "messages"

    limits_output: bool
    """Only when asked: servers refuse a limit that is above the model's, or that does not fit in the window."""

    def options(self, max_tokens: int, cache_key: str) -> ModelSettings:
        return ModelSettings(max_tokens=max_tokens) if self.limits_output else ModelSettings()

    def drafted(self, draft: str) -> Item:
        # A sampled reply strays from its draft. A server that drafts from the prompt by itself ignores the prediction.
        return {"temperature": 0, "prediction": {"type": "content", "content": draft}}

    def tool(self, spec: ToolSpec) -> Item:
        return {"type": "function", "function": asdict(spec)}

    def user_turn(self, results: Sequence[ToolResult], texts: Sequence[str], pictures: Sequence[Picture]) -> list[Item]:
        items: list[Item] = [{"role": "tool", "tool_call_id": each.call_id, "content": each.text} for each in results]
        # A tool's message can hold only text.
        read = pictures_in(results)
        if shown := [{"type": "image_url", "image_url": {"url": each.url}} for each in (*read, *pictures)]:
            words = "\n\n".join(["The images that you read, in order:", *texts] if read else texts)
            return [*items, {"role": "user", "content": [{"type": "text", "text": words}, *shown]}]
        return items + ([{"role": "user", "content": "\n\n".join(texts)}] if texts else [])

    def model_turn(self, parts: Sequence[ReplyPart]) -> list[Item]:
        text = "\n\n".join(part.content for part in parts if isinstance(part, TextPart))
        message: Item = {"role": "assistant", "content": text or None}
        for part in parts:
            if isinstance(part, ThinkingPart) and part.id in REASONING_FIELDS:
                message[part.id] = message.get(part.id, "") + part.content
            elif isinstance(part, CallPart):
                message.setdefault("tool_calls", []).append(_call(part))
        return [message]


class OpenAIChat(Chat):
    """OpenAI takes a prediction only in chat completions, and only without a limit on output."""

    prefix = "openai"
    price_list = "openai"

    def options(self, max_tokens: int, cache_key: str) -> ModelSettings:
        return ModelSettings()


def _call(part: CallPart) -> Item:
    function = {"name": identifier(part.call.name), "arguments": arguments_text(part.call)}
    signature = (part.details or {}).get("extra_content")
    return {"id": part.call.id, "type": "function", "function": function} | (
        {"extra_content": signature} if signature else {}
    )


class _Stream(OpenAIStreamedResponse):
    async def validate_chunks(self) -> AsyncIterator[ChatCompletionChunk]:
        """Tell apart parallel calls that a server numbers alike, or not at all, which would be glued into one."""
        current: dict[int | None, tuple[int, str | None]] = {}
        calls = 0
        async for chunk in super().validate_chunks():
            delta = chunk.choices[0].delta if chunk.choices else None
            for piece in (delta and delta.tool_calls) or ():
                number, call_id = current.get(piece.index, (0, None))
                name = piece.function and piece.function.name
                if not number or (name and (not piece.id or piece.id != call_id)):
                    number = calls = calls + 1
                    current[piece.index] = (number, piece.id)
                elif piece.function and name and piece.id:  # Some servers repeat both with every piece.
                    piece.function.name = None
                piece.index = number
            yield chunk


class _Model(OpenAIChatModel):
    @property
    def streamed_response_cls(self) -> type[OpenAIStreamedResponse]:
        return _Stream


class _Connection(Connection):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Turn the whole answer of a server that cannot stream into a stream of one chunk."""
        response = await super().send(request, **options)
        if not (response.is_success and "application/json" in response.headers.get("content-type", "")):
            return response
        try:
            answer = json.loads(await response.aread())
            for choice in answer.get("choices") or ():
                choice["delta"] = choice.pop("message")
                choice["finish_reason"] = choice.get("finish_reason") or "stop"
                for index, call in enumerate(choice["delta"].get("tool_calls") or ()):
                    call["index"] = index
        except (ValueError, AttributeError, KeyError, TypeError):
            return response  # Perhaps a stream under the wrong label.
        return httpx2.Response(200, text=f"data: {json.dumps(answer)}\n\n", request=response.request)


def connect(model: str, settings: Settings, kind: type[Chat] = Chat) -> Provider:
    key = settings.openai_api_key
    connection = _Connection(bearer(key), settings.model_timeout)
    url = (settings.openai_base_url or OPENAI_URL).removesuffix("/chat/completions").removesuffix("/responses")
    client = openai.AsyncOpenAI(
        api_key=UNUSED_KEY, base_url=url, http_client=connection, timeout=connection.timeout, max_retries=0
    )
    server = OpenAICompatibleProvider(Chat.prefix, openai_client=client, profile=lambda _: _PROFILE)
    return kind(_Model(model, provider=server), connection, key, limits_output=settings.max_output_tokens is not None)
