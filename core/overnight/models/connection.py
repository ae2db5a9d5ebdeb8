"""The HTTP client that the providers' SDKs send through.

The libraries convert, check and copy a whole conversation for every request, which at 200 steps costs more than the
rest of a step. So they are given a stand-in for it, and the conversation, encoded once, is put in here.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import httpx2

CONNECT_SECONDS = 10
# Long enough for most commands, and below the minute after which load balancers drop an idle connection.
KEEP_ALIVE_SECONDS = 50

# The SDKs add more from variables of their own, which are not our settings and may hold another account's key.
_KEPT_HEADERS = ("accept", "accept-encoding", "content-type", "user-agent", "anthropic-version", "anthropic-beta")
_NEVER_PROXIED = ("all://localhost", "all://127.0.0.1", "all://[::1]")

_conversation: ContextVar[bytes] = ContextVar("conversation")


@contextmanager
def sending(conversation: bytes) -> Iterator[None]:
    """Requests made within carry `conversation`, the items of a JSON array."""
    token = _conversation.set(conversation)
    try:
        yield
    finally:
        _conversation.reset(token)


class Connection(httpx2.AsyncClient):
    def __init__(self, *, conversation_field: str, credentials: dict[str, str], read_timeout: float) -> None:
        super().__init__(
            timeout=httpx2.Timeout(read_timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(keepalive_expiry=KEEP_ALIVE_SECONDS),
            mounts=dict.fromkeys(_NEVER_PROXIED),
        )
        self._field = conversation_field
        self._credentials = credentials

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        frame = json.loads(request.content)
        del frame[self._field]
        body = b'%b,"%b":[%b]}' % (json.dumps(frame).encode()[:-1], self._field.encode(), _conversation.get())
        headers = {name: request.headers[name] for name in _KEPT_HEADERS if name in request.headers}
        whole = httpx2.Request(
            "POST", request.url, headers=headers | self._credentials, content=body, extensions=request.extensions
        )
        return await super().send(whole, **options)
