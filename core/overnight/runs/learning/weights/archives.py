"""An adapter's files, as one blob."""

import asyncio
import io
import zipfile
from collections.abc import Collection
from pathlib import Path

from overnight.errors import InputError
from overnight.store.blobs import Blobs

FOLDER = "adapters"


def key(adapter: str) -> str:
    return f"{FOLDER}/{adapter}"


async def store(blobs: Blobs, adapter: str, folder: Path) -> None:
    def pack() -> bytes:
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for path in filter(Path.is_file, folder.iterdir()):
                archive.write(path, path.name)
        return packed.getvalue()

    await blobs.put(key(adapter), await asyncio.to_thread(pack))


async def load(blobs: Blobs, adapter: str, needed: Collection[str], optional: Collection[str] = ()) -> dict[str, bytes]:
    packed = await blobs.get(key(adapter))

    def unpack() -> dict[str, bytes]:
        with zipfile.ZipFile(io.BytesIO(packed or b"")) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name in (*needed, *optional)}

    files = await asyncio.to_thread(unpack) if packed else {}
    if missing := sorted(set(needed) - set(files)):
        fix = "Restore the blob store, or roll its version back with `overnight learn rollback`"
        raise InputError("invalid_model", f"The adapter {adapter} lacks {missing[0]}. {fix}.")
    return files
