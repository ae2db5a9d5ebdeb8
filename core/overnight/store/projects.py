"""Reading and locking a project's records."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, exists
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, delete, func, select, update

from overnight.errors import NotFoundError
from overnight.states import Group, TaskState
from overnight.store import queries
from overnight.store.database import insert_into
from overnight.store.tables import Agent, Batch, Dependency, Project, ProjectSpend, ProjectTask, Run, now

ENDED = (TaskState.LANDED, TaskState.DROPPED)
OPEN = tuple(state for state in TaskState if state not in ENDED)
_UNBEGUN = (TaskState.DRAFT, TaskState.WAITING)
# Built once, because every step of a project's agents runs it.
_SPENT = select(func.sum(ProjectSpend.usd), func.sum(ProjectSpend.tokens), func.sum(ProjectSpend.unpriced)).where(
    ProjectSpend.project_id == bindparam("id")
)


class Spent(NamedTuple):
    usd: float
    tokens: int
    unpriced: bool


def missing(id: str) -> NotFoundError:
    return NotFoundError("project_not_found", f"There is no project {id!r}. `overnight project ls` lists them.")


def get(session: Session, id: str) -> Project:
    if not (project := session.get(Project, id)):
        raise missing(id)
    return project


def lock(session: Session, id: str) -> Project:
    # A key's share is what rows that refer to it take, so a step's spending does not wait.
    return session.get_one(Project, id, with_for_update={"key_share": True}, populate_existing=True)


def tasks(session: Session, id: str, *states: TaskState, limit: int | None = None) -> Sequence[ProjectTask]:
    """In the order in which they were planned."""
    query = select(ProjectTask).filter_by(project_id=id).order_by(col(ProjectTask.number)).limit(limit)
    return session.exec(query.where(col(ProjectTask.state).in_(states)) if states else query).all()


def named(session: Session, id: str, keys: Collection[str]) -> dict[str, ProjectTask]:
    found = session.exec(select(ProjectTask).filter_by(project_id=id).where(col(ProjectTask.key).in_(keys)))
    return {task.key: task for task in found}


def ready(session: Session, id: str, limit: int) -> Sequence[ProjectTask]:
    """Those that wait only for room."""
    earlier = aliased(ProjectTask)
    blocked = exists().where(
        col(Dependency.project_id) == id,
        col(Dependency.key) == ProjectTask.key,
        col(earlier.project_id) == id,
        col(earlier.key) == Dependency.after,
        col(earlier.state).not_in(ENDED),
    )
    query = select(ProjectTask).filter_by(project_id=id, state=TaskState.WAITING).where(~blocked)
    return session.exec(query.order_by(col(ProjectTask.number)).limit(limit)).all()


def queued(session: Session, id: str, limit: int) -> Sequence[ProjectTask]:
    query = select(ProjectTask).filter_by(project_id=id, state=TaskState.QUEUED)
    return session.exec(query.order_by(col(ProjectTask.queued_at), col(ProjectTask.number)).limit(limit)).all()


def latest_landed(session: Session, id: str, limit: int) -> Sequence[ProjectTask]:
    query = select(ProjectTask).filter_by(project_id=id, state=TaskState.LANDED, area=False)
    return session.exec(query.order_by(col(ProjectTask.landed_at).desc()).limit(limit)).all()[::-1]


def dependencies(session: Session, id: str, keys: Collection[str] | None = None) -> dict[str, list[str]]:
    query = select(Dependency.key, Dependency.after).where(Dependency.project_id == id).order_by(col(Dependency.after))
    found: dict[str, list[str]] = {}
    for key, after in session.exec(query if keys is None else query.where(col(Dependency.key).in_(keys))):
        found.setdefault(key, []).append(after)
    return found


def counts(session: Session, id: str) -> dict[TaskState, int]:
    """Of the tasks that workers do. An area is only their folder."""
    query = select(ProjectTask.state, func.count()).filter_by(project_id=id, area=False)
    found = dict(session.exec(query.group_by(col(ProjectTask.state))).all())
    return {state: found.get(state, 0) for state in TaskState}


def busy(session: Session, id: str) -> Sequence[tuple[Agent, Run]]:
    """Its agents whose runs have not ended."""
    # The groups add no condition, but with them an index finds the few of a project's thousands that are at work.
    own = (col(Agent.project_id) == id) & col(Agent.group).in_((Group.WORKING, Group.NEEDS_YOU))
    query = select(Agent, Run).where(own, Agent.id == Run.agent_id, col(Run.phase).in_(queries.UNENDED))
    return [(agent, run) for agent, run in session.exec(query)]


def latest_runs(session: Session, agent_ids: Collection[str]) -> dict[str, tuple[Agent, Run]]:
    query = select(Agent, Run).where(col(Agent.id).in_(agent_ids), Agent.latest_run_id == Run.id)
    return {agent.id: (agent, run) for agent, run in session.exec(query)} if agent_ids else {}


def spent(session: Session, id: str) -> Spent:
    usd, tokens, unpriced = session.exec(_SPENT, params={"id": id}).one()
    return Spent(usd or 0.0, int(tokens or 0), bool(unpriced))


def charge(session: Session, id: str, usd: float | None, tokens: int) -> None:
    at = now().replace(second=0, microsecond=0)
    added: dict[str, Any] = {"usd": usd or 0.0, "tokens": tokens, "unpriced": int(usd is None)}
    row = insert_into(session, ProjectSpend).values(project_id=id, at=at, **added)
    sums = {name: getattr(ProjectSpend, name) + value for name, value in added.items()}
    session.exec(row.on_conflict_do_update(index_elements=["project_id", "at"], set_=sums))


def graph(session: Session, id: str) -> Iterator[tuple[str, TaskState, frozenset[str], bool]]:
    """Each task's key, state and dependencies, and whether it is an area."""
    after = dependencies(session, id)
    for key, state, area in session.exec(
        select(ProjectTask.key, ProjectTask.state, ProjectTask.area).filter_by(project_id=id)
    ):
        yield key, TaskState(state), frozenset(after.get(key, ())), area


def drop(session: Session, id: str, keys: Collection[str], planner: str | None) -> list[str]:
    """Returns the tasks that waited for them. Those start only once `planner` has had its say."""
    for task in named(session, id, keys).values():
        task.state = TaskState.DROPPED
    later = select(Dependency.key).filter_by(project_id=id).where(col(Dependency.after).in_(keys))
    freed = [task for task in named(session, id, session.exec(later).all()).values() if task.state in _UNBEGUN]
    for task in freed:
        task.state, task.author = TaskState.DRAFT, planner
    return [task.key for task in freed]


def forget(session: Session, id: str) -> None:
    """Like a run, it keeps its goal, result and receipt."""
    session.exec(update(Project).filter_by(id=id).values(messages=[], questions=[]))
    session.exec(update(ProjectTask).filter_by(project_id=id).values(body="", problem=None))
    session.exec(delete(Batch).filter_by(project_id=id))


def move(session: Session, old: str, new: str, renamed: Callable[[str], str]) -> None:
    """After a repository's rename."""
    for project in session.exec(select(Project).filter_by(repository=old)).all():
        project.repository, project.repo_url = new, renamed(project.repo_url)
        project.pr_url = project.pr_url and renamed(project.pr_url)
