"""The merge queue's records: what the next batch is, and what the last one means for its tasks."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

from overnight.contracts import Stage
from overnight.runs.projects import rounds, working
from overnight.runs.projects.briefs import Brief
from overnight.runs.projects.crew import Crew
from overnight.states import BatchKind, ProjectState, Status, TaskState, Trade
from overnight.store import projects
from overnight.store.tables import Batch, Project, ProjectTask, Run, now
from overnight.text import count
from overnight.workspace.recipe import Recipe

MAX_BATCH = 32
REPORT_EVERY = timedelta(minutes=10)
_MOST_REFUSED_PUSHES = 3
"""One is no more than a person's commit that came between the batch's start and its push."""
REPORTING = (BatchKind.PROOF, BatchKind.REPORT)
_TITLES = {
    BatchKind.ACCEPT: "Read set-up and checks from the branch.",
    BatchKind.PROOF: "Check the whole branch.",
    BatchKind.REPORT: "Bring the pull request up to date.",
}


def owes_report(project: Project) -> bool:
    is_due = not project.reported_at or now() - project.reported_at > REPORT_EVERY
    return project.auto_create_pr and is_due and project.head not in (project.base_commit, project.reported_head)


def next_tasks(crew: Crew) -> list[ProjectTask]:
    """One that may change tests goes alone, or its leave would cover the others."""
    waiting = projects.queued(crew.session, crew.project.id, MAX_BATCH)
    return list(takewhile(lambda task: not task.changes_tests, waiting)) or list(waiting[:1])


def begin(crew: Crew, kind: BatchKind, tasks: Sequence[ProjectTask] = ()) -> None:
    project, prompt = crew.project, _TITLES.get(kind) or f"Merge {count(len(tasks), 'task')}."
    if project.queue_id:
        tx = crew.again(project.queue_id, prompt)
    else:
        tx = crew.hire(Trade.QUEUE, f"Merge queue: {project.name}", Brief(prompt))
    tx.run.stage = Stage.PUBLISH if kind == BatchKind.REPORT else Stage.VERIFY
    tx.agent.recipe = project.recipe
    if kind == BatchKind.PROOF:
        recipe = Recipe.model_validate(project.recipe)
        musts = tuple(
            each.model_copy(update={"source": "task"}) if each.source == "goal" else each for each in recipe.checks
        )
        tx.agent.base_commit = project.accepted
        tx.agent.recipe = recipe.model_copy(update={"checks": musts}).model_dump(mode="json")
    if kind in REPORTING:
        project.reported_head, project.reported_at = project.head, now()
    project.must_accept &= kind != BatchKind.ACCEPT
    for task in tasks:
        task.state = TaskState.MERGING
    crew.session.add(Batch(id=tx.run.id, project_id=project.id, kind=kind, tasks=[task.key for task in tasks]))
    project.queue_id, project.batch_id = tx.agent.id, tx.run.id


def settle(crew: Crew) -> None:
    session, project = crew.session, crew.project
    if not project.batch_id or project.queue_id in crew.busy:
        return
    batch, run = session.get_one(Batch, project.batch_id), session.get_one(Run, project.batch_id)
    tasks, project.batch_id = projects.named(session, project.id, batch.tasks), None
    for task in tasks.values():
        task.state = TaskState.QUEUED
    if run.status != Status.FINISHED or run.error_code:
        _void(crew, batch, run)
        return
    project.refused_pushes, project.head = 0, batch.head or project.head
    for key, commit in batch.landed.items():
        task = tasks[key]
        task.state, task.commit, task.landed_at, task.problem = TaskState.LANDED, commit, now(), None
        project.landed, project.fruitless = project.landed + 1, 0
    for key, problem in (batch.conflicts | batch.failures).items():
        working.give_back(crew, tasks[key], problem, conflict=key in batch.conflicts)
    if batch.recipe:
        project.recipe, project.accepted, project.receipt = batch.recipe, project.head, None
    if batch.new_footing or batch.recipe:
        project.footing, project.landed_at_footing = project.head, project.landed
    if batch.pr_url:
        project.pr_url, project.draft = batch.pr_url, batch.draft
    if batch.pr_state not in (None, "open") and not project.outcome:
        project.reported_head = project.reported_at = None
        fix = (
            "Reopen it and resume, or cancel the project"
            if batch.pr_state == "closed"
            else "Cancel the project, and start another"
        )
        crew.pause("pull_request_closed", f"The project's pull request is {batch.pr_state}. {fix}.")
    # A goal that is its own task has been held to the base, and to all its checks, already.
    is_whole = not project.planned and batch.landed and batch.onto == project.accepted
    if (batch.kind == BatchKind.PROOF or is_whole) and not project.outcome:
        project.receipt = run.verification
        rounds.after_proof(crew)


def _void(crew: Crew, batch: Batch, run: Run) -> None:
    """If it did push, the next batch finds that on the branch, and lands nothing twice."""
    project = crew.project
    if batch.kind in REPORTING:
        project.reported_head = project.reported_at = None
    project.must_accept |= batch.kind == BatchKind.ACCEPT
    project.refused_pushes += run.error_code == "push_refused"
    may_pass = run.error_code == "push_refused" and project.refused_pushes < _MOST_REFUSED_PUSHES
    if run.error_code not in (None, "client_cancelled") and not (may_pass or project.outcome == ProjectState.CANCELLED):
        crew.pause(run.error_code or "", run.error_message or "")
