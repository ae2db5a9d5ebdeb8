"""A sandbox's files on the host. Commands control what is in them, so the host never follows a link there."""

import asyncio
import fcntl
import os
import stat
import uuid
from pathlib import Path
from typing import BinaryIO

from overnight.errors import TransientError
from overnight.sandbox.bubblewrap.view import View
from overnight.sandbox.client import unreachable
from overnight.sandbox.types import HOME, JOURNAL, STATE, WORKSPACE
from overnight.text import clip, from_output

WRITABLE = {
    WORKSPACE: "files/workspace",
    HOME: "files/home",
    STATE: "files/state",
    JOURNAL: "journal",
    # On disk: as tmpfs they would be memory that no limit counts.
    "/tmp": "tmp",
    "/var/tmp": "var-tmp",
    "/dev/shm": "shm",
}
_CLAIM_TRIES = 50


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = path / "files"
        self.log = path / "runner.log"
        self.proxy_socket = path / "proxy.sock"
        self.record = path / "sandbox.json"

    def exists(self) -> bool:
        return self.record.exists() and self.files.exists()

    async def claim(self) -> BinaryIO:
        """A lock that the runner inherits, so that it is free only once an earlier owner's sandbox has ended."""
        lock = (self.path / "lock").open("wb")
        for _ in range(_CLAIM_TRIES):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await asyncio.sleep(0.05)
            else:
                return lock
        lock.close()
        raise unreachable(f"another Overnight process is running {self.path.name}")

    def furnish(self, view: View, owner: int | None) -> dict[str, Path]:
        """Make all that is mounted, while nothing runs. Returns where each of the view's files is."""
        for inside, name in WRITABLE.items():
            fresh = not (self.path / name).exists()
            _make_way(self.path, Path(name), owner)
            if inside == HOME and fresh:
                _fill(self.path / name, view.home_files, owner)
            # bwrap makes mount points with the host's files in reach, and would follow a link that was left there.
            for shown in view.shown:
                if shown.is_relative_to(inside):
                    _clear_mount_point(self.path / name, shown.relative_to(inside), shown.is_dir(), owner)
        (self.path / "made").mkdir(exist_ok=True)
        made = {inside: self.path / "made" / str(number) for number, inside in enumerate(view.files)}
        for inside, path in made.items():
            path.write_text(view.files[inside], errors="replace")
            path.chmod(0o644)
        return made


async def copy(source: Path, target: Path) -> None:
    await _must("cp", "-a", "--reflink=auto", "--", source, target)


async def make_readable(path: Path) -> None:
    await _must("chmod", "-R", "u+rX", "--", path)


async def discard(path: Path) -> None:
    """Renames first, so that half a sandbox is never taken for one. The new name keeps the old one's prefix."""
    doomed = path.with_name(f"{path.name.partition('.')[0]}.{uuid.uuid4().hex}")
    try:
        path.rename(doomed)
    except FileNotFoundError:
        return
    # coreutils, unlike shutil, copes with trees of any depth.
    if await _complaint("rm", "-rf", "--", doomed) and doomed.exists():
        await _complaint("chmod", "-R", "u+rwX", "--", doomed)
        await _must("rm", "-rf", "--", doomed)


def _make_way(root: Path, relative: Path, owner: int | None) -> None:
    for part in relative.parts:
        root /= part
        if root.is_symlink() or not root.is_dir():
            root.unlink(missing_ok=True)
            root.mkdir()
        root.chmod(stat.S_IMODE(root.stat().st_mode) | stat.S_IRWXU)
        _give(root, owner)


def _clear_mount_point(root: Path, relative: Path, is_folder: bool, owner: int | None) -> None:
    _make_way(root, relative if is_folder else relative.parent, owner)
    if not is_folder and ((root / relative).is_symlink() or not (root / relative).is_dir()):
        (root / relative).unlink(missing_ok=True)


def _fill(root: Path, files: dict[str, str], owner: int | None) -> None:
    for name, text in files.items():
        _make_way(root, Path(name).parent, owner)
        (root / name).write_text(text)
        _give(root / name, owner)


def _give(path: Path, owner: int | None) -> None:
    if owner is not None:
        os.chown(path, owner, owner, follow_symlinks=False)


async def _must(*command: str | Path) -> None:
    if complaint := await _complaint(*command):
        raise TransientError("sandbox_files", f"A sandbox's files could not be handled. Is the disk full? {complaint}")


async def _complaint(*command: str | Path) -> str:
    process = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.DEVNULL, stderr=asyncio.subprocess.PIPE, env={"PATH": os.defpath}
    )
    try:
        _, errors = await process.communicate()
    except asyncio.CancelledError:
        if process.returncode is None:
            process.kill()
        await process.wait()
        raise
    return (clip(from_output(errors), 500) or f"{command[0]} failed.") if process.returncode else ""
