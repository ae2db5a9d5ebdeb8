"""What every sandbox back end offers."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from overnight.errors import FencedError as FencedError
from overnight.errors import OvernightError, TransientError

WORKSPACE = "/workspace"
HOME = "/home/agent"
STATE = "/var/overnight"
"""The platform's own files. Like the two above, it is writable and is kept by `Sandboxes.freeze`."""
JOURNAL = "/var/log/overnight"
ARTIFACTS = "/tmp/artifacts"
MAX_PATH_CHARACTERS = 4096
"""Linux opens none that is longer."""
MAX_COMPLAINT_BYTES = 16 * 1024
"""Of what a sandbox's first process, and the program that starts it, write to standard error."""

Progress = Callable[[str], Awaitable[None]]


async def quietly(_: str) -> None:
    return None


@dataclass(frozen=True)
class Egress:
    """Which public hosts a sandbox may reach, besides those that the operator lists."""

    any_public_host: bool = False
    hosts: frozenset[str] = frozenset()


ListedHosts = Callable[[], Awaitable[frozenset[str]]]
"""The operator's hosts as they are now. Only these may have private addresses."""


@dataclass(frozen=True)
class Refusal:
    host: str
    message: str
    """Why, and the command that allows it."""


Ending = Literal["exited", "timed_out", "out_of_memory", "too_many_processes", "too_much_output", "unknown"]


@dataclass(frozen=True)
class CommandResult:
    """Standard output and error are one stream. `head + tail` is all of it unless `omitted` is above zero."""

    ending: Ending
    """`unknown`: the sandbox stopped while the command ran. It is never run again under the same id."""
    exit_code: int | None
    head: bytes
    tail: bytes
    omitted: int
    log_path: str
    """Where the whole output is, inside the sandbox."""
    seconds: float
    background: int = 0
    """Processes that this or earlier commands left running."""
    refusals: tuple[Refusal, ...] = ()

    @property
    def ok(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0


class SandboxGoneError(OvernightError):
    """The sandbox and its files certainly no longer exist."""

    def __init__(self, name: str, reason: str, *, exhausted: bool = False) -> None:
        super().__init__("sandbox_gone", f"The sandbox or image {name} is gone: {reason}.")
        self.exhausted = exhausted
        """It used too much memory or disk, and would again for the same commands."""
        self.reason = reason


class SandboxUnreachableError(TransientError):
    """The sandbox did not answer. Its files may well be intact, so nothing may replace it."""


class FileError(OvernightError):
    """Codes: `not_found`, `is_directory`, `too_large`, `not_regular`, `os_error`."""


class Sandbox(Protocol):
    """One connection to a sandbox's runner. Relative paths start at the workspace."""

    @property
    def name(self) -> str: ...

    @property
    def restarted(self) -> bool:
        """Whether attaching had to start the sandbox again: its files are there, its processes are not."""

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        id: str | None = None,
        env: Mapping[str, str] | None = None,
        keep: int = 64 * 1024,
    ) -> CommandResult:
        """Run a bash script in the workspace, and return the first and last `keep` bytes of its output.

        A repeated `id` waits for, or returns, the first call's result. Cancelling leaves the command running.
        """

    async def start(self, command: str, *, id: str, env: Mapping[str, str] | None = None) -> bool:
        """Start a script that has no time limit, unless it is running under this id. Returns whether it was started."""

    async def read_file(self, path: str, *, limit: int) -> bytes: ...

    async def write_file(self, path: str, data: bytes, *, id: str | None = None) -> None:
        """Replace a file atomically, keeping its mode, following symbolic links and making its folders."""

    async def has_done(self, id: str) -> bool:
        """Whether a write with this id was made."""

    async def watch(self, skipped: Sequence[str]) -> bool:
        """Begin to note changes to the workspace, except within these folders. Returns whether that is possible."""

    async def changes(self) -> list[str] | None:
        """Files and folders that cover all that changed since the last call. None: unknown, and watching has ended."""

    async def upload(self, source: Path, path: str) -> None: ...

    async def download(self, path: str, target: Path, *, limit: int) -> None: ...

    async def hosts_reached(self) -> frozenset[str]: ...

    async def close(self) -> None:
        """Drop the connection. The sandbox goes on."""


class Sandboxes(Protocol):
    """A back end. Names of sandboxes and images match `[a-z0-9-]{1,63}`."""

    async def check(self) -> None:
        """Raise `InputError`, with the fix, unless a sandbox can really start."""

    async def fingerprint(self) -> str:
        """Changes when the tools in a sandbox do, so that an image made with the old ones is not reused."""

    async def create(
        self,
        name: str,
        *,
        egress: Egress,
        env: Mapping[str, str],
        image: str | None = None,
        epoch: int = 0,
        container: str | None = None,
        on_progress: Progress = quietly,
    ) -> Sandbox:
        """Start a sandbox, empty or with an image's files, in place of any of that name.

        `env` is added to every command's variables; `$NAME` in a value is the sandbox's own variable.
        `container` is the container image that has its tools, for back ends that use one.
        """

    async def attach(self, name: str, *, epoch: int = 0) -> Sandbox:
        """Connect, starting the sandbox again if it was stopped. Connections with a lower epoch are fenced off."""

    async def stop(self, name: str) -> None:
        """End the processes and keep the files."""

    async def freeze(self, name: str, image: str, *, epoch: int = 0) -> None:
        """End a sandbox and turn its files into an image, which no sandbox started from it can alter."""

    async def has_image(self, image: str) -> bool: ...

    async def names(self) -> set[str]:
        """Of every sandbox and image, running or not."""

    async def destroy(self, prefix: str) -> None:
        """Remove every sandbox and image whose name starts with `prefix`."""

    async def tend(self) -> None:
        """Called from time to time, to keep sandboxes ready."""

    async def close(self) -> None:
        """Stop whatever must not outlive this process."""


def checked(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]{1,63}", name):
        raise ValueError(f"{name!r} is not the name of a sandbox or image")
    return name


def fence(latest: int, epoch: int) -> None:
    if epoch < latest:
        raise FencedError("fenced", f"Attempt {latest} has taken the sandbox over from attempt {epoch}.")


def gone(name: str) -> SandboxGoneError:
    return SandboxGoneError(name, "it no longer exists")
