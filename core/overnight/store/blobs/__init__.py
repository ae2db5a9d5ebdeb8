"""Bytes too large for SQL, under keys that the platform makes."""

import uuid
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from overnight.errors import InputError, UnavailableError
from overnight.settings import Settings
from overnight.store.blobs.folder import FolderBlobs


class Blobs(Protocol):
    """A store that fails raises `UnavailableError`. It never passes that off as a missing key."""

    @property
    def name(self) -> str: ...

    async def put(self, key: str, data: bytes) -> None: ...

    async def get(self, key: str) -> bytes | None: ...

    async def names(self, prefix: str) -> list[str]:
        """The last parts of the keys directly under `prefix/`, sorted."""

    async def delete(self, key: str) -> None:
        """And every key under it."""


def open_blobs(settings: Settings) -> Blobs:
    if not settings.blob_url:
        return FolderBlobs(settings.home / "blobs")
    url = urlsplit(settings.blob_url)
    if url.scheme == "file":
        return FolderBlobs(Path(unquote(url.path)))
    from overnight.store.blobs.s3 import S3Blobs  # boto3 takes a while to load.

    return S3Blobs(url.netloc, url.path.strip("/"), settings)


async def check_blobs(blobs: Blobs) -> None:
    """Raise `InputError` unless every kind of operation works."""
    folder, data = f"probes/{uuid.uuid4()}", uuid.uuid4().bytes
    try:
        await blobs.put(f"{folder}/probe", data)
        sound = (await blobs.get(f"{folder}/probe"), await blobs.names(folder)) == (data, ["probe"])
        await blobs.delete(folder)
    except UnavailableError as error:
        raise InputError("blob_store_unusable", error.message) from None
    if not sound:
        raise InputError("blob_store_unusable", f"{blobs.name} did not give back what was stored. Use another store.")
