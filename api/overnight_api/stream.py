"""A run's events, as server-sent events."""

import json
import re
import time
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query, Request
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.responses import StreamingResponse

from overnight.errors import GoneError, InputError, UnavailableError
from overnight.runs import feed
from overnight_api import auth
from overnight_api.auth import ThePlatform
from overnight_api.routing import RUN, TheRun, new_router

_RECHECK_SECONDS = 10

router = new_router("runs")


@router.get(f"{RUN}/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_run(
    found: TheRun,
    request: Request,
    platform: ThePlatform,
    last_event_id: Annotated[str | None, Header(description="Go on after this event.")] = None,
    follow: Annotated[bool, Query(description="False: stop at the last event that is stored.")] = True,
) -> StreamingResponse:
    """Every event of the run from its start, then new ones until `done`."""
    agent, run = found
    if agent.expired_at:
        raise GoneError("stream_expired", "The run's events were removed after OVERNIGHT_RETENTION_DAYS.")
    after = last_event_id or "0"
    if not re.fullmatch(r"[0-9]{1,18}", after) or int(after) > agent.last_event:
        raise InputError("invalid_last_event_id", "`Last-Event-ID` is not the id of an event of this stream.")

    async def events() -> AsyncIterator[bytes]:
        checked = time.monotonic()
        async for news in feed.follow(platform.database, run.id, int(after), live=follow):
            if time.monotonic() - checked > _RECHECK_SECONDS:
                checked = time.monotonic()
                if not await _may_still_see(request, agent.repository):
                    return
            number = None if news.number is None else str(news.number)
            yield format_sse_event(data_str=json.dumps(news.data), event=news.type, id=number)

    return EventSourceResponse(events(), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})


async def _may_still_see(request: Request, repository: str) -> bool:
    """A stream can outlast its session by days."""
    try:
        principal = await auth.identify(request)
        return principal is not None and await principal.reach.has(repository)
    except UnavailableError:
        return True
