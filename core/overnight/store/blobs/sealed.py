"""Blobs that are encrypted before they leave the process."""

import structlog

from overnight.store.blobs import Blobs
from overnight.store.keyring import Keyring

log = structlog.get_logger(__name__)


class SealedBlobs:
    def __init__(self, plain: Blobs, keyring: Keyring) -> None:
        self.name = plain.name
        self.raw = plain
        self._keyring = keyring

    async def put(self, key: str, data: bytes) -> None:
        await self.raw.put(key, await self._keyring.seal(data, key))

    async def get(self, key: str) -> bytes | None:
        """A damaged blob is as good as a missing one."""
        if (sealed := await self.raw.get(key)) is None:
            return None
        if (data := await self._keyring.unseal(sealed, key)) is None:
            log.warning("a blob is damaged", key=key)
        return data

    async def names(self, prefix: str) -> list[str]:
        return await self.raw.names(prefix)

    async def delete(self, key: str) -> None:
        await self.raw.delete(key)
