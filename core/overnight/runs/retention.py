"""Removing what agents that have been idle for long have stored. Their runs' results and receipts stay."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import exists, false, true
from sqlmodel import Session, col, delete, select, update

from overnight.runs import artifacts, commits
from overnight.runs.logs import logs_folder
from overnight.runs.platform import Platform
from overnight.states import DeliveryState, Group, Phase, Trade
from overnight.store import learning, outlays, projects, queries, reviews, snapshots
from overnight.store.tables import (
    Agent,
    Artifact,
    Checkpoint,
    Conversation,
    Delivery,
    Event,
    Exam,
    Friction,
    Hook,
    Input,
    Mark,
    Message,
    Notice,
    Project,
    ReviewPiece,
    Run,
    Snapshot,
    Step,
    Thread,
    Toolset,
    now,
)

_BATCH = 100
# A mirror is filled before its first agent is recorded.
_FIRST_FETCH = timedelta(hours=1)


async def apply(platform: Platform) -> None:
    database = platform.database
    cutoff = now() - timedelta(days=platform.settings.retention_days)
    for agent_id in await database.read(lambda session: _due(session, cutoff)):
        # Marked first and emptied last: no follow-up can start on half an agent, and a crash leaves it due.
        run_ids = await database.write(partial(_mark, agent_id=agent_id, cutoff=cutoff))
        for folder in (commits.folder(agent_id), artifacts.folder(agent_id)) if run_ids else ():
            await platform.blobs.delete(folder)
        agent = await database.read(partial(_agent, id=agent_id))
        if run_ids and agent.trade == Trade.QUEUE:
            await platform.blobs.delete(commits.folder(agent.project_id or agent.id))
        for run_id in run_ids:
            await platform.sandboxes.destroy(run_id)
            await platform.blobs.delete(snapshots.folder(run_id))
            await platform.blobs.delete(logs_folder(run_id))
        await database.write(partial(_empty, agent_id=agent_id))
    await database.write(partial(_forget_traffic, cutoff=cutoff))


async def tend_mirrors(platform: Platform) -> None:
    """Every process has its own, the API's too."""
    await platform.mirrors.tend()
    cutoff = now() - timedelta(days=platform.settings.retention_days)
    needed = await platform.database.read(_living_repositories)
    await platform.mirrors.remove_unused(needed, min(cutoff, now() - _FIRST_FETCH).timestamp())


def _agent(session: Session, id: str) -> Agent:
    return session.get_one(Agent, id)


def _due(session: Session, cutoff: datetime, agent_id: str | None = None) -> list[str]:
    query = select(Agent.id).join(Run, col(Run.id) == Agent.latest_run_id).where(Run.phase == Phase.DONE)
    query = query.where(~exists().where(col(Project.id) == Agent.project_id, col(Project.finished_at).is_(None)))
    query = query.where(Agent.id == agent_id) if agent_id else query.order_by(col(Agent.created_at)).limit(_BATCH)
    # The agent's own age adds no condition, but with it each of these reads a short stretch of one index.
    is_old = (col(Agent.emptied) == false()) & (col(Agent.created_at) < cutoff) & (col(Run.updated_at) < cutoff)
    reasons = (col(Agent.deleted) == true(), is_old & (col(Agent.deleted) == false()))
    return [id for reason in reasons for id in session.exec(query.where(reason))]


def _living_repositories(session: Session) -> Sequence[str]:
    return queries.repository_urls(session, col(Agent.expired_at).is_(None))


def _mark(session: Session, agent_id: str, cutoff: datetime) -> list[str]:
    agent = session.get_one(Agent, agent_id, with_for_update=True)
    if not _due(session, cutoff, agent_id):
        return []
    agent.expired_at, agent.group = agent.expired_at or now(), Group.DONE
    return list(session.exec(select(Run.id).filter_by(agent_id=agent_id)))


def _empty(session: Session, agent_id: str) -> None:
    agent = session.get_one(Agent, agent_id)
    if not agent.expired_at:
        return
    for table in (
        Event,
        Message,
        Conversation,
        Checkpoint,
        Input,
        Artifact,
        Toolset,
        Notice,
        Hook,
        Step,
        ReviewPiece,
        Exam,
    ):
        session.exec(delete(table).filter_by(agent_id=agent_id))
    runs = select(Run.id).where(Run.agent_id == agent_id)
    session.exec(delete(Snapshot).where(col(Snapshot.run_id).in_(runs)))
    session.exec(update(Run).filter_by(agent_id=agent_id).values(head_commit=None, snapshot=None, seed=None))
    agent.notes, agent.notices, agent.emptied = [], [], True
    if agent.trade == Trade.QUEUE:
        projects.forget(session, agent.project_id or "")
    if agent.deleted:
        session.exec(update(Thread).filter_by(agent_id=agent_id).values(agent_id=None))
        session.exec(delete(Friction).filter_by(agent_id=agent_id))
        reviews.forget(session, agent_id)
        learning.forget_agent(session, agent)
        session.exec(delete(Run).filter_by(agent_id=agent_id))
        session.delete(agent)


def _forget_traffic(session: Session, cutoff: datetime) -> None:
    session.exec(delete(Delivery).where(col(Delivery.received_at) < cutoff, col(Delivery.state) != DeliveryState.NEW))
    outlays.forget_earlier_months(session)
    session.exec(delete(Notice).where(col(Notice.created_at) < cutoff))
    session.exec(delete(Mark).where(col(Mark.name).startswith("redelivered/"), col(Mark.at) < cutoff))
