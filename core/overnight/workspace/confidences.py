"""Secrets in a sandbox: given to commands, hidden in what they print, and kept out of what leaves it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from overnight.errors import OvernightError
from overnight.redaction import Redactor
from overnight.sandbox.types import HOME, STATE, WORKSPACE, CommandResult, Sandbox
from overnight.text import clip, from_output, storable
from overnight.workspace.mirror import Mirror

_MAX_SCRUBBED_BYTES = 128 * 1024**2
_FOUND = "/tmp/overnight-found"


class Confided:
    """A sandbox whose commands get secrets. They travel with each command, so no back end stores them."""

    def __init__(self, sandbox: Sandbox, secrets: Mapping[str, str], redactor: Redactor) -> None:
        self.name, self.restarted = sandbox.name, sandbox.restarted
        self._sandbox = sandbox
        self._secrets = dict(secrets)
        self._redactor = redactor

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        id: str | None = None,
        env: Mapping[str, str] | None = None,
        keep: int = 64 * 1024,
    ) -> CommandResult:
        result = await self._sandbox.run(
            command, timeout=timeout, id=id, env=self._secrets | dict(env or {}), keep=keep
        )
        if not self._redactor:
            return result
        if not result.omitted:
            return replace(result, head=self._redactor.data(result.head + result.tail), tail=b"")
        # A secret that was cut in two would match nothing, so the lines at the cut go too.
        head, tail = result.head[: result.head.rfind(b"\n") + 1], result.tail[result.tail.find(b"\n") + 1 :]
        head, tail = head or result.head, tail or result.tail
        omitted = result.omitted + len(result.head + result.tail) - len(head + tail)
        return replace(result, head=self._redactor.data(head), tail=self._redactor.data(tail), omitted=omitted)

    async def start(self, command: str, *, id: str, env: Mapping[str, str] | None = None) -> bool:
        return await self._sandbox.start(command, id=id, env=self._secrets | dict(env or {}))

    async def read_file(self, path: str, *, limit: int) -> bytes:
        return await self._sandbox.read_file(path, limit=limit)

    async def write_file(self, path: str, data: bytes, *, id: str | None = None) -> None:
        await self._sandbox.write_file(path, data, id=id)

    async def has_done(self, id: str) -> bool:
        return await self._sandbox.has_done(id)

    async def watch(self, skipped: Sequence[str]) -> bool:
        return await self._sandbox.watch(skipped)

    async def changes(self) -> list[str] | None:
        return await self._sandbox.changes()

    async def upload(self, source: Path, path: str) -> None:
        await self._sandbox.upload(source, path)

    async def download(self, path: str, target: Path, *, limit: int) -> None:
        await self._sandbox.download(path, target, limit=limit)

    async def hosts_reached(self) -> frozenset[str]:
        return await self._sandbox.hosts_reached()

    async def close(self) -> None:
        await self._sandbox.close()


async def scrub(sandbox: Sandbox, secrets: Mapping[str, str]) -> list[str]:
    """Blank secrets out of the files that set-up left, such as `~/.npmrc`. Returns their paths."""
    if not (redactor := Redactor(secrets)):
        return []
    patterns = "".join(f"{line}\n" for line in redactor.forms if "\n" not in line)
    await sandbox.write_file(f"{_FOUND}.patterns", patterns.encode())
    search = f"rg --no-config -uuu -F -l0 -f {_FOUND}.patterns {WORKSPACE} {HOME} {STATE} > {_FOUND}"
    script = f"chmod -R u+rX {WORKSPACE} {HOME}; {search}; (($? < 2)) || exit 1\n"
    script += f"""while IFS= read -rd '' path; do chmod u+w "${{path%/*}}"; done < {_FOUND}"""
    result = await sandbox.run(script, timeout=3600)
    if not result.ok:
        said = clip(from_output(result.head).strip(), 1000) or result.ending
        raise OvernightError("workspace_failed", f"Set-up's files could not be searched for its secrets: {said}")
    paths = os.fsdecode(await sandbox.read_file(_FOUND, limit=_MAX_SCRUBBED_BYTES)).split("\0")[:-1]
    for path in paths:
        await sandbox.write_file(path, redactor.blank(await sandbox.read_file(path, limit=_MAX_SCRUBBED_BYTES)))
    return list(map(storable, paths))


async def leaks(mirror: Mirror, old: str, new: str, redactor: Redactor) -> list[str]:
    """Each as `NAME in path`. What the repository already held is not this change's doing."""
    if not redactor:
        return []
    found = []
    async for path, before, after in mirror.contents(old, new):
        added = Counter(redactor.found_in(after)) - Counter(redactor.found_in(before))
        names = {*added, *(() if before else redactor.found_in(os.fsencode(path)))}
        found += [f"{name} in {redactor.text(storable(path))}" for name in sorted(names)]
    return found
