"""Routes for the triage inbox."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import Field, StrictBool
from sqlmodel import Session

from overnight.errors import InputError
from overnight.runs.platform import Platform
from overnight.runs.triaging import deciding, submission, views
from overnight.states import Deed, IssueKind, Priority, Size, TriageState
from overnight.store import paging, triage
from overnight.store.tables import Triage
from overnight.team import reach
from overnight.threads.triage import asking, handover
from overnight.workspace.location import locate
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import new_router
from overnight_api.schemas import Address, Body, InRepository, Items, PageLimit, Word, items_of

router = new_router("triage")

Number = Annotated[int, Field(ge=1, lt=2**53, strict=True)]
_MAY_BE_NULL = ("duplicate_of", "owner")


class TriageIssue(Body):
    repo: Address
    number: Number


class TriageBacklog(Body):
    repo: Address
    limit: int = Field(default=100, ge=1, le=asking.MAX_BACKLOG, description="Of the latest open, untriaged issues.")


class AcceptTriage(Body):
    apply: list[Deed] | None = Field(default=None, max_length=10, description="Default: `label`, if that is allowed.")


class CorrectTriage(Body):
    """Fields that are left out stay. `null` says that there is no duplicate, or no owner."""

    kind: IssueKind | None = None
    priority: Priority | None = None
    size: Size | None = None
    labels: list[Word] | None = Field(default=None, max_length=50)
    duplicate_of: Number | None = None
    owner: str | None = Field(default=None, pattern=r"^@?[\w.-]{1,100}(/[\w.-]{1,100})?$")
    ready: StrictBool | None = None


class ReproduceIssue(Body):
    fix: StrictBool = Field(default=True, description="Hand the failing test to a coding agent.")


async def _reached(
    triage_id: Annotated[str, Path(alias="triageId")], platform: ThePlatform, principal: ThePrincipal
) -> str:
    """One that is out of reach looks like none."""
    row = await platform.database.read(lambda session: triage.get(session, triage_id))
    if not await principal.reach.has(row.repository):
        raise triage.missing(triage_id)
    return triage_id


TriageId = Annotated[str, Depends(_reached)]


@router.post("/triage", status_code=202)
async def triage_issue(body: TriageIssue, request: Request, platform: ThePlatform, caller: TheCaller) -> views.Triage:
    """Queue an issue, again if it has been triaged. Corrections stay."""
    row = await asking.for_issue(platform, caller, body.repo, body.number)
    auditing.note(request, row.id, repository=row.repository, number=row.number)
    return await get_triage(row.id, platform)


@router.get("/triage")
async def list_triage(
    platform: ThePlatform,
    principal: ThePrincipal,
    repository: InRepository = None,
    state: TriageState | None = None,
    closed: Annotated[bool, Query(description="Closed issues too.")] = False,
    number: Annotated[int | None, Query(ge=1, lt=2**53)] = None,
    id_prefix: Annotated[str, Query(alias="idPrefix", max_length=100)] = "",
    limit: PageLimit = 20,
    cursor: str | None = None,
) -> Items[views.Triage]:
    """Newest first."""
    named = [reach.identity(repository)] if repository else await platform.database.read(triage.repositories)
    wanted = triage.Filter(await principal.reach.among(named, sparingly=True), state, closed, number, id_prefix)

    def read(session: Session) -> Items[views.Triage]:
        page = triage.page(session, wanted, limit, cursor)
        return items_of(page, lambda row: views.Triage.of(session, row))

    return await platform.database.read(read)


@router.post("/triage/backlogs", status_code=202)
async def triage_backlog(
    body: TriageBacklog, request: Request, platform: ThePlatform, caller: TheCaller
) -> views.Backlog:
    """Queue a repository's open issues. Asking again takes the next ones, and those that failed."""
    row = await asking.for_backlog(platform, caller, body.repo, body.limit)
    (view,) = await platform.database.read(lambda session: views.Backlog.each(session, [row.repository_key]))
    auditing.note(request, view.repository, limit=body.limit)
    return view


@router.get("/triage/backlogs")
async def list_backlogs(
    platform: ThePlatform,
    principal: ThePrincipal,
    repository: InRepository = None,
    unfinished: Annotated[bool, Query(description="Only those that are being worked on, or have a problem.")] = False,
    limit: PageLimit = 20,
    cursor: str | None = None,
) -> Items[views.Backlog]:
    """By repository."""
    addresses = await platform.database.read(lambda session: triage.backlogs(session, unfinished=unfinished))
    names = {key: locate(address).identity for key, address in addresses.items()}
    seen = await principal.reach.among([reach.identity(repository)] if repository else names.values(), sparingly=True)
    # A repository that was deleted and made again has two keys.
    keys = {f"{name} {key}": key for key, name in names.items() if name in seen}
    page = paging.by_name(keys, limit, cursor)
    items = await platform.database.read(
        lambda session: views.Backlog.each(session, [keys[each] for each in page.items])
    )
    return Items(items=items, next_cursor=page.next_cursor)


@router.get("/triage/{triageId}")
async def get_triage(triage_id: TriageId, platform: ThePlatform) -> views.Triage:
    return await platform.database.read(lambda session: views.Triage.of(session, triage.get(session, triage_id)))


@router.patch("/triage/{triageId}")
async def correct_triage(
    triage_id: TriageId, body: CorrectTriage, request: Request, platform: ThePlatform, caller: TheCaller
) -> views.Triage:
    """No later triage changes these. What triage did because of the old values is undone."""
    values = body.model_dump(mode="json", by_alias=False, exclude_unset=True)
    if empty := next((name for name, value in values.items() if value is None and name not in _MAY_BE_NULL), None):
        raise InputError("validation_error", f"`{empty}` cannot be null. Give a value, or leave it out.")
    values |= {"owner": f"@{body.owner.removeprefix('@')}"} if body.owner else {}
    auditing.note(request, **values)
    return await _change(platform, triage_id, lambda session, row: deciding.correct(session, row, values, caller.name))


@router.post("/triage/{triageId}/accept")
async def accept_triage(
    triage_id: TriageId, request: Request, platform: ThePlatform, caller: TheCaller, body: AcceptTriage | None = None
) -> views.Triage:
    """Agree with it, and have its suggestions applied on the forge."""
    ceiling = platform.settings.triage_may_apply
    deeds = body.apply if body and body.apply is not None else [each for each in ceiling if each == Deed.LABEL]
    auditing.note(request, apply=deeds)
    return await _change(platform, triage_id, lambda s, row: deciding.accept(s, row, deeds, ceiling, caller.name))


@router.post("/triage/{triageId}/undo")
async def undo_triage(triage_id: TriageId, platform: ThePlatform, caller: TheCaller) -> views.Triage:
    """Stop its triage and its reproduction, take back all that triage did to the issue, and dismiss it."""
    await platform.database.write(lambda session: deciding.undo(session, triage_id, caller.name))
    return await get_triage(triage_id, platform)


@router.post("/triage/{triageId}/reproduce", status_code=202)
async def reproduce_issue(
    triage_id: TriageId, platform: ThePlatform, caller: TheCaller, body: ReproduceIssue | None = None
) -> views.Triage:
    """Let an agent with a shell, and no secrets, try to write a test that fails because of the bug."""
    await submission.reproduce(platform, triage_id, caller, fix=body.fix if body else True)
    return await get_triage(triage_id, platform)


@router.post("/triage/{triageId}/fix", status_code=202)
async def fix_issue(triage_id: TriageId, platform: ThePlatform, caller: TheCaller) -> views.Triage:
    """Give a reproduced bug to a coding agent, with the failing test as one of its checks."""
    await handover.fix(platform, triage_id, caller)
    return await get_triage(triage_id, platform)


async def _change(platform: Platform, triage_id: str, change: Callable[[Session, Triage], None]) -> views.Triage:
    await platform.database.write(lambda session: change(session, triage.get(session, triage_id, lock=True)))
    return await get_triage(triage_id, platform)
