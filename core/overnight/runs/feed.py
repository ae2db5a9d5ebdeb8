"""Following a run: its stored events, then new ones as they commit."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from sqlmodel import Session

from overnight.errors import UnavailableError
from overnight.states import Phase, Status
from overnight.store import queries
from overnight.store.database import Database
from overnight.store.tables import Event, Run

HEARTBEAT_SECONDS = 10
_BATCH = 500
# A fast run commits many times a second; its followers should not slow it down.
_PAUSE_SECONDS = 0.1


@dataclass(frozen=True)
class News:
    type: str
    data: dict[str, Any]
    number: int | None = None
    """Only stored events have one."""


async def follow(database: Database, run_id: str, after: int, *, live: bool = True) -> AsyncIterator[News]:
    """Ends with `done` when the run has; without `live`, also ends, silently, once it has caught up."""
    told: Status | None = None
    with database.bus.listen(run_id) as listener:
        while True:
            try:
                run, events = await database.read(partial(_read, run_id=run_id, after=after))
            except UnavailableError:
                yield News("heartbeat", {})
                await asyncio.sleep(1)
                continue
            caught_up = len(events) < _BATCH
            if run.status != told:
                told = run.status
                yield News("status", {"runId": run_id, "status": told})
            for event in events:
                after = event.number
                yield News(event.type, event.data, event.number)
            if not caught_up:
                continue
            if run.phase == Phase.DONE:
                yield News("done", {})
            if run.phase == Phase.DONE or not live:
                return
            await asyncio.sleep(_PAUSE_SECONDS)
            if not await listener.wait(HEARTBEAT_SECONDS):
                yield News("heartbeat", {})


def _read(session: Session, run_id: str, after: int) -> tuple[Run, Sequence[Event]]:
    # The run first: if it had ended by then, the events read next are all of them.
    return session.get_one(Run, run_id), queries.events(session, run_id, after, _BATCH)
