"""What every activity does around its call."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

import structlog
from temporalio import activity
from temporalio.exceptions import ApplicationError

from overnight.errors import OvernightError

T = TypeVar("T")

HEARTBEAT_SECONDS = 5
"""A third of the workflows' timeout, and no more often, since each is a write for Temporal."""

log = structlog.get_logger(__name__)


async def guarded(call: Awaitable[T], **about: str) -> T:
    heart = asyncio.create_task(_beat())
    try:
        return await call
    except Exception as error:
        known = error.code if isinstance(error, OvernightError) else None
        log.error("activity failed", **about, code=known, exc_info=not known)
        # A message may quote a prompt or a key, and Temporal's history is to hold neither.
        raise ApplicationError(known or type(error).__name__) from None
    finally:
        heart.cancel()


async def _beat() -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        activity.heartbeat()
