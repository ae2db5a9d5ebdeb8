"""Making Temporal's schedules match the records, so that one which Temporal has lost is made again."""

from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

import structlog
from sqlmodel import select
from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from overnight import cron
from overnight.contracts import SCHEDULE_WORKFLOW, TASK_QUEUE, ScheduleRef
from overnight.runs.platform import Platform
from overnight.runs.sweeping import files
from overnight.store import learning, sweeps
from overnight.store.tables import Schedule

CATCH_UP = timedelta(hours=12)
"""A time that was missed longer ago than this is let go."""
_RETRY_SECONDS = 2

log = structlog.get_logger(__name__)


async def keep(platform: Platform, client: temporal.Client) -> NoReturn:
    made: set[str] = set()
    with platform.database.bus.listen(sweeps.TOPIC) as listener:
        while True:
            rest = platform.settings.reap_interval
            try:
                await _match(platform, client, made)
                await platform.database.write(files.ask_for_due)
            except Exception as error:
                log.warning("the schedules will be matched again", error=repr(error))
                rest = _RETRY_SECONDS
            await listener.wait(rest)


async def _match(platform: Platform, client: temporal.Client, made: set[str]) -> None:
    # Listed first, so that one which another worker is making is not taken for an orphan. The list lags, too.
    made |= {each.id async for each in await client.list_schedules() if _is_ours(each)}
    rows = await platform.database.read(lambda session: session.exec(select(Schedule)).all())
    wanted = {row.id: _of_sweeps(row) for row in rows}
    if await platform.database.read(lambda session: learning.repositories(session, enabled=True)):
        wanted[learning.SCHEDULE] = _of_learning(platform.settings.learn_hours)
    for id, schedule in wanted.items():
        await _put(client, id, schedule)
        made.add(id)
    for id in made - wanted.keys():
        with suppress(RPCError):  # Another worker has done it, or it is listed again next time.
            await client.get_schedule_handle(id).delete()
        made.remove(id)


def _is_ours(listed: temporal.ScheduleListDescription) -> bool:
    """Other programs may share the namespace."""
    action = listed.schedule.action if listed.schedule else None
    return isinstance(action, temporal.ScheduleListActionStartWorkflow) and action.workflow == SCHEDULE_WORKFLOW


async def _put(client: temporal.Client, id: str, wanted: temporal.Schedule) -> None:
    handle = client.get_schedule_handle(id)
    try:
        state = (await handle.describe()).schedule.state
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
        with suppress(temporal.ScheduleAlreadyRunningError):
            await client.create_schedule(id, wanted)
    else:
        if (state.note, state.paused) != (wanted.state.note, wanted.state.paused):
            await handle.update(lambda _: temporal.ScheduleUpdate(wanted))


def _of_learning(hours: float) -> temporal.Schedule:
    every = temporal.ScheduleIntervalSpec(timedelta(seconds=round(hours * 3600)))
    state = temporal.ScheduleState(note=f"every {hours:g} hours")
    return _schedule(learning.SCHEDULE, temporal.ScheduleSpec(intervals=[every]), state)


def _of_sweeps(row: Schedule) -> temporal.Schedule:
    def ranges(values: list[int]) -> list[temporal.ScheduleRange]:
        return list(map(temporal.ScheduleRange, values))

    calendars = [
        temporal.ScheduleCalendarSpec(
            minute=ranges(each.minutes),
            hour=ranges(each.hours),
            day_of_month=ranges(each.days),
            month=ranges(each.months),
            day_of_week=ranges(each.weekdays),
        )
        for each in cron.calendars(row.cron)
    ]
    spec = temporal.ScheduleSpec(calendars=calendars, time_zone_name=row.timezone)
    return _schedule(row.id, spec, temporal.ScheduleState(note=f"{row.cron} in {row.timezone}", paused=row.paused))


def _schedule(id: str, spec: temporal.ScheduleSpec, state: temporal.ScheduleState) -> temporal.Schedule:
    return temporal.Schedule(
        action=temporal.ScheduleActionStartWorkflow(SCHEDULE_WORKFLOW, ScheduleRef(id), id=id, task_queue=TASK_QUEUE),
        spec=spec,
        policy=temporal.SchedulePolicy(overlap=temporal.ScheduleOverlapPolicy.SKIP, catchup_window=CATCH_UP),
        state=state,
    )
