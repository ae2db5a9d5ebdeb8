"""The schedule workflow's activity."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from temporalio import activity

from overnight.contracts import FIRE, Firing
from overnight.runs.platform import Platform
from overnight.runs.sweeping import schedules
from overnight_activities.guarding import guarded


def schedule_activity(platform: Platform, *, sweeps: bool) -> Callable[[Firing], Awaitable[None]]:
    """`sweeps` is False on a stack that a command started, which takes up no work that nobody there asked for."""

    @activity.defn(name=FIRE)
    async def fire(firing: Firing) -> None:
        if sweeps:
            id, due = firing.schedule_id, datetime.fromtimestamp(firing.due, UTC)
            await guarded(platform.database.write(lambda session: schedules.fire(session, id, due)), schedule=id)

    return fire
