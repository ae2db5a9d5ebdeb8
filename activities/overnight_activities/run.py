"""The run workflow's activities."""

from collections.abc import Awaitable, Callable
from functools import partial

from temporalio import activity

from overnight.contracts import HOLD, READ_ORDERS, Orders, RunRef, Stage
from overnight.runs import attempts
from overnight.runs.platform import Platform
from overnight_activities.guarding import guarded

Activity = Callable[[RunRef], Awaitable[Orders]]


def run_activities(platform: Platform) -> list[Activity]:
    stages = [stage for stage in Stage if stage != Stage.DONE]
    return [
        _activity(READ_ORDERS, partial(attempts.read_orders, platform)),
        _activity(HOLD, partial(attempts.hold, platform)),
        *(stage_activity(platform, stage) for stage in stages),
    ]


def stage_activity(platform: Platform, stage: Stage) -> Activity:
    async def perform(run_id: str) -> Orders:
        return await attempts.perform(platform, run_id, stage, is_repeat=activity.info().attempt > 1)

    return _activity(stage.value, perform)


def _activity(name: str, call: Callable[[str], Awaitable[Orders]]) -> Activity:
    @activity.defn(name=name)
    async def perform(ref: RunRef) -> Orders:
        return await guarded(call(ref.run_id), run=ref.run_id, activity=name)

    return perform
