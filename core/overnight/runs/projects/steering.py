"""What a person can do to a project. Each reaches all its agents."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlmodel import Session

from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError, InputError
from overnight.projects import graph
from overnight.runs import control
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.projects import briefs
from overnight.runs.projects.briefs import Brief
from overnight.runs.projects.crew import Crew
from overnight.runs.projects.submission import BUDGET_TOKENS
from overnight.runs.submission import Caller
from overnight.states import ProjectState, TaskState, Trade
from overnight.store import errands, projects
from overnight.store.errands import Kind
from overnight.text import clip, storable

MAX_MESSAGES_CHARACTERS = 50_000
"""All of them are in every new agent's first prompt."""
_SHORT_ANSWER_CHARACTERS, _QUESTION_CHARACTERS = 500, 2000
_NUMBERS = ("max_cost_usd", "max_tokens", "width")
_PAST_STEERING = (TaskState.MERGING, TaskState.LANDED)
_MAY_COME_BACK = (TaskState.WORKING, TaskState.COMPARING, TaskState.QUEUED, TaskState.MERGING, TaskState.RETURNED)


@dataclass(frozen=True)
class Terms:
    """None leaves one as it is."""

    max_cost_usd: float | None = None
    max_tokens: int | None = None
    width: int | None = None
    checks: list[str] | None = None
    accept: bool = False


async def apply(platform: Platform, id: str, change: Callable[[Crew], None]) -> None:
    def locked(session: Session) -> None:
        crew = Crew(platform, session, project := projects.lock(session, id))
        if project.finished_at:
            raise ConflictError("project_ended", f"The project is {project.state}. Start another from its branch.")
        change(crew)
        errands.add(session, Kind.PROJECT, id)

    await platform.database.write(locked)


def tell(crew: Crew, text: str, caller: Caller, key: str | None) -> None:
    """It also answers the project's question."""
    project = crew.project
    if key in project.message_keys:
        return
    tasks = projects.tasks(crew.session, project.id, *_MAY_COME_BACK, *([] if project.planned else [TaskState.LANDED]))
    if project.outcome or (not project.planned and any(task.state in _PAST_STEERING for task in tasks)):
        raise ConflictError("project_ended", "The project is ending. Start another, or a run, from its branch.")
    is_short_answer = project.question and len(text) <= _SHORT_ANSWER_CHARACTERS
    if sum(map(len, [*project.messages, text])) > MAX_MESSAGES_CHARACTERS and not is_short_answer:
        limit = f"A project's messages may have {MAX_MESSAGES_CHARACTERS:,} characters in all"
        raise InputError("validation_error", f"{limit}. Commit long text to its branch, and name the file.")
    said, asked = storable(text), ""
    if project.question:
        project.questions = [*project.questions, clip(project.question, _QUESTION_CHARACTERS)]
        said, asked = f"In answer to question {len(project.questions)}: {said}", briefs.asked(project, 1)
    project.messages, project.message_keys = [*project.messages, said], [*project.message_keys, *filter(None, [key])]
    project.question, project.fruitless = None, 0
    crew.platform.lend_if_needed(project.id, caller.overrides)
    hearers = {id for id, (agent, _) in crew.busy.items() if agent.trade != Trade.QUEUE}
    for task in tasks:
        hearers.update(task.agents, (each["agent_id"] for each in task.ranking if task.state == TaskState.COMPARING))
        if task.state == TaskState.QUEUED:
            task.state, task.problem = TaskState.RETURNED, briefs.OVERTAKEN
    brief = Brief(f"A person says this to the whole project. Keep to it where it bears on your part.\n\n{said}", asked)
    for id in sorted(hearers | set(filter(None, [project.planner_id]))):
        crew.tell(id, brief if project.planned else Brief(said), caller.name)


def drop(crew: Crew, key: str, caller: Caller) -> None:
    project = crew.project
    if not project.planner_id:
        raise ConflictError("plan_refused", "That is the project's only task. Cancel the project instead.")
    keys = graph.drop(graph.load(crew.session, project.id), "", [key])
    freed = projects.drop(crew.session, project.id, keys, project.planner_id)
    waited = f" These came after it: {clip(', '.join(freed), 2000)}." * bool(freed)
    crew.tell(project.planner_id, Brief(f"A person has dropped the task `{keys[0]}`.{waited}"), caller.name)


def pause(crew: Crew) -> None:
    if crew.project.outcome != ProjectState.CANCELLED:
        crew.pause("requested", "The project was paused on request.")


def resume(crew: Crew, caller: Caller, terms: Terms) -> None:
    """A project that is not paused just gets the new terms."""
    project = crew.project
    crew.platform.lend(project.id, caller.overrides)
    if terms.max_cost_usd or terms.max_tokens:
        project.payer = caller.name
        project.needs_price = not terms.max_tokens and project.max_tokens == BUDGET_TOKENS
    project.sqlmodel_update({name: getattr(terms, name) or getattr(project, name) for name in _NUMBERS})
    if terms.checks is not None:
        kept = [check for check in project.recipe["checks"] if check["command"] not in (*project.checks, *terms.checks)]
        project.checks, source = list(dict.fromkeys(map(storable, terms.checks))), "goal" if project.planned else "task"
        checks = [*kept, *({"command": command, "source": source} for command in project.checks)]
        project.recipe, project.notices = project.recipe | {"checks": checks}, []
    project.must_accept |= terms.accept
    project.pause_code, project.pause_message, project.refused_pushes = None, None, 0
    for id in sorted(crew.busy):
        if (tx := crew.take(id)).run.intent == Intent.PAUSE and tx.run.stage not in (Stage.CLOSE, Stage.DONE):
            control.resume(tx, Caps())


def cancel(crew: Crew) -> None:
    """What has landed stays on the branch."""
    project = crew.project
    project.pause_code = project.pause_message = None
    if project.outcome not in (None, ProjectState.CANCELLED):
        # Only its pull request was left to bring up to date.
        project.reported_head, project.batch_id = project.head, None
        for id in crew.busy:
            crew.halt(id)
    else:
        crew.conclude(ProjectState.CANCELLED, "The project was cancelled.")
