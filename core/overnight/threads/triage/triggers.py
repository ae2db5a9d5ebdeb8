"""What a look at an issue means for triage: it is new, it has changed, or someone said `triage` or `reproduce`."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlmodel import Session, col, select

from overnight.errors import InputError
from overnight.forge.types import Remark
from overnight.runs.submission import Caller
from overnight.runs.triaging import deciding, submission
from overnight.states import Deed, DeedState, TriageState
from overnight.store import errands, triage
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Triage, TriageAction, now
from overnight.store.triage import OUTSIDERS
from overnight.threads import people
from overnight.threads.triage import asking
from overnight.threads.visit import Visit

EACH_OUTSIDER_A_DAY = 5
"""Or one person could use up everybody's share."""
_KEY = "triage"
# A forge dates an issue a moment after the comment that changed it, and in whole seconds.
_SAME_MOMENT = timedelta(seconds=2)


async def on_look(visit: Visit, since: datetime) -> None:
    topic = visit.topic
    if await visit.platform.database.read(lambda session: triage.of_thread(session, visit.thread.id)):
        await visit.write(lambda session: errands.add(session, Kind.TRIAGE, visit.thread.id))
        return
    if _KEY in visit.heard or not topic.is_open or topic.opening.at < since or visit.agent or visit.thread.agent_id:
        return
    try:
        terms = (await submission.ground_of(visit.platform, visit.repository)).terms
        if (terms.mode or visit.platform.settings.triage) == "auto":
            await _admit(visit)
            return
        reason = "It neither mentions, labels nor assigns Overnight, and new issues are not triaged here."
    except InputError as error:
        reason = f"It was not triaged. {error.message}"
    await visit.pass_over(_KEY, reason)


async def take_up(visit: Visit, asks: Sequence[Remark]) -> list[Remark]:
    """From people who may start work. Returns those that are for a coding agent."""
    for ask in asks:
        try:
            if visit.address(ask).triages:
                await _triage(visit, ask)
            elif visit.address(ask).reproduces:
                await _reproduce(visit, ask)
        except InputError as error:
            await visit.refuse([ask], error.message, aloud=True)
    return [each for each in asks if each.key not in visit.heard]


async def _admit(visit: Visit) -> None:
    topic, author = visit.topic, visit.topic.opening.author
    trusted = not await people.objection(visit, author)
    payer = await people.name_of(visit, author) if trusted else OUTSIDERS

    def record(session: Session) -> None:
        row = asking.row_for(session, visit.repository, topic.number, topic.title, payer)
        if row.state != TriageState.HELD:
            return
        asking.take_text(row, topic, trusted=trusted)
        if not trusted and (limit := _limit_reached(session, row, visit.platform.settings.triage_outsiders_a_day)):
            row.problem = visit.reason = f"{limit} have been triaged in 24 hours, which is the limit. Ask for this one."
            visit.hear(session, [_KEY], row.problem, refused=True)
            return
        row.state = TriageState.QUEUED
        errands.add(session, Kind.BACKLOG, row.repository_key)
        visit.hear(session, [_KEY], f"Queued it for triage, as {row.id}.")

    await visit.write(record)


def _limit_reached(session: Session, row: Triage, limit: int) -> str | None:
    query = select(Triage.author).filter_by(repository_key=row.repository_key, asked_by=OUTSIDERS)
    was_let_in = (col(Triage.state) != TriageState.HELD) | col(Triage.agent_id).is_not(None)
    query = query.where(was_let_in, col(Triage.created_at) > now() - timedelta(days=1))
    authors = list(session.exec(query))
    if len(authors) >= limit:
        return f"{limit:,} outsiders' issues (OVERNIGHT_TRIAGE_OUTSIDERS_A_DAY)"
    return f"{EACH_OUTSIDER_A_DAY} issues by this author" if authors.count(row.author) >= EACH_OUTSIDER_A_DAY else None


async def _triage(visit: Visit, ask: Remark) -> None:
    name = await people.name_of(visit, ask.author)

    def record(session: Session) -> None:
        row = asking.enqueue(session, visit.repository, visit.topic.number, visit.topic.title, name)
        # They asked here, so they are answered here.
        row.owes_answer = True
        if (comment := session.get(TriageAction, (row.id, Deed.COMMENT, ""))) and comment.state == DeedState.DONE:
            # A comment that is edited, or left as it is, is no answer that they would see.
            visit.show(session, "It is being triaged again.")
        deciding.want(
            session, row, [(Deed.COMMENT, "")] * (Deed.COMMENT in visit.platform.settings.triage_may_apply), name
        )
        errands.add(session, Kind.BACKLOG, row.repository_key)
        visit.audit(session, name, "triage_on_forge", row.id)
        visit.hear(session, [ask.key], f"Queued it for triage, as {row.id}.")

    await visit.write(record)


async def _reproduce(visit: Visit, ask: Remark) -> None:
    topic, name = visit.topic, await people.name_of(visit, ask.author)
    trusted = not await people.objection(visit, topic.opening.author)
    # Not every forge says when the text was edited, so any later change counts as an edit.
    if not trusted and topic.updated_at and topic.updated_at > ask.at + _SAME_MOMENT:
        fix = "Read it as it is now, and ask again."
        raise InputError("validation_error", f"The issue has changed since the request to reproduce it. {fix}")

    def as_they_see_it(session: Session) -> str:
        row = asking.row_for(session, visit.repository, topic.number, topic.title, name)
        asking.take_text(row, topic, trusted=trusted)
        return row.id

    def record(tx: Transaction) -> None:
        visit.audit(tx.session, name, "reproduce_on_forge", tx.agent.id)
        visit.hear(tx.session, [ask.key], f"Started {tx.run.id}, to reproduce it.")
        visit.show(tx.session, "An agent is trying to reproduce this.")

    id = await visit.write(as_they_see_it)
    await submission.reproduce(visit.platform, id, Caller(name), fix=True, login=ask.author.login, along_with=record)
