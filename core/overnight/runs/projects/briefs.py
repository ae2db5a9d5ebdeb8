"""What each of a project's agents is told. What another model wrote about its work goes in as data."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import Session

from overnight.context.foreign import inert
from overnight.projects import outline
from overnight.states import TaskState
from overnight.store import projects
from overnight.store.tables import Project, ProjectTask
from overnight.text import clip, count
from overnight.verify.receipt import Receipt
from overnight.verify.render import as_lines, failures_in

_NOTE_CHARACTERS = 2000
_MOST_NOTES = 20
_MOST_LISTED = 40
_AMONG_OTHERS = (
    "Other agents do the other parts at the same time, so change only what your task needs. Nobody can answer a "
    "question. Your summary is the commit's message, and the note that later tasks get: in a few lines, "
    "name what they can use."
)
OVERTAKEN = "A person has spoken since it was handed in. See that it keeps to their words."
CUT_SHORT = "Your last run was stopped before you called `finish`, so nothing new has started. Complete the plan."
_KEEP_TESTS = (
    "Add tests freely. A change that removes tests, or alters what they expect or how they run, will not land."
)
_MAY_CHANGE_TESTS = "Where the task calls for it, you may remove or alter tests."


class Brief(NamedTuple):
    text: str
    data: str = ""


def for_planner(project: Project) -> Brief:
    return Brief(_join("Plan this project.", _goal(project), f"Up to {count(project.width, 'agent')} work at once."))


def for_area(session: Session, project: Project, area: ProjectTask) -> Brief:
    opening = f"Plan the area `{area.key}` of a project, and only that: {area.title}"
    return Brief(_join(opening, area.body, _goal(project)), _join(asked(project), _notes(session, area)))


def for_worker(session: Session, project: Project, task: ProjectTask) -> Brief:
    if not project.planned:
        return Brief(_join(project.goal, _steering(project), "Nobody can answer a question."))
    rules = f"{_AMONG_OTHERS} {_MAY_CHANGE_TESTS if task.changes_tests else _KEEP_TESTS}"
    opening = f"Your task, which is one part of a project: {task.title}"
    return Brief(_join(opening, task.body, _goal(project), rules), _join(asked(project), _notes(session, task)))


def for_referee(project: Project, task: ProjectTask, size: int) -> Brief:
    wanted = _join(task.title, task.body) if project.planned else project.goal
    return Brief(_join(f"Rank {size} attempts at this task:", wanted, _steering(project)))


def for_judge(session: Session, project: Project) -> Brief:
    receipt, id = Receipt.model_validate(project.receipt), project.id
    tally = outline.tally(projects.counts(session, id))
    facts = f"Judge round {len(project.rounds) + 1} of this project. Its tasks: {tally}."
    lists = {
        "Failed": projects.tasks(session, id, TaskState.FAILED, limit=_MOST_LISTED),
        "Yet to start": projects.tasks(session, id, TaskState.WAITING, limit=_MOST_LISTED),
        "Landed last": projects.latest_landed(session, id, _MOST_LISTED),
    }
    shown = [f"{name}:\n" + "\n".join(map(outline.line, tasks)) for name, tasks in lists.items() if tasks]
    checks = "\n".join(["The platform's checks on the branch, beside its base:", *as_lines(receipt)])
    return Brief(_join(facts, _goal(project)), inert(_join(asked(project), checks, *failures_in(receipt), *shown)))


def of_failure(task: ProjectTask) -> Brief:
    details = _join(task.problem or "", f"Its worker's note: {clip(task.note, _NOTE_CHARACTERS)}" if task.note else "")
    return Brief(f"The task `{task.key}` has failed. Rewrite it, split it, or drop it.", inert(details))


def of_judgement(summary: str) -> Brief:
    return Brief(f"A judge has looked at the branch, and asks you to plan again:\n\n{summary}")


def of_return(task: ProjectTask) -> Brief:
    text = (
        "Your change has not landed. It is now applied, uncommitted, to the project's branch as that stands. Mend what "
        "is in the way, keeping what others have landed, and `finish` with a summary of the whole change."
    )
    return Brief(text, inert(task.problem or ""))


def asked(project: Project, latest: int = _MOST_NOTES) -> str:
    numbered = list(enumerate(project.questions, 1))[-latest:]
    return inert(_join(*(f"Question {number}, which the project asked: {text}" for number, text in numbered)))


def _goal(project: Project) -> str:
    return _join(f"The project's goal:\n\n{project.goal}", _steering(project))


def _steering(project: Project) -> str:
    return _join("What people have said since it began, oldest first:", *project.messages) if project.messages else ""


def _notes(session: Session, task: ProjectTask) -> str:
    keys = projects.dependencies(session, task.project_id, [task.key]).get(task.key, [])[-_MOST_NOTES:]
    earlier: Sequence[ProjectTask] = list(projects.named(session, task.project_id, keys).values())
    notes = [
        f"The note of the task `{each.key}` ({each.title}): {clip(each.note, _NOTE_CHARACTERS)}"
        for each in earlier
        if each.note and each.state == TaskState.LANDED
    ]
    return inert(_join(*notes))


def _join(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
