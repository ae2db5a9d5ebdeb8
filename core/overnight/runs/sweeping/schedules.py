"""Making, changing and firing schedules. Temporal's own are copies of these records."""

import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, func, select

from overnight import cron
from overnight.errors import ConflictError, NotFoundError
from overnight.models.catalog import check_model
from overnight.models.jobs import Purpose, model_for
from overnight.runs import starting, submission
from overnight.runs.borrowing import Borrower
from overnight.runs.platform import Platform
from overnight.runs.starting import Source
from overnight.runs.submission import Caller
from overnight.states import Share, SweepState
from overnight.store import errands, spending, sweeps
from overnight.store.database import notify
from overnight.store.errands import Kind
from overnight.store.tables import Proposal, Schedule, Sweep, now
from overnight.text import clip, count, storable
from overnight.workspace.config import FILE_NAME, load_sweep_config
from overnight.workspace.location import Location
from overnight.workspace.sweep_config import MAX_SCHEDULES, Plan

MAX_FAILURES = 3
ID_PREFIX = "schedule-"
APPROVAL = "approval"


@dataclass(frozen=True)
class Maker:
    """Who makes schedules for a repository, and what they could reach then."""

    location: Location
    name: str
    is_operator: bool = False
    borrowed: tuple[str, ...] = ()


async def create(platform: Platform, repo: str, plan: Plan, caller: Caller) -> Schedule:
    """One of that name is replaced."""
    # The server's own model, since no shell is there to lend one when it fires.
    check_model(model_for(platform.settings, Purpose.CODE), platform.settings)
    maker, _ = await _visit(platform, repo, caller)

    def store(session: Session) -> Schedule:
        sweeps.lock(session, maker.location.identity)
        if earlier := _named(session, maker.location.identity, plan.name):
            _require_own(earlier)
        return _put(session, maker, plan, in_file=False)

    return await platform.database.write(store)


async def read_file(platform: Platform, repo: str, caller: Caller) -> list[Schedule]:
    """Make the records match the default branch's file."""
    maker, plans = await _visit(platform, repo, caller)
    return await platform.database.write(lambda session: match_file(session, maker, plans))


def match_file(session: Session, maker: Maker, plans: list[Plan]) -> list[Schedule]:
    sweeps.lock(session, repository := maker.location.identity)
    for schedule in session.exec(select(Schedule).filter_by(repository=repository, in_file=True)).all():
        if schedule.name not in {plan.name for plan in plans}:
            _delete(session, schedule)
    return [_put(session, maker, plan, in_file=True) for plan in plans]


def get(session: Session, schedule_id: str) -> Schedule:
    if schedule := session.get(Schedule, schedule_id):
        return schedule
    raise missing(schedule_id)


def missing(schedule_id: str) -> NotFoundError:
    return NotFoundError(
        "schedule_not_found", f"There is no schedule {schedule_id!r}. `overnight sweep ls` lists them."
    )


def take(session: Session, schedule_id: str) -> Schedule:
    sweeps.lock(session, get(session, schedule_id).repository)
    session.expire_all()
    return get(session, schedule_id)


def set_paused(session: Session, schedule: Schedule, paused: bool) -> Schedule:
    schedule.paused = paused
    if not paused:
        schedule.failures, schedule.problem = 0, None
    notify(session, sweeps.TOPIC)
    return schedule


def remove(session: Session, schedule: Schedule) -> None:
    _require_own(schedule)
    _delete(session, schedule)


def fire(session: Session, schedule_id: str, due: datetime) -> None:
    """Every time that was missed during downtime may arrive at once. One sweep stands for them all."""
    if not session.get(Schedule, schedule_id) or spending.is_paused(session):
        return
    schedule, last = take(session, schedule_id), sweeps.latest(session, schedule_id)
    is_covered = last is not None and _stands_for(last, schedule) and (last.finished_at or last.created_at) >= due
    if not (schedule.paused or is_covered) and cron.is_due(schedule.cron, schedule.timezone, due):
        begin(session, schedule, "schedule")


def begin(session: Session, schedule: Schedule, cause: str, approved: Proposal | None = None) -> Sweep:
    """Returns the one that is under way, if that does what is asked. Otherwise the new one waits for it."""
    errands.add(session, Kind.SWEEP, schedule.repository)
    if (last := sweeps.latest(session, schedule.id)) and not last.finished_at:
        # A sweep starts only what its scout has seen waiting.
        will_do = (not last.agent_id or last.id == approved.sweep_id) if approved else _stands_for(last, schedule)
        if will_do:
            return last
    sweep = Sweep(
        id=f"sweep-{uuid.uuid4()}",
        schedule_id=schedule.id,
        repository=schedule.repository,
        cause=cause,
        scouts=schedule.scouts,
        prompt="" if cause == APPROVAL else schedule.prompt,
        share=schedule.share,
    )
    session.add(sweep)
    return sweep


def end(session: Session, sweep: Sweep, ending: str, *, failed: bool) -> None:
    sweep.state, sweep.finished_at = SweepState.FAILED if failed else SweepState.DONE, now()
    sweep.ending = storable(clip(ending, 2000))
    # Another schedule's sweep may be waiting its turn.
    errands.add(session, Kind.SWEEP, sweep.repository)
    if schedule := session.get(Schedule, sweep.schedule_id):
        schedule.failures = schedule.failures + 1 if failed else 0
        if schedule.failures >= MAX_FAILURES:
            schedule.problem = f"Paused after {count(schedule.failures, 'failed sweep')} in a row. {sweep.ending}"
            set_paused(session, schedule, True)


def caller_of(schedule: Schedule, share: Share) -> Caller:
    async def may_use(repository: str) -> bool:
        return repository in (schedule.repository, *schedule.borrowed)

    return Caller(share.spender, schedule.by_operator, may_use=may_use)


def _stands_for(sweep: Sweep, schedule: Schedule) -> bool:
    """One that an approval began leaves the prompt out."""
    return sweep.cause != APPROVAL or not schedule.prompt


async def _visit(platform: Platform, repo: str, caller: Caller) -> tuple[Maker, list[Plan]]:
    settings = platform.settings
    location = await submission.permitted(platform, settings, repo, caller)
    footing = await starting.find(platform, settings, location, Source(auto_create_pr=None))
    config = await platform.mirrors.of(location.url).examine(footing.base, load_sweep_config)
    borrower = Borrower(platform, settings, location, None, caller.may_use)
    await submission.fetch_submodules(borrower, footing)
    return Maker(location, caller.name, caller.is_operator, tuple(sorted(borrower.private))), config.schedules


def _named(session: Session, repository: str, name: str) -> Schedule | None:
    return session.exec(select(Schedule).filter_by(repository=repository, name=name)).first()


def _put(session: Session, maker: Maker, plan: Plan, *, in_file: bool) -> Schedule:
    repository = maker.location.identity
    values: dict[str, Any] = plan.model_dump(by_alias=False) | {"share": Share(plan.share), "in_file": in_file}
    rights: dict[str, Any] = {
        "repo_url": maker.location.url,
        "by_operator": maker.is_operator,
        "borrowed": list(maker.borrowed),
    }
    notify(session, sweeps.TOPIC)
    if schedule := _named(session, repository, plan.name):
        # Reading the file again is nobody's decision, and changes no rights.
        return schedule.sqlmodel_update(
            values if maker.name == FILE_NAME else values | rights | {"created_by": maker.name}
        )
    if session.exec(select(func.count()).where(Schedule.repository == repository)).one() >= MAX_SCHEDULES:
        raise ConflictError("too_many_schedules", f"A repository may have {MAX_SCHEDULES} schedules. Remove one.")
    schedule = Schedule(
        id=f"{ID_PREFIX}{uuid.uuid4()}", repository=repository, created_by=maker.name, **values, **rights
    )
    session.add(schedule)
    return schedule


def _delete(session: Session, schedule: Schedule) -> None:
    session.delete(schedule)
    errands.add(session, Kind.SWEEP, schedule.repository)
    notify(session, sweeps.TOPIC)


def _require_own(schedule: Schedule) -> None:
    if schedule.in_file:
        raise ConflictError("schedule_in_file", f"`{schedule.name}` is in {FILE_NAME}. Change it there, or pause it.")
