"""The runner's connections. It has one thread, which makes forking safe."""

import asyncio
import contextlib
import hashlib
import hmac
import os
import resource
import signal
import socket
import sys
from pathlib import Path

from . import files, frames, processes, ways
from .answers import Runner
from .forwarder import Forwarder
from .frames import Frame, Header, RequestError

_MAX_DESCRIPTORS = 65536
_TOKEN_SECONDS = 10


class Server:
    def __init__(self) -> None:
        self._runner: Runner | None = None
        self._way: ways.Way | None = None
        self._conversations: set[asyncio.StreamWriter] = set()

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Until the other side is gone. The commands that it started go on."""

        async def respond(request: Header, payload: bytes) -> None:
            reply, data = await self._answer(request, payload, writer)
            writer.write(frames.encode(reply | {"number": request["number"]}, data))

        def settle(task: asyncio.Task[None]) -> None:
            tasks.discard(task)
            # Unanswered, a request that hit a bug would be waited for until its time ran out.
            if not task.cancelled() and task.exception():
                writer.close()

        tasks: set[asyncio.Task[None]] = set()
        self._conversations.add(writer)
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError, ValueError):
            while True:
                tasks.add(task := asyncio.create_task(respond(*await frames.receive(reader))))
                task.add_done_callback(settle)
        self._conversations.discard(writer)
        for task in tasks:
            task.cancel()

    async def _answer(self, request: Header, payload: bytes, asker: asyncio.StreamWriter) -> Frame:
        try:
            return await self._perform(request, payload, asker)
        except RequestError as error:
            code, message = error.code, str(error)
        except FileNotFoundError as error:
            code, message = "not_found", f"{request.get('path', error.filename)} does not exist."
        except (OSError, ValueError) as error:
            code, message = "os_error", f"{request.get('path', 'The sandbox')}: {getattr(error, 'strerror', error)}."
        return {"error": code, "message": message}, b""

    async def _perform(self, request: Header, payload: bytes, asker: asyncio.StreamWriter) -> Frame:
        if request["op"] == "hello":
            return {"configured": True} if self._runner else {"environ": dict(os.environ)}, b""
        if (request["op"] == "configure") == bool(self._runner):
            raise RequestError("out_of_order", "A runner is configured first, and only once.")
        if not self._runner:
            await self._configure(request)
        elif request["op"] == "stop":
            for other in self._conversations - {asker}:
                other.transport.abort()
            await self._runner.stop()
        elif isinstance(self._way, ways.Relay) and request["op"] in ways.Relay.REQUESTS:
            return await self._way.answer(request, payload)
        else:
            return await self._runner.answer(request, payload)
        return {}, b""

    async def _configure(self, config: Header) -> None:
        self._way = ways.choose(config)
        self._runner = Runner(config, self._way)
        for path, text in config.get("files", {}).items():
            with contextlib.suppress(OSError, RequestError):  # A command may have put anything in its place.
                files.replace(Path(path), text.encode(errors="replace"))
        forwarder = Forwarder(self._way)
        await forwarder.listen(config["proxy_port"])
        for port, target in config["tunnels"]:
            with contextlib.suppress(OSError):  # A low port, or one that is taken, leaves only that mirror out.
                await forwarder.listen(port, target)


async def _serve_socket(connection: int) -> None:
    await Server().converse(*await asyncio.open_connection(sock=socket.socket(fileno=connection)))


async def _serve_pipes(reading: int, writing: int) -> None:
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(reading, "rb"))
    transport, protocol = await loop.connect_write_pipe(asyncio.BaseProtocol, os.fdopen(writing, "wb"))
    await Server().converse(reader, asyncio.StreamWriter(transport, protocol, reader, loop))


async def _serve_port(port: int, digest: str) -> None:
    """Commands can connect too, and can read `digest`. Only workers know the token behind it."""
    server = Server()

    async def admit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(EOFError, OSError):
            token = await asyncio.wait_for(reader.readexactly(frames.TOKEN_BYTES), _TOKEN_SECONDS)
            if hmac.compare_digest(hashlib.sha256(token).hexdigest(), digest):
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
                await server.converse(reader, writer)

    await (await asyncio.start_server(admit, port=port)).serve_forever()


async def _serve(arguments: list[str], reading: int, writing: int) -> None:
    match arguments:
        case ["port", port, digest]:
            await _serve_port(int(port), digest)
        case ["pipes"]:
            await _serve_pipes(reading, writing)
        case _:
            await _serve_socket(reading)
    # The owner is gone. The kernel ends every other process of the sandbox with its first.
    os._exit(0)


def main() -> None:
    """`socket [USER]`: standard input is the connection. `pipes`: standard input and output are. `port N DIGEST`."""
    if os.getpid() != 1:
        sys.exit("The runner signals every process that it can see, so it runs only as a sandbox's first process.")
    arguments = sys.argv[1:]
    if arguments[0] == "socket" and arguments[1:]:
        processes.become(int(arguments[1]))
    processes.become_untraceable()
    # From inside the sandbox, its first process gets only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, _MAX_DESCRIPTORS), ceiling))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    reading, writing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            os.set_inheritable(int(entry.name), int(entry.name) <= 2)
    asyncio.run(_serve(arguments, reading, writing))
