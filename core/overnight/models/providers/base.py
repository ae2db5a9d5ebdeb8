"""What differs between providers: how to reach one, what to ask of it, and how it wants a conversation written."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import SecretStr
from pydantic_ai.messages import TextPart, ThinkingPart
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from overnight.models.connection import Connection
from overnight.models.types import Picture, ToolCall, ToolResult, ToolSpec

BLANK = "(empty)"
"""Stands for text that says nothing: providers refuse a blank block, and some refuse a missing turn."""
UNUSED_KEY = "unused"
"""Keeps an SDK from looking for a key in the environment. The connection sends the real one."""

Item = dict[str, Any]


@dataclass(frozen=True)
class CallPart:
    """A call after repair, with what the provider attached to it."""

    call: ToolCall
    item_id: str | None = None
    details: dict[str, Any] | None = None


ReplyPart = TextPart | ThinkingPart | CallPart


@dataclass(frozen=True)
class Provider(ABC):
    prefix: ClassVar[str]
    key_variable: ClassVar[str]
    url_variable: ClassVar[str]
    price_list: ClassVar[str | None]
    """The provider's id in genai-prices."""
    conversation_field: ClassVar[str]
    sees_images: ClassVar[bool] = True
    binds_reasoning: ClassVar[bool] = False
    """Whether reasoning is valid only after the very prompt and messages that led to it."""

    model: Model
    connection: Connection
    key: SecretStr | None

    @property
    def name(self) -> str:
        return f"{self.prefix}:{self.model.model_name}"

    @abstractmethod
    def options(self, max_tokens: int, cache_key: str) -> ModelSettings: ...

    @abstractmethod
    def tool(self, spec: ToolSpec) -> Item: ...

    @abstractmethod
    def user_turn(
        self, results: Sequence[ToolResult], texts: Sequence[str], pictures: Sequence[Picture]
    ) -> list[Item]: ...

    @abstractmethod
    def model_turn(self, parts: Sequence[ReplyPart]) -> list[Item]:
        """`parts` has a call or a text, and no blank text."""

    def system(self, text: str) -> tuple[Item, list[Item]]:
        """The system prompt, as fields of the request or as the start of the conversation."""
        return {}, [{"role": "system", "content": text}]

    def drafted(self, draft: str) -> Item:
        """The fields of a request whose reply will mostly be `draft`."""
        return {}

    def cached(self, user_turn: list[Item]) -> list[Item]:
        """The turn with a request to cache everything up to its end, where that must be asked for."""
        return user_turn


def bearer(key: SecretStr | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key.get_secret_value()}"} if key else {}


def identifier(text: str) -> str:
    """Providers refuse other characters in an id or a tool's name, even one that their own model made up."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:64] or "_"


def arguments_text(call: ToolCall) -> str:
    """Malformed arguments go back as none: a server that cannot parse its own history fails every later request."""
    return json.dumps(call.arguments or {}, ensure_ascii=False)
