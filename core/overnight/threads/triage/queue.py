"""A repository's queue: copying its issues, and starting a few triagers at a time. Its place is all in SQL."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from sqlmodel import Session, col, func, select, update

from overnight.errors import InputError
from overnight.forge.base import Forge
from overnight.forge.rest import MissingError
from overnight.forge.types import Topic
from overnight.runs.platform import Platform
from overnight.runs.triaging import submission
from overnight.states import TriageState
from overnight.store import errands, spending, triage
from overnight.store.errands import Kind
from overnight.store.tables import Backlog, Issue, Repository, Triage, now
from overnight.threads import people, repositories
from overnight.threads.triage import asking
from overnight.triage import policy

AT_ONCE = 3
MAX_LABELS_OFFERED = 200
_OVERLAP = timedelta(minutes=10)
_BATCH = 100
_BODY_CHARACTERS = 4000


async def advance(platform: Platform, key: str) -> float | None:
    repository = await platform.database.read(lambda session: session.get_one(Repository, key))
    backlog = await platform.database.write(lambda session: asking.backlog_of(session, key))
    if not backlog.asked_by and not await platform.database.read(partial(_next, key=key)):
        return None
    try:
        async with repositories.reach(platform, repository) as forge:
            await _copy(platform, forge, backlog)
            await platform.database.write(partial(_fill, repository=repository))
            await _start(platform, forge, repository)
    except InputError as error:
        await platform.database.write(partial(_give_up, key=key, problem=error.message))
    # An issue that could not be started has left its turn to another.
    return 0 if await platform.database.read(partial(_next, key=key)) else None


def _next(session: Session, key: str) -> Sequence[Triage]:
    """The latest first, so that a new issue does not wait behind a backlog.

    A run that waits for a budget holds up only the issues that the same person pays for.
    """
    waiting = [run.started_by for run in triage.paused(session, key) if run.pause_code == spending.OVER_BUDGET]
    own = select(Triage).filter_by(repository_key=key)
    running = session.exec(select(func.count()).select_from(own.filter_by(state=TriageState.RUNNING).subquery())).one()
    queued = own.filter_by(state=TriageState.QUEUED).where(col(Triage.asked_by).not_in(waiting))
    room = max(AT_ONCE - running + len(waiting), 0)
    return session.exec(queued.order_by(col(Triage.number).desc()).limit(room)).all()


async def _copy(platform: Platform, forge: Forge, backlog: Backlog) -> None:
    key, began, batch = backlog.repository_key, now(), list[Topic]()
    async for topic in forge.issues(backlog.copied_until and backlog.copied_until - _OVERLAP, triage.MAX_ISSUES):
        batch.append(topic)
        if len(batch) == _BATCH:
            await platform.database.write(partial(_keep, key=key, topics=batch))
            batch = []

    def finish(session: Session) -> None:
        _keep(session, key, batch)
        session.exec(update(Backlog).filter_by(repository_key=key).values(copied_until=began, problem=None))

    await platform.database.write(finish)


def _keep(session: Session, key: str, topics: Sequence[Topic]) -> None:
    for topic in topics:
        facts: dict[str, Any] = {
            "title": topic.title,
            "body": topic.opening.text[:_BODY_CHARACTERS],
            "author": topic.opening.author.login,
            "is_open": topic.is_open,
        }
        if not (issue := session.get(Issue, (key, topic.number))):
            session.add(Issue(**facts, repository_key=key, number=topic.number, opened_at=topic.opening.at))
            continue
        if issue.is_open != topic.is_open:
            same = update(Triage).filter_by(repository_key=key, number=topic.number)
            session.exec(same.values(is_open=topic.is_open))
        issue.sqlmodel_update(facts | ({} if issue.title == topic.title else {"vector": None, "embedder": None}))


def _fill(session: Session, repository: Repository) -> None:
    """Asking again takes the next ones, and those that failed."""
    backlog = asking.backlog_of(session, repository.key)
    if not backlog.asked_by:
        return
    taken = select(Triage.number).filter_by(repository_key=repository.key)
    taken = taken.where(col(Triage.state).not_in((TriageState.HELD, TriageState.FAILED)))
    query = select(Issue.number, Issue.title).filter_by(repository_key=repository.key, is_open=True)
    query = query.where(col(Issue.number).not_in(taken)).order_by(col(Issue.number).desc()).limit(backlog.limit)
    for number, title in session.exec(query).all():
        asking.enqueue(session, repository, number, title, backlog.asked_by)
    backlog.asked_by = None


async def _start(platform: Platform, forge: Forge, repository: Repository) -> None:
    if not (rows := await platform.database.read(partial(_next, key=repository.key))):
        return
    ground = await submission.ground_of(platform, repository)
    existing = {label.name: label.description or "" for label in await forge.labels()}
    usable = policy.usable_labels(existing, ground.terms, platform.settings.label)

    def begin(session: Session, id: str, topic: Topic, trusted: bool) -> None:
        _keep(session, repository.key, [topic])
        if (row := triage.get(session, id, lock=True)).state == TriageState.QUEUED:
            asking.take_text(row, topic, trusted=trusted)
            row.state, row.accepted_by, row.terms = TriageState.RUNNING, None, ground.terms.model_dump(mode="json")
            row.labels = dict(list(usable.items())[:MAX_LABELS_OFFERED])
            submission.start_triager(platform, session, ground, row)

    for row in rows:
        if topic := await read_issue(platform, forge, row):
            trusted = not await people.objection_on(platform, forge, topic.opening.author)
            await platform.database.write(partial(begin, id=row.id, topic=topic, trusted=trusted))


async def read_issue(platform: Platform, forge: Forge, row: Triage) -> Topic | None:
    """None if it has been deleted, as spam often is. It then leaves the inbox."""
    try:
        return await forge.topic(row.number)
    except MissingError:
        await platform.database.write(partial(_vanish, row=row))
        return None


def _vanish(session: Session, row: Triage) -> None:
    gone = {"state": TriageState.FAILED, "problem": "The issue has been deleted.", "is_open": False}
    session.exec(update(Triage).filter_by(id=row.id).values(gone))
    session.exec(update(Issue).filter_by(repository_key=row.repository_key, number=row.number).values(is_open=False))


def _give_up(session: Session, key: str, problem: str) -> None:
    session.exec(update(Backlog).filter_by(repository_key=key).values(asked_by=None, problem=problem))
    queued = select(Triage).filter_by(repository_key=key, state=TriageState.QUEUED)
    for row in session.exec(queued.with_for_update()).all():
        row.state, row.problem = TriageState.FAILED, problem
        if row.owes_answer:
            errands.add(session, Kind.TRIAGE, row.thread_id)
