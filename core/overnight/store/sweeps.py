"""Reading schedules, sweeps and proposals."""

from collections.abc import Callable, Sequence

from sqlmodel import Session, col, delete, select, update

from overnight.states import SweepState
from overnight.store import errands
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Proposal, Schedule, Sweep, SweepTerms

TOPIC = "schedules"
"""Notified when Temporal's schedules should be made to match the records."""
UNENDED = col(Sweep.state).in_((SweepState.SCOUTING, SweepState.WORKING))


def lock(session: Session, repository: str) -> None:
    """Every change to a repository's schedules, sweeps and ledger takes this first."""
    take_turns(session.connection(), f"sweeps of {repository}")


def terms(session: Session, repository: str) -> SweepTerms:
    return session.get(SweepTerms, repository) or SweepTerms(repository=repository)


def repositories(session: Session) -> set[str]:
    return {
        each for table in (Schedule, Sweep, SweepTerms) for each in session.exec(select(table.repository).distinct())
    }


def latest(session: Session, schedule_id: str) -> Sweep | None:
    query = select(Sweep).filter_by(schedule_id=schedule_id).order_by(col(Sweep.created_at).desc())
    return session.exec(query.limit(1)).first()


def last_surveyed(session: Session, repository: str) -> list[Sweep]:
    query = select(Sweep).where(col(Sweep.commit).is_not(None), Sweep.state != SweepState.SCOUTING)
    query = query.order_by(col(Sweep.created_at).desc()).limit(1)
    schedules = session.exec(select(Schedule.id).filter_by(repository=repository)).all()
    return [sweep for id in schedules for sweep in session.exec(query.filter_by(schedule_id=id))]


def under_way(session: Session, repository: str) -> Sweep | None:
    """A repository's sweeps take turns, the oldest first."""
    query = select(Sweep).filter_by(repository=repository).where(UNENDED)
    return session.exec(query.order_by(col(Sweep.created_at), col(Sweep.id))).first()


def ledger(session: Session, repository: str) -> Sequence[Proposal]:
    query = select(Proposal).filter_by(repository=repository)
    return session.exec(query.order_by(col(Proposal.created_at), col(Proposal.id))).all()


def proposal_of(session: Session, agent_id: str) -> Proposal | None:
    return session.exec(select(Proposal).filter_by(agent_id=agent_id)).first()


def sweep_of(session: Session, agent_id: str) -> Sweep | None:
    """Of a scout, or of a proposal's agent."""
    if proposal := proposal_of(session, agent_id):
        return session.get(Sweep, proposal.sweep_id)
    return session.exec(select(Sweep).filter_by(agent_id=agent_id)).first()


def move(session: Session, old: str, new: str, renamed: Callable[[str], str]) -> None:
    """After a rename. A ledger that stayed behind would let everything be proposed again."""
    if old == new or old not in repositories(session):
        return
    lock(session, old)
    for schedule in session.exec(select(Schedule).filter_by(repository=old)).all():
        session.exec(delete(Schedule).filter_by(repository=new, name=schedule.name))
        schedule.repository, schedule.repo_url = new, renamed(schedule.repo_url)
    for proposal in ledger(session, old):
        proposal.repository, proposal.pr_url = new, proposal.pr_url and renamed(proposal.pr_url)
    if session.get(SweepTerms, old):
        session.exec(delete(SweepTerms).filter_by(repository=new))
    for table in (Sweep, SweepTerms):
        session.exec(update(table).filter_by(repository=old).values(repository=new))
    errands.add(session, Kind.SWEEP, new)
