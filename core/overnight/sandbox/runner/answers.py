"""What a configured runner does with each request."""

import asyncio
import contextlib
import os
from pathlib import Path
from typing import BinaryIO

from . import files, processes, watching
from .commands import Commands, Limits
from .frames import Frame, Header, RequestError
from .journal import Journal, Outcome
from .ways import Way

_MAX_CHANGES = 100


class Runner:
    def __init__(self, config: Header, way: Way) -> None:
        self._way = way
        self._stopped = False
        self._epoch: int = config["epoch"]
        self._env: dict[str, str] = config["env"]
        self._workspace = Path(config["workspace"])
        self._journal = Journal(Path(config["journal"]))
        self._commands = Commands(self._journal, self._workspace, Limits(**config["limits"]))
        self._superseded = asyncio.get_running_loop().create_future()
        self._uploads: dict[str, BinaryIO] = {}
        self._watcher: watching.Watcher | None = None

    async def stop(self) -> None:
        """For a sandbox whose files would go with this process: all else ends, as if it had been restarted."""
        self._stopped = True
        await self._commands.abandon()
        self._journal.reopen()

    async def answer(self, request: Header, payload: bytes) -> Frame:
        self._fence(request["epoch"])
        self._way.update(request)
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
                restarted, self._stopped = self._stopped, False
                return {"restarted": restarted}, b""
            case "start":
                return {"started": self._start(request, payload)}, b""
            case "watch":
                self._stop_watching()
                self._watcher = watching.watch(str(self._workspace), frozenset(request["skipped"]))
                return {"watching": self._watcher is not None}, b""
            case "changes":
                return {"paths": self._changes()}, b""
            case "reached":
                return {"hosts": self._way.reached()}, b""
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
        around = {"background": self._commands.background(), "refusals": self._way.refusals_for(id)}
        return outcome._asdict() | details | around, head + tail

    def _start(self, request: Header, script: bytes) -> bool:
        id = f"start {request['id']}"
        if self._commands.running(id):
            return False
        self._commands.start(id, script, self._env | request["env"], float("inf"))
        return True

    def _changes(self) -> list[str] | None:
        with contextlib.suppress(OSError):
            if self._watcher and len(paths := self._watcher.changes(bool(processes.scan()))) <= _MAX_CHANGES:
                return sorted(paths)
        self._stop_watching()
        return None

    def _stop_watching(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._watcher = None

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
