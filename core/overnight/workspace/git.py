"""Git on the host. Never point it at a folder that an agent could write: its config can run commands."""

import asyncio
import contextlib
import fcntl
import os
import re
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from overnight.errors import InputError, OvernightError, disk_full
from overnight.text import clip, from_output

TIMEOUT = 1800
MAX_OUTPUT_BYTES = 512 * 1024**2
_NO_USER_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# Set when Overnight is started from a git hook; they would redirect our commands to the user's repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
)
_NO_ROOM = re.compile(rb"(?m)^(fatal|error): .*(: No space left on device|quota exceeded|Out of diskspace)$")


class GitError(OvernightError):
    def __init__(self, output: str) -> None:
        super().__init__("git_failed", f"git failed: {output}")
        self.output = output


async def git(
    folder: Path,
    *words: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    as_user: bool = False,
    answers: int = 0,
) -> bytes:
    """`as_user` brings in the user's git configuration, for their credentials, proxies and trusted folders.

    `answers`: the highest exit status that is an answer, and no failure.
    """
    environ = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    environ |= {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
    environ |= ({} if as_user else _NO_USER_CONFIG) | dict(env or {})
    with locked(folder, fcntl.LOCK_SH):
        status, output, complaint = await _run(folder, words, stdin, environ)
    if not 0 <= status <= answers:
        # No `GitError`, which callers take for a refusal or an answer. Git does not always say why a write failed.
        if _NO_ROOM.search(complaint) or (complaint and _is_full(folder)):
            raise disk_full()
        lines = [line.rstrip() for line in from_output(complaint).splitlines() if not line.startswith("hint:")]
        raise GitError(clip("\n".join(filter(None, lines)), 2000))
    return output


async def _run(
    folder: Path, words: Sequence[str], stdin: bytes, environ: Mapping[str, str]
) -> tuple[int, bytes, bytes]:
    pipe = asyncio.subprocess.PIPE
    source = pipe if stdin else asyncio.subprocess.DEVNULL
    try:
        # Its own session has no terminal for ssh to prompt on, and can be ended as a whole.
        process = await asyncio.create_subprocess_exec(
            "git", "-C", folder, *words, stdin=source, stdout=pipe, stderr=pipe, env=environ, start_new_session=True
        )
    except FileNotFoundError:
        raise InputError("program_missing", "`git` is not on PATH. Install it.") from None
    try:
        async with asyncio.timeout(TIMEOUT):
            output, complaint, *_ = await asyncio.gather(
                _read(process, process.stdout), _read(process, process.stderr), _feed(process, stdin), process.wait()
            )
    except TimeoutError:
        raise GitError(f"timed out after {TIMEOUT} s") from None
    finally:
        _end(process)
    if output is None or complaint is None:
        raise GitError(f"it printed over {MAX_OUTPUT_BYTES // 1024**2} MB. Leave very large files out of the change.")
    return process.returncode or 0, output, complaint


@contextlib.contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[bool]:
    """Whether the lock was had at once. Each of our gits shares it, in whichever process."""
    with contextlib.ExitStack() as held:
        try:
            held.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
            is_had = True
        except OSError:
            is_had = False
        yield is_had


def _is_full(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        usage = shutil.disk_usage(folder)
        return bool(usage.total) and not usage.free
    return False


async def git_line(folder: Path, *words: str, as_user: bool = False) -> str | None:
    """The answer to a question that git may fail to answer."""
    try:
        return os.fsdecode(await git(folder, *words, as_user=as_user)).removesuffix("\n")
    except GitError:
        return None


async def _read(process: asyncio.subprocess.Process, stream: asyncio.StreamReader | None) -> bytes | None:
    """None if there is too much. The rest is still read, since only the end of a pipe closes it."""
    pieces, size = list[bytes](), 0
    while stream and (piece := await stream.read(1024**2)):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_OUTPUT_BYTES:
            pieces.clear()
            _end(process)
    return b"".join(pieces) if size <= MAX_OUTPUT_BYTES else None


async def _feed(process: asyncio.subprocess.Process, data: bytes) -> None:
    if process.stdin:
        with contextlib.closing(process.stdin), contextlib.suppress(ConnectionError):
            process.stdin.write(data)
            await process.stdin.drain()


def _end(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
