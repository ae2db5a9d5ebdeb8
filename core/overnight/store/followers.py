"""The errands that must hear when an agent's run enters a phase."""

from collections.abc import Iterator

from sqlmodel import Session, select

from overnight.states import RESTING, Phase, Trade
from overnight.store.errands import Kind
from overnight.store.tables import Agent, Review, Thread


def of(session: Session, agent: Agent, phase: Phase) -> Iterator[tuple[Kind, str]]:
    for thread_id in session.exec(select(Thread.id).filter_by(agent_id=agent.id, has_status=True)).all():
        yield Kind.REPORT, thread_id
    if phase in (*RESTING, Phase.DONE):
        if agent.is_swept:
            yield Kind.SWEEP, agent.repository
        if agent.trade == Trade.APPRENTICE:
            yield Kind.LEARN, agent.repository
        if agent.project_id:
            yield Kind.PROJECT, agent.project_id
    shows_on_check = agent.trade == Trade.REVIEWER and phase in (Phase.QUEUED, Phase.PAUSED, Phase.DONE)
    if shows_on_check and (pull := session.get_one(Review, agent.id).thread_id):
        yield Kind.REVIEW, pull
