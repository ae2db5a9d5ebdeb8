"""Sandboxes for one command's own use, in a folder of their own, so as not to disturb a stack that is running."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from overnight.closing import closing
from overnight.sandbox.backends import open_sandboxes
from overnight.sandbox.types import Sandboxes
from overnight.settings import Settings
from overnight.store import hosts
from overnight.store.blobs.folder import FolderBlobs
from overnight.store.database import Database
from overnight_cli.stack.home import Home


@asynccontextmanager
async def scratch_sandboxes(
    settings: Settings, *, with_hosts: bool = True
) -> AsyncIterator[tuple[Sandboxes, Settings]]:
    listed = await _listed(settings) if with_hosts else frozenset()

    async def listed_hosts() -> frozenset[str]:
        return listed

    with tempfile.TemporaryDirectory(dir=Home(settings.home).folder) as scratch:
        own = settings.model_copy(update={"home": Path(scratch)})
        async with closing(open_sandboxes(own, listed_hosts, FolderBlobs(Path(scratch, "blobs")))) as sandboxes:
            yield sandboxes, own


async def _listed(settings: Settings) -> frozenset[str]:
    """What `overnight allow` has added, if the installation has run before."""
    Home(settings.home)
    database = Database.of(settings)
    try:
        return await database.read(hosts.listed) if database.is_migrated() else frozenset()
    finally:
        database.close()
