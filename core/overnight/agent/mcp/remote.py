"""An http or sse server, called from the worker. Importing this loads the `mcp` library, which takes seconds."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import Implementation
from pydantic import BaseModel

from overnight import __version__
from overnight.agent.mcp.link import MAX_MESSAGE_BYTES, TOO_LARGE, Json, News, ServerError
from overnight.agent.mcp.servers import McpServer
from overnight.errors import OvernightError
from overnight.sandbox import outbound

CONNECT_SECONDS = 30
_CLOSE_SECONDS = 2
_IDLE_SECONDS = 24 * 3600
"""An event stream is silent between calls. Each request has a deadline of its own."""
_ADVICE = {401: "check the token in `headers`", 403: "check the token in `headers`"} | dict.fromkeys(
    (404, 405), "check `url` and `type`"
)

_Request = Callable[[Client], Coroutine[Any, Any, BaseModel]]


class RemoteLink:
    def __init__(self, server: McpServer, listed: frozenset[str]) -> None:
        self._server = server
        self._listed = listed
        self._session: _Session | None = None

    async def list_tools(self, cursor: str | None, *, timeout: float) -> Json:
        return await self._ask(lambda client: client.list_tools(cursor=cursor), timeout)

    async def call(self, tool: str, arguments: Json, *, key: str, timeout: float) -> Json:
        return await self._ask(lambda client: client.call_tool(tool, arguments), timeout)

    async def recover(self, *, key: str, timeout: float) -> Json | None:
        """The answer went to a connection that is gone."""
        return None

    def take_news(self) -> News:
        return News()

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _ask(self, request: _Request, timeout: float) -> Json:
        # A server that has forgotten the session refuses a request without carrying it out, so it is safe to repeat.
        for _ in range(2):
            if self._session and self._session.ended.done():
                await self.close()
            self._session = self._session or _Session(self._server, self._listed)
            try:
                return await self._session.ask(request, timeout)
            except SessionNotFoundError:
                await self.close()
        raise ServerError("it forgets each session at once")


class _Session:
    """A task of its own holds the client, which must be left by the task that entered it, and cancels it on failure."""

    def __init__(self, server: McpServer, listed: frozenset[str]) -> None:
        self._server = server
        self._status = 200
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """With the reason."""
        self._holder = asyncio.create_task(self._hold(listed))

    async def ask(self, request: _Request, timeout: float) -> Json:
        if not await self._before_the_end(self._client, CONNECT_SECONDS):
            self._end(f"it did not answer within {CONNECT_SECONDS:g} s")
            raise ServerError(self.ended.result())
        asking = asyncio.create_task(request(self._client.result()))
        try:
            answered = await self._before_the_end(asking, timeout)
        finally:
            asking.cancel()
        if not answered:
            asking.add_done_callback(lambda task: task.cancelled() or task.exception())
            reason = self.ended.result() if self.ended.done() else f"it did not answer within {timeout:g} s"
            raise ServerError(reason, unsure=True)
        try:
            return asking.result().model_dump(by_alias=True, exclude_none=True)
        except SessionNotFoundError:
            raise
        except ConnectionClosedError as error:
            self._end(self._explain(error))
            raise ServerError(self.ended.result(), unsure=True) from None
        except Exception as error:
            # Whatever a server sends, the run goes on. Only its own refusal shows that nothing was done.
            refused = isinstance(error, MCPError) and self._status < 500
            raise ServerError(self._explain(error), unsure=not refused) from None

    async def close(self) -> None:
        self._end("the connection was closed")
        try:
            await asyncio.wait([self._holder], timeout=_CLOSE_SECONDS if self._client.done() else 0)
        finally:
            self._holder.cancel()
        await asyncio.wait([self._holder], timeout=_CLOSE_SECONDS)

    async def _before_the_end(self, awaited: asyncio.Future[Any], timeout: float) -> bool:
        await asyncio.wait([awaited, self.ended], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        return awaited.done()

    def _end(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)

    async def _hold(self, listed: frozenset[str]) -> None:
        try:
            http = await outbound.outbound_client(listed, timeout=_IDLE_SECONDS)
            # Uncompressed, so that the bytes on the wire are the bytes in memory.
            http.headers.update(self._server.headers | {"Accept-Encoding": "identity"})
            http.event_hooks["response"].append(self._inspect)
            async with contextlib.aclosing(http), self._open(http) as client:
                self._client.set_result(client)
                await asyncio.wait([self.ended])
        except Exception as error:
            self._end(self._explain(error))

    def _open(self, http: httpx2.AsyncClient) -> Client:
        """Both transports follow a redirect only within the server's origin, so the headers go nowhere else."""
        url, is_sse = self._server.url or "", self._server.type == "sse"
        return Client(
            sse_client(url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=MAX_MESSAGE_BYTES)
            if is_sse
            else streamable_http_client(url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES),
            mode="legacy" if is_sse else "auto",
            client_info=Implementation(name="overnight", version=__version__),
            validate_tool_results=False,
            cache=None,
        )

    async def _inspect(self, response: httpx2.Response) -> None:
        is_post, is_sse = response.request.method == "POST", self._server.type == "sse"
        if is_post or is_sse:
            self._status = response.status_code
        if is_sse and response.is_error:
            # The library only logs a message that was refused, and its caller would wait for the deadline.
            self._end(self._refusal())
        if response.headers.get("content-encoding", "identity") != "identity":
            raise self._broken("it compressed its answer, though asked not to")
        # The stream that a GET opens lasts for the session, and the library bounds each of its events.
        if response.request.method != "GET" and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _Bounded(response.stream, lambda: self._broken(TOO_LARGE))

    def _broken(self, reason: str) -> Exception:
        self._end(reason)
        return httpx2.ReadError(reason)

    def _refusal(self) -> str:
        return f"it answered HTTP {self._status}" + (f"; {_ADVICE[self._status]}" if self._status in _ADVICE else "")

    def _explain(self, error: BaseException) -> str:
        """Never in the words of an HTTP error, which quote the address."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, OvernightError):
            return error.message
        if isinstance(error, httpx2.SSEError):
            return "it sent no event stream, or too large an event; check `url` and `type`"
        if isinstance(error, httpx2.RequestError):
            return f"it cannot be reached: {outbound.reason(error)}"
        if self._status >= 300 and (self._status != 400 or not isinstance(error, MCPError)):
            return self._refusal()
        if isinstance(error, ConnectionClosedError):
            return "the connection broke"
        if isinstance(error, MCPError):
            return f"it answered with an error: {error.message}"
        return "its answer does not follow the protocol"


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, too_large: Callable[[], Exception]) -> None:
        self._stream = stream
        self._too_large = too_large

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_MESSAGE_BYTES:
                raise self._too_large()
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
