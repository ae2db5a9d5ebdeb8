"""Temporal's development server, on a file in the home."""

import asyncio
import contextlib
import os
import signal
import socket
import struct
from collections.abc import Sequence
from pathlib import Path

import structlog

from overnight.errors import InputError

_START_SECONDS = 120
_TRIES = 3
_ELF_64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_INTERP = 3
# As it comes, the server is throttled to about 100 ms an activity; these bring that to about 15.
_FLAGS = (
    "--headless",
    "--ip=127.0.0.1",
    "--log-level=error",
    "--disable-config-file",
    "--disable-config-env",
    "--sqlite-pragma=journal_mode=WAL",
    "--sqlite-pragma=synchronous=NORMAL",
    "--dynamic-config-value=history.transferProcessorMaxPollRPS=2000",
    "--dynamic-config-value=system.enableActivityEagerExecution=true",
)
# Standard input is a pipe that only the supervisor holds. However that dies, the pipe closes and the server is killed.
_TIED_TO_STDIN = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@" 3<&- </dev/null'

log = structlog.get_logger(__name__)


class DevServer:
    def __init__(self, program: Path, database: Path, log_file: Path, flags: Sequence[str] = ()) -> None:
        self._flags = (*_FLAGS, *flags)
        self._program = program
        self._command = [program]
        self._database = database
        self._log = log_file
        self._process: asyncio.subprocess.Process | None = None
        self._port = 0

    async def start(self) -> str:
        """Returns its address."""
        self._command = through_its_loader(self._program, self._database.with_name("bin"))
        for _ in range(_TRIES):
            # Someone may take the port between our choosing it and the server's binding it.
            self._port = _free_port()
            if await self._launch():
                return f"127.0.0.1:{self._port}"
            # What stands in for the loader on some systems cannot be run by itself.
            self._command = [self._program]
        raise InputError(
            "temporal_failed",
            f"Temporal ({self._program}) did not start; {self._log} says why. If {self._database} is damaged, "
            "delete it: runs are started again from their records.",
        )

    async def keep_alive(self) -> None:
        while self._process:
            await self._process.wait()
            log.warning("temporal stopped; starting it again")
            while not await self._launch():
                await asyncio.sleep(1)

    async def stop(self) -> None:
        """A kill is safe for SQLite, and a polite stop takes seconds."""
        if process := self._process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            self._process = None

    async def _launch(self) -> bool:
        await self.stop()
        server = ("server", "start-dev", f"--port={self._port}", f"--db-filename={self._database}")
        with self._log.open("wb") as output:
            self._process = process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _TIED_TO_STDIN, "sh", *map(str, self._command), *server, *self._flags),
                stdin=asyncio.subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": str(self._database.parent)},
                start_new_session=True,
            )
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while process.returncode is None:
                    if await _is_listening(self._port):
                        return True
                    await asyncio.sleep(0.02)
        return False


def through_its_loader(program: Path, folder: Path) -> list[Path]:
    """A command that runs a dynamically linked program as an argument of its loader, and any other as it is.

    At each start the server takes the MD5 of /proc/self/exe, and for its 600 MB that costs more than all the rest.
    This way that file is the loader. A link to it in `folder` keeps the process's name.
    """
    with contextlib.suppress(OSError, ValueError, struct.error):
        with program.open("rb") as file:
            head = file.read(65536)
        if head.startswith(_ELF_64_LITTLE_ENDIAN):
            table, size, count = struct.unpack_from("<32xQ14xHH", head)
            for number in range(count):
                kind, start, length = struct.unpack_from("<I4xQ16xQ", head, table + number * size)
                if kind == _PT_INTERP:
                    folder.mkdir(exist_ok=True)
                    (link := folder / program.name).unlink(missing_ok=True)
                    link.symlink_to(os.fsdecode(head[start : start + length].rstrip(b"\0")))
                    return [link.absolute(), program.resolve()]
    return [program]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


async def _is_listening(port: int) -> bool:
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    return True
