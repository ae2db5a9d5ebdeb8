"""When a round ends, and what follows from its judge's decision."""

from overnight.projects import judging
from overnight.runs.projects import briefs
from overnight.runs.projects.crew import Crew
from overnight.states import ProjectState, TaskState, Trade
from overnight.store import projects
from overnight.store.tables import Project

MOST_FRUITLESS = 8
_SHORTEST_ROUND, _TASKS_FOR_EACH_WORKER = 25, 10
_NO_DECISION = "The judge came to no decision. Look at the branch, and say how to go on, or cancel the project."
GOING_NOWHERE = (
    f"After {MOST_FRUITLESS} plans and judgements in a row, nothing more has landed. Look at the failed tasks, and say "
    "how to go on, or cancel the project."
)


def is_long(project: Project) -> bool:
    """A judge also looks in while the work goes on."""
    return project.landed - project.landed_at_round >= max(_SHORTEST_ROUND, _TASKS_FOR_EACH_WORKER * project.width)


def after_proof(crew: Crew) -> None:
    project = crew.project
    project.landed_at_round = project.landed
    if project.planned:
        name = f"Judge of round {len(project.rounds) + 1}: {project.name}"
        project.judge_id = crew.hire(Trade.JUDGE, name, briefs.for_judge(crew.session, project)).agent.id
    else:
        is_met = judging.goal_is_met(project)
        said = projects.tasks(crew.session, project.id)[0].note or ""
        crew.conclude(ProjectState.DONE if is_met else ProjectState.FAILED, said)


def end_without_work(crew: Crew) -> bool:
    """A goal that is its own task has no planner to go back to."""
    failed = [] if crew.project.planned else projects.tasks(crew.session, crew.project.id, TaskState.FAILED)
    for task in failed:
        crew.conclude(ProjectState.FAILED, f"No attempt could land. {task.problem}")
    return bool(failed)


def settle(crew: Crew) -> None:
    project = crew.project
    if not project.judge_id or project.judge_id in crew.busy:
        return
    agent, run = projects.latest_runs(crew.session, [project.judge_id])[project.judge_id]
    if crew.retry_outage(agent, run):
        return
    decision, summary = (run.conclusion or {}).get("decision"), run.result or ""
    if decision == "done" and _is_outdated(crew):
        decision = "go_on"
    project.judge_id, project.fruitless = None, project.fruitless + 1
    project.rounds = [*project.rounds, {"agent_id": agent.id, "decision": decision or "ask", "summary": summary[:2000]}]
    if decision == "done":
        crew.conclude(ProjectState.DONE, summary)
    elif decision == "replan":
        crew.tell(project.planner_id or "", briefs.of_judgement(summary))
    elif decision != "go_on":
        crew.ask(summary if decision else _NO_DECISION)


def _is_outdated(crew: Crew) -> bool:
    """A person may have spoken, and a planner planned, since the judge decided."""
    planner = crew.project.planner_id or ""
    has_news = planner in crew.busy or crew.take(planner).agent.unread > 0
    return has_news or judging.objection("done", judging.standing(crew.session, crew.project)) is not None
