"""The indexes that a server has open."""

import asyncio
from collections import OrderedDict
from pathlib import Path

import structlog

from overnight.errors import UnavailableError
from overnight.index import sharing
from overnight.index.searching import Index, folder_of
from overnight.index.shelf import Shelf
from overnight.store.blobs import Blobs

_OPEN = 16

log = structlog.get_logger(__name__)


class Library:
    def __init__(self, home: Path, blobs: Blobs) -> None:
        self.refreshing = asyncio.Lock()
        """Upkeep takes one repository at a time, so that it never takes the machine from runs."""
        self.tips: dict[tuple[str, str | None], tuple[float, str]] = {}
        """When a remote's ref was last fetched, and its commit."""
        self._home, self._blobs = home, blobs
        self._open: OrderedDict[str, Index] = OrderedDict()

    def of(self, repository: str) -> Index:
        index = self._open.pop(repository, None) or Index(folder_of(self._home, repository), self._pull)
        self._open[repository] = index
        if len(self._open) > _OPEN:
            self._open.popitem(last=False)
        return index

    async def _pull(self, shelf: Shelf) -> None:
        try:
            await sharing.pull(self._blobs, shelf)
        except UnavailableError as error:
            log.warning("an index is being built without the blob store", reason=error.message)
