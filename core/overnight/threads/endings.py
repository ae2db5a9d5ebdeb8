"""A thread that is merged or closed ends its agent's work, and what became of a pull request is recorded."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import dropwhile

from sqlmodel import Session, col, select

from overnight.forge.base import Forge
from overnight.forge.types import PullState
from overnight.runs import control
from overnight.runs.notices import news
from overnight.runs.platform import Platform
from overnight.states import STILL_MERGED, Outcome
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Repository, Run, Thread, now
from overnight.threads.visit import Visit
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin

REVERT_WINDOW = timedelta(days=30)


async def notice(visit: Visit) -> None:
    before, pull = visit.thread, visit.pull
    is_followed = pull is not None and before.agent_id is not None and before.base_branch is not None
    outcome = await _outcome(visit, pull) if pull and is_followed else None

    def record(session: Session) -> None:
        tx = Transaction.on_latest_run(session, before.agent_id) if before.agent_id else None
        thread = visit.thread = session.get_one(Thread, before.id)
        was_open, thread.is_open = thread.is_open, visit.topic.is_open
        if pull and is_followed:
            thread.head, thread.base_branch, thread.merge_commit = pull.head, pull.base_branch, pull.merge_commit
        if tx and pull and tx.agent.pull == thread.id:
            tx.agent.base_branch = pull.base_branch
        if tx and is_followed and outcome != thread.outcome:
            _conclude(visit.platform, tx, thread, outcome)
            visit.effects.append(f"Recorded the outcome: {outcome}." if outcome else "It is followed again.")
        # An issue that the agent's own pull request closed is no reason to stop a later follow-up.
        elif tx and was_open and not thread.is_open and not tx.agent.pr_url and control.halt(tx):
            visit.effects.append(f"Cancelled {tx.run.id}, since the thread is closed.")
        if tx and visit.agent:
            visit.agent = tx.agent

    if before.is_open != visit.topic.is_open or (pull and is_followed and _differs(before, pull, outcome)):
        await visit.write(record)


async def find_reverts(platform: Platform, forge: Forge, repository: Repository) -> list[str]:
    since = now() - REVERT_WINDOW
    query = select(Thread).where(Thread.repository_key == repository.key, col(Thread.outcome).in_(STILL_MERGED))
    merged = await platform.database.read(
        lambda session: session.exec(query.where(col(Thread.outcome_at) > since)).all()
    )
    origin = Origin(locate(repository.url), platform.mirrors.of(repository.url), forge.git_authorization)
    undone: set[str] = set()
    for branch in {thread.base_branch for thread in merged if thread.base_branch}:
        if tip := await origin.tip(branch):
            undone |= await origin.mirror.reverted(tip, since)

    def record(session: Session) -> list[str]:
        effects = []
        for each in merged:
            own = _pushed(_runs(session, each))
            # Undoing only some of its commits is an edit.
            if each.agent_id and (each.merge_commit in undone or (own and undone.issuperset(own))):
                tx = Transaction.on_latest_run(session, each.agent_id)
                _conclude(platform, tx, session.get_one(Thread, each.id), Outcome.REVERTED)
                effects.append(f"Recorded that #{each.number} was reverted.")
        return effects

    return await platform.database.write(record) if undone else []


def _differs(thread: Thread, pull: PullState, outcome: str | None) -> bool:
    return (thread.head, thread.base_branch, thread.outcome) != (pull.head, pull.base_branch, outcome)


async def _outcome(visit: Visit, pull: PullState) -> str | None:
    thread = visit.thread
    if pull.state != "merged":
        return Outcome.CLOSED if pull.state == "closed" else None
    if thread.outcome not in (None, Outcome.CLOSED):
        return thread.outcome
    ours = await visit.platform.database.read(lambda session: _pushed(_runs(session, thread)))
    commits = [commit for commit in await visit.forge.commits(pull.number) if not commit.is_merge]
    # What was on the branch before we came is not an edit of our work.
    agent = await visit.platform.database.read(lambda session: session.get(Agent, thread.agent_id))
    if agent and (agent.adopted or agent.untrusted):
        commits = list(dropwhile(lambda commit: commit.id not in ours, commits))
    return Outcome.MERGED if all(commit.id in ours for commit in commits) else Outcome.MERGED_AFTER_EDITS


def _runs(session: Session, thread: Thread) -> Sequence[Run]:
    return session.exec(select(Run).filter_by(agent_id=thread.agent_id).order_by(col(Run.created_at))).all()


def _pushed(runs: Sequence[Run]) -> list[str]:
    judged = [(run.verification or {}).get("commit") for run in runs if not run.verify_only]
    return [commit for commit in judged if commit]


def _conclude(platform: Platform, tx: Transaction, thread: Thread, outcome: str | None) -> None:
    thread.outcome, thread.outcome_at = outcome, now() if outcome else None
    if tx.agent.pull != thread.id:
        return
    tx.agent.outcome = outcome
    tx.report()
    if outcome:
        news.announce(tx, "pullRequestOutcome", platform.settings)
    if outcome and outcome != Outcome.REVERTED:
        control.halt(tx)
