"""A shelf's packs in the blob store, from which every machine fills its own."""

import asyncio
import re

from overnight.index import building, packs, vectors
from overnight.index.shelf import Shelf
from overnight.store.blobs import Blobs

# Another version's packs are left to that version, which may be running beside this one.
_OURS = re.compile(rf"({building.KIND}|{vectors.FAMILY}[0-9a-f]+)-[0-9a-f]+")


def prefix_of(shelf: Shelf) -> str:
    return f"indexes/{shelf.folder.name}"


async def pull(blobs: Blobs, shelf: Shelf) -> None:
    for name in sorted(await _stored(blobs, shelf) - set(shelf.names())):
        data = await blobs.get(key := f"{prefix_of(shelf)}/{name}")
        if data and name.endswith(await asyncio.to_thread(packs.name_of, data)):
            await asyncio.to_thread(shelf.put, name, data)
        else:
            # Or its name would keep a sound copy from being stored.
            await blobs.delete(key)


async def push(blobs: Blobs, shelf: Shelf) -> None:
    """Make the store match a shelf that has pulled. What merged packs replace goes only after they are there."""
    stored, held = await _stored(blobs, shelf), set(filter(_OURS.fullmatch, shelf.names()))
    for name in sorted(held - stored):
        if data := await asyncio.to_thread(shelf.get, name):
            await blobs.put(f"{prefix_of(shelf)}/{name}", data)
    for name in stored - held:
        await blobs.delete(f"{prefix_of(shelf)}/{name}")


async def _stored(blobs: Blobs, shelf: Shelf) -> set[str]:
    return set(filter(_OURS.fullmatch, await blobs.names(prefix_of(shelf))))
