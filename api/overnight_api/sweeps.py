"""Routes for schedules, their sweeps, proposals, and the budget that they share."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Self

from fastapi import Depends, Path, Request
from pydantic import Field, StrictBool, model_validator
from sqlmodel import Session, col, select

from overnight.errors import NotFoundError
from overnight.runs.sweeping import proposals, schedules, views
from overnight.schema import Schema
from overnight.setting_types import Cost
from overnight.states import ProposalState, Role, Share
from overnight.store import paging, sweeps, tables
from overnight.team import reach
from overnight.workspace.sweep_config import Cron, Plan, Zone
from overnight_api import auditing
from overnight_api.auth import TheCaller, ThePlatform, ThePrincipal
from overnight_api.routing import new_router
from overnight_api.schemas import Address, Body, InRepository, Items, PageLimit, items_of

router = new_router("sweeps")
for_admins = new_router("sweeps", write=Role.ADMIN)

Percent = Annotated[int, Field(ge=0, le=100)]
SCHEDULE, PROPOSAL = "/schedules/{scheduleId}", "/proposals/{proposalId}"


class PutSchedule(Plan):
    repo: Address


class ReadSchedules(Body):
    repo: Address


class ChangeSchedule(Body):
    paused: StrictBool


class Times(Schema):
    next_times: list[datetime]


class PutSweepBudget(Body):
    """What is left out stays as it is."""

    repository: Address
    monthly_usd: float | None = Field(default=None, ge=0, le=10**9)
    split: dict[Share, Percent] | None = Field(default=None, description="A share that is left out gets 0.")
    max_cost_usd: Cost | None = Field(default=None, description="For one proposal.")
    max_open: int | None = Field(default=None, ge=0, le=100)
    max_per_day: int | None = Field(default=None, ge=1, le=100)
    approval: StrictBool | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.split is not None and (total := sum(self.split.values())) != 100:
            raise ValueError(f"the split adds up to {total}. Make it 100")
        return self

    def changes(self) -> dict[str, Any]:
        given = self.model_dump(by_alias=False, exclude_none=True, exclude={"repository", "split"})
        if self.split is not None:
            given["split"] = {share.value: self.split.get(share, 0) for share in Share}
        return given


async def _seen(principal: ThePrincipal, platform: ThePlatform, repository: InRepository = None) -> set[str]:
    known = await platform.database.read(sweeps.repositories)
    return await principal.reach.among(known & {reach.identity(repository)} if repository else known)


async def _schedule(
    principal: ThePrincipal, platform: ThePlatform, id: Annotated[str, Path(alias="scheduleId")]
) -> str:
    """One that is out of reach looks like none."""
    return await _reached(principal, platform, lambda session: schedules.get(session, id), schedules.missing(id))


async def _proposal(
    principal: ThePrincipal, platform: ThePlatform, id: Annotated[str, Path(alias="proposalId")]
) -> str:
    return await _reached(principal, platform, lambda session: proposals.get(session, id), proposals.missing(id))


async def _reached(
    principal: ThePrincipal,
    platform: ThePlatform,
    get: Callable[[Session], tables.Schedule | tables.Proposal],
    missing: NotFoundError,
) -> str:
    row = await platform.database.read(get)
    if not await principal.reach.has(row.repository):
        raise missing
    return row.id


Seen = Annotated[set[str], Depends(_seen)]
ScheduleId = Annotated[str, Depends(_schedule)]
ProposalId = Annotated[str, Depends(_proposal)]


@router.put("/schedules")
async def put_schedule(body: PutSchedule, request: Request, platform: ThePlatform, caller: TheCaller) -> views.Schedule:
    """Make a schedule, or replace the repository's one of that name."""
    plan = Plan.model_validate(body.model_dump(exclude={"repo"}))
    schedule = await schedules.create(platform, body.repo, plan, caller)
    auditing.note(request, schedule.id, repository=schedule.repository, cron=schedule.cron)
    return await platform.database.read(lambda session: views.Schedule.of(session, schedule))


@router.post("/schedules/read")
async def read_schedules(body: ReadSchedules, platform: ThePlatform, caller: TheCaller) -> Items[views.Schedule]:
    """Read a repository's `.overnight.toml` now."""
    found = await schedules.read_file(platform, body.repo, caller)
    return Items(items=await platform.database.read(lambda session: views.Schedule.each(session, found)))


@router.get("/schedules")
async def list_schedules(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Schedule]:
    """By repository, and then by name."""
    table = tables.Schedule
    query = select(table).where(col(table.repository).in_(seen))

    def read(session: Session) -> Items[views.Schedule]:
        page = paging.ordered(session, query, [table.repository, table.name], limit, cursor)
        return Items(items=views.Schedule.each(session, page.items), next_cursor=page.next_cursor)

    return await platform.database.read(read)


@router.get("/schedules/preview")
async def preview_schedule(cron: Cron, timezone: Zone = "UTC") -> Times:
    return Times(next_times=views.next_times(cron, timezone))


@router.patch(SCHEDULE)
async def change_schedule(
    id: ScheduleId, body: ChangeSchedule, request: Request, platform: ThePlatform
) -> views.Schedule:
    """Pause or resume it. A sweep that is under way goes on."""
    auditing.note(request, id, paused=body.paused)
    return await platform.database.write(
        lambda session: views.Schedule.of(
            session, schedules.set_paused(session, schedules.take(session, id), body.paused)
        )
    )


@router.delete(SCHEDULE)
async def delete_schedule(id: ScheduleId, platform: ThePlatform) -> views.Schedule:
    """A sweep that is under way is stopped. The ledger stays."""

    def change(session: Session) -> views.Schedule:
        view = views.Schedule.of(session, schedule := schedules.take(session, id))
        schedules.remove(session, schedule)
        return view

    return await platform.database.write(change)


@router.post(f"{SCHEDULE}/run")
async def run_schedule(id: ScheduleId, platform: ThePlatform) -> views.Sweep:
    """Begin a sweep now, even if the schedule is paused. If one is under way, that one is returned."""

    def begin(session: Session) -> views.Sweep:
        schedule = schedules.take(session, id)
        return views.Sweep.of(schedules.begin(session, schedule, "request"), schedule.name)

    return await platform.database.write(begin)


@router.get("/sweeps")
async def list_sweeps(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.Sweep]:
    """Newest first."""
    table = tables.Sweep
    query = select(table).where(col(table.repository).in_(seen))

    def read(session: Session) -> Items[views.Sweep]:
        page = paging.newest(session, query, table.created_at, limit, cursor)
        names = sweeps.schedule_names(session, {row.schedule_id for row in page.items})
        return items_of(page, lambda row: views.Sweep.of(row, names.get(row.schedule_id)))

    return await platform.database.read(read)


@router.get("/proposals")
async def list_proposals(
    platform: ThePlatform,
    seen: Seen,
    state: ProposalState | None = None,
    limit: PageLimit = 20,
    cursor: str | None = None,
) -> Items[views.Proposal]:
    """Newest first. Those that are `gone` are listed only if asked for."""
    table = tables.Proposal
    in_state = table.state == state if state else table.state != ProposalState.GONE
    query = select(table).where(col(table.repository).in_(seen), in_state)
    page = await platform.database.read(lambda session: paging.newest(session, query, table.created_at, limit, cursor))
    return items_of(page, views.Proposal.of)


@router.post(f"{PROPOSAL}/approve")
async def approve_proposal(id: ProposalId, platform: ThePlatform, caller: TheCaller) -> views.Proposal:
    """Also gives one that has failed another try."""
    return await platform.database.write(lambda session: views.Proposal.of(proposals.approve(session, id, caller.name)))


@router.post(f"{PROPOSAL}/dismiss")
async def dismiss_proposal(id: ProposalId, platform: ThePlatform, caller: TheCaller) -> views.Proposal:
    """It is never proposed again."""
    return await platform.database.write(lambda session: views.Proposal.of(proposals.dismiss(session, id, caller.name)))


@for_admins.get("/sweep-budgets")
async def list_sweep_budgets(
    platform: ThePlatform, seen: Seen, limit: PageLimit = 20, cursor: str | None = None
) -> Items[views.SweepBudget]:
    """By repository."""
    page = paging.by_name(seen, limit, cursor)
    items = await platform.database.read(lambda session: views.SweepBudget.each(session, page.items))
    return Items(items=items, next_cursor=page.next_cursor)


@for_admins.put("/sweep-budgets")
async def put_sweep_budget(body: PutSweepBudget, request: Request, platform: ThePlatform) -> views.SweepBudget:
    repository = reach.identity(body.repository)
    given = body.changes()
    auditing.note(request, repository, **given)

    def change(session: Session) -> views.SweepBudget:
        sweeps.set_terms(session, repository, given)
        return views.SweepBudget.each(session, [repository])[0]

    return await platform.database.write(change)
