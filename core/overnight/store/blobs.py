"""Bytes too large for SQL, under keys that the platform makes."""

import asyncio
import shutil
import uuid
from pathlib import Path

from overnight.errors import TransientError


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, key: str, data: bytes) -> None:
        try:
            await asyncio.to_thread(self._put, self._path(key), data)
        except OSError as error:
            message = f"Could not write to {self._folder}: {error.strerror}. Check its disk's space and permissions."
            raise TransientError("storage_failed", message) from None

    async def get(self, key: str) -> bytes | None:
        try:
            return await asyncio.to_thread(self._path(key).read_bytes)
        except FileNotFoundError:
            return None

    async def names(self, prefix: str) -> list[str]:
        """The last parts of the keys directly under `prefix/`."""
        return await asyncio.to_thread(lambda: sorted(path.name for path in self._path(prefix).glob("[!.]*")))

    async def delete(self, key: str) -> None:
        """And every key under it."""
        path = self._path(key)
        await asyncio.to_thread(lambda: shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True))

    def _path(self, key: str) -> Path:
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise ValueError(f"not a blob key: {key!r}")
        return self._folder / key

    @staticmethod
    def _put(path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f".{uuid.uuid4().hex}")
        try:
            scratch.write_bytes(data)
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
