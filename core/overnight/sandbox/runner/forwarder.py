"""Ports on the sandbox's loopback that lead to the egress proxy."""

import asyncio
import contextlib

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]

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


async def splice(client: Stream, server: Stream) -> None:
    """Copy both ways until the server has no more to say."""
    sending = asyncio.create_task(copy(client[0], server[1]))
    try:
        await copy(server[0], client[1])
    finally:
        sending.cancel()


class Forwarder:
    def __init__(self, proxy_socket: str) -> None:
        self._proxy_socket = proxy_socket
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
        with contextlib.closing(client[1]), contextlib.suppress(OSError, EOFError):
            reader, writer = await asyncio.open_unix_connection(self._proxy_socket)
            with contextlib.closing(writer):
                if tunnel:
                    writer.write(f"CONNECT {tunnel} HTTP/1.1\r\nHost: {tunnel}\r\n\r\n".encode())
                    answer = await reader.readuntil(b"\r\n\r\n")
                    if not answer.startswith(b"HTTP/1.1 200"):
                        client[1].write(answer)
                await splice(client, (reader, writer))
