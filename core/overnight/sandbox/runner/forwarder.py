"""Ports on the sandbox's loopback that lead to the egress proxy."""

import asyncio
import contextlib

from .ways import Stream, Way

MAX_CONNECTIONS = 256
_CHUNK = 256 * 1024


async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
    with contextlib.suppress(OSError):
        if writer.can_write_eof():
            writer.write_eof()


class Forwarder:
    def __init__(self, way: Way) -> None:
        self._way = way
        self._connections: set[asyncio.Task[None]] = set()

    async def listen(self, port: int, tunnel: str | None = None) -> None:
        """With `tunnel`, the port leads through the proxy to that `host:port`."""

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            # A command must not be able to use up the runner's descriptors.
            if len(self._connections) >= MAX_CONNECTIONS:
                writer.close()
                return
            task = asyncio.create_task(self._forward((reader, writer), tunnel))
            self._connections.add(task)
            task.add_done_callback(self._connections.discard)

        await asyncio.start_server(accept, "127.0.0.1", port)

    async def _forward(self, client: Stream, tunnel: str | None) -> None:
        with contextlib.closing(client[1]), contextlib.suppress(OSError, EOFError, ValueError):
            reader, writer = await self._way.open()
            with contextlib.closing(writer):
                if tunnel:
                    writer.write(f"CONNECT {tunnel} HTTP/1.1\r\nHost: {tunnel}\r\n\r\n".encode())
                sending = asyncio.create_task(copy(client[0], writer))
                try:
                    await self._way.hear_verdict(reader)
                    if tunnel and not (answer := await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200"):
                        client[1].write(answer)
                    await copy(reader, client[1])
                finally:
                    sending.cancel()
