"""The `docker` or `podman` command, which knows where the user's engine is and how to sign in to registries."""

import asyncio
import contextlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from overnight.errors import InputError, OvernightError
from overnight.sandbox.client import unreachable
from overnight.sandbox.types import MAX_COMPLAINT_BYTES
from overnight.text import clip, from_output

_SECONDS, _PULL_SECONDS = 300, 3600


class EngineError(OvernightError):
    def __init__(self, said: str) -> None:
        super().__init__("sandbox_unusable", f"The container engine refused: {said}")
        self.said = said


class Engine:
    def __init__(self, name: str, environ: Mapping[str, str]) -> None:
        self.name = name
        self.environ = environ

    @property
    def program(self) -> str:
        if not (found := shutil.which(self.name, path=self.environ.get("PATH"))):
            fix = "Install it, or choose another OVERNIGHT_SANDBOX"
            raise InputError("sandbox_unusable", f"`{self.name}` is not on PATH, and nothing runs unsandboxed. {fix}.")
        return found

    async def __call__(self, *words: str, stdin: Path | None = None) -> str:
        with stdin.open("rb") if stdin else contextlib.nullcontext(asyncio.subprocess.DEVNULL) as given:
            pipe = asyncio.subprocess.PIPE
            process = await asyncio.create_subprocess_exec(
                self.program, *words, stdin=given, stdout=pipe, stderr=pipe, env=self.environ, start_new_session=True
            )
        try:
            output, complaint = await asyncio.wait_for(
                process.communicate(), _PULL_SECONDS if words[0] == "pull" else _SECONDS
            )
        except TimeoutError:
            raise unreachable(f"`{self.name} {words[0]}` did not finish") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if not process.returncode:
            return output.decode(errors="replace")
        said = without_warnings(complaint)
        if "cannot connect to" in said.lower() or "failed to connect to the docker" in said.lower():
            raise unreachable(said.rstrip(".?"))
        raise EngineError(said)


async def first_words(stream: asyncio.StreamReader) -> bytes:
    """Reads to the end, so that the writer is never held up, and keeps only the beginning."""
    kept = b""
    while more := await stream.read(MAX_COMPLAINT_BYTES):
        kept += more[: MAX_COMPLAINT_BYTES - len(kept)]
    return kept


def without_warnings(complaint: bytes) -> str:
    lines = from_output(complaint).splitlines()
    return clip(
        " ".join(line for line in lines if "level=warning" not in line and not line.startswith("WARN")), 1000
    ).strip()


def is_missing(said: str) -> bool:
    return "no such container" in said.lower()
