"""What the embedded stack and the production processes share: sockets, HTTP servers, and ending together."""

import asyncio
import contextlib
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from overnight.errors import InputError

MAX_HEAD_BYTES = 64 * 1024


class _Http(HttpToolsProtocol):
    """The library would keep a stranger's headers, or a body's trailers, without end."""

    _room = MAX_HEAD_BYTES

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # A listener of both families shows IPv4 peers as IPv6 ones, which FORWARDED_ALLOW_IPS would never match.
        if self.client and "." in self.client[0]:
            self.client = (self.client[0].removeprefix("::ffff:"), self.client[1])

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            piece, data = data[: self._room], data[self._room :]
            self._room -= len(piece)
            super().data_received(piece)
            if not self._room:
                self.send_400_response(f"The request's line and headers are over {MAX_HEAD_BYTES // 1024} KB.")

    def on_headers_complete(self) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._room = MAX_HEAD_BYTES
        super().on_body(body)


Part = Coroutine[Any, Any, Any]


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The process decides when to stop."""
        yield


def on_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def serve_http(app: ASGIApp, listener: socket.socket, *, grace: float = 0) -> None:
    """Until cancelled. Requests that have begun then get `grace` seconds to finish."""
    # Idle connections outlast those of the usual load balancers, which would otherwise reuse one as it closes.
    config = uvicorn.Config(
        app,
        http=_Http,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=75,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True
        if grace:
            await asyncio.wait([serving], timeout=grace)
        # Streams never end by themselves; their clients resume.
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        server.force_exit = True
        await serving


def monitoring(is_ready: Callable[[], bool]) -> ASGIApp:
    """For a port of its own, which is not exposed with the API. It answers only while the event loop does."""

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        match scope["path"]:
            case "/metrics":
                response = Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)
            case "/healthz":
                response = Response(status_code=200 if is_ready() else 503)
            case path:
                response = Response(status_code=200 if path == "/livez" else 404)
        await response(scope, receive, send)

    return app


async def until_one_ends(parts: list[Part]) -> None:
    """Then end the others, in order."""
    tasks = [asyncio.create_task(part) for part in parts]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
    for task in done:
        task.result()


def listen(host: str, port: int) -> socket.socket:
    """`*` is every address, in both families where the machine has both."""
    if host == "*":
        host = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
    is_six = ":" in host
    try:
        family = socket.AF_INET6 if is_six else socket.AF_INET
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
    except OSError as error:
        raise port_unusable(host, port, error) from None
    # Connections inherit this. Without it, a reply's headers and body are 40 ms apart.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def port_unusable(host: str, port: int, error: OSError) -> InputError:
    return InputError(
        "port_unusable", f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
    )
