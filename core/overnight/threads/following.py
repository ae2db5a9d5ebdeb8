"""Seeing an agent's pull request through: conflicts, failing checks, and commits that people added."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import Session

from overnight.contracts import Stage
from overnight.errors import InputError, TransientError
from overnight.forge.hosts import forge_hosts
from overnight.forge.types import Check, PullState
from overnight.runs import messages
from overnight.states import Share
from overnight.store import queries
from overnight.store.inbox import Enclosure
from overnight.store.tables import Agent, Run, now
from overnight.text import count
from overnight.threads import wording
from overnight.threads.visit import Visit
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin

PATIENCE = timedelta(minutes=15)
"""How long a failure waits for the checks that are still running, so that one round mends them all."""
_RECHECK_SECONDS = 60
_MOST_LOGS = 5


@dataclass(frozen=True)
class _Round:
    keys: Sequence[str]
    cause: str
    task: str = ""
    """Empty: the branch is only verified."""
    context: str = ""
    merging: bool = False


async def follow(visit: Visit) -> None:
    agent, pull = visit.agent, visit.pull
    if not (agent and pull and visit.is_agents_pull and pull.state == "open") or agent.stopped:
        return
    runs = await visit.platform.database.read(lambda session: queries.all_runs(session, agent.id))
    if runs[-1].stage != Stage.DONE:
        visit.reason = "The agent is at work. The thread is read again when its run ends."
        return
    origin = Origin(
        locate(visit.repository.url), visit.platform.mirrors.of(agent.repo_url), visit.forge.git_authorization
    )
    is_own, head_is_ours = visit.is_own_pull, any(run.head_commit == pull.head for run in runs)
    wanted = _overtaken(visit, pull, runs[-1])
    # On someone else's pull request, only our own commits are ours to mend.
    wanted = wanted or (await _conflict(visit, pull, origin) if is_own else None)
    wanted = wanted or (await _failures(visit, agent, pull, origin) if is_own or head_is_ours else None)
    if wanted and await visit.is_capped():
        wanted = None
    wanted = wanted or (_unverified(visit, agent, pull, runs) if is_own else None)
    if not wanted:
        return
    # A forge learns of a push in the background, and what it still says of the old head is of no use.
    if (tip := await origin.tip(agent.branch)) == pull.head:
        await _start(visit, agent, runs[-1], wanted)
    elif tip:
        raise TransientError("forge_unavailable", f"{visit.forge.name} has not yet seen the push to {agent.branch}.")


def _overtaken(visit: Visit, pull: PullState, last: Run) -> _Round | None:
    key, parent = f"overtaken/{last.id}", (last.parents or [last.start_commit])[0]
    if last.error_code != "push_refused" or pull.head == parent or key in visit.heard:
        return None
    task = (
        "Someone pushed to your branch while you worked. Your changes have been applied on top of theirs. "
        "Check that the two fit together, then finish with the same summary and replies."
    )
    return _Round([key], "a person's push", task)


async def _conflict(visit: Visit, pull: PullState, origin: Origin) -> _Round | None:
    if pull.mergeable:
        return None
    target, head = await origin.tip(pull.base_branch), await origin.tip(pull.branch or "")
    # One try for each head: a busy target would otherwise repeat a round that has failed.
    key = f"conflict/{head}"
    if not (target and head) or key in visit.heard or not await origin.mirror.conflicts(head, target):
        return None
    return _Round(
        [key], "a conflict", f"Your pull request conflicts with {pull.base_branch}. Resolve that.", merging=True
    )


async def _failures(visit: Visit, agent: Agent, pull: PullState, origin: Origin) -> _Round | None:
    def key(check: Check) -> str:
        return f"check/{pull.head}/{check.name[:200]}"

    checks = await visit.forge.checks(pull.head)
    failed = list(
        {key(each): each for each in checks if each.state == "failed" and key(each) not in visit.heard}.values()
    )
    if not failed:
        return None
    # CI may have run on the branch alone, or on its merge with the target.
    bases = dict.fromkeys(filter(None, (agent.base_commit, await origin.tip(pull.base_branch))))
    on_base = [each for base in bases for each in await visit.forge.checks(base)]
    broken = {each.name for each in on_base if each.state == "failed"}
    if not (new := [each for each in failed if each.name not in broken]):
        visit.reason = f"What fails, fails on {pull.base_branch} too."
        return None
    running = checks + [each for each in on_base if each.name in {check.name for check in new}]
    if any(each.state == "pending" for each in running) and all(each.at and now() - each.at < PATIENCE for each in new):
        visit.reason = "Other checks are still running. The failure is taken up once they have ended."
        visit.come_back(_RECHECK_SECONDS)
        return None
    listed = await visit.platform.allowed_hosts() | forge_hosts(visit.platform.settings)
    logs = [
        wording.failure(each.name, await visit.forge.failure(pull.head, each, listed) if index < _MOST_LOGS else "")
        for index, each in enumerate(new[: 10 * _MOST_LOGS])
    ]
    task = (
        f"{count(len(new), 'check')} of the repository's CI failed on your pull request, and not on its base. "
        "Find the cause and mend it. If your change is not the cause, as with a flaky test, change nothing and say so."
    )
    return _Round(list(map(key, new)), "failing checks", task, "\n\n".join(logs))


def _unverified(visit: Visit, agent: Agent, pull: PullState, runs: Sequence[Run]) -> _Round | None:
    key, judged = f"verify/{pull.head}", {(run.verification or {}).get("commit") for run in runs}
    # Work that is waiting to be published will be verified on top of it.
    if pull.head in judged or key in visit.heard or agent.unpublished_commit:
        return None
    return _Round([key], "a new commit")


async def _start(visit: Visit, agent: Agent, last: Run, wanted: _Round) -> None:
    def record(session: Session) -> None:
        tx = messages.latest(session, agent.id)
        if tx.run.id != last.id or tx.run.stage != Stage.DONE or tx.agent.stopped:
            return
        if wanted.task:
            wish = messages.FollowUp(wanted.task, enclosure=Enclosure(wanted.context))
            _, run = messages.deliver(visit.platform, tx, wish, messages.PLATFORM, None)
            run.merging, tx.agent.rounds = wanted.merging, tx.agent.rounds + 1
            if tx.agent.is_swept:
                run.started_by = Share.RESERVE.spender
            visit.show(session, None)
        else:
            run = messages.next_run(tx, messages.FollowUp("Verify the commits that people added.")).run
            run.verify_only = True
        visit.agent = tx.agent
        visit.hear(session, wanted.keys, f"Started {run.id} for {wanted.cause}.")

    try:
        await visit.write(record)
    except InputError as error:
        visit.reason = note = f"No round was started for {wanted.cause}. {error.message}"
        await visit.write(lambda session: visit.show(session, note))
