"""Anthropic's Messages API."""

from collections.abc import Sequence

from anthropic import AsyncAnthropic
from pydantic_ai.messages import TextPart
from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
from pydantic_ai.providers.anthropic import AnthropicProvider

from overnight.models.connection import Connection
from overnight.models.providers.base import UNUSED_KEY, CallPart, Item, Provider, ReplyPart, identifier
from overnight.models.types import Picture, ToolResult, ToolSpec
from overnight.settings import Settings

URL = "https://api.anthropic.com"

_BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


class Anthropic(Provider):
    prefix = "anthropic"
    key_variable = "ANTHROPIC_API_KEY"
    url_variable = "ANTHROPIC_BASE_URL"
    price_list = "anthropic"
    conversation_field = "messages"
    binds_reasoning = True

    def options(self, max_tokens: int, cache_key: str) -> AnthropicModelSettings:
        options = AnthropicModelSettings(max_tokens=max_tokens)
        if self.model.profile.get("anthropic_supports_adaptive_thinking"):
            options["anthropic_thinking"] = {"type": "adaptive"}
        return options

    def system(self, text: str) -> tuple[Item, list[Item]]:
        return {"system": [{"type": "text", "text": text} | _BREAKPOINT]}, []

    def tool(self, spec: ToolSpec) -> Item:
        return {"name": spec.name, "description": spec.description, "input_schema": spec.parameters}

    def user_turn(self, results: Sequence[ToolResult], texts: Sequence[str], pictures: Sequence[Picture]) -> list[Item]:
        blocks: list[Item] = [
            {
                "type": "tool_result",
                "tool_use_id": identifier(r.call_id),
                "content": _content(r),
                "is_error": r.is_error,
            }
            for r in results
        ]
        blocks += map(_image, pictures)
        return [{"role": "user", "content": blocks + [{"type": "text", "text": text} for text in texts]}]

    def model_turn(self, parts: Sequence[ReplyPart]) -> list[Item]:
        blocks = [block for part in parts if (block := _block(part))]
        while blocks[-1]["type"] in ("thinking", "redacted_thinking"):  # A turn may not end with one.
            blocks.pop()
        return [{"role": "assistant", "content": blocks}]

    def cached(self, user_turn: list[Item]) -> list[Item]:
        *blocks, last = user_turn[0]["content"]
        return [{"role": "user", "content": [*blocks, last | _BREAKPOINT]}]


def _content(result: ToolResult) -> str | list[Item]:
    return [{"type": "text", "text": result.text}, _image(result.picture)] if result.picture else result.text


def _image(picture: Picture) -> Item:
    return {"type": "image", "source": {"type": "base64", "media_type": picture.media_type, "data": picture.base64}}


def _block(part: ReplyPart) -> Item | None:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.content}
    if isinstance(part, CallPart):
        call = part.call
        return {
            "type": "tool_use",
            "id": identifier(call.id),
            "name": identifier(call.name),
            "input": call.arguments or {},
        }
    if not part.signature:  # It was cut off before it was signed.
        return None
    if part.id == "redacted_thinking":
        return {"type": "redacted_thinking", "data": part.signature}
    return {"type": "thinking", "thinking": part.content, "signature": part.signature}


def connect(model: str, settings: Settings) -> Provider:
    key = settings.anthropic_api_key
    connection = Connection({"x-api-key": key.get_secret_value()} if key else {}, settings.model_timeout)
    url = (settings.anthropic_base_url or URL).removesuffix("/messages").removesuffix("/v1")
    client = AsyncAnthropic(
        api_key=UNUSED_KEY, base_url=url, http_client=connection, timeout=connection.timeout, max_retries=0
    )
    return Anthropic(AnthropicModel(model, provider=AnthropicProvider(anthropic_client=client)), connection, key)
