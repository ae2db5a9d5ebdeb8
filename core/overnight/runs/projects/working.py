"""A task's way from its workers to the queue, or back to its planner."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any

from overnight.models.jobs import Purpose, model_for
from overnight.projects import ranking
from overnight.projects.ranking import Attempt
from overnight.runs.projects import briefs, planning
from overnight.runs.projects.crew import OWN_FAULTS, Crew
from overnight.states import Status, TaskState, Trade
from overnight.store import projects
from overnight.store.tables import Agent, ProjectTask, Run, now
from overnight.text import clip
from overnight.verify.receipt import Receipt
from overnight.verify.render import grounds

MOST_FAILURES = 3
MOST_CONFLICTS = 6
"""Other tasks' luck, more than this one's fault."""
NOTE_CHARACTERS = 4000
_LANDING = ("verified", "no_worse", "unchecked")
_WITHIN_WIDTH = (Trade.WORKER, Trade.PLANNER)


def start(crew: Crew) -> None:
    """Fill the project's width: first with tasks that came back, then in the plan's order."""
    session, project = crew.session, crew.project
    taken = sum(agent.trade in _WITHIN_WIDTH and agent.task is not None for agent, _ in crew.busy.values())
    if (room := project.width - taken) <= 0:
        return
    for task in _may_return(crew)[:room]:
        crew.tell(crew.again(task.agents[0], task.title).agent.id, briefs.of_return(task))
        task.state, room = TaskState.WORKING, room - 1
    # While the queue is behind, more work would only go stale in it.
    if not room or len(projects.queued(session, project.id, 2 * project.width)) == 2 * project.width:
        return
    for task in projects.ready(session, project.id, room):
        size = 1 if task.area else task.attempts or project.attempts
        if min(size, project.width) > room:
            return
        task.agents = [planning.hire_for_area(crew, task)] if task.area else _hire(crew, task, size)
        task.state, room = TaskState.WORKING, room - size


def _may_return(crew: Crew) -> list[ProjectTask]:
    """Of those that conflict in the same files only one could land, so the others wait for it."""
    if not (returned := projects.tasks(crew.session, crew.project.id, TaskState.RETURNED)):
        return []
    ahead = projects.tasks(crew.session, crew.project.id, TaskState.WORKING, TaskState.QUEUED, TaskState.MERGING)
    contested, free = {task.problem for task in ahead if task.conflicts}, []
    for task in returned:
        if not (task.conflicts and task.problem in contested):
            free.append(task)
            contested |= {task.problem} if task.conflicts else set()
    return free


def _hire(crew: Crew, task: ProjectTask, size: int) -> list[str]:
    brief = briefs.for_worker(crew.session, crew.project, task)
    facts = {
        "task": task.key,
        "recipe": crew.recipe_with([{"command": task.check, "source": "task"}] if task.check else []),
    }
    models = islice(cycle(crew.project.models), size)
    return [crew.hire(Trade.WORKER, task.title, brief, model=model, **facts).agent.id for model in models]


def settle(crew: Crew, tasks: Sequence[ProjectTask]) -> None:
    """`tasks`: those that are working or comparing, and no area."""
    over = [task for task in tasks if crew.busy.keys().isdisjoint(task.agents)]
    latest = projects.latest_runs(crew.session, [id for task in over for id in task.agents])
    for task in over:
        ended = [latest[id] for id in task.agents]
        if sum(crew.retry_outage(agent, run) for agent, run in ended):
            continue
        if task.state == TaskState.COMPARING:
            _take_review(crew, task, ended[0][1])
        elif len(ended) > 1:
            _compare(crew, task, ended)
        else:
            _hand_in(crew, task, *ended[0])


def _compare(crew: Crew, task: ProjectTask, ended: Sequence[tuple[Agent, Run]]) -> None:
    attempts, runs = [_attempt(task, run) for _, run in ended], {agent.id: (agent, run) for agent, run in ended}
    finalists = ranking.finalists(attempts)
    task.ranking = [
        {"agent_id": each.agent_id, "model": runs[each.agent_id][0].model, "verdict": each.verdict}
        | {"finalist": each in finalists}
        for each in ranking.by_receipt(attempts)
    ]
    if len(finalists) < 2:
        return _hand_in(crew, task, *runs[task.ranking[0]["agent_id"]])
    brief, settings = briefs.for_referee(crew.project, task, len(finalists)), crew.settings
    model = model_for(settings, Purpose.REVIEW) if settings.review_model else crew.project.models[0]
    tx = crew.hire(Trade.REFEREE, f"Referee: {task.title}", brief, task=task.key, model=model)
    tx.agent.base_commit, tx.run.start_commit = ended[0][0].base_commit, ended[0][1].start_commit
    task.state, task.agents = TaskState.COMPARING, [tx.agent.id]
    return None


def _take_review(crew: Crew, task: ProjectTask, run: Run) -> None:
    """Without a ranking, the receipts' order stands."""
    order: list[int] = (run.conclusion or {}).get("ranking", [])
    ranked: list[dict[str, Any]] = [task.ranking[number - 1] for number in order]
    task.ranking = [*ranked, *(each for each in task.ranking if each not in ranked)]
    task.review = clip(run.result or "", NOTE_CHARACTERS) if order else "The review gave no ranking."
    winner = task.ranking[0]["agent_id"]
    _hand_in(crew, task, *projects.latest_runs(crew.session, [winner])[winner])


def _attempt(task: ProjectTask, run: Run) -> Attempt:
    verdict = run.verdict if run.settled else None
    is_whole = run.status == Status.FINISHED and not (run.error_code or run.stopped_early)
    acceptable = is_whole and may_land(verdict, changes_tests=task.changes_tests)
    proven = bool(verdict and Receipt.model_validate(run.verification).fail_to_pass)
    return Attempt(run.agent_id, verdict, acceptable, proven, run.total_tokens)


def may_land(verdict: str | None, *, changes_tests: bool) -> bool:
    return verdict in _LANDING or (verdict == "flagged" and changes_tests)


def _hand_in(crew: Crew, task: ProjectTask, agent: Agent, run: Run) -> None:
    task.agents, task.note = [agent.id], clip(run.result, NOTE_CHARACTERS) if run.result else task.note
    if agent.unread and run.status == Status.FINISHED:
        task.state, task.problem = TaskState.RETURNED, briefs.OVERTAKEN
    elif _attempt(task, run).acceptable:
        task.state, task.work, task.queued_at = TaskState.QUEUED, run.head_commit, now()
    elif run.status == Status.CANCELLED:
        own = run.pause_message if run.pause_code in OWN_FAULTS else None
        planning.fail(crew, task, own or "A person cancelled its worker.")
    elif run.error_code:
        give_back(crew, task, run.error_message or run.error_code)
    elif run.verdict == "flagged" and not run.stopped_early:
        give_back(crew, task, grounds(Receipt.model_validate(run.verification)))
    else:
        # It has had its repair rounds, or has given up.
        planning.fail(crew, task, run.stopped_early or grounds(Receipt.model_validate(run.verification)))


def give_back(crew: Crew, task: ProjectTask, problem: str, *, conflict: bool = False) -> None:
    task.conflicts, task.failures = task.conflicts + conflict, task.failures + (not conflict)
    if task.failures >= MOST_FAILURES or task.conflicts >= MOST_CONFLICTS:
        planning.fail(crew, task, f"It came back {task.failures + task.conflicts} times. The last: {problem}")
    else:
        task.state, task.problem = TaskState.RETURNED, problem
