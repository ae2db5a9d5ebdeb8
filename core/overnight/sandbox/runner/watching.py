"""Which paths of the workspace may have changed, so that git need not look at all of them after every command.

A watcher may name too much, never too little. When it cannot tell, it raises `OSError`.
"""

import contextlib
import ctypes
import os
import stat
import struct
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from . import files
from .frames import RequestError

EVERYTHING = "."
_MAX_SURVEYED = 1000
_MAX_KEPT, _MAX_KEPT_BYTES = 8, 256 * 1024
_MAX_FOLDERS = 20_000
_MAX_NEW_FOLDERS = 100
_REFS = ("HEAD", "refs", "packed-refs", "reftable")
_SECOND, _TICK = 10**9, 2 * 10**7

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_OVERFLOW, _IGNORED, _ONLYDIR, _DONT_FOLLOW, _ISDIR = 0x4000, 0x8000, 0x1000000, 0x2000000, 0x40000000
_MASK = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE | _ONLYDIR | _DONT_FOLLOW
_EVENT = struct.Struct("iIII")
_libc = ctypes.CDLL(None, use_errno=True)


class Survey:
    """Compares every file's times and size, as git would. For a small workspace that is quick, and holds nothing."""

    def __init__(self, root: str, skipped: Collection[str]) -> None:
        self._root, self._skipped = root, skipped
        self._seen, self._unsure = self._look(has_background=True)

    def changes(self, has_background: bool) -> set[str]:
        before, unsure = self._seen, self._unsure
        self._seen, self._unsure = self._look(has_background)
        rewritten = {path for path, content in unsure.items() if content is None or content != self._content(path)}
        return rewritten | {path for path, _ in before.items() ^ self._seen.items()}

    def close(self) -> None:
        return

    def _look(self, has_background: bool) -> tuple[dict[str, tuple[int, ...]], dict[str, bytes | None]]:
        seen: dict[str, tuple[int, ...]] = {}
        unsure: dict[str, bytes | None] = {}
        now = time.time_ns()
        for path, entry in _walk(self._root, "", self._skipped):
            if len(seen) >= _MAX_SURVEYED:
                raise OSError("too many files")
            with contextlib.suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                seen[path] = (status.st_mode,)
                if not stat.S_ISDIR(status.st_mode):
                    seen[path] += (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                    # A second write within the same tick of the file system's clock would leave no trace.
                    if now - status.st_ctime_ns < (_TICK if status.st_ctime_ns % _SECOND else 2 * _SECOND):
                        # With nothing running, git is about to read the same bytes.
                        unsure[path] = None if has_background or len(unsure) >= _MAX_KEPT else self._content(path)
        return seen, unsure

    def _content(self, path: str) -> bytes | None:
        with contextlib.suppress(OSError, RequestError):
            if not (file := Path(self._root, path)).is_symlink():
                return files.read(file, 0, _MAX_KEPT_BYTES, _MAX_KEPT_BYTES)
        return None


class Notifications:
    """Has the kernel say what was touched. A user gets only 128 of these, so they are kept for large workspaces."""

    def __init__(self, root: str, skipped: Collection[str]) -> None:
        self._root, self._skipped = root, skipped
        self._folders: dict[int, str] = {}
        self._had_background = False
        self._descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        try:
            self._add("", _MAX_FOLDERS)
        except OSError:
            self.close()
            raise

    def changes(self, has_background: bool) -> set[str]:
        is_new: dict[str, bool] = {}
        for path, mask in self._events():
            is_new.setdefault(path, bool(mask & _CREATE))
            if mask & _ISDIR and mask & _MOVED_FROM:
                raise OSError("a folder has moved, and its watches with it")
            if mask & _ISDIR and mask & (_CREATE | _MOVED_TO) and path not in self._skipped:
                self._add(f"{path}/", min(_MAX_FOLDERS, len(self._folders) + _MAX_NEW_FOLDERS))
        # The kernel says nothing of writes to a file that a process keeps mapped, nor of a file's other names.
        unseen, self._had_background = has_background or self._had_background, has_background
        for path in list(is_new):
            try:
                status = os.lstat(f"{self._root}/{path}")
                unseen |= status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
            except (FileNotFoundError, NotADirectoryError):
                if is_new[path]:
                    del is_new[path]
        return {*is_new, *([EVERYTHING] if unseen else [])}

    def close(self) -> None:
        os.close(self._descriptor)

    def _add(self, prefix: str, most: int) -> None:
        def watch(folder: str) -> None:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                place = os.fsencode(f"{self._root}/{folder}".removesuffix("/"))
                self._folders[_checked(_libc.inotify_add_watch(self._descriptor, place, _MASK))] = folder

        watch(prefix)
        for path, entry in _walk(self._root, prefix, self._skipped):
            if entry.is_dir(follow_symlinks=False) and path not in self._skipped:
                if len(self._folders) >= most:
                    raise OSError("too many folders")
                watch(f"{path}/")

    def _events(self) -> Iterator[tuple[str, int]]:
        """Only those that have come by now, since a busy process could make more for ever."""
        try:
            data, offset = os.read(self._descriptor, 1 << 18), 0
        except BlockingIOError:
            return
        if len(data) > 1 << 17:
            raise OSError("too many events")
        while offset < len(data):
            folder, mask, _, length = _EVENT.unpack_from(data, offset)
            offset += _EVENT.size + length
            name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
            if mask & _OVERFLOW:
                raise OSError("events were dropped")
            if mask & _IGNORED:
                self._folders.pop(folder, None)
            elif name and folder in self._folders and _matters(path := self._folders[folder] + name):
                yield path, mask


Watcher = Survey | Notifications


def watch(root: str, skipped: Collection[str]) -> Watcher | None:
    """`skipped`: folders whose contents do not matter."""
    for kind in (Survey, Notifications):
        with contextlib.suppress(OSError):
            return kind(root, skipped)
    return None


def _walk(root: str, prefix: str, skipped: Collection[str]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """A folder is read only after it has been yielded."""
    pending = [prefix]
    while pending:
        folder = pending.pop()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if _matters(path := folder + entry.name):
                    yield path, entry
                    if entry.is_dir(follow_symlinks=False) and path not in skipped:
                        pending.append(f"{path}/")


def _matters(path: str) -> bool:
    """Of a git folder, only the refs do."""
    _, found, rest = f"/{path}".partition("/.git/")
    return not found or rest.partition("/")[0] in _REFS


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), "inotify failed")
    return result
