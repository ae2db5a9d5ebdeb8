"""Answers the platform's requests. It has one thread, which makes forking safe."""

import asyncio
import contextlib
import os
import resource
import signal
import socket
import sys
from pathlib import Path
from typing import BinaryIO

from . import files, frames, processes
from .commands import Commands, Limits
from .forwarder import Forwarder
from .frames import Frame, Header, RequestError
from .journal import Journal, Outcome

_MAX_DESCRIPTORS = 65536


class Runner:
    def __init__(self, config: Header) -> None:
        self._epoch: int = config["epoch"]
        self._env: dict[str, str] = config["env"]
        self._workspace = Path(config["workspace"])
        self._journal = Journal(Path(config["journal"]))
        self._commands = Commands(self._journal, self._workspace, Limits(**config["limits"]))
        self._superseded = asyncio.get_running_loop().create_future()
        self._uploads: dict[str, BinaryIO] = {}

    async def answer(self, request: Header, payload: bytes) -> Frame:
        try:
            self._fence(request["epoch"])
            return await self._perform(request, payload)
        except RequestError as error:
            code, message = error.code, str(error)
        except FileNotFoundError as error:
            code, message = "not_found", f"{request.get('path', error.filename)} does not exist."
        except (OSError, ValueError) as error:
            code, message = "os_error", f"{request.get('path', 'The sandbox')}: {getattr(error, 'strerror', error)}."
        return {"error": code, "message": message}, b""

    async def _perform(self, request: Header, payload: bytes) -> Frame:
        match request["op"]:
            case "run":
                return await self._run(request, payload)
            case "read":
                path = self._workspace / request["path"]
                return {}, files.read(path, request["offset"], request["size"], request["limit"])
            case "write":
                self._write(request, payload)
            case "stage":
                self._stage(request["upload"], payload)
            case "has_done":
                return {"done": self._journal.find(f"write {request['id']}") is not None}, b""
            case "attach":
                pass  # Its epoch is all that it brings.
            case unknown:
                raise RequestError("unknown_request", f"This runner does not know the request {unknown!r}.")
        return {}, b""

    def _fence(self, epoch: int) -> None:
        if epoch < self._epoch:
            raise RequestError("fenced", f"Attempt {self._epoch} has taken the sandbox over from attempt {epoch}.")
        if epoch > self._epoch:
            self._epoch = epoch
            self._superseded.set_result(None)
            self._superseded = asyncio.get_running_loop().create_future()
            while self._uploads:
                self._uploads.popitem()[1].close()

    async def _run(self, request: Header, script: bytes) -> Frame:
        id = f"run {request['id']}"
        log_path = self._journal.path(id, ".log")
        head, tail, omitted = b"", b"", 0
        if outcome := self._journal.find(id):
            with contextlib.suppress(OSError, RequestError), files.open_regular(log_path) as log:
                head, tail, omitted = _ends(log, outcome.size, request["keep"])
        else:
            command = self._commands.running(id) or self._commands.start(
                id, script, self._env | request["env"], request["timeout"]
            )
            await asyncio.wait([command.outcome, self._superseded], return_when=asyncio.FIRST_COMPLETED)
            self._fence(request["epoch"])
            outcome = command.outcome.result()
            head, tail, omitted = _ends(command.log, outcome.size, request["keep"])
        details = {"head": len(head), "omitted": omitted, "log_path": str(log_path)}
        return outcome._asdict() | details | {"background": self._commands.background()}, head + tail

    def _stage(self, upload: str, data: bytes) -> None:
        if upload not in self._uploads:
            self._uploads[upload] = self._journal.create(upload, ".part")
            self._journal.path(upload, ".part").unlink()
        self._uploads[upload].write(data)

    def _write(self, request: Header, data: bytes) -> None:
        """The content is the payload, or what was staged under `upload`."""
        path = self._workspace / request["path"]
        id = None if request["id"] is None else f"write {request['id']}"
        with self._uploads.pop(request["upload"], None) or contextlib.nullcontext() as staged:
            if id and self._journal.find(id):
                return
            if staged:
                staged.seek(0)
            files.replace(path, staged or data)
        if id:
            self._journal.begin(id)
            self._journal.end(id, Outcome("exited", 0))


def _ends(log: BinaryIO, size: int | None, keep: int) -> tuple[bytes, bytes, int]:
    length = os.fstat(log.fileno()).st_size
    length = length if size is None else min(size, length)
    head = os.pread(log.fileno(), min(keep, length), 0)
    start = max(len(head), length - keep)
    return head, os.pread(log.fileno(), length - start, start), start - len(head)


async def _serve(connection: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    config, _ = await frames.receive(reader)
    runner = Runner(config)
    forwarder = Forwarder(config["proxy_socket"])
    await forwarder.listen(config["proxy_port"])
    for port, target in config["tunnels"]:
        with contextlib.suppress(OSError):  # A low port, or one that is taken, leaves only that mirror out.
            await forwarder.listen(port, target)
    writer.write(frames.encode({"number": config["number"]}))

    async def respond(request: Header, payload: bytes) -> None:
        reply, data = await runner.answer(request, payload)
        writer.write(frames.encode(reply | {"number": request["number"]}, data))

    async with asyncio.TaskGroup() as tasks:
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                tasks.create_task(respond(*await frames.receive(reader)))
        # The owner is gone. The kernel ends every other process of the sandbox with its first.
        os._exit(0)


def main() -> None:
    """Standard input is the connection. The argument, if any, is the user to become."""
    if os.getpid() != 1:
        sys.exit("The runner signals every process that it can see, so it runs only as a sandbox's first process.")
    if sys.argv[1:]:
        processes.become(int(sys.argv[1]))
    processes.become_untraceable()
    # From inside the sandbox, its first process gets only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.umask(0o022)
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(ceiling, _MAX_DESCRIPTORS), ceiling))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            os.set_inheritable(int(entry.name), int(entry.name) <= 2)
    asyncio.run(_serve(connection))
