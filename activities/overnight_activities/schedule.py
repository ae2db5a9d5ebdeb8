"""The schedule workflow's activity."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from temporalio import activity

from overnight.contracts import FIRE, Firing
from overnight.runs.learning import cycle
from overnight.runs.platform import Platform
from overnight.runs.sweeping import schedules
from overnight.store import learning
from overnight_activities.guarding import guarded


def schedule_activity(platform: Platform, *, sweeps: bool) -> Callable[[Firing], Awaitable[None]]:
    """`sweeps` is False on a stack that a command started, which takes up no work that nobody there asked for."""

    @activity.defn(name=FIRE)
    async def fire(firing: Firing) -> None:
        if sweeps:
            id, due = firing.schedule_id, datetime.fromtimestamp(firing.due, UTC)
            change = cycle.fire if id == learning.SCHEDULE else lambda session: schedules.fire(session, id, due)
            await guarded(platform.database.write(change), schedule=id)

    return fire
