"""What follows a review: a fix for what it reproduced, and, on a pull request of our own, a call for a person."""

from sqlmodel import Session

from overnight.contracts import Stage
from overnight.errors import InputError, OvernightError, TransientError
from overnight.forge.types import PullState
from overnight.runs import messages
from overnight.runs.reviewing import fixing
from overnight.runs.starting import Source
from overnight.runs.submission import Caller, submit
from overnight.states import RESTING, FindingState, Phase
from overnight.store.ledger import Transaction
from overnight.store.reviews import Record
from overnight.store.tables import Run
from overnight.threads.visit import Visit


async def follow(visit: Visit, pull: PullState) -> None:
    series, agent = await visit.reviews(), visit.agent if visit.is_agents_pull else None
    last = series[-1] if series and series[-1].head == pull.head else None
    if last and last.run.phase not in (Phase.DONE, *RESTING) and not last.review.silent:
        return
    if agent:
        run = await visit.platform.database.read(lambda session: session.get_one(Run, agent.latest_run_id))
        if run.stage != Stage.DONE or agent.stopped:
            return
    if not (last and await _autofix(visit, pull, last)):
        await _call_requester(visit, pull)


async def _autofix(visit: Visit, pull: PullState, last: Record) -> bool:
    """Each finding gets one try. One that is only reasoned has no check to be fixed against."""
    is_wanted = visit.is_own_pull or last.review.terms["autofix"]
    if not (is_wanted and last.run.settled and pull.branch) or last.review.silent:
        return False
    found = await visit.findings()
    due = [each for each in found if each.state == FindingState.OPEN and each.reproduced and not each.fixer]
    key = f"autofix/{last.review.id}"
    if not due or key in visit.heard or await visit.is_capped():
        return False
    wanted = fixing.brief(due)

    def record(tx: Transaction) -> None:
        tx.agent.rounds += 1
        visit.hear(tx.session, [key], f"Started {tx.run.id} for what the review reproduced.")
        visit.show(tx.session, None)

    def begin(tx: Transaction) -> None:
        wanted.assign(tx)
        record(tx)

    source = Source(pr_url=pull.url, on_current_branch=True, auto_create_pr=True)
    task = wanted.for_new_agent(visit.repository.url, source, background=True)
    try:
        if (agent := visit.agent) and visit.is_agents_pull:
            await visit.write(lambda session: record(wanted.send(visit.platform, session, agent.id, messages.PLATFORM)))
        else:
            await submit(visit.platform, task, Caller(last.run.started_by), along_with=begin)
    except InputError as error:
        visit.reason = note = f"No fix was started. {error.message}"
        await visit.write(lambda session: visit.show(session, note))
        return False
    return True


async def _call_requester(visit: Visit, pull: PullState) -> None:
    agent = visit.agent
    if not (agent and visit.is_own_pull and agent.requester) or agent.review_asked or pull.is_draft:
        return
    problem = None
    try:
        # With a personal token, the one who asked may be the author.
        if agent.requester["login"] != await visit.forge.login():
            await visit.forge.request_review(pull.number, agent.requester["login"])
    except TransientError:
        raise
    except OvernightError as error:
        problem = error.message

    def record(session: Session) -> None:
        tx = Transaction.on_latest_run(session, agent.id)
        tx.agent.review_asked = True
        if problem:
            tx.emit("notice", code="forge_refused", message=f"No review was requested. {problem}")

    await visit.write(record)
