"""A project's tasks in words, for its planners and judges."""

from collections.abc import Mapping, Sequence

from overnight.states import TaskState
from overnight.store.tables import ProjectTask
from overnight.text import headline

_REMARK_CHARACTERS = 400


def tally(counts: Mapping[TaskState, int]) -> str:
    return ", ".join(f"{number:,} {state}" for state, number in counts.items() if number) or "none yet"


def line(task: ProjectTask, after: Sequence[str] = ()) -> str:
    remark = task.problem if task.state == TaskState.FAILED else task.note if task.state == TaskState.LANDED else None
    facts = ", ".join(filter(None, ("area" * task.area, task.state, f"after {' '.join(after)}" * bool(after))))
    below = f"\n  {headline(' '.join(remark.split()), _REMARK_CHARACTERS)}" if remark else ""
    return f"- {task.key} ({facts}): {task.title}{below}"
