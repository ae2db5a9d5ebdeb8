"""What there is to learn from: earlier tasks that verification can judge, and which of them are held out."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col, select

from overnight.learning import advantages, gates, policy
from overnight.states import Phase, Status, Trade
from overnight.store import learning
from overnight.store.tables import Agent, Input, Run, Toolset

LATEST = 500
"""Of a repository's agents, so many are looked at."""


@dataclass(frozen=True)
class Task:
    agent: Agent
    run: Run
    given: Input

    @property
    def is_held_out(self) -> bool:
        return is_held_out(self.given.text)

    @property
    def subject(self) -> tuple[str, ...]:
        return (self.agent.base_commit, *sorted(self.run.checks))

    @property
    def fails_on_base(self) -> bool:
        checks = (self.run.verification or {}).get("checks", ())
        return any(each["source"] == "task" and each["base"] and not each["base"]["passed"] for each in checks)


def is_held_out(prompt: str) -> bool:
    """By its words, so that a task that was given twice is not on both sides."""
    return gates.is_held_out(" ".join(prompt.lower().split()))


def repeatable(session: Session, repository: str) -> list[Task]:
    """One for each prompt, newest first."""
    equipped = set(session.exec(select(Agent.id).where(Toolset.agent_id == Agent.id, Agent.repository == repository)))
    found: dict[str, Task] = {}
    for task in first_runs(session, repository):
        # Only a sweep's own agents have the secrets that it found in the repository hidden from them.
        if task.agent.id in equipped or task.agent.adopted or task.agent.is_swept:
            continue
        run = task.run
        is_provable = run.checks or (run.verification and advantages.signal_of(run.verification) == "verified")
        # Whoever cancelled a run may not have meant its task.
        if is_provable and run.phase == Phase.DONE and run.status != Status.CANCELLED and not task.given.pictures:
            found.setdefault(task.given.text, task)
    return list(found.values())


def drawn(tasks: Sequence[Task], number: int, occasion: str) -> list[Task]:
    return sorted(tasks, key=lambda each: policy.draw(occasion, each.agent.id))[:number]


def first_runs(session: Session, repository: str) -> list[Task]:
    """A fork did not begin with its task, and a stranger's code must not teach."""
    if not (learner := learning.learner(session, repository)):
        return []
    query = select(Agent, Run, Input).where(Input.agent_id == Agent.id, Input.number == 1, Run.id == Input.run_id)
    query = query.where(Agent.repository == repository, Agent.trade == Trade.CODER, Agent.created_at >= learner.since)
    query = query.where(col(Agent.expired_at).is_(None), col(Agent.forked_from).is_(None), ~col(Agent.untrusted))
    rows = session.exec(query.order_by(col(Agent.created_at).desc()).limit(LATEST))
    return _on_one_side([Task(*row) for row in rows])


def _on_one_side(tasks: Sequence[Task]) -> list[Task]:
    """Checks that fail on one commit are one task, however it is worded. Its first wording decides its side."""
    sides = {each.subject: each.is_held_out for each in tasks}
    failing = {each.subject for each in tasks if each.fails_on_base}
    return [each for each in tasks if each.subject not in failing or each.is_held_out == sides[each.subject]]
