"""Bodies are read before a route checks its key, so their size is capped first."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from overnight.threads import deliveries
from overnight_api import auth

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_PROMPT_BYTES = 112 * 1024 * 1024
"""Five of the largest images, in base64."""
MAX_VALUES = 2_000_000
"""Commas and opening brackets. Three bytes of JSON can take 70 of memory."""


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size, values, limit = 0, 0, MAX_BODY_BYTES

        async def counted() -> Message:
            nonlocal size, values, limit
            message = await receive()
            size += len(piece := message.get("body", b""))
            values += sum(map(piece.count, b",[{"))
            if size > limit and size > (limit := await _limit(Request(scope))):
                raise HTTPException(413, f"the body is over {limit // 1024**2} MB")
            # A delivery is parsed only once its signature is known to be good.
            if values > MAX_VALUES and not scope["path"].startswith("/webhooks/"):
                raise HTTPException(413, f"the body has over {MAX_VALUES:,} commas and opening brackets")
            return message

        await self._app(scope, counted, send)


async def _limit(request: Request) -> int:
    if request.url.path.startswith("/webhooks/"):
        return deliveries.MAX_BYTES
    has_images = request.url.path.startswith("/v1/agents") and await auth.identify(request) is not None
    return MAX_PROMPT_BYTES if has_images else MAX_BODY_BYTES
