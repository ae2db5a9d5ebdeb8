"""Reading and removing what is learned."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, exists
from sqlmodel import Session, col, delete, select, update

from overnight.states import SPEAKING, CycleStage, RuleKind, Skill, Trade, VersionState
from overnight.store import errands
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import (
    Adapter,
    Agent,
    Cycle,
    Decision,
    Episode,
    Finding,
    Learner,
    Lesson,
    Rollout,
    Rule,
    Version,
)

Row = TypeVar("Row", Cycle, Decision, Episode, Rollout, Rule, Version)

SCHEDULE = "learning"
"""The id of Temporal's schedule."""
LEARNED = (Decision, Episode, Lesson, Rollout, Rule, Version, Cycle)


def lock(session: Session, repository: str) -> None:
    """Every change to what a repository has learned takes this, after any other lock."""
    take_turns(session.connection(), f"learning of {repository}")


def learner(session: Session, repository: str) -> Learner | None:
    """None unless it has opted in."""
    return session.exec(select(Learner).filter_by(repository=repository, enabled=True)).first()


def locked_learner(session: Session, repository: str) -> Learner | None:
    """So that nothing is stored just after all was deleted. Other repositories pay for no lock."""
    if not learner(session, repository):
        return None
    lock(session, repository)
    return learner(session, repository)


def repositories(session: Session, *, enabled: bool = False) -> Sequence[str]:
    query = select(Learner.repository).order_by(col(Learner.repository))
    return session.exec(query.filter_by(enabled=True) if enabled else query).all()


def version_in(session: Session, repository: str, skill: Skill, state: VersionState) -> Version | None:
    return session.exec(select(Version).filter_by(repository=repository, skill=skill, state=state)).first()


def live_numbers(session: Session, repositories: Sequence[str]) -> dict[tuple[str, Skill], int]:
    """Of the speaking policies."""
    query = select(Version.repository, Version.skill, Version.number).filter_by(state=VersionState.LIVE)
    rows = session.exec(query.where(col(Version.repository).in_(repositories), col(Version.skill).in_(SPEAKING)))
    return {(repository, Skill(skill)): number for repository, skill, number in rows}


def versions(session: Session, repository: str, skill: Skill) -> Sequence[Version]:
    """Oldest first."""
    query = select(Version).filter_by(repository=repository, skill=skill)
    return session.exec(query.order_by(col(Version.number))).all()


def rules_in_use(session: Session, repository: str) -> set[str]:
    found = (version_in(session, repository, Skill.RULES, state) for state in (VersionState.LIVE, VersionState.TRIAL))
    return {id for version in found if version for id in version.content["rules"]}


def under_way(session: Session, repository: str) -> Cycle | None:
    return session.exec(select(Cycle).filter_by(repository=repository).where(Cycle.stage != CycleStage.DONE)).first()


def latest_cycles(session: Session, repositories: Sequence[str]) -> dict[str, Cycle]:
    own = select(Cycle.id).where(Cycle.repository == Learner.repository)
    newest = own.order_by(col(Cycle.created_at).desc(), col(Cycle.id).desc()).limit(1)
    ids = select(newest.scalar_subquery()).where(col(Learner.repository).in_(repositories))
    return {each.repository: each for each in session.exec(select(Cycle).where(col(Cycle.id).in_(ids)))}


def withheld(session: Session, ids: Sequence[str]) -> set[str]:
    """Those of which a policy chose not to speak."""
    return set(session.exec(select(Decision.id).where(col(Decision.id).in_(ids), ~col(Decision.spoke))))


def rows(session: Session, table: type[Row], repository: str, *wanted: ColumnElement[bool] | bool) -> Sequence[Row]:
    """Oldest first."""
    query = select(table).filter_by(repository=repository).where(*wanted)
    return session.exec(query.order_by(col(table.created_at), col(table.id))).all()


def lessons(session: Session, repository: str) -> Sequence[Lesson]:
    query = select(Lesson).filter_by(repository=repository)
    return session.exec(query.order_by(col(Lesson.created_at), col(Lesson.id))).all()


def forget_agent(session: Session, agent: Agent) -> None:
    """Call it once its findings have gone. Those that another review took over keep what they taught."""
    for table in (Episode, Decision, Rollout):
        session.exec(delete(table).filter_by(id=agent.id))
    if agent.trade != Trade.REVIEWER:
        return
    for kind, of_findings in (
        (Decision, col(Decision.skill) == Skill.FINDINGS),
        (Lesson, col(Lesson.kind) == RuleKind.SPARE),
    ):
        orphans = delete(kind).where(of_findings, ~exists().where(col(Finding.id) == kind.id))
        session.exec(orphans.filter_by(repository=agent.repository))


def disown_adapters(session: Session, repository: str) -> None:
    """The reaper deletes their files, and then their rows."""
    session.exec(update(Adapter).filter_by(repository=repository).values(repository=""))


def move(session: Session, old: str, new: str) -> None:
    """After a rename."""
    if old == new or not session.get(Learner, old):
        return
    lock(session, old)
    for table in (Learner, *LEARNED):
        session.exec(delete(table).filter_by(repository=new))
        session.exec(update(table).filter_by(repository=old).values(repository=new))
    disown_adapters(session, new)
    session.exec(update(Adapter).filter_by(repository=old).values(repository=new))
    if under_way(session, new):
        errands.add(session, Kind.LEARN, new)
