"""A conversation in our own words, so that nothing outside this package knows a provider's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from overnight.errors import OvernightError
from overnight.models.jobs import Line

TOKENS_IN_A_PICTURE = 2000
"""A little more than providers count for the largest that is sent."""
REASONING_FIELDS = ("reasoning_content", "reasoning")
"""Where servers of chat completions put it."""


@dataclass(frozen=True)
class Usage:
    """The four counts do not overlap: `input_tokens` leaves out what was read from or written to the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_write_tokens: int = 0
    cache_read_tokens: int = 0
    cost_usd: float | None = None
    """None when the model's price is unknown."""

    @property
    def context_tokens(self) -> int:
        return self.input_tokens + self.cache_write_tokens + self.cache_read_tokens


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    """Never empty, and unique in its conversation, whatever the server sent."""
    name: str
    arguments: dict[str, Any] | None
    """None when the model did not write a JSON object."""


@dataclass(frozen=True)
class Picture:
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class UserMessage:
    text: str
    kind: Literal["user"] = "user"
    pictures: tuple[Picture, ...] = ()


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[ToolCall, ...] = ()
    stop: Literal["complete", "cut_off", "refused"] = "complete"
    """Calls may be run only when the reply is complete."""
    usage: Usage = field(default_factory=Usage)
    native: str = ""
    """The reply as the provider needs it back, signed reasoning included. Text, so that no store reorders it."""
    kind: Literal["reply"] = "reply"


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    name: str
    text: str
    is_error: bool = False
    kind: Literal["result"] = "result"
    picture: Picture | None = None


Message = UserMessage | Reply | ToolResult


@dataclass(frozen=True)
class Request:
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    cache_key: str
    """The same for every request of one conversation."""
    draft: str = ""
    """What most of the reply is expected to be. A server can check that faster than it writes, or may refuse it."""


OnDelta = Callable[[Literal["assistant", "thinking"], str], None]


class ContextOverflowError(OvernightError):
    """The conversation no longer fits the model's window."""


class Model(Protocol):
    @property
    def line(self) -> Line: ...

    @property
    def context_window(self) -> int | None: ...

    @property
    def sees_images(self) -> bool: ...

    def cost_ceiling(self, context_tokens: int) -> float | None:
        """The most that one more request of this size can cost, or None when the price is unknown."""

    async def reply(self, request: Request, on_delta: OnDelta) -> Reply:
        """Make one attempt. Raises `TransientError` when another is worth making, else `OvernightError`."""

    def wasted(self) -> Usage | None:
        """An estimate for the latest attempt, if it had begun to answer and returned no reply."""

    async def close(self) -> None: ...


def pictures_in(messages: Sequence[Message]) -> list[Picture]:
    found: list[Picture] = []
    for message in messages:
        if isinstance(message, UserMessage):
            found += message.pictures
        elif isinstance(message, ToolResult) and message.picture:
            found.append(message.picture)
    return found
