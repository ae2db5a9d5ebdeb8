"""Accepting a project. As with a task, what can be known to be wrong is refused before a model is called."""

import uuid
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlmodel import Session, select

from overnight.errors import ConflictError
from overnight.models.catalog import check_jobs, check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import branch, starting, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.platform import Platform
from overnight.runs.projects import briefs
from overnight.runs.projects.crew import Crew
from overnight.runs.starting import Source
from overnight.runs.submission import MAX_NAME_CHARACTERS, Caller, Idempotency
from overnight.states import TaskState, Trade
from overnight.store import errands
from overnight.store.database import take_turns
from overnight.store.errands import Kind
from overnight.store.tables import Project, ProjectTask
from overnight.text import headline, storable
from overnight.verify.verifier import checks_for
from overnight.workspace.config import load_recipe
from overnight.workspace.mirror import Mirror
from overnight.workspace.recipe import Check

MAX_GOAL_CHARACTERS = 100_000
MAX_WIDTH = 200
WIDTH, BUDGET_USD, BUDGET_TOKENS = 4, 100.0, 1_000_000_000
"""Unless others are given."""
_NO_CHECKS = (
    "The repository has no check that Overnight knows of, so nothing guards the branch. Add one with "
    "`overnight project resume --check CMD`."
)


@dataclass(frozen=True)
class Wish:
    goal: str
    repo: str
    source: Source = Source()
    checks: tuple[str, ...] = ()
    name: str | None = None
    planned: bool = True
    width: int | None = None
    attempts: int | None = None
    """None: one for each model."""
    models: tuple[str, ...] = ()
    max_cost_usd: float | None = None
    max_tokens: int | None = None


async def submit(platform: Platform, wish: Wish, caller: Caller, once: Idempotency | None = None) -> Project:
    made = submission.provenance(caller, once)
    if earlier := await platform.database.read(partial(_earlier, made=made)):
        return earlier
    settings = platform.settings.overridden(caller.overrides)
    location = await submission.permitted(platform, settings, wish.repo, caller)
    footing = await starting.find(platform, settings, location, wish.source)
    checks = list(dict.fromkeys(map(storable, wish.checks)))
    recipe = await recipe_of(platform.mirrors.of(location.url), footing.base, checks, planned=wish.planned)
    check_jobs(settings)
    models = [check_model(name, settings) for name in wish.models or [model_for(settings, Purpose.CODE)]]
    await platform.check_sandbox()
    borrower = Borrower(platform, settings, location, None, caller.may_use)
    notices = await submission.checkout_notice(location) | await submission.fetch_submodules(borrower, footing)
    notices |= {} if recipe["checks"] else {"no_checks": _NO_CHECKS}
    id, attempts = f"prj-{uuid.uuid4()}", wish.attempts or len(models)
    name = headline(wish.name or "", MAX_NAME_CHARACTERS) or headline(wish.goal, MAX_NAME_CHARACTERS) or "Project"
    project = Project(
        **made,
        id=id,
        name=name,
        goal=storable(wish.goal),
        checks=checks,
        planned=wish.planned,
        width=wish.width or (WIDTH if wish.planned else attempts),
        attempts=attempts,
        models=models,
        max_cost_usd=wish.max_cost_usd or BUDGET_USD,
        max_tokens=wish.max_tokens or BUDGET_TOKENS,
        needs_price=bool(wish.max_cost_usd and not wish.max_tokens),
        notices=list(notices.values()),
        repo_url=location.url,
        repository=location.identity,
        borrowed=sorted(borrower.private),
        recipe=recipe,
        base_commit=footing.commit,
        base_branch=footing.target,
        branch=branch.name_for(name, id.removeprefix("prj-"), footing.branches),
        auto_create_pr=footing.wants_pr,
        accepted=footing.commit,
        payer=caller.name,
        head=footing.commit,
        footing=footing.commit,
    )

    def store(session: Session) -> Project:
        take_turns(session.connection(), "new project")
        if earlier := _earlier(session, made):
            return earlier
        session.add(project)
        platform.lend(id, caller.overrides)
        crew = Crew(platform, session, project)
        if wish.planned:
            project.planner_id = crew.hire(Trade.PLANNER, f"Planner: {name}", briefs.for_planner(project)).agent.id
        else:
            only = ProjectTask(project_id=id, key="task", number=1, title=name, body="", state=TaskState.WAITING)
            # As in any run, a flag is for the reviewer to judge.
            only.changes_tests = True
            session.add(only)
            errands.add(session, Kind.PROJECT, id)
        return project

    return await platform.database.write(store)


async def recipe_of(mirror: Mirror, commit: str, checks: list[str], *, planned: bool) -> dict[str, Any]:
    """Detected checks stay beside a goal's, since no test that passes may be lost on the way."""
    recipe = await mirror.examine(commit, partial(load_recipe, task_checks=checks))
    kept = [check for check in recipe.checks if check.command not in checks]
    goals = [Check(command=command, source="goal") for command in checks]
    return recipe.model_copy(
        update={"checks": tuple([*kept, *goals] if planned else checks_for(recipe, checks))}
    ).model_dump(mode="json")


def _earlier(session: Session, made: dict[str, str]) -> Project | None:
    if not (key := made.get("idempotency_key")):
        return None
    project = session.exec(select(Project).filter_by(idempotency_key=key)).first()
    if project and project.request_hash != made["request_hash"]:
        message = f"This Idempotency-Key already made {project.id}, from another request. Use a new key."
        raise ConflictError("idempotency_key_conflict", message)
    return project
