"""Wake-ups for workflows. They commit with the change that calls for them, so neither exists without the other."""

from collections.abc import Awaitable, Callable
from typing import NoReturn

import structlog
from sqlmodel import Session, col, delete, select

from overnight.store.database import Database, notify
from overnight.store.tables import Wakeup

TOPIC = "outbox"
_BATCH = 100
_RETRY_SECONDS = 1

log = structlog.get_logger(__name__)


def add(session: Session, workflow: str) -> None:
    session.add(Wakeup(workflow=workflow))
    notify(session, TOPIC)


async def relay(database: Database, wake: Callable[[str], Awaitable[None]]) -> NoReturn:
    """Deliver each wake-up at least once, for ever."""
    with database.bus.listen(TOPIC) as listener:
        while True:
            try:
                more = await _deliver(database, wake)
            except Exception as error:
                log.warning("wake-up not delivered", error=str(error))
                more = False
            if not more:
                await listener.wait(_RETRY_SECONDS)


async def _deliver(database: Database, wake: Callable[[str], Awaitable[None]]) -> bool:
    batch = await database.read(
        lambda session: session.exec(select(Wakeup).order_by(col(Wakeup.id)).limit(_BATCH)).all()
    )
    if not batch:
        return False
    for workflow in dict.fromkeys(wakeup.workflow for wakeup in batch):
        await wake(workflow)
    sent = [wakeup.id for wakeup in batch]
    await database.write(lambda session: session.exec(delete(Wakeup).where(col(Wakeup.id).in_(sent))))
    return len(batch) == _BATCH
