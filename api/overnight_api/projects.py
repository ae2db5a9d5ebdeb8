"""Routes for projects."""

from collections.abc import Callable
from typing import Annotated, Literal

from fastapi import Depends, Path, Query, Request
from pydantic import Field, StrictBool
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from overnight.agent.planner.tools import MAX_ATTEMPTS
from overnight.runs.projects import steering, submission, views
from overnight.runs.projects.crew import Crew
from overnight.runs.projects.submission import MAX_GOAL_CHARACTERS, MAX_WIDTH
from overnight.runs.starting import Source
from overnight.runs.submission import MAX_NAME_CHARACTERS
from overnight.setting_types import Cost, Tokens
from overnight.states import TaskState
from overnight.store import paging, projects, tables
from overnight_api import auditing, auth
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import IdempotencyKey, Seen, idempotency, new_router
from overnight_api.schemas import MAX_CHECKS, Body, Command, Items, NotBlank, PageLimit, Word, items_of

router = new_router("projects")

PROJECT = "/projects/{projectId}"
Width = Annotated[int, Field(ge=1, le=MAX_WIDTH, description="How many agents work at once.")]


class ProjectTerms(Body):
    max_cost_usd: Cost | None = Field(default=None, description="For the project's whole life.")
    max_tokens: Tokens | None = None
    width: Width | None = None


class CreateProject(ProjectTerms):
    goal: Annotated[str, Field(max_length=MAX_GOAL_CHARACTERS), NotBlank]
    repo: str = Field(max_length=4096, description="A git URL, or an absolute path on the server.")
    starting_ref: Word | None = None
    checks: list[Command] = Field(default=[], max_length=MAX_CHECKS, description="They must pass for `done`.")
    name: str | None = Field(default=None, max_length=MAX_NAME_CHARACTERS)
    planned: StrictBool = Field(default=True, description="False: the goal is one task, for the best of `attempts`.")
    attempts: int | None = Field(default=None, ge=1, le=MAX_ATTEMPTS, description="At each task. Default: one a model.")
    models: list[Word] = Field(default=[], max_length=MAX_ATTEMPTS, description="Attempts take them in turn.")
    auto_create_pr: StrictBool | Literal["auto"] = Field(default="auto", alias="autoCreatePR")

    def wish(self) -> submission.Wish:
        auto = None if self.auto_create_pr == "auto" else self.auto_create_pr
        same = self.model_dump(by_alias=False, exclude={"starting_ref", "auto_create_pr", "checks", "models"})
        source = Source(self.starting_ref or None, auto_create_pr=auto)
        return submission.Wish(**same, source=source, checks=tuple(self.checks), models=tuple(self.models))


class ResumeProject(ProjectTerms):
    checks: list[Command] | None = Field(default=None, max_length=MAX_CHECKS, description="In place of the goal's.")
    accept: StrictBool = Field(
        default=False, description="Trust the branch as the base is trusted: take its set-up, checks and rules."
    )


class DropTask(Body):
    key: Word


class TellProject(Body):
    text: Annotated[str, Field(max_length=steering.MAX_MESSAGES_CHARACTERS), NotBlank]


async def _project(
    request: Request, principal: ThePrincipal, platform: ThePlatform, id: Annotated[str, Path(alias="projectId")]
) -> tables.Project:
    """One that is out of reach looks like none."""
    project = await platform.database.read(lambda session: projects.get(session, id))
    if not await principal.reach.has(project.repository):
        raise projects.missing(id)
    await auth.require_submodules(request, principal, project.borrowed, "project")
    return project


TheProject = Annotated[tables.Project, Depends(_project)]


async def _view(request: Request, platform: ThePlatform, id: str) -> views.Project:
    return await platform.database.read(lambda s: views.Project.of(s, projects.get(s, id), auth.base_url(request)))


async def _change(request: Request, platform: ThePlatform, id: str, change: Callable[[Crew], None]) -> views.Project:
    await steering.apply(platform, id, change)
    return await _view(request, platform, id)


@router.post("/projects", status_code=201)
async def create_project(
    body: CreateProject,
    request: Request,
    platform: ThePlatform,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> views.Project:
    """A repeat with the same `Idempotency-Key` returns the same project."""
    once = idempotency(idempotency_key, ascii(body.model_dump(exclude_defaults=True)))
    project = await submission.submit(platform, body.wish(), caller, once)
    auditing.note(request, project.id, repository=project.repository, max_cost_usd=project.max_cost_usd)
    return await _view(request, platform, project.id)


@router.get("/projects")
async def list_projects(
    request: Request,
    platform: ThePlatform,
    seen: Seen,
    limit: PageLimit = 20,
    cursor: str | None = None,
    needs_you: Annotated[bool, Query(alias="needsYou", description="Only those that wait or are paused.")] = False,
) -> Items[views.Project]:
    """Newest first."""

    def read(session: Session) -> Items[views.Project]:
        table = tables.Project
        wanted: list[ColumnElement[bool]] = [] if seen is None else [col(table.repository).in_(seen)]
        rests = col(table.question).is_not(None) | col(table.pause_code).is_not(None) | col(table.held_up)
        wanted += [rests & col(table.finished_at).is_(None)] if needs_you else []
        page = paging.newest(session, select(table).where(*wanted), table.created_at, limit, cursor)
        return items_of(page, lambda row: views.Project.of(session, row, auth.base_url(request)))

    return await platform.database.read(read)


@router.get(PROJECT)
async def get_project(project: TheProject, request: Request, platform: ThePlatform) -> views.Project:
    return await _view(request, platform, project.id)


@router.get(f"{PROJECT}/tasks")
async def list_project_tasks(
    project: TheProject,
    platform: ThePlatform,
    state: TaskState | None = None,
    key: Annotated[str | None, Query(max_length=400)] = None,
    limit: PageLimit = 20,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{0,9}$")] = "",
) -> Items[views.ProjectTask]:
    """In the plan's order."""
    table, wanted = tables.ProjectTask, {name: value for name, value in {"state": state, "key": key}.items() if value}
    query = select(table).filter_by(project_id=project.id, **wanted).where(table.number > int(cursor or 0))

    def read(session: Session) -> Items[views.ProjectTask]:
        page = paging.first(session, query.order_by(col(table.number)), limit, lambda row: row.number)
        after = projects.dependencies(session, project.id, [row.key for row in page.items])
        return items_of(page, lambda row: views.ProjectTask.of(row, after.get(row.key, [])))

    return await platform.database.read(read)


@router.get(f"{PROJECT}/graph")
async def get_project_graph(project: TheProject, platform: ThePlatform) -> views.ProjectGraph:
    return await platform.database.read(lambda session: views.ProjectGraph.of(session, project.id))


@router.get(f"{PROJECT}/batches")
async def list_project_batches(
    project: TheProject, platform: ThePlatform, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Batch]:
    """What the merge queue has done, newest first."""

    def read(session: Session) -> Items[views.Batch]:
        query = select(tables.Batch).filter_by(project_id=project.id)
        page = paging.newest(session, query, tables.Batch.created_at, limit, cursor)
        return items_of(page, lambda row: views.Batch.of(row, session.get_one(tables.Run, row.id)))

    return await platform.database.read(read)


@router.get(f"{PROJECT}/progress")
async def get_project_progress(project: TheProject, platform: ThePlatform) -> views.ProjectProgress:
    return await platform.database.read(lambda session: views.ProjectProgress.of(session, project))


@router.post(f"{PROJECT}/messages")
async def tell_project(
    project: TheProject,
    body: TellProject,
    request: Request,
    platform: ThePlatform,
    caller: TheCaller,
    idempotency_key: IdempotencyKey = None,
) -> views.Project:
    """Every agent of the project gets it, now or when it starts. It also answers the project's question."""
    key = idempotency_key and f"{caller.name}:{idempotency_key}"
    return await _change(request, platform, project.id, lambda crew: steering.tell(crew, body.text, caller, key))


@router.post(f"{PROJECT}/pause")
async def pause_project(project: TheProject, request: Request, platform: ThePlatform) -> views.Project:
    return await _change(request, platform, project.id, steering.pause)


@router.post(f"{PROJECT}/resume")
async def resume_project(
    project: TheProject, request: Request, platform: ThePlatform, caller: TheCaller, body: ResumeProject | None = None
) -> views.Project:
    """Go on, under new terms if any are given. A project that is not paused just gets the terms."""
    terms = (body or ResumeProject()).model_dump(by_alias=False)
    auditing.note(request, project.id, **{name: value for name, value in terms.items() if value and name != "checks"})
    return await _change(
        request, platform, project.id, lambda crew: steering.resume(crew, caller, steering.Terms(**terms))
    )


@router.post(f"{PROJECT}/cancel")
async def cancel_project(project: TheProject, request: Request, platform: ThePlatform) -> views.Project:
    """What has landed stays on the branch."""
    return await _change(request, platform, project.id, steering.cancel)


@router.post(f"{PROJECT}/drop")
async def drop_project_task(
    project: TheProject, body: DropTask, request: Request, platform: ThePlatform, caller: TheCaller
) -> views.Project:
    """Its workers are stopped, and the planner is told."""
    return await _change(request, platform, project.id, lambda crew: steering.drop(crew, body.key, caller))
