"""Frozen sandboxes as archives in the blob store, where every worker finds them and no sandbox can alter them."""

import hashlib
import shlex
import uuid

from pydantic import BaseModel

from overnight.errors import TransientError
from overnight.sandbox.client import RunnerSandbox
from overnight.sandbox.containers.layout import RUNTIME
from overnight.sandbox.types import HOME, JOURNAL, STATE, WORKSPACE, checked, gone
from overnight.store.blobs import Blobs
from overnight.text import clip, from_output

_FOLDERS = shlex.join(folder.lstrip("/") for folder in (WORKSPACE, HOME, STATE))
_SCRATCH = f"{JOURNAL}/archive"
_TAR, _ZSTD = f"{RUNTIME}/bin/tar", f"{RUNTIME}/bin/zstd"
_PART_BYTES = 16 * 1024**2
_SECONDS = 3600


class Index(BaseModel):
    id: str
    parts: list[str] | None = None
    """Checksums. None until all are stored; the index comes first so that a crash leaves nothing unlisted."""


class Archives:
    def __init__(self, blobs: Blobs, limit: int) -> None:
        self._blobs = blobs
        self._limit = limit

    async def find(self, image: str) -> Index | None:
        data = await self._blobs.get(f"images/{checked(image)}")
        index = Index.model_validate_json(data) if data else None
        return index if index and index.parts else None

    async def save(self, sandbox: RunnerSandbox, image: str) -> None:
        """Nothing else may be running in the sandbox."""
        await _run(sandbox, f"chmod -R u+rX {_FOLDERS}; {_TAR} -c {_FOLDERS} | {_ZSTD} -qf -1 -T2 -o {_SCRATCH}")
        index, parts = Index(id=uuid.uuid4().hex), list[str]()
        await self._blobs.put(f"images/{checked(image)}", index.model_dump_json().encode())
        async for part in sandbox.chunks(_SCRATCH, self._limit, _PART_BYTES):
            await self._blobs.put(f"image-parts/{image}/{index.id}-{len(parts)}", part)
            parts.append(hashlib.sha256(part).hexdigest())
        index.parts = parts
        await self._blobs.put(f"images/{image}", index.model_dump_json().encode())

    async def load(self, sandbox: RunnerSandbox, image: str, index: Index) -> None:
        for number, checksum in enumerate(index.parts or ()):
            part = await self._blobs.get(f"image-parts/{image}/{index.id}-{number}")
            if part is None or hashlib.sha256(part).hexdigest() != checksum:
                # Without its index, whoever needs it next runs set-up again.
                await self._remove(image)
                raise gone(image)
            await sandbox.write_file(f"{_SCRATCH}.{number:06}", part)
        await _run(sandbox, f"cat {_SCRATCH}.* | {_ZSTD} -qd | {_TAR} -xp; rm {_SCRATCH}.*")

    async def names(self) -> list[str]:
        return await self._blobs.names("images")

    async def destroy(self, prefix: str) -> None:
        for image in await self.names():
            if image.startswith(prefix):
                await self._remove(image)

    async def _remove(self, image: str) -> None:
        await self._blobs.delete(f"image-parts/{image}")
        await self._blobs.delete(f"images/{image}")


async def _run(sandbox: RunnerSandbox, script: str) -> None:
    # A repository's variables are not meant for these tools.
    prelude = "set -eo pipefail; PATH=/usr/bin:/bin; unset TAR_OPTIONS LD_LIBRARY_PATH; cd /\n"
    result = await sandbox.run(prelude + script, timeout=_SECONDS)
    if not result.ok:
        said = clip(from_output(result.head + result.tail).strip(), 500) or result.ending
        raise TransientError("sandbox_files", f"A sandbox's files could not be handled. Is its disk full? {said}")
