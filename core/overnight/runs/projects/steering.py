"""What a person can do to a project. Each reaches all its agents."""

from collections.abc import Callable

from sqlmodel import Session

from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError, InputError
from overnight.runs import control
from overnight.runs.caps import Caps
from overnight.runs.platform import Platform
from overnight.runs.projects.briefs import Brief
from overnight.runs.projects.crew import Crew
from overnight.runs.submission import Caller
from overnight.states import ProjectState, TaskState, Trade
from overnight.store import errands, projects
from overnight.store.errands import Kind
from overnight.text import storable

MAX_MESSAGES_CHARACTERS = 50_000
"""All of them are in every new agent's first prompt."""
_MAY_COME_BACK = (TaskState.WORKING, TaskState.COMPARING, TaskState.QUEUED, TaskState.MERGING, TaskState.RETURNED)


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
    if project.outcome:
        raise ConflictError("project_ended", "The project is ending. Start another from its branch.")
    answered = f"The project asked: {project.question[:2000]}\nThe answer: " if project.question else ""
    said = storable(answered + text)
    if sum(map(len, [*project.messages, said])) > MAX_MESSAGES_CHARACTERS:
        limit = f"A project's messages may have {MAX_MESSAGES_CHARACTERS:,} characters in all"
        raise InputError("validation_error", f"{limit}. Commit long text to its branch, and name the file.")
    project.messages, project.message_keys = [*project.messages, said], [*project.message_keys, *filter(None, [key])]
    project.question, project.fruitless = None, 0
    crew.platform.lend_if_needed(project.id, caller.overrides)
    theirs = [id for task in projects.tasks(crew.session, project.id, *_MAY_COME_BACK) for id in task.agents]
    at_work = [id for id, (agent, _) in crew.busy.items() if agent.trade != Trade.QUEUE]
    brief = Brief(f"A person says this to the whole project. Keep to it where it bears on your part.\n\n{said}")
    for id in sorted({*theirs, *at_work, *filter(None, [project.planner_id])}):
        crew.tell(id, brief if project.planned else Brief(said), caller.name)


def pause(crew: Crew) -> None:
    if crew.project.outcome != ProjectState.CANCELLED:
        crew.pause("requested", "The project was paused on request.")


def resume(crew: Crew, caller: Caller, max_cost_usd: float | None, max_tokens: int | None, width: int | None) -> None:
    """A project that is not paused just gets the new terms."""
    project = crew.project
    crew.platform.lend(project.id, caller.overrides)
    project.max_cost_usd, project.max_tokens = max_cost_usd or project.max_cost_usd, max_tokens or project.max_tokens
    project.width, project.pause_code, project.pause_message = width or project.width, None, None
    project.refused_pushes = 0
    for id in sorted(crew.busy):
        if (tx := crew.take(id)).run.intent == Intent.PAUSE and tx.run.stage not in (Stage.CLOSE, Stage.DONE):
            control.resume(tx, Caps())


def cancel(crew: Crew) -> None:
    """What has landed stays on the branch."""
    project = crew.project
    project.pause_code = project.pause_message = None
    crew.conclude(ProjectState.CANCELLED, "The project was cancelled.")
