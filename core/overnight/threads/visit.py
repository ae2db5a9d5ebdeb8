"""One look at a thread: what was read, and what was done about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from sqlmodel import Session

from overnight.forge.base import Forge
from overnight.forge.types import PullState, Remark, Topic
from overnight.runs.platform import Platform
from overnight.store import audit, errands, reviews
from overnight.store.errands import Kind
from overnight.store.reviews import Record
from overnight.store.tables import Agent, Finding, Heard, Repository, Thread
from overnight.text import clip, storable
from overnight.threads import mentions
from overnight.threads.hints import Names
from overnight.workspace.location import locate
from overnight.workspace.origin import Origin

T = TypeVar("T")

_MAX_NOTE_CHARACTERS = 2000
_NOTHING_NEW = "Nothing in the thread is new for Overnight."


@dataclass
class Visit:
    platform: Platform
    forge: Forge
    names: Names
    repository: Repository
    thread: Thread
    topic: Topic
    pull: PullState | None
    agent: Agent | None
    """None unless it can take more work from this thread."""
    heard: set[str]
    effects: list[str] = field(default_factory=list)
    reason: str = _NOTHING_NEW
    """For doing nothing."""
    again_in: float | None = None

    @property
    def is_agents_pull(self) -> bool:
        return self.agent is not None and self.agent.pull == self.thread.id

    @property
    def is_own_pull(self) -> bool:
        """As opposed to a person's, on which the agent was asked to help."""
        return self.is_agents_pull and self.agent is not None and not self.agent.adopted

    @property
    def origin(self) -> Origin:
        location = locate(self.repository.url)
        return Origin(location, self.platform.mirrors.of(location.url), self.forge.git_authorization)

    async def write(self, change: Callable[[Session], T]) -> T:
        return await self.platform.database.write(change)

    def address(self, remark: Remark) -> mentions.Address:
        return mentions.read(remark.text, self.names.handles)

    async def reviews(self) -> list[Record]:
        return await self.platform.database.read(lambda session: reviews.of_series(session, self.thread.id))

    async def findings(self) -> Sequence[Finding]:
        return await self.platform.database.read(lambda session: reviews.findings(session, self.thread.id))

    async def pass_over(self, key: str, reason: str) -> None:
        """Nobody asked, so nothing is said in the thread. The delivery's outcome has the first reason."""
        self.reason = reason if self.reason == _NOTHING_NEW else self.reason
        await self.write(lambda session: self.hear(session, [key], self.reason, refused=True))

    async def refuse(self, asks: Sequence[Remark], reason: str, *, aloud: bool) -> None:
        def record(session: Session) -> None:
            self.hear(session, [each.key for each in asks], reason, refused=True)
            if aloud:
                self.show(session, f"Nothing was started. {reason}")

        self.reason = reason
        await self.write(record)

    def hear(self, session: Session, keys: Iterable[str], effect: str, *, refused: bool = False) -> list[Heard]:
        """An attempt that overlaps this one fails here, and takes back all else that it wrote."""
        rows = [Heard(thread_id=self.thread.id, key=key, effect=storable(effect), refused=refused) for key in keys]
        session.add_all(rows)
        session.flush()
        self.heard.update(row.key for row in rows)
        if not refused:
            self.effects.append(effect)
        return rows

    def show(self, session: Session, note: str | None) -> Thread:
        """Give the thread a status comment, with or without a word on why nothing was started."""
        thread = session.get_one(Thread, self.thread.id)
        thread.has_status, thread.note = True, note and storable(clip(note, _MAX_NOTE_CHARACTERS))
        errands.add(session, Kind.REPORT, thread.id)
        return thread

    def audit(self, session: Session, who: str, action: str, target: str) -> None:
        audit.add(session, who, self.forge.name.lower(), action, target, details={"thread": self.thread.id})

    def come_back(self, seconds: float) -> None:
        self.again_in = min(seconds, self.again_in or seconds)

    async def is_capped(self) -> bool:
        """Says so in the thread."""
        limit = self.platform.settings.max_rounds
        if not self.agent or self.agent.rounds < limit:
            return False
        self.reason = note = f"It has made {limit} rounds unasked, which is the limit. Mention it to go on."
        if self.thread.note != note:
            await self.write(lambda session: self.show(session, note))
        return True
