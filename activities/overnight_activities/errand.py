"""The errand workflow's activity."""

import asyncio
from collections.abc import Awaitable, Callable

from temporalio import activity

from overnight.contracts import DO_ERRAND, ErrandRef
from overnight.runs.platform import Platform
from overnight_activities.guarding import guarded

AT_ONCE = 16
"""In one worker. GitHub allows a hundred requests at once in all."""


def errand_activity(platform: Platform) -> Callable[[ErrandRef], Awaitable[float | None]]:
    room = asyncio.Semaphore(AT_ONCE)

    async def in_turn(name: str) -> float | None:
        # It brings in every feature, and a stack that is started for one run may need none.
        from overnight import dispatch

        async with room:
            return await dispatch.perform(platform, name)

    @activity.defn(name=DO_ERRAND)
    async def perform(ref: ErrandRef) -> float | None:
        return await guarded(in_turn(ref.name), errand=ref.name)

    return perform
