"""A project's errand. Each turn is one transaction that takes in what has ended and starts what can start.

It decides from the records alone, so a turn that is lost or repeated does no harm. All git, sandboxes and forges are
in its agents' runs, whose ends ask for the next turn.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from sqlmodel import Session

from overnight.contracts import Intent, Stage
from overnight.errors import ConflictError, TransientError, UnavailableError
from overnight.runs import control, failures
from overnight.runs.notices import news
from overnight.runs.platform import Platform
from overnight.runs.projects import planning, queue, rounds, working
from overnight.runs.projects.crew import OWN_FAULTS, PAUSED, Crew
from overnight.states import BatchKind, ProjectState, TaskState, Trade
from overnight.store import errands, projects, spending
from overnight.store.errands import Kind
from overnight.store.tables import Batch, Project, ProjectTask, now

_SELF_HEALING = ("requested", PAUSED, spending.ALL_PAUSED, spending.OVER_BUDGET)
"""Pauses that whoever caused them will end."""
_RETRIES = 2


async def tend(platform: Platform, id: str) -> None:
    await platform.refresh(if_older_than=2)
    try:
        if await platform.database.write(partial(_turn, platform=platform, id=id)):
            platform.take_back(id)
    except UnavailableError:
        raise
    except Exception as error:
        failure = failures.explain(error)
        if await platform.database.read(lambda session: errands.failures(session, Kind.PROJECT, id)) < _RETRIES:
            raise TransientError(failure.code, failure.message) from None
        # The errand would be dropped, and the project would seem to work for ever.
        await platform.database.write(
            lambda session: Crew(platform, session, projects.lock(session, id)).pause(failure.code, failure.message)
        )


def _turn(session: Session, platform: Platform, id: str) -> bool:
    """Returns whether nothing of the project will run again."""
    crew = Crew(platform, session, project := projects.lock(session, id))
    if project.finished_at:
        return not crew.busy
    under_way = projects.tasks(session, id, TaskState.WORKING, TaskState.COMPARING)
    queue.settle(crew)
    if not project.outcome:
        _dismiss_strays(crew, under_way)
        _heed_pauses(crew)
        working.settle(crew, [task for task in under_way if not task.area])
        rounds.settle(crew)
    if project.outcome:
        _wind_up(crew)
    else:
        planners = planning.settle(crew, [task for task in under_way if task.area])
        if not project.pause_code:
            _go_on(crew, planners)
        elif _lets_queue_on(crew) and not project.batch_id and (tasks := queue.next_tasks(crew)):
            queue.begin(crew, BatchKind.MERGE, tasks)
    if project.pause_code:
        _pause_all(crew)
    if crew.has_more:
        errands.add(session, Kind.PROJECT, id)
    return bool(project.finished_at) and not crew.busy


def _dismiss_strays(crew: Crew, under_way: Sequence[ProjectTask]) -> None:
    """Their tasks were dropped."""
    wanted = {id for task in under_way for id in task.agents}
    for agent, _ in crew.busy.values():
        if agent.task and agent.id not in wanted:
            crew.halt(agent.id)


def _heed_pauses(crew: Crew) -> None:
    project, paused = crew.project, [run for _, run in crew.busy.values() if run.intent == Intent.PAUSE]
    held = next((run for run in paused if run.pause_code == spending.OVER_BUDGET), None)
    if held and not project.held_up:
        shown = Project.model_validate(project, update=held.model_dump(include={"pause_code", "pause_message"}))
        news.of_project(crew.session, shown, "needsPerson", crew.settings)
    project.held_up = held is not None
    for agent, run in crew.busy.values():
        if run.intent != Intent.PAUSE or run.pause_code in _SELF_HEALING:
            continue
        if run.pause_code in OWN_FAULTS and agent.trade in (Trade.WORKER, Trade.REFEREE):
            crew.halt(agent.id)
        else:
            crew.pause(run.pause_code or PAUSED, run.pause_message or "")


def _go_on(crew: Crew, planners: list[str]) -> None:
    project = crew.project
    if project.fruitless >= rounds.MOST_FRUITLESS:
        crew.ask(rounds.GOING_NOWHERE)
    if not (project.question or project.must_accept or _is_accepting(crew)):
        for planner in planners:
            planning.call_again(crew, planner)
        working.start(crew)
    if project.batch_id:
        return
    tasks, may_judge = queue.next_tasks(crew), not (project.question or project.judge_id)
    is_idle = not (crew.busy or tasks or crew.has_more)
    if project.must_accept:
        queue.begin(crew, BatchKind.ACCEPT)
    elif is_idle and rounds.end_without_work(crew):
        _wind_up(crew)
    elif may_judge and (is_idle or rounds.is_long(project)):
        queue.begin(crew, BatchKind.PROOF)
    elif queue.owes_report(project):
        queue.begin(crew, BatchKind.REPORT)
    elif tasks:
        queue.begin(crew, BatchKind.MERGE, tasks)


def _is_accepting(crew: Crew) -> bool:
    id = crew.project.batch_id
    return id is not None and crew.session.get_one(Batch, id).kind == BatchKind.ACCEPT


def _lets_queue_on(crew: Crew) -> bool:
    """It costs nothing, and lands what has been paid for."""
    return crew.project.pause_code in spending.PROJECT_LIMITS


def _pause_all(crew: Crew) -> None:
    for agent, run in crew.busy.values():
        if run.intent == Intent.GO and not (agent.trade == Trade.QUEUE and _lets_queue_on(crew)):
            with suppress(ConflictError):  # It is ending.
                control.pause(crew.take(agent.id), PAUSED, f"Its project is paused. {crew.project.pause_message}")


def _wind_up(crew: Crew) -> None:
    project, is_cancelled = crew.project, crew.project.outcome == ProjectState.CANCELLED
    for id, (_, run) in crew.busy.items():
        # The records would not know of a push that went through.
        is_pushing = (run.stage, run.intent, run.failures) == (Stage.PUBLISH, Intent.GO, 0)
        if id != project.queue_id or (is_cancelled and not is_pushing):
            crew.halt(id)
    if not is_cancelled:
        _heed_pauses(crew)
    if crew.busy or project.pause_code:
        return
    if queue.owes_report(project) and (project.pr_url or not is_cancelled):
        queue.begin(crew, BatchKind.REPORT)
        # A forge that is down must not keep a cancelled project open.
        if not is_cancelled:
            return
    for task in projects.tasks(crew.session, project.id, *projects.OPEN):
        task.state = task.state if task.state == TaskState.FAILED else TaskState.DROPPED
    project.finished_at, project.batch_id, project.judge_id = now(), None, None
    news.of_project(crew.session, project, "statusChange", crew.settings)
