"""Looking after what no workflow is looking after: lost runs, orphaned sandboxes, and old records."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import NoReturn

import structlog
from sqlmodel import Session, col, func, select

from overnight import metrics
from overnight.runs import budgets, retention
from overnight.runs.learning.weights import upkeep as weights
from overnight.runs.platform import Platform
from overnight.runs.search import upkeep
from overnight.states import RESTING, Phase
from overnight.store import errands, queries, setups
from overnight.store.rollups import upkeep as rollups
from overnight.store.tables import Run, now

_RUN_ID = re.compile(r"run-[0-9a-f-]{36}")

log = structlog.get_logger(__name__)


async def patrol(platform: Platform, ensure_workflow: Callable[[str], Awaitable[None]]) -> NoReturn:
    """`ensure_workflow` starts a run's or an errand's workflow unless it is running."""
    await _keep_doing(
        platform,
        platform.sandboxes.tend,
        partial(_revive, platform, ensure_workflow),
        partial(reap, platform),
        partial(retention.apply, platform),
        partial(retention.tend_mirrors, platform),
        partial(upkeep.tend, platform),
        partial(weights.tend, platform),
        partial(budgets.tend, platform.database),
        partial(rollups.tend, platform.database),
        partial(_count, platform),
    )


async def patrol_home(platform: Platform) -> NoReturn:
    """For a process that is no worker."""
    await _keep_doing(platform, partial(retention.tend_mirrors, platform))


async def _keep_doing(platform: Platform, *chores: Callable[[], Awaitable[None]]) -> NoReturn:
    while True:
        for chore in chores:
            try:
                await chore()
            except Exception as error:
                log.warning("the reaper will try again", error=repr(error))
        await asyncio.sleep(platform.settings.reap_interval)


async def reap(platform: Platform) -> None:
    """Remove sandboxes and images whose run has ended, is unknown, or has rested for long, and stale set-ups."""
    names = await platform.sandboxes.names()
    shared = {name for name in names if name.startswith(setups.IMAGE_PREFIX)}
    for image in shared - await platform.database.write(setups.evict):
        await platform.sandboxes.destroy(image)
    owners = {found[0] for name in names if (found := _RUN_ID.match(name))}
    idle = timedelta(hours=platform.settings.idle_sandbox_hours)
    for run_id in owners:
        is_idle = partial(_is_idle, run_id=run_id, idle=idle)
        if await platform.database.read(is_idle):
            async with platform.exclusive(run_id):
                if await platform.database.read(is_idle):
                    await platform.sandboxes.destroy(run_id)
                    log.info("sandbox reaped", run=run_id)


def unfinished(session: Session) -> list[str]:
    """The ids of the workflows that should be running."""
    return [*queries.active_run_ids(session), *errands.names(session)]


async def _revive(platform: Platform, ensure_workflow: Callable[[str], Awaitable[None]]) -> None:
    for workflow in await platform.database.read(unfinished):
        await ensure_workflow(workflow)


async def _count(platform: Platform) -> None:
    query = select(Run.phase, func.count()).where(col(Run.phase).in_(queries.UNENDED)).group_by(col(Run.phase))
    counts = dict(await platform.database.read(lambda session: session.exec(query).all()))
    for phase in queries.UNENDED:
        metrics.RUNS.labels(phase).set(counts.get(phase, 0))


def _is_idle(session: Session, run_id: str, idle: timedelta) -> bool:
    run = session.get(Run, run_id)
    if run is None:
        return True
    # When saving failed, the sandbox holds the only copy of the latest changes, and stays until the agent expires.
    if run.unsaved:
        return False
    return run.phase == Phase.DONE or (run.phase in RESTING and run.updated_at < now() - idle)
