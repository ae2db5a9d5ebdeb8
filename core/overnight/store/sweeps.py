"""Reading schedules, sweeps and proposals."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

from sqlmodel import Session, col, delete, func, select, update

from overnight.states import ProposalState, Share, SweepState
from overnight.store import errands, spending
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Proposal, Schedule, Spend, Sweep, SweepTerms

TOPIC = "schedules"
"""Notified when Temporal's schedules should be made to match the records."""
UNENDED = col(Sweep.state).in_((SweepState.SCOUTING, SweepState.WORKING))
OPEN = (ProposalState.OPEN, ProposalState.WORKING)
"""What counts against the cap on open pull requests."""
_WAITING = (ProposalState.APPROVED, ProposalState.PROPOSED)
_NEWEST = col(Sweep.created_at).desc()


def lock(session: Session, repository: str) -> None:
    """Every change to a repository's schedules, sweeps and ledger takes this first."""
    take_turns(session.connection(), f"sweeps of {repository}")


def terms(session: Session, repository: str) -> SweepTerms:
    return session.get(SweepTerms, repository) or SweepTerms(repository=repository)


def set_terms(session: Session, repository: str, changes: dict[str, Any]) -> None:
    """What is left out stays as it is."""
    lock(session, repository)
    session.add(terms(session, repository).sqlmodel_update(changes))


def terms_of_each(session: Session, repositories: Sequence[str]) -> list[SweepTerms]:
    query = select(SweepTerms).where(col(SweepTerms.repository).in_(repositories))
    stored = {each.repository: each for each in session.exec(query)}
    return [stored.get(each) or SweepTerms(repository=each) for each in repositories]


def startable(terms: SweepTerms) -> Collection[ProposalState]:
    return (ProposalState.APPROVED,) if terms.approval else _WAITING


def repositories(session: Session) -> set[str]:
    return {
        each for table in (Schedule, Sweep, SweepTerms) for each in session.exec(select(table.repository).distinct())
    }


def latest(session: Session, schedule_id: str) -> Sweep | None:
    return session.exec(select(Sweep).filter_by(schedule_id=schedule_id).order_by(_NEWEST).limit(1)).first()


def latest_of_each(session: Session, schedule_ids: Collection[str]) -> dict[str, Sweep]:
    newest = select(Sweep.id).where(Sweep.schedule_id == Schedule.id).order_by(_NEWEST).limit(1)
    ids = select(newest.scalar_subquery()).where(col(Schedule.id).in_(schedule_ids))
    return {each.schedule_id: each for each in session.exec(select(Sweep).where(col(Sweep.id).in_(ids)))}


def schedule_names(session: Session, ids: Collection[str]) -> dict[str, str]:
    return dict(session.exec(select(Schedule.id, Schedule.name).where(col(Schedule.id).in_(ids))).all())


def last_surveyed(session: Session, repository: str) -> list[Sweep]:
    query = select(Sweep).where(col(Sweep.commit).is_not(None), Sweep.state != SweepState.SCOUTING)
    query = query.order_by(_NEWEST).limit(1)
    schedules = session.exec(select(Schedule.id).filter_by(repository=repository)).all()
    return [sweep for id in schedules for sweep in session.exec(query.filter_by(schedule_id=id))]


def under_way(session: Session, repository: str) -> Sweep | None:
    """A repository's sweeps take turns, the oldest first."""
    query = select(Sweep).filter_by(repository=repository).where(UNENDED)
    return session.exec(query.order_by(col(Sweep.created_at), col(Sweep.id))).first()


def ledger(session: Session, repository: str) -> Sequence[Proposal]:
    query = select(Proposal).filter_by(repository=repository)
    return session.exec(query.order_by(col(Proposal.created_at), col(Proposal.id))).all()


def tallies(session: Session, repositories: Collection[str]) -> Counter[tuple[str, ProposalState, Share]]:
    """Of the proposals that are waiting or under way."""
    by = (col(Proposal.repository), col(Proposal.state), col(Proposal.share))
    query = select(*by, func.count()).where(by[0].in_(repositories), by[1].in_((*_WAITING, *OPEN))).group_by(*by)
    return Counter({(repository, state, share): count for repository, state, share, count in session.exec(query)})


def latest_merges(session: Session, repositories: Collection[str], most: int) -> defaultdict[str, list[bool]]:
    """Whether each of a repository's last pull requests to end was merged, oldest first."""
    order = (col(Proposal.ended_at).desc(), col(Proposal.state).desc())
    age = func.row_number().over(partition_by=col(Proposal.repository), order_by=order).label("age")
    query = select(Proposal.repository, Proposal.state, age).where(col(Proposal.repository).in_(repositories))
    ended = query.where(col(Proposal.opened_at).is_not(None), col(Proposal.ended_at).is_not(None)).subquery()
    recent = select(ended.c.repository, ended.c.state).where(ended.c.age <= most).order_by(ended.c.age.desc())
    found = defaultdict[str, list[bool]](list)
    for repository, state in session.exec(recent):
        found[repository].append(state == ProposalState.MERGED)
    return found


def spent(session: Session, repositories: Collection[str]) -> dict[str, dict[Share, float]]:
    """This month."""
    by = (col(Spend.repository), col(Spend.person))
    wanted = (by[0].in_(repositories), by[1].in_([share.spender for share in Share]), Spend.day >= spending.month())
    rows = session.exec(select(*by, func.sum(Spend.usd)).where(*wanted).group_by(*by))
    sums = {(repository, spender): usd for repository, spender, usd in rows}
    return {each: {share: sums.get((each, share.spender), 0.0) for share in Share} for each in repositories}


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
