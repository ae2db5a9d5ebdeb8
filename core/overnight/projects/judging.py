"""What a judge may decide. It gives an opinion, and the facts bound it."""

from dataclasses import dataclass
from typing import Literal

from sqlmodel import Session

from overnight.states import TaskState, Trade
from overnight.store import projects
from overnight.store.tables import Project
from overnight.text import count

Decision = Literal["go_on", "replan", "ask", "done"]


@dataclass(frozen=True)
class Standing:
    checks_pass: bool
    """On the commit that the judge was shown."""
    has_moved: bool
    """The branch, since then."""
    open_tasks: int
    can_move: bool
    """Some task is under way, or can start."""


def objection(decision: Decision, standing: Standing) -> str | None:
    if decision == "done":
        if not standing.checks_pass:
            return "The checks do not pass, so the project is not done. Choose replan and say what is missing, or ask."
        if standing.open_tasks:
            left = count(standing.open_tasks, "task")
            return f"The plan has {left} unfinished. Choose go_on, or replan and say which are needless."
        if standing.has_moved:
            return "More has landed since the commit that you see. Choose go_on."
    if decision == "go_on" and not (standing.can_move or standing.has_moved):
        return "No task is left that can run. Choose done, replan or ask."
    return None


def standing(session: Session, project: Project) -> Standing:
    receipt, unfinished = project.receipt or {}, projects.tasks(session, project.id, *projects.OPEN)
    under_way = any(task.state not in (TaskState.WAITING, TaskState.FAILED) and not task.area for task in unfinished)
    planners = any(agent.trade == Trade.PLANNER for agent, _ in projects.busy(session, project.id))
    return Standing(
        checks_pass=goal_is_met(project),
        has_moved=receipt.get("commit") != project.head,
        open_tasks=len(unfinished),
        can_move=under_way or planners or bool(projects.ready(session, project.id, 1)),
    )


def goal_is_met(project: Project) -> bool:
    """A check of the goal that ran no test, or was added since the receipt, has not passed."""
    receipt = project.receipt or {}
    passed = {check["command"] for check in receipt.get("checks", ()) if check["passed"]}
    return receipt.get("verdict", "failed") != "failed" and passed >= set(project.checks)
