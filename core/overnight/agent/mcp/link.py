"""What the toolbox needs of a server, wherever it runs."""

from dataclasses import dataclass
from typing import Any, Protocol

from overnight.sandbox.types import Refusal

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
TOO_LARGE = f"its answer is over {MAX_MESSAGE_BYTES // 1024**2} MB"


class ServerError(Exception):
    """Its text is a clause about the server, such as `it exited with status 1`, and may quote a secret."""

    def __init__(self, reason: str, *, unsure: bool = False) -> None:
        super().__init__(reason)
        self.unsure = unsure
        """The request may have been carried out."""


@dataclass(frozen=True)
class News:
    """What happened beside the answers."""

    refusals: tuple[Refusal, ...] = ()
    restarted: bool = False


class Link(Protocol):
    """One request at a time. Each connects if it has to, and raises `ServerError`."""

    async def list_tools(self, cursor: str | None, *, timeout: float) -> Json: ...

    async def call(self, tool: str, arguments: Json, *, key: str, timeout: float) -> Json: ...

    async def recover(self, *, key: str, timeout: float) -> Json | None:
        """The result of an earlier attempt's call, if it can be known. Never sends the call."""

    def take_news(self) -> News: ...

    async def close(self) -> None: ...
