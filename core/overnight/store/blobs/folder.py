"""Blobs as files."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from overnight.errors import UnavailableError
from overnight.files import write_whole
from overnight.store.blobs.keys import checked

T = TypeVar("T")


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self._folder = folder

    async def put(self, key: str, data: bytes) -> None:
        await self._on(key, lambda path: write_whole(path, data))

    async def get(self, key: str) -> bytes | None:
        return await self._on(key, _read)

    async def names(self, prefix: str) -> list[str]:
        return await self._on(prefix, lambda path: sorted(each.name for each in path.glob("[!.]*") if each.is_file()))

    async def delete(self, key: str) -> None:
        await self._on(key, lambda path: shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True))

    async def _on(self, key: str, operation: Callable[[Path], T]) -> T:
        try:
            return await asyncio.to_thread(operation, self._folder / checked(key))
        except OSError as error:
            message = f"Could not use {self.name}: {error.strerror}. Check its disk's space and permissions."
            raise UnavailableError("storage_failed", message) from None


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, IsADirectoryError):
        return None
