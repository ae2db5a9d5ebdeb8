"""The platform's end of a connection to a runner. It believes nothing that the runner says unchecked."""

import asyncio
import itertools
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, Field, ValidationError

from overnight.errors import InputError, OvernightError
from overnight.sandbox.runner import frames
from overnight.sandbox.runner.frames import Frame
from overnight.sandbox.types import CommandResult, Ending, FencedError, FileError, Refusal, SandboxUnreachableError
from overnight.text import clip, printable

PATIENCE_SECONDS = 120
_CHUNK = 4 * 1024 * 1024
_FILE_ERRORS = ("not_found", "is_directory", "too_large", "not_regular")


class Traffic(Protocol):
    """What the egress proxy saw of one sandbox."""

    @property
    def reached(self) -> frozenset[str]: ...

    def refusals_for(self, command_id: str) -> tuple[Refusal, ...]: ...


class Connection:
    """Carries many requests at once, matching replies by number."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[Frame | None]] = {}
        self._failure: OvernightError | None = None
        self._listener = asyncio.create_task(self._listen(reader))

    @property
    def is_open(self) -> bool:
        return self._failure is None

    async def ask(self, op: str, payload: bytes = b"", *, wait: float = 0, **arguments: Any) -> Frame:
        """`wait` is how long the work itself may take."""
        if self._failure:
            raise self._failure
        number = next(self._numbers)
        try:
            self._writer.write(frames.encode({"number": number, "op": op, **arguments}, payload))
        except ValueError as error:
            raise FileError("too_large", f"That is too much to send to a sandbox: {error}.") from None
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(wait + PATIENCE_SECONDS):
                frame = await self._waiting[number]
        except TimeoutError:
            self.close(unreachable("it did not answer in time"))
            frame = None
        finally:
            del self._waiting[number]
        if frame is None:
            raise self._failure or unreachable("it stopped")
        _raise_reported_error(frame[0])
        return frame

    def close(self, failure: OvernightError) -> None:
        """Waiting and later requests raise `failure`."""
        self._failure = failure
        self._listener.cancel()
        self._writer.transport.abort()
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_result(None)

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                frame = await frames.receive(reader)
                reply = self._waiting.get(frame[0]["number"])
                if reply and not reply.done():
                    reply.set_result(frame)
        except (EOFError, OSError):
            self.close(unreachable("it stopped"))
        except ValueError:
            self.close(unreachable("its runner broke the protocol"))


def unreachable(reason: str) -> SandboxUnreachableError:
    return SandboxUnreachableError("sandbox_unreachable", f"The sandbox cannot be reached: {reason}.")


def _raise_reported_error(reply: frames.Header) -> None:
    if "error" not in reply:
        return
    message = clip(printable(str(reply.get("message"))), 2000)
    if reply["error"] == "fenced":
        raise FencedError("fenced", message)
    raise FileError(reply["error"] if reply["error"] in _FILE_ERRORS else "os_error", message)


class _Ran(BaseModel):
    ending: Ending = "unknown"
    exit_code: int | None = Field(default=None, ge=0, le=255)
    seconds: float = Field(default=0, ge=0, allow_inf_nan=False)
    head: int = Field(default=0, ge=0)
    omitted: int = Field(default=0, ge=0, lt=2**63)
    log_path: str = Field(default="", max_length=200, pattern=r"^[A-Za-z0-9_/.-]*$")
    background: int = Field(default=0, ge=0, lt=2**31)


class RunnerSandbox(ABC):
    """A `Sandbox` on any back end. Every request carries the epoch that it was attached with."""

    def __init__(self, name: str, connection: Connection, *, epoch: int, restarted: bool) -> None:
        self.name = name
        self.restarted = restarted
        self._connection: Connection | None = connection
        self._epoch = epoch

    @abstractmethod
    async def hosts_reached(self) -> frozenset[str]: ...

    @abstractmethod
    def _refusals(self, command_id: str, reply: frames.Header) -> tuple[Refusal, ...]: ...

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        id: str | None = None,
        env: Mapping[str, str] | None = None,
        keep: int = 64 * 1024,
    ) -> CommandResult:
        if not timeout > 0:
            raise InputError("invalid_timeout", f"A command's time limit must be above 0 seconds, not {timeout}.")
        id = uuid.uuid4().hex if id is None else id
        keep = max(0, min(keep, frames.MAX_PAYLOAD // 2))
        arguments = {"id": id, "env": dict(env or {}), "timeout": timeout, "keep": keep}
        reply, output = await self._ask("run", _script(command), wait=timeout, **arguments)
        try:
            ran = _Ran.model_validate(reply)
        except ValidationError:
            # Not an error: a record that a command has spoiled would fail every retry in the same way.
            ran = _Ran()
        return CommandResult(
            head=output[: ran.head][:keep],
            tail=output[ran.head :][:keep],
            refusals=self._refusals(id, reply),
            **ran.model_dump(exclude={"head"}),
        )

    async def start(self, command: str, *, id: str, env: Mapping[str, str] | None = None) -> bool:
        reply, _ = await self._ask("start", _script(command), id=id, env=dict(env or {}))
        return reply.get("started") is True

    async def read_file(self, path: str, *, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(path, limit)])

    async def write_file(self, path: str, data: bytes, *, id: str | None = None) -> None:
        await self._ask("write", data, path=path, id=id, upload=None)

    async def has_done(self, id: str) -> bool:
        reply, _ = await self._ask("has_done", id=id)
        return reply.get("done") is True

    async def watch(self, skipped: Sequence[str]) -> bool:
        try:
            reply, _ = await self._ask("watch", skipped=list(skipped))
        except FileError:  # A pod may have outlived an upgrade, with a runner that cannot.
            return False
        return reply.get("watching") is True

    async def changes(self) -> list[str] | None:
        paths = (await self._ask("changes"))[0].get("paths")
        return paths if isinstance(paths, list) and all(isinstance(path, str) for path in paths) else None

    async def upload(self, source: Path, path: str) -> None:
        upload = uuid.uuid4().hex
        with await asyncio.to_thread(source.open, "rb") as file:
            while chunk := await asyncio.to_thread(file.read, _CHUNK):
                await self._ask("stage", chunk, upload=upload)
        await self._ask("write", path=path, id=None, upload=upload)

    async def download(self, path: str, target: Path, *, limit: int) -> None:
        draft = target.with_name(f".{uuid.uuid4().hex}.part")
        try:
            with await asyncio.to_thread(draft.open, "xb") as file:
                async for chunk in self.chunks(path, limit):
                    await asyncio.to_thread(file.write, chunk)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    async def close(self) -> None:
        self._connection = None

    async def _ask(self, op: str, payload: bytes = b"", **arguments: Any) -> Frame:
        if self._connection is None:
            raise unreachable("this connection to it was closed")
        return await self._connection.ask(op, payload, epoch=self._epoch, **arguments)

    async def chunks(self, path: str, limit: int, size: int = _CHUNK) -> AsyncIterator[bytes]:
        offset = 0
        while True:
            _, chunk = await self._ask("read", path=path, offset=offset, size=size, limit=limit)
            offset += len(chunk)
            if offset > limit:
                raise FileError("too_large", f"{path} is over the limit of {limit:,} bytes.")
            yield chunk
            if len(chunk) < size:
                return


class ProxiedSandbox(RunnerSandbox):
    """Its proxy is in this process."""

    def __init__(self, name: str, connection: Connection, traffic: Traffic, *, epoch: int, restarted: bool) -> None:
        super().__init__(name, connection, epoch=epoch, restarted=restarted)
        self._traffic = traffic

    async def hosts_reached(self) -> frozenset[str]:
        return self._traffic.reached

    def _refusals(self, command_id: str, reply: frames.Header) -> tuple[Refusal, ...]:
        return self._traffic.refusals_for(command_id)


def _script(command: str) -> bytes:
    try:
        # A file name that is not UTF-8 keeps its bytes.
        return command.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return command.encode(errors="replace")
