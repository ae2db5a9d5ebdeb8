"""Bytes too large for SQL, under keys that the platform makes."""

import asyncio
import tempfile
from pathlib import Path


class Blobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def put(self, key: str, data: bytes) -> None:
        await asyncio.to_thread(self._put, self._path(key), data)

    async def get(self, key: str) -> bytes | None:
        try:
            return await asyncio.to_thread(self._path(key).read_bytes)
        except FileNotFoundError:
            return None

    async def names(self, prefix: str) -> list[str]:
        """The last parts of the keys directly under `prefix/`."""
        return await asyncio.to_thread(lambda: sorted(path.name for path in self._path(prefix).glob("[!.]*")))

    def _path(self, key: str) -> Path:
        if any(part in ("", ".", "..") for part in key.split("/")):
            raise ValueError(f"not a blob key: {key!r}")
        return self._folder / key

    @staticmethod
    def _put(path: Path, data: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as scratch:
            scratch.write(data)
        Path(scratch.name).replace(path)
