"""Reading and replacing files, whatever a command has put in their place."""

import contextlib
import io
import os
import shutil
import stat
from pathlib import Path
from typing import BinaryIO

from .frames import RequestError


def open_regular(path: Path) -> BinaryIO:
    # Opening a FIFO would wait for ever, and a command can swap one in at any moment.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        _require_regular(path, os.fstat(descriptor).st_mode)
    except RequestError:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def read(path: Path, offset: int, size: int, limit: int) -> bytes:
    _require_regular(path, path.stat().st_mode)
    with open_regular(path) as file:
        if (length := os.fstat(file.fileno()).st_size) > limit:
            raise RequestError("too_large", f"{path} has {length:,} bytes, and the limit is {limit:,}.")
        return os.pread(file.fileno(), size, offset)


def replace(path: Path, content: bytes | BinaryIO) -> None:
    target = Path(os.path.realpath(path))
    try:
        mode = target.stat().st_mode
        _require_regular(path, mode)
    except FileNotFoundError:
        mode = 0o644
        target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".overnight-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
            file.flush()
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
        draft.replace(target)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def _require_regular(path: Path, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise RequestError("is_directory", f"{path} is a folder.")
    if not stat.S_ISREG(mode):
        raise RequestError("not_regular", f"{path} is a pipe, socket or device, not a file.")
