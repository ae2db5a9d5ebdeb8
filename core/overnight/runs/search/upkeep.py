"""Keeping indexes fresh, and removing those that nobody uses."""

import asyncio
from datetime import datetime, timedelta
from functools import partial

import structlog

from overnight.errors import InputError
from overnight.redaction import Redactor
from overnight.runs import commits
from overnight.runs.platform import Platform
from overnight.runs.search.meters import UPKEEP, TeamMeter
from overnight.store import indexed
from overnight.store.tables import now
from overnight.workspace.location import locate

_TURN_SECONDS = 600
"""After which a large repository lets the others in. What it has done is kept."""
_RETRY_SECONDS = 5.0

log = structlog.get_logger(__name__)


async def tend(platform: Platform) -> None:
    settings, database = platform.settings, platform.database
    if settings.index_seconds:
        await database.write(lambda session: indexed.ask_for_due(session, timedelta(seconds=settings.index_seconds)))
    cutoff = _cutoff(platform)
    for repository in await database.read(lambda session: indexed.abandoned(session, cutoff)):
        await _remove(platform, repository)


async def sweep(platform: Platform) -> None:
    await (await platform.library()).sweep(_cutoff(platform).timestamp())


async def redactor_for(platform: Platform, repository: str) -> Redactor:
    return Redactor(platform.settings.credentials() | (await platform.vault.of(repository)).all)


async def refresh(platform: Platform, url: str) -> list[str] | float:
    """Index the default branch, and store the result. Returns what changed, or the seconds after which to go on."""
    library, location = await platform.library(), locate(url)
    from overnight.index import sharing, trees
    from overnight.index.encoders.choice import encoders_for

    # Waiting here would take the places of errands that people wait for.
    if library.refreshing.locked():
        return _RETRY_SECONDS
    async with library.refreshing:
        await platform.refresh()
        await sweep(platform)
        meter = TeamMeter(platform.database, location.identity, UPKEEP)
        encoders = encoders_for(platform.settings, meter, await redactor_for(platform, location.identity))
        mirror, index = platform.mirrors.of(url), library.of(location.identity)
        try:
            async with commits.origin_of(platform, platform.settings, url, mirror) as origin:
                commit = (await origin.fetch(None)).commit
        except InputError:
            await platform.database.write(partial(indexed.retire, repository=location.identity))
            raise
        library.tips = {key: tip for key, tip in library.tips.items() if key[0] != url}
        await sharing.pull(platform.blobs, index.shelf)
        try:
            async with asyncio.timeout(_TURN_SECONDS):
                updated = await index.update(await trees.of_commit(mirror.folder, commit), encoders)
        except TimeoutError:
            updated = None
        await platform.database.check_fence()
        await sharing.push(platform.blobs, index.shelf)
    if not updated:
        return 2 * _RETRY_SECONDS
    for failure in updated.failures:
        log.warning("a model of the search index failed", reason=failure.message)
    return [f"Brought the search index up to {commit[:12]}."]


async def _remove(platform: Platform, repository: str) -> None:
    library = await platform.library()
    from overnight.index import sharing

    await platform.blobs.delete(sharing.prefix_of(library.of(repository).shelf))
    await library.sweep(_cutoff(platform).timestamp(), at_once=True)
    await platform.database.write(partial(indexed.forget, repository=repository))


def _cutoff(platform: Platform) -> datetime:
    return now() - max(timedelta(days=platform.settings.retention_days), indexed.KEPT_FRESH)
