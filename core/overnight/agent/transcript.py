"""A conversation as it is stored: append-only, so that providers' caches hit and signed reasoning stays valid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter
from sqlmodel import Session, col, select

from overnight.models.types import Message, Request, ToolSpec
from overnight.store import tables
from overnight.store.ledger import Ledger, Transaction


@dataclass(frozen=True)
class Entry:
    message: Annotated[Message, Field(discriminator="kind")]
    reminder: bool = False
    """The loop's own words, as opposed to something new to work on."""
    digest: str = ""
    """Of a call and its result."""
    waiting: bool = False
    """Something was still running when this result was made."""


_ENTRY = TypeAdapter(Entry)
_TOOLS = TypeAdapter(list[ToolSpec])


class Transcript:
    def __init__(self, ledger: Ledger, conversation: tables.Conversation, entries: list[Entry]) -> None:
        self._ledger = ledger
        self._conversation = conversation
        self._tools = _TOOLS.validate_json(conversation.tools)
        self.entries = entries

    @classmethod
    async def load(cls, ledger: Ledger) -> "Transcript":
        def read(session: Session) -> "Transcript":
            conversation = _latest(session, ledger.agent.id)
            query = select(tables.Message.body).filter_by(agent_id=ledger.agent.id, conversation=conversation.number)
            bodies = session.exec(query.order_by(col(tables.Message.position)))
            return cls(ledger, conversation, [_ENTRY.validate_json(body) for body in bodies])

        return await ledger.database.read(read)

    def request(self) -> Request:
        messages = [entry.message for entry in self.entries]
        return Request(self._conversation.system, self._tools, messages, cache_key=self._ledger.agent.id)

    def key_of_next(self) -> str:
        """Names the next entry's place, which is the same on every attempt."""
        return f"{self._conversation.number}-{len(self.entries)}"

    async def append(self, entry: Entry, along_with: Callable[[Transaction], None] = lambda _: None) -> None:
        def store(tx: Transaction) -> None:
            tx.session.add(_row(self._conversation, len(self.entries), entry))
            along_with(tx)

        await self._ledger.write(store)
        self.entries.append(entry)


def begin(tx: Transaction, system: str, tools: Sequence[ToolSpec], opening: Entry) -> None:
    specs = _TOOLS.dump_json(list(tools)).decode()
    conversation = tables.Conversation(agent_id=tx.agent.id, number=1, system=system, tools=specs)
    tx.session.add_all([conversation, _row(conversation, 0, opening)])


def _latest(session: Session, agent_id: str) -> tables.Conversation:
    query = select(tables.Conversation).where(tables.Conversation.agent_id == agent_id)
    return session.exec(query.order_by(col(tables.Conversation.number).desc()).limit(1)).one()


def _row(conversation: tables.Conversation, position: int, entry: Entry) -> tables.Message:
    body = _ENTRY.dump_json(entry).decode()
    return tables.Message(
        agent_id=conversation.agent_id, conversation=conversation.number, position=position, body=body
    )
