"""A run's events, as server-sent events."""

import json
import re
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query
from fastapi.sse import EventSourceResponse, format_sse_event
from starlette.responses import StreamingResponse

from overnight.errors import GoneError, InputError
from overnight.runs import feed
from overnight_api.auth import ThePlatform
from overnight_api.routing import RUN, TheRun, new_router

router = new_router("runs")


@router.get(f"{RUN}/stream", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}})
async def stream_run(
    found: TheRun,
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
        async for news in feed.follow(platform.database, run.id, int(after), live=follow):
            number = None if news.number is None else str(news.number)
            yield format_sse_event(data_str=json.dumps(news.data), event=news.type, id=number)

    return EventSourceResponse(events(), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})
