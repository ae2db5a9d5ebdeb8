"""Reading what triage has found."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, select

from overnight.errors import NotFoundError
from overnight.states import Priority, Size, TriageState
from overnight.store.tables import Thread, Triage, TriageAction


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
    if found := session.get(Triage, triage_id, with_for_update=lock):
        return found
    raise missing(triage_id)


def missing(triage_id: str) -> NotFoundError:
    return NotFoundError("triage_not_found", f"There is no triage {triage_id!r}. `overnight inbox` lists them.")


def of_thread(session: Session, thread_id: str) -> Triage | None:
    return session.exec(select(Triage).filter_by(thread_id=thread_id)).first()


def actions(session: Session, triage_id: str) -> Sequence[TriageAction]:
    query = select(TriageAction).filter_by(triage_id=triage_id)
    return session.exec(query.order_by(col(TriageAction.deed), col(TriageAction.value))).all()
