"""Tries at earlier tasks, as real runs that publish nothing, and what each of them earned."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from itertools import product

from sqlmodel import Session, col, or_, select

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
from overnight.store.queries import ACTIVE
from overnight.store.tables import Agent, Cycle, Rollout, Run, Slot, now
from overnight.workspace.environment import OFFLINE

SPENDER = "learning:weights"
VOID = "void"
_RESPITE = timedelta(days=1)
_QUEUE_FACTOR = 12
"""Times as long as it may work, a rollout may wait for its turn. The other skills wait too."""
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
    batches: Mapping[str, serving.Weights],
    tasks: Sequence[Task],
    tries: int,
) -> None:
    """Call it under the repository's lock. Tries of these batches that an earlier cycle paid for count."""
    kept = select(Agent.id).where(Agent.id == Rollout.id, col(Agent.expired_at).is_(None)).exists()
    judged = (col(Rollout.batch).in_(batches), col(Rollout.reward).is_not(None), kept)
    done = learning.rows(session, Rollout, cycle.repository, *judged)
    # Runs are admitted by age, so the batches take turns, and a bad hour of the server falls on both.
    for task, number, (batch, weights) in product(tasks, range(tries), batches.items()):
        if own := [each for each in done if (each.source, each.batch) == (task.agent.id, batch)][number:]:
            own[0].cycle_id = cycle.id
            continue
        facts = {"repository": cycle.repository, "cycle_id": cycle.id, "batch": batch, "adapter": weights["adapter"]}
        id = _start(platform, session, task, weights)
        session.add(Rollout(id=id, source=task.agent.id, held_out=task.is_held_out, **facts))


def respite(session: Session, cycle: Cycle) -> str:
    """Why this cycle should start none. What made the last ones useless is likely still there."""
    used = select(Rollout.cycle_id).filter_by(repository=cycle.repository)
    recent = learning.rows(session, Cycle, cycle.repository, col(Cycle.id).in_(used))
    if cycle.cause != "schedule" or not recent or not recent[-1].problem:
        return ""
    if (until := (recent[-1].finished_at or now()) + _RESPITE) < now():
        return ""
    return f"After a failure, rollouts rest until {until:%Y-%m-%d %H:%M} UTC. `overnight learn run` tries at once."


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
    settings, given, shared = platform.settings, task.given, task.agent.model_dump(include=_SHARED)
    agent = Agent(
        **shared, trade=Trade.APPRENTICE, created_by=SPENDER, model=terms.model(settings), may_borrow_more=False
    )
    caps = Caps(max_steps=settings.weights_steps).over(Caps.of_settings(settings))
    run = submission.first_run(agent, given.text, caps, agent.base_commit, background=True)
    run.checks, run.weights = task.run.checks, weights
    tx = submission.insert(platform, session, agent, run, submission.Caller(SPENDER))
    inbox.add(tx, given.text, SPENDER, enclosure=Enclosure(given.context))
    if agent.recipe.get("setup"):
        tx.tell_model(OFFLINE)
    return agent.id


def _due(session: Session, ids: Sequence[str], limit: timedelta) -> list[str]:
    going = select(Run.agent_id).where(col(Run.agent_id).in_(ids), col(Run.phase).in_(ACTIVE))
    admitted = select(Slot.granted_at).where(Slot.run_id == Run.id).scalar_subquery()
    in_time = or_(admitted > now() - limit, admitted.is_(None) & (Run.created_at > now() - _QUEUE_FACTOR * limit))
    return sorted(set(ids) - set(session.exec(going.where(in_time))))


def _judge(session: Session, id: str) -> None:
    tx = Transaction.on_latest_run(session, id) if session.get(Agent, id) else None
    if not (rollout := session.get(Rollout, id)) or rollout.signal:
        return
    rollout.signal, rollout.problem = _ending(tx.agent, tx.run) if tx else (VOID, "It was deleted.")
    if not tx:
        return
    if rollout.signal != VOID:
        signals = [rollout.signal] if tx.run.settled else []
        rollout.reward = advantages.reward_of(rollout.signal)
        rollout.conduct = dict(conduct.measure(collecting.calls(session, id), signals))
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
        if run.phase == Phase.QUEUED:
            late = "Its turn never came. Raise OVERNIGHT_WEIGHTS_AT_ONCE or OVERNIGHT_WEIGHTS_HOURS."
        return VOID, message or ("It was cancelled." if run.phase == Phase.DONE else late)
    if not serving.sole_author(agent, [run]):
        return VOID, message or "Other weights served it. Give all workers the same OVERNIGHT_WEIGHTS_* settings."
    return signal, None
