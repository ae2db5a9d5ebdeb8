"""Tries at earlier tasks, as real runs that publish nothing, and what each of them earned."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any

from sqlmodel import Session, col, select

from overnight.learning import advantages, conduct
from overnight.runs import control, submission
from overnight.runs.caps import Caps
from overnight.runs.learning import collecting
from overnight.runs.learning.course import Unfinished
from overnight.runs.learning.weights import serving, terms
from overnight.runs.learning.weights.tasks import Task
from overnight.runs.platform import Platform
from overnight.states import RESTING, Phase, Trade
from overnight.store import inbox, learning
from overnight.store.inbox import Enclosure
from overnight.store.ledger import Transaction
from overnight.store.tables import Agent, Cycle, Rollout, Run, now

SPENDER = "learning:weights"
VOID = "void"
_OWN_FAULTS = (*control.OWN_LIMITS, "agent_stuck", "model_refused", "context_overflow")
_SHARED = {
    "name",
    "repo_url",
    "repository",
    "borrowed",
    "starting_ref",
    "base_commit",
    "base_branch",
    "recipe",
    "branch",
}


def of_batch(session: Session, cycle: Cycle, batch: str) -> Sequence[Rollout]:
    return learning.rows(session, Rollout, cycle.repository, Rollout.batch == batch, Rollout.cycle_id == cycle.id)


def begin(
    platform: Platform,
    session: Session,
    cycle: Cycle,
    batch: str,
    tasks: Sequence[Task],
    tries: int,
    weights: serving.Weights,
) -> None:
    """Call it under the repository's lock. Tries of this batch that an earlier cycle paid for count."""
    kept = select(Agent.id).where(Agent.id == Rollout.id, col(Agent.expired_at).is_(None)).exists()
    done = learning.rows(
        session, Rollout, cycle.repository, Rollout.batch == batch, col(Rollout.reward).is_not(None), kept
    )
    for task in tasks:
        own = [each for each in done if each.source == task.agent.id][:tries]
        for each in own:
            each.cycle_id = cycle.id
        for _ in range(tries - len(own)):
            facts = {
                "repository": cycle.repository,
                "cycle_id": cycle.id,
                "batch": batch,
                "adapter": weights["adapter"],
            }
            id = _start(platform, session, task, weights)
            session.add(Rollout(id=id, source=task.agent.id, held_out=task.is_held_out, **facts))


async def results(platform: Platform, cycle: Cycle, *batches: str) -> list[Sequence[Rollout]]:
    """Raises `Unfinished` until all have been judged."""

    def read(session: Session) -> list[Sequence[Rollout]]:
        return [of_batch(session, cycle, batch) for batch in batches]

    rows = [each for batch in await platform.database.read(read) for each in batch]
    limit = timedelta(hours=platform.settings.weights_hours)
    ended = await platform.database.read(partial(_due, ids=[each.id for each in rows if not each.signal], limit=limit))
    for id in ended:
        await platform.database.write(partial(_judge, id=id))
    if left := sum(not each.signal for each in rows) - len(ended):
        raise Unfinished(f"Waiting for {left} of {len(rows)} rollouts.")
    return await platform.database.read(read)


def by_task(rollouts: Sequence[Rollout]) -> dict[str, list[Rollout]]:
    groups = defaultdict[str, list[Rollout]](list)
    for each in rollouts:
        if each.reward is not None:
            groups[each.source].append(each)
    return dict(groups)


def commonest_problem(rollouts: Sequence[Rollout]) -> str:
    return next(iter(Counter(each.problem for each in rollouts if each.problem).most_common(1)), ("",))[0]


def _start(platform: Platform, session: Session, task: Task, weights: serving.Weights) -> str:
    id, run_id, settings, given = f"bc-{uuid.uuid4()}", f"run-{uuid.uuid4()}", platform.settings, task.given
    own: dict[str, Any] = {
        "trade": Trade.APPRENTICE,
        "created_by": SPENDER,
        "auto_create_pr": False,
        "may_borrow_more": False,
    }
    agent = Agent(
        id=id, model=terms.model(settings), latest_run_id=run_id, **own, **task.agent.model_dump(include=_SHARED)
    )
    caps = Caps(max_steps=settings.weights_steps).over(Caps.of_settings(settings))
    run = Run(
        id=run_id,
        agent_id=id,
        prompt=given.text,
        checks=task.run.checks,
        start_commit=agent.base_commit,
        **caps.columns(),
    )
    run.background, run.weights = True, weights
    tx = submission.insert(platform, session, agent, run, submission.Caller(SPENDER))
    inbox.add(tx, given.text, SPENDER, enclosure=Enclosure(given.context))
    return id


def _due(session: Session, ids: Sequence[str], limit: timedelta) -> list[str]:
    going = select(Run.agent_id).where(col(Run.agent_id).in_(ids), col(Run.phase).not_in((Phase.DONE, *RESTING)))
    return sorted(set(ids) - set(session.exec(going.where(Run.created_at > now() - limit))))


def _judge(session: Session, id: str) -> None:
    tx = Transaction.on_latest_run(session, id) if session.get(Agent, id) else None
    if not (rollout := session.get(Rollout, id)) or rollout.signal:
        return
    rollout.signal, rollout.problem = _ending(tx.agent, tx.run) if tx else (VOID, "It was deleted.")
    if not tx:
        return
    if rollout.signal != VOID:
        verdicts = [tx.run.verdict] if tx.run.settled and tx.run.verdict else []
        rollout.reward = advantages.reward_of(rollout.signal)
        rollout.conduct = dict(conduct.measure(collecting.calls(session, id), verdicts))
    control.halt(tx)


def _ending(agent: Agent, run: Run) -> tuple[str, str | None]:
    """An outage or an empty budget says nothing of the weights."""
    code, message = (run.pause_code, run.pause_message) if run.phase in RESTING else (run.error_code, run.error_message)
    if run.settled and run.verification:
        signal = advantages.signal_of(run.verification)
    elif code in control.WAITS or code in _OWN_FAULTS:
        signal = "asked" if code in control.WAITS else "unfinished"
    else:
        late = "It did not end within OVERNIGHT_WEIGHTS_HOURS."
        return VOID, message or ("It was cancelled." if run.phase == Phase.DONE else late)
    if not serving.sole_author(agent, [run]):
        return VOID, message or "Other weights served it. Give all workers the same OVERNIGHT_WEIGHTS_* settings."
    return signal, None
