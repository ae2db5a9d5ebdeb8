"""Clearing away what training leaves: rollouts that nobody waits for, and adapters that nothing needs."""

from collections.abc import Sequence
from functools import partial

import structlog
from sqlmodel import Session, col, delete, select, update
from sqlmodel.sql.expression import SelectOfScalar

from overnight.errors import OvernightError
from overnight.runs import control, shelving
from overnight.runs.learning.weights import archives, terms, training
from overnight.runs.platform import Platform
from overnight.states import CycleStage, Phase, Skill, Trade
from overnight.states import VersionState as State
from overnight.store import errands
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.queries import ACTIVE
from overnight.store.tables import Adapter, Agent, Cycle, Learner, Rollout, Run, Version

_BATCH = 200

log = structlog.get_logger(__name__)


async def tend(platform: Platform) -> None:
    database = platform.database
    await training.clear_leftovers(platform)
    for id in await database.read(_forgotten):
        await database.write(partial(shelving.delete, agent_id=id))
    for id in await database.read(_abandoned):
        await database.write(partial(_halt, id=id))
    for adapter, is_kept in await database.read(_unused):
        async with platform.exclusive(adapter.id):
            if not is_kept:
                await platform.blobs.delete(archives.key(adapter.id))
            try:
                # After a restore, the server may have one that the records know nothing of.
                if platform.settings.weights_folder:
                    await terms.server(platform.settings).remove(adapter.id)
            except OvernightError as error:
                log.warning("an adapter may still be on the model server", adapter=adapter.id, reason=error.message)
                continue
            await database.write(partial(_clear, id=adapter.id, is_kept=is_kept))


def _halt(session: Session, id: str) -> None:
    control.halt(Transaction.on_latest_run(session, id))


def _forgotten(session: Session) -> Sequence[str]:
    """A rollout holds a copy of its task, so it goes when what was learned does, or the agent that had the task."""
    sources = select(Agent.id).where(~col(Agent.deleted))
    known = select(Rollout.id).where(col(Rollout.source).in_(sources))
    query = select(Agent.id).filter_by(trade=Trade.APPRENTICE, deleted=False).where(col(Agent.id).not_in(known))
    return session.exec(query.limit(_BATCH)).all()


def _abandoned(session: Session) -> Sequence[str]:
    awaited = select(Rollout.id).where(col(Rollout.cycle_id).in_(_cycles()))
    query = select(Agent.id).where(Agent.trade == Trade.APPRENTICE, Agent.latest_run_id == Run.id, ~col(Agent.stopped))
    return session.exec(query.where(Run.phase != Phase.DONE, col(Agent.id).not_in(awaited)).limit(_BATCH)).all()


def _unused(session: Session) -> list[tuple[Adapter, bool]]:
    """Each with whether it is a version, whose blob is kept."""
    if not (adapters := session.exec(select(Adapter).where(col(Adapter.cycle_id).not_in(_cycles()))).all()):
        return []
    versions = {terms.adapter_of(each): each for each in session.exec(select(Version).filter_by(skill=Skill.WEIGHTS))}
    learning = set(session.exec(select(Learner.repository).filter_by(enabled=True)))
    current = (State.CANDIDATE, State.TRIAL, State.LIVE)
    needed = {id for id, each in versions.items() if each.state in current and each.repository in learning}
    needed |= {each["adapter"] for each in session.exec(select(Run.weights).where(col(Run.phase).in_(ACTIVE))) if each}
    unneeded = [(each, each.id in versions) for each in adapters if each.id not in needed]
    return [(each, is_kept) for each, is_kept in unneeded if each.placed or not is_kept]


def _clear(session: Session, id: str, is_kept: bool) -> None:
    errands.drop(session, Kind.TRAIN, id)
    session.exec(update(Adapter).filter_by(id=id).values(placed=False) if is_kept else delete(Adapter).filter_by(id=id))


def _cycles() -> SelectOfScalar[str]:
    return select(Cycle.id).where(Cycle.stage != CycleStage.DONE)
