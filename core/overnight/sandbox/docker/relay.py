"""Carrying a container's outgoing connections to the proxy over the runner's own, since it has no network."""

import asyncio
import contextlib
import math
import socket

from overnight.errors import OvernightError
from overnight.sandbox.client import Connection
from overnight.sandbox.proxy import Proxy
from overnight.sandbox.runner.forwarder import MAX_CONNECTIONS

_CHUNK = 1024 * 1024


async def relay(connection: Connection, proxy: Proxy) -> None:
    """Until the connection ends."""
    room = asyncio.Semaphore(MAX_CONNECTIONS)
    async with asyncio.TaskGroup() as streams:
        with contextlib.suppress(OvernightError):
            while await room.acquire():
                reply, _ = await connection.ask("accept", wait=math.inf)
                stream = streams.create_task(_carry(connection, proxy, reply.get("stream")))
                stream.add_done_callback(lambda _: room.release())


async def _carry(connection: Connection, proxy: Proxy, stream: object) -> None:
    near, far = socket.socketpair()
    proxy.accept(*await asyncio.open_connection(sock=far))
    reader, writer = await asyncio.open_connection(sock=near, limit=_CHUNK)

    async def send() -> None:
        with contextlib.suppress(OvernightError, OSError):
            while data := (await connection.ask("pull", wait=math.inf, stream=stream))[1]:
                writer.write(data)
                await writer.drain()
            writer.write_eof()

    sending = asyncio.create_task(send())
    try:
        with contextlib.suppress(OvernightError, OSError):
            while data := await reader.read(_CHUNK):
                await connection.ask("push", data, wait=math.inf, stream=stream)
        with contextlib.suppress(OvernightError):
            await connection.ask("drop", stream=stream)
    finally:
        sending.cancel()
        writer.close()
