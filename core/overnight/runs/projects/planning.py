"""Calling on planners, and taking up what they have planned."""

from collections.abc import Sequence

from sqlmodel import col, select, update

from overnight.projects import outline
from overnight.runs.projects import briefs
from overnight.runs.projects.briefs import Brief
from overnight.runs.projects.crew import Crew
from overnight.states import Status, TaskState, Trade
from overnight.store import projects
from overnight.store.tables import ProjectTask, now
from overnight.text import clip

PROBLEM_CHARACTERS = 12_000


def hire_for_area(crew: Crew, area: ProjectTask) -> str:
    brief = briefs.for_area(crew.session, crew.project, area)
    return crew.hire(Trade.PLANNER, f"Planner: {area.title}", brief, task=area.key).agent.id


def fail(crew: Crew, task: ProjectTask, problem: str) -> None:
    project = crew.project
    task.state, task.problem = TaskState.FAILED, clip(problem, PROBLEM_CHARACTERS)
    area = crew.session.get_one(ProjectTask, (project.id, task.parent)) if task.parent else None
    if planner := area.agents[0] if area and area.state == TaskState.WORKING else project.planner_id:
        crew.tell(planner, briefs.of_failure(task))


def settle(crew: Crew, areas: Sequence[ProjectTask]) -> list[str]:
    """`areas`: those that are working. Returns the planners that have news and no run."""
    session, project = crew.session, crew.project
    planners = [*filter(None, [project.planner_id]), *(area.agents[0] for area in areas)]
    idle = projects.latest_runs(session, [id for id in planners if id not in crew.busy])
    idle = {id: ended for id, ended in idle.items() if not crew.retry_outage(*ended)}
    for id, (agent, run) in idle.items():
        if (run.stopped_early or run.status == Status.CANCELLED) and not agent.unread:
            crew.tell(id, Brief(briefs.CUT_SHORT))
            if run.status == Status.CANCELLED:
                crew.pause("planner_cancelled", "A planner was cancelled. Resume to call it again.")
    due = [id for id, (agent, _) in idle.items() if agent.unread]
    drafts = update(ProjectTask).filter_by(project_id=project.id, state=TaskState.DRAFT)
    session.exec(drafts.where(col(ProjectTask.author).not_in([*crew.busy, *due])).values(state=TaskState.WAITING))
    if areas:
        unfinished = select(ProjectTask.parent).filter_by(project_id=project.id).distinct()
        parents = set(session.exec(unfinished.where(col(ProjectTask.state).in_(projects.OPEN))))
        for area in areas:
            if area.key not in parents and (ended := idle.get(area.agents[0])) and not ended[0].unread:
                _close(crew, area, ended[1].result)
    return due


def _close(crew: Crew, area: ProjectTask, note: str | None) -> None:
    # The area around it may have waited only for this, and its planner may now have news.
    area.note, crew.has_more = note, True
    if crew.session.exec(select(ProjectTask.key).filter_by(project_id=area.project_id, parent=area.key)).first():
        area.state, area.landed_at = TaskState.LANDED, now()
    else:
        fail(crew, area, "Its planner planned no task.")


def call_again(crew: Crew, planner: str) -> None:
    tx = crew.again(planner, "Plan again.")
    tx.tell_model(f"The project's tasks: {outline.tally(projects.counts(crew.session, crew.project.id))}.")
    crew.project.fruitless += 1
