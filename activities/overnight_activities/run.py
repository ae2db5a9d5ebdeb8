"""The run workflow's activities."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from overnight.contracts import HOLD, READ_ORDERS, Orders, RunRef, Stage
from overnight.errors import OvernightError
from overnight.runs import attempts
from overnight.runs.platform import Platform

HEARTBEAT_SECONDS = 2

Activity = Callable[[RunRef], Awaitable[Orders]]

log = structlog.get_logger(__name__)


def run_activities(platform: Platform) -> list[Activity]:
    stages = [stage for stage in Stage if stage != Stage.DONE]
    return [
        _activity(READ_ORDERS, partial(attempts.read_orders, platform)),
        _activity(HOLD, partial(attempts.hold, platform)),
        *(_activity(stage.value, partial(attempts.perform, platform, stage=stage)) for stage in stages),
    ]


def _activity(name: str, call: Callable[[str], Awaitable[Orders]]) -> Activity:
    @activity.defn(name=name)
    async def perform(ref: RunRef) -> Orders:
        heart = asyncio.create_task(_beat())
        try:
            return await call(ref.run_id)
        except Exception as error:
            known = error.code if isinstance(error, OvernightError) else None
            log.error("activity failed", run=ref.run_id, activity=name, code=known, exc_info=not known)
            # A message may quote a prompt or a key, and Temporal's history is to hold neither.
            raise ApplicationError(known or type(error).__name__) from None
        finally:
            heart.cancel()

    return perform


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
