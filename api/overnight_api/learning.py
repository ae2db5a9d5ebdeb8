"""Routes for what is learned from use: consent, cycles, versions, rewards, rules and exports."""

from collections.abc import Callable
from typing import Annotated, Literal, TypeVar

from fastapi import Depends, Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, Field, StrictBool
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from overnight.errors import ConflictError, ForbiddenError, NotFoundError
from overnight.learning.rules import MAX_CHARACTERS
from overnight.runs.learning import consent, cycle, exporting, rulebook, showing, versions, views
from overnight.runs.platform import Platform
from overnight.runs.submission import local_repository
from overnight.states import Skill
from overnight.store import learning, paging, tables
from overnight.store.learning import Row
from overnight.team import reach
from overnight.team.callers import Principal
from overnight.text import headline, printable, storable
from overnight.workspace.location import locate
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import admin_router, new_router
from overnight_api.schemas import Address, Body, InRepository, Items, PageLimit, items_of

View = TypeVar("View")

router = new_router("learning")
for_admins = admin_router("learning")

Named = Annotated[str, Query(max_length=4096)]
VersionId = Annotated[str, Path(alias="versionId")]
_JSONL = "application/jsonl"


def _one_line(text: str) -> str:
    if not (line := " ".join(printable(text).split())):
        raise ValueError("it is empty. To stop using the rule, retire it")
    return line


class PutLearning(Body):
    repository: Address
    enabled: StrictBool


class RunCycles(Body):
    repository: Address | None = Field(default=None, description="Default: all that have opted in.")


class ChangeRule(Body):
    """What is left out stays as it is."""

    text: Annotated[str, Field(max_length=MAX_CHARACTERS), AfterValidator(_one_line)] | None = None
    folder: str | None = Field(default=None, pattern=r"^[\w. /-]{0,200}$", description="Empty: the whole repository.")
    retired: StrictBool | None = None


async def _identity(platform: Platform, address: str) -> str:
    """A folder stands for the repository that it is in. One that is gone can still be forgotten."""
    name = reach.identity(address)
    if not name.startswith("/") or name in await platform.database.read(learning.repositories):
        return name
    return (await local_repository(platform, locate(name))).identity


async def _seen(principal: ThePrincipal, platform: ThePlatform, repository: InRepository = None) -> set[str]:
    known = set(await platform.database.read(learning.repositories))
    if repository:
        name = reach.identity(repository)
        known = {each for each in known if name == each or (each.startswith("/") and name.startswith(f"{each}/"))}
    return await principal.reach.among(known)


Seen = Annotated[set[str], Depends(_seen)]


async def _within_reach(principal: Principal, platform: Platform, address: str) -> str:
    """An admin's key may be narrowed."""
    if not await principal.reach.has(repository := await _identity(platform, address)):
        raise ForbiddenError("repository_access", f"Your key does not reach {repository}. Use one that does.")
    return repository


async def _change(
    principal: Principal, platform: Platform, table: type[Row], id: str, change: Callable[[Session, Row], View]
) -> View:
    """One that is out of reach looks like none."""
    noun = table.__name__.lower()
    missing = NotFoundError(f"{noun}_not_found", f"There is no {noun} {headline(id, 100)!r}. See `overnight learn`.")
    found = await platform.database.read(lambda session: session.get(table, storable(id)))
    if not (found and await principal.reach.has(found.repository)):
        raise missing

    def write(session: Session) -> View:
        # Showing takes the lock of what it shows first.
        if not isinstance(found, tables.Decision):
            learning.lock(session, found.repository)
        if not (row := session.get(table, id)):
            raise missing
        return change(session, row)

    return await platform.database.write(write)


async def _page(
    platform: Platform,
    table: type[Row],
    view: Callable[[Session, Row], View],
    seen: set[str],
    limit: int,
    cursor: str | None,
    *wanted: ColumnElement[bool],
) -> Items[View]:
    def read(session: Session) -> Items[View]:
        query = select(table).where(col(table.repository).in_(seen), *wanted)
        page = paging.newest(session, query, table.created_at, limit, cursor)
        return items_of(page, lambda row: view(session, row))

    return await platform.database.read(read)


@router.get("/learning")
async def list_learners(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Learner]:
    """The repositories that have opted in, or once had, by name."""
    page = paging.by_name(seen, limit, cursor)
    items = await platform.database.read(lambda session: views.Learner.each(session, page.items))
    return Items(items=items, next_cursor=page.next_cursor)


@for_admins.put("/learning")
async def put_learning(
    body: PutLearning, request: Request, platform: ThePlatform, principal: ThePrincipal
) -> views.Learner:
    """Opt in or out. Opting out keeps what was learned, uses none of it, and lets out what was held back."""
    repository = await _within_reach(principal, platform, body.repository)
    auditing.note(request, repository, enabled=body.enabled)
    await platform.database.write(lambda session: consent.set_enabled(session, repository, body.enabled))
    return await platform.database.read(lambda session: views.Learner.of(session, repository))


@for_admins.delete("/learning")
async def forget_learning(
    repository: Named, request: Request, platform: ThePlatform, principal: ThePrincipal
) -> views.Learner:
    """Opt out, and delete all that was learned. Nothing from before is ever collected again."""
    name = await _within_reach(principal, platform, repository)
    auditing.note(request, name)
    await platform.database.write(lambda session: consent.forget(session, name))
    return await platform.database.read(lambda session: views.Learner.of(session, name))


@router.post("/learning/cycles")
async def run_cycles(
    platform: ThePlatform, principal: ThePrincipal, body: RunCycles | None = None
) -> Items[views.Cycle]:
    """Begin a cycle in each repository that has opted in. Where one is under way, that one is returned."""
    wanted = sorted(await _seen(principal, platform, body.repository if body else None))
    begun = await platform.database.write(lambda session: [cycle.begin(session, each, "request") for each in wanted])
    return Items(items=[views.Cycle.of(each) for each in begun if each])


@router.get("/learning/cycles")
async def list_cycles(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Cycle]:
    """Newest first, as are versions, decisions, episodes, rollouts and rules."""
    return await _page(platform, tables.Cycle, lambda _, row: views.Cycle.of(row), seen, limit, cursor)


@router.get("/learning/versions")
async def list_versions(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Version]:
    return await _page(platform, tables.Version, lambda _, row: views.Version.of(row), seen, limit, cursor)


@for_admins.post("/learning/versions/{versionId}/promote")
async def promote_version(id: VersionId, platform: ThePlatform, principal: ThePrincipal) -> views.Version:
    """Make it live, whatever its gates say."""

    def change(session: Session, row: tables.Version) -> views.Version:
        versions.promote(session, row, "A person promoted it.")
        return views.Version.of(row)

    return await _change(principal, platform, tables.Version, id, change)


@for_admins.post("/learning/versions/{versionId}/roll-back")
async def roll_back_version(id: VersionId, platform: ThePlatform, principal: ThePrincipal) -> views.Version:
    def change(session: Session, row: tables.Version) -> views.Version:
        versions.roll_back(session, row, "A person rolled it back.")
        return views.Version.of(row)

    return await _change(principal, platform, tables.Version, id, change)


@router.get("/learning/decisions")
async def list_decisions(
    platform: ThePlatform,
    seen: Seen,
    skill: Skill | None = None,
    held: Annotated[bool, Query(description="Only what is held back.")] = False,
    limit: PageLimit = 20,
    cursor: str | None = None,
) -> Items[views.Decision]:
    table = tables.Decision
    wanted = [col(table.skill) == skill] * bool(skill) + [col(table.held).is_(True)] * held
    return await _page(platform, table, views.Decision.of, seen, limit, cursor, *wanted)


@router.post("/learning/decisions/{decisionId}/show")
async def show_decision(
    id: Annotated[str, Path(alias="decisionId")], platform: ThePlatform, principal: ThePrincipal, caller: TheCaller
) -> views.Decision:
    """Post the finding, queue the proposal, or do what triage would have done."""

    def change(session: Session, row: tables.Decision) -> views.Decision:
        showing.show(session, platform.settings, row, caller.name)
        return views.Decision.of(session, row)

    return await _change(principal, platform, tables.Decision, id, change)


@router.get("/learning/episodes")
async def list_episodes(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Episode]:
    """Agents with their rewards."""
    return await _page(platform, tables.Episode, views.Episode.of, seen, limit, cursor)


@router.get("/learning/rollouts")
async def list_rollouts(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Rollout]:
    """The tries at earlier tasks on which weights are trained and evaluated."""
    return await _page(platform, tables.Rollout, views.Rollout.of, seen, limit, cursor)


@router.get("/learning/rules")
async def list_rules(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Rule]:
    return await _page(platform, tables.Rule, views.Rule.of, seen, limit, cursor)


@router.patch("/learning/rules/{ruleId}")
async def change_rule(
    id: Annotated[str, Path(alias="ruleId")],
    body: ChangeRule,
    request: Request,
    platform: ThePlatform,
    principal: ThePrincipal,
) -> views.Rule:
    """It holds from each agent's next conversation on."""
    auditing.note(request, id, retired=body.retired)

    def change(session: Session, row: tables.Rule) -> views.Rule:
        rulebook.change(row, body.text, body.folder and body.folder.strip("/ "), body.retired)
        return views.Rule.of(session, row)

    return await _change(principal, platform, tables.Rule, id, change)


@for_admins.get("/learning/export", response_class=StreamingResponse, responses={200: {"content": {_JSONL: {}}}})
async def export_learning(
    repository: Named,
    request: Request,
    platform: ThePlatform,
    principal: ThePrincipal,
    what: Literal["trajectories", "preferences"] = "trajectories",
) -> StreamingResponse:
    """Scrubbed, with the rewards that the latest cycle found."""
    name = await _within_reach(principal, platform, repository)
    if not await platform.database.read(lambda session: learning.learner(session, name)):
        raise ConflictError("not_learning", f"{name} has not opted in. `overnight learn on` does that.")
    auditing.note(request, name, what=what)
    lines = (exporting.trajectories if what == "trajectories" else exporting.preferences)(platform, name)
    headers = {"Content-Disposition": f'attachment; filename="{what}.jsonl"'}
    return StreamingResponse(lines, headers=headers, media_type=_JSONL)
