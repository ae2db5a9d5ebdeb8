"""Reading what triage has found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, select

from overnight.contracts import Intent
from overnight.errors import NotFoundError
from overnight.states import Priority, Size, TriageState
from overnight.store import paging, queries
from overnight.store.paging import Page
from overnight.store.spending import OVER_BUDGET
from overnight.store.tables import Backlog, Repository, Run, Thread, Triage, TriageAction
from overnight.text import storable

MAX_ISSUES = 10_000
"""Of a repository's latest, among which duplicates are looked for."""
OUTSIDERS = "outsiders' issues"
"""In the place of a person, so that a budget can be set for them all."""
WAITING = (TriageState.QUEUED, TriageState.RUNNING)
_REPOSITORIES = queries.distinct(Triage.repository)


@dataclass(frozen=True)
class ReadyIssue:
    number: int
    title: str
    body: str
    """As it was triaged. It is other people's text."""
    priority: Priority
    size: Size
    files: tuple[str, ...]
    thread_id: str


def ready_issues(session: Session, repository_identity: str) -> list[ReadyIssue]:
    """The open issues that an agent could take and none has: the most urgent first, then the smallest.

    A stranger's words can talk a model into calling them ready, so those count only once a person has agreed.
    """
    query = select(Triage).filter_by(repository=repository_identity, is_open=True, fixer_id=None)
    query = query.join(Thread, col(Thread.id) == Triage.thread_id).where(col(Thread.agent_id).is_(None))
    ready = [
        ReadyIssue(
            each.number,
            each.title,
            each.body,
            Priority(each.value("priority") or Priority.MEDIUM),
            Size(each.value("size") or Size.MEDIUM),
            tuple(each.value("files") or ()),
            each.thread_id,
        )
        for each in session.exec(query.where(col(Triage.state).in_((TriageState.SUGGESTED, TriageState.ACCEPTED))))
        if each.value("ready") and not each.value("duplicate_of") and (each.trusted or each.accepted_by)
    ]
    return sorted(
        ready, key=lambda each: (-list(Priority).index(each.priority), list(Size).index(each.size), each.number)
    )


def get(session: Session, triage_id: str, *, lock: bool = False) -> Triage:
    if found := session.get(Triage, storable(triage_id), with_for_update=lock):
        return found
    raise missing(triage_id)


def missing(triage_id: str) -> NotFoundError:
    return NotFoundError("triage_not_found", f"There is no triage {triage_id!r}. `overnight inbox` lists them.")


def of_thread(session: Session, thread_id: str, *, lock: bool = False) -> Triage | None:
    query = select(Triage).filter_by(thread_id=thread_id)
    return session.exec(query.with_for_update() if lock else query).first()


def actions(session: Session, triage_id: str) -> Sequence[TriageAction]:
    query = select(TriageAction).filter_by(triage_id=triage_id)
    return session.exec(query.order_by(col(TriageAction.deed), col(TriageAction.value))).all()


def paused(session: Session, repository_key: str) -> Sequence[Run]:
    query = select(Run).join(Triage, col(Triage.agent_id) == Run.agent_id).where(Run.intent == Intent.PAUSE)
    return session.exec(query.where(Triage.repository_key == repository_key, Triage.state == TriageState.RUNNING)).all()


def hindrance(session: Session, row: Triage) -> Run | None:
    """The paused run that it waits for: its own, or one that has found the same person's budget spent."""
    for run in paused(session, row.repository_key) if row.is_pending else ():
        is_ahead = row.state == TriageState.QUEUED and (run.started_by, run.pause_code) == (row.asked_by, OVER_BUDGET)
        if is_ahead or run.agent_id == row.agent_id:
            return run
    return None


def repositories(session: Session) -> Sequence[str]:
    return session.scalars(_REPOSITORIES).all()


def backlogs(session: Session, *, unfinished: bool) -> dict[str, str]:
    """Each one's address, by its repository's key."""
    query = select(Repository.key, Repository.site, Repository.name).join(Backlog)
    if unfinished:
        pending = select(Triage.id).where(
            Triage.repository_key == Backlog.repository_key, col(Triage.state).in_(WAITING)
        )
        query = query.where(col(Backlog.asked_by).is_not(None) | col(Backlog.problem).is_not(None) | pending.exists())
    # Every page reads them all, and whole rows are slow to build.
    return {key: f"{site}/{name}.git" for key, site, name in session.exec(query)}


@dataclass(frozen=True)
class Filter:
    repositories: Collection[str]
    state: TriageState | None = None
    closed: bool = False
    number: int | None = None
    id_prefix: str = ""


def page(session: Session, wanted: Filter, limit: int, cursor: str | None) -> Page[Triage]:
    equal = {"state": wanted.state, "number": wanted.number, "is_open": not wanted.closed}
    query = select(Triage).filter_by(**{name: value for name, value in equal.items() if value})
    query = query.where(col(Triage.repository).in_(wanted.repositories))
    query = query.where(col(Triage.id).startswith(storable(wanted.id_prefix), autoescape=True))
    return paging.newest(session, query, Triage.created_at, limit, cursor)
