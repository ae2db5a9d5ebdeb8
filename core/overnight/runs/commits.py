"""Bringing the commits that an agent's records name into this process's mirror, which is only a cache.

The repository's own come from the repository. Those that runs made are kept in the blob store.
"""

import asyncio
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from overnight.closing import closing
from overnight.errors import TransientError
from overnight.runs.platform import Platform
from overnight.settings import Settings
from overnight.store.tables import Agent
from overnight.workspace.location import locate
from overnight.workspace.mirror import Mirror
from overnight.workspace.origin import Origin


def folder(agent_id: str) -> str:
    return f"commits/{agent_id}"


async def store(platform: Platform, mirror: Mirror, agent_id: str, commit: str, after: str | None = None) -> None:
    with tempfile.TemporaryDirectory(dir=mirror.folder) as scratch:
        await mirror.write_bundle(Path(scratch, "bundle"), commit, after=after or f"{commit}^")
        bundle = await asyncio.to_thread(Path(scratch, "bundle").read_bytes)
    await platform.blobs.put(f"{folder(agent_id)}/{commit}", bundle)
    if await platform.blobs.get(f"{folder(agent_id)}/{commit}") != bundle:
        raise TransientError("blob_corrupt", "A commit did not read back as it was written. Check the blob store.")


async def gather(platform: Platform, settings: Settings, agent: Agent, *commits: str | None) -> Mirror:
    mirror = platform.mirrors.of(agent.repo_url)
    for commit in filter(None, commits):
        if await mirror.has(commit):
            continue
        if bundle := await platform.blobs.get(f"{folder(agent.id)}/{commit}"):
            parents = re.findall(rb"(?m)^-([0-9a-f]+)", bundle[: bundle.index(b"\n\n")])
            await gather(platform, settings, agent, *map(bytes.decode, parents))
            with tempfile.TemporaryDirectory(dir=mirror.folder) as scratch:
                await asyncio.to_thread(Path(scratch, "bundle").write_bytes, bundle)
                await mirror.read_bundle(Path(scratch, "bundle"))
        else:
            async with origin_of(platform, settings, agent.repo_url, mirror) as origin:
                await origin.recover(commit)
        await mirror.keep(commit)
    return mirror


@asynccontextmanager
async def origin_of(platform: Platform, settings: Settings, url: str, mirror: Mirror) -> AsyncIterator[Origin]:
    if forge := await platform.forges.open(url, settings):
        async with closing(forge):
            yield Origin(locate(url), mirror, forge.git_authorization)
    else:
        yield Origin(locate(url), mirror)
