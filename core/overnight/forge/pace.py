"""Keeping to a forge's rate limits, across all of an installation's processes."""

from asyncio import sleep
from dataclasses import dataclass
from datetime import timedelta

from sqlmodel import Session

from overnight.store import marks
from overnight.store.database import Database, take_turns
from overnight.store.tables import now

CREATIONS_AN_HOUR = 500
"""GitHub's. Half may come at once, and the other half evenly, so that no hour holds more."""
_BURST = timedelta(hours=1)
_EACH_CREATION = _BURST / (CREATIONS_AN_HOUR / 2)
_LONGEST_SLEEP = 30


@dataclass(frozen=True)
class Pace:
    database: Database
    account: str
    write_seconds: float = 0
    """0: writes are not paced."""

    async def admit(self, method: str) -> float:
        """Wait for a turn and return 0, or return the seconds until it is worth asking again."""
        until = await self.database.read(lambda session: marks.get(session, f"refused/{self.account}"))
        if until and until > now():
            return (until - now()).total_seconds()
        if method == "GET" or not self.write_seconds:
            return 0
        wait = await self.database.write(lambda session: self._reserve(session, creates=method == "POST"))
        if wait > _LONGEST_SLEEP:
            return wait
        await sleep(wait)
        return 0

    async def back_off(self, seconds: float) -> None:
        until = now() + timedelta(seconds=seconds)
        await self.database.write(lambda session: marks.put(session, f"refused/{self.account}", until))

    def _reserve(self, session: Session, *, creates: bool) -> float:
        writes, creations, moment = f"write/{self.account}", f"create/{self.account}", now()
        take_turns(session.connection(), writes)
        spent = max(marks.get(session, creations) or moment, moment) + _EACH_CREATION
        turn = max(marks.get(session, writes) or moment, spent - _BURST if creates else moment, moment)
        wait = (turn - moment).total_seconds()
        if wait <= _LONGEST_SLEEP:
            marks.put(session, writes, turn + timedelta(seconds=self.write_seconds))
            if creates:
                marks.put(session, creations, spent)
        return wait
