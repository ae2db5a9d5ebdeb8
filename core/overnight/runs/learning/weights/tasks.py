"""What there is to learn from: earlier tasks that verification can judge, and single runs that people have judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from overnight.learning import advantages, gates, policy
from overnight.states import Phase, Status, Trade
from overnight.store import learning
from overnight.store.tables import Agent, Episode, Input, Run, Toolset, now

LATEST = 500
"""Of a repository's agents, so many are looked at."""
MOST_SINGLES = 64
_UNDECIDED = timedelta(days=3)


@dataclass(frozen=True)
class Task:
    agent: Agent
    run: Run
    given: Input

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.given.text)


def is_held_out(prompt: str) -> bool:
    """By its words, so that a task that was given twice is not on both sides."""
    return gates.is_held_out(" ".join(prompt.lower().split()))


def repeatable(session: Session, repository: str) -> list[Task]:
    """One for each prompt, newest first."""
    equipped = select(Toolset.agent_id)
    found: dict[str, Task] = {}
    for task in _first_runs(session, repository, ~col(Agent.id).in_(equipped), ~col(Agent.adopted)):
        run = task.run
        is_provable = run.checks or (run.verification and advantages.signal_of(run.verification) == "verified")
        # Whoever cancelled a run may not have meant its task.
        if is_provable and run.phase == Phase.DONE and run.status != Status.CANCELLED and not task.given.pictures:
            found.setdefault(task.given.text, task)
    return list(found.values())


def drawn(tasks: Sequence[Task], number: int, occasion: str) -> list[Task]:
    return sorted(tasks, key=lambda each: policy.draw(occasion, each.agent.id))[:number]


def singles(session: Session, repository: str, version: int) -> dict[str, float]:
    """The advantages of the agents that this version served in real use. Their baseline is the others' mean reward."""
    tasks = {each.agent.id: each for each in _first_runs(session, repository) if not each.is_held_out}
    served = (Episode.adapter == version, col(Episode.reward).is_not(None))
    episodes = [each for each in learning.rows(session, Episode, repository, *served) if each.id in tasks]
    # Beside merged ones, a pull request that nobody has read yet would look like a failure.
    rewards = {each.id: each.reward or 0 for each in episodes if _is_decided(tasks[each.id].agent)}
    return advantages.over_the_rest(dict(list(rewards.items())[-MOST_SINGLES:]))


def _is_decided(agent: Agent) -> bool:
    return bool(agent.outcome) or not agent.pr_url or agent.created_at < now() - _UNDECIDED


def _first_runs(session: Session, repository: str, *wanted: ColumnElement[bool]) -> list[Task]:
    """A fork did not begin with its task, and a stranger's code must not teach."""
    if not (learner := learning.learner(session, repository)):
        return []
    query = select(Agent, Run, Input).where(Input.agent_id == Agent.id, Input.number == 1, Run.id == Input.run_id)
    query = query.where(Agent.repository == repository, Agent.trade == Trade.CODER, Agent.created_at >= learner.since)
    query = query.where(col(Agent.expired_at).is_(None), col(Agent.forked_from).is_(None), ~col(Agent.untrusted))
    rows = session.exec(query.where(*wanted).order_by(col(Agent.created_at).desc()).limit(LATEST))
    return [Task(*row) for row in rows]
