"""After a reproduction: giving the failing test to a coding agent, as one of its checks."""

from dataclasses import replace
from functools import partial

from sqlmodel import Session

from overnight.context.foreign import inert
from overnight.errors import ConflictError, GoneError, InputError
from overnight.runs import submission
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.submission import Caller, Task
from overnight.store import errands, inbox, triage
from overnight.store.errands import Kind
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Repository, Thread, Triage
from overnight.triage.types import Reproduction
from overnight.verify.verifier import REPRODUCTION

_TASK = (
    "Fix the bug of issue #{number}, described in the background, at its cause. Its reproduction is among the checks, "
    "and must pass. Add it to the repository's tests, in their style."
)


async def follow(platform: Platform, repository: Repository, row: Triage) -> None:
    tried = Reproduction.model_validate(row.reproduction) if row.reproduction else None
    if not tried or tried.state == "running" or not row.wants_fix:
        return
    note = "The bug could not be reproduced."
    if tried.state == "reproduced":
        try:
            await _hand_over(platform, repository, row, tried, Caller(tried.allowed_by))
            return
        except InputError as error:
            note = f"The bug was reproduced, but no fix was started. {error.message}"
    await platform.database.write(partial(_leave, row=row, note=note))


async def fix(platform: Platform, triage_id: str, caller: Caller) -> None:
    """For a person who wanted to read the script first."""

    def read(session: Session) -> tuple[Triage, Repository]:
        return (row := triage.get(session, triage_id)), session.get_one(Repository, row.repository_key)

    row, repository = await platform.database.read(read)
    tried = Reproduction.model_validate(row.reproduction) if row.reproduction else None
    if not tried or tried.state != "reproduced":
        advice = "Wait for that." if row.is_reproducing else f"`overnight inbox reproduce {row.number}` tries."
        raise ConflictError("triage_busy", f"#{row.number} has not been reproduced. {advice}")
    await _hand_over(platform, repository, row, tried, caller)


async def _hand_over(
    platform: Platform, repository: Repository, row: Triage, tried: Reproduction, caller: Caller
) -> None:
    def read(session: Session) -> tuple[set[str], str]:
        thread, reproducer = session.get_one(Thread, row.thread_id), session.get(Agent, row.reproducer_id)
        busy = session.get(Agent, thread.agent_id) if thread.agent_id else None
        if not row.is_open or (busy and not (busy.archived or busy.outcome or busy.expired_at)):
            raise ConflictError("agent_busy", "The issue is closed, or has an agent already.")
        if not reproducer or reproducer.expired_at:
            raise GoneError("agent_expired", "The reproduction has expired. Have the bug reproduced again.")
        # The text that the person allowed, and not what its author has made of it since.
        return {row.repository, *reproducer.borrowed}, "".join(
            each.context for each in inbox.read(session, reproducer.id)
        )

    allowed, issue = await platform.database.read(read)

    async def may_use(identity: str) -> bool:
        return identity in allowed and (not caller.may_use or await caller.may_use(identity))

    def record(tx: Transaction) -> None:
        own, thread = triage.get(tx.session, row.id, lock=True), tx.session.get_one(Thread, row.thread_id)
        if (own.wants_fix, own.fixer_id, own.reproducer_id) != (row.wants_fix, row.fixer_id, row.reproducer_id):
            raise ConflictError("agent_busy", "The fix has just been started or called off.")
        own.fixer_id, own.wants_fix, own.problem, tx.agent.issue = tx.agent.id, False, None, row.number
        thread.agent_id, thread.has_status, thread.note = tx.agent.id, True, None
        errands.add(tx.session, Kind.REPORT, thread.id)

    account = inert(
        f"An agent reproduced it: {tried.remark}\nReproduction:\n{tried.script}\nIt printed:\n{tried.output}"
    )
    task = Task(
        _TASK.format(number=row.number),
        repository.url,
        Source(auto_create_pr=True),
        checks=(f"{REPRODUCTION}#{row.number}\n{tried.script}",),
        name=row.title,
        enclosure=Enclosure(f"{issue}\n\n{account}"),
    )
    await submission.submit(platform, task, replace(caller, may_use=may_use), along_with=record)


def _leave(session: Session, row: Triage, note: str) -> None:
    own, thread = triage.get(session, row.id, lock=True), session.get_one(Thread, row.thread_id)
    if own.wants_fix and own.reproducer_id == row.reproducer_id:
        own.wants_fix, own.problem = False, note if (own.reproduction or {}).get("script") else own.problem
        if thread.has_status:
            thread.note = note
            errands.add(session, Kind.REPORT, thread.id)
