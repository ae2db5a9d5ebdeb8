"""The indexes that a server has open."""

import asyncio
import math
import time
from collections import OrderedDict
from pathlib import Path

import structlog

from overnight.errors import OvernightError, UnavailableError
from overnight.index import sharing
from overnight.index.encoders.choice import Encoders
from overnight.index.searching import Index, folder_of
from overnight.index.shelf import Shelf, remove_unused
from overnight.store.blobs import Blobs

_OPEN = 16
_BETWEEN_SWEEPS = 3600
_BETWEEN_PREPARATIONS = 300

log = structlog.get_logger(__name__)


class Library:
    def __init__(self, home: Path, blobs: Blobs) -> None:
        self.refreshing = asyncio.Lock()
        """Upkeep takes one repository at a time, so that it never takes the machine from runs."""
        self.tips: dict[tuple[str, str | None], tuple[float, str]] = {}
        """When a remote's ref was last fetched, and its commit."""
        self._prepared = self._swept = -math.inf
        self._home, self._blobs = home, blobs
        self._open: OrderedDict[str, Index] = OrderedDict()

    def of(self, repository: str) -> Index:
        index = self._open.pop(repository, None) or Index(folder_of(self._home, repository), self._pull)
        self._open[repository] = index
        if len(self._open) > _OPEN:
            self._open.popitem(last=False)
        return index

    async def sweep(self, before: float) -> None:
        """Each process has a cache of its own, which on a person's machine `overnight search` uses too."""
        if time.monotonic() - self._swept > _BETWEEN_SWEEPS:
            self._swept = time.monotonic()
            await asyncio.to_thread(remove_unused, folder_of(self._home, "").parent, before)

    async def prepare(self, encoders: Encoders) -> None:
        """An errand prepares only its own process's models, and every process that embeds a query needs them."""
        if time.monotonic() - self._prepared < _BETWEEN_PREPARATIONS:
            return
        self._prepared = time.monotonic()
        async with self.refreshing:
            for prepare in [each.prepare for each in encoders.embedders] + [
                each.prepare for each in encoders.rerankers
            ]:
                try:
                    await prepare()
                except OvernightError as error:
                    log.warning("a model of the search index failed", reason=error.message)

    async def _pull(self, shelf: Shelf) -> None:
        try:
            await sharing.pull(self._blobs, shelf)
        except UnavailableError as error:
            log.warning("an index is being built without the blob store", reason=error.message)
