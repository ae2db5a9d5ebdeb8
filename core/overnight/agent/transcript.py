"""A conversation as it is stored: append-only, so that providers' caches hit and signed reasoning stays valid."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter
from sqlmodel import Session, col, delete, select

from overnight.agent.repetition import Footprint
from overnight.agent.role import AgentRole
from overnight.context.parts import Prompt, tokens_in
from overnight.models.types import TOKENS_IN_A_PICTURE, Message, Reply, Request, ToolSpec, UserMessage, pictures_in
from overnight.store import database, tables
from overnight.store.ledger import Ledger, Transaction

_TOKENS_AROUND_A_MESSAGE = 4
_LONG_REPLY_BYTES = 256 * 1024


@dataclass(frozen=True)
class Entry:
    message: Annotated[Message, Field(discriminator="kind")]
    reminder: bool = False
    """The platform's own words, as opposed to something new to work on."""
    digest: str = ""
    """Of a call and its result."""
    waiting: bool = False
    """Something was still running when this result was made."""

    @property
    def tokens(self) -> int:
        calls = self.message.calls if isinstance(self.message, Reply) else ()
        written = self.message.text + "".join(f"{call.name}{call.arguments}" for call in calls)
        return tokens_in(written) + TOKENS_IN_A_PICTURE * len(pictures_in([self.message])) + _TOKENS_AROUND_A_MESSAGE


_ENTRY = TypeAdapter(Entry)
_TOOLS = TypeAdapter(list[ToolSpec])


class Transcript:
    def __init__(self, ledger: Ledger, conversation: tables.Conversation, entries: list[Entry]) -> None:
        self._ledger = ledger
        self._tools = _TOOLS.validate_json(conversation.tools)
        self.conversation = conversation
        self.entries = entries
        self.earlier_footprints = [Footprint(*fields) for fields in conversation.footprints]
        self.opening_tokens = tokens_in(conversation.system + conversation.tools) + entries[0].tokens
        self.tokens = self.opening_tokens + sum(entry.tokens for entry in entries[1:])
        """Our own estimate, which holds even if a server reports too few."""

    @classmethod
    async def load(cls, ledger: Ledger) -> "Transcript":
        transcript = await cls.find(ledger)
        assert transcript, "preparing a run opens a conversation"
        return transcript

    @classmethod
    async def find(cls, ledger: Ledger) -> "Transcript | None":
        def read(session: Session) -> "Transcript | None":
            if not (conversation := latest_conversation(session, ledger.agent.id)):
                return None
            query = select(tables.Message.body).filter_by(agent_id=ledger.agent.id, conversation=conversation.number)
            bodies = session.exec(query.order_by(col(tables.Message.position)))
            return cls(ledger, conversation, list(map(decode, bodies)))

        return await ledger.database.read(read)

    @property
    def has_replies(self) -> bool:
        return any(isinstance(entry.message, Reply) for entry in self.entries)

    def request(self) -> Request:
        messages = [entry.message for entry in self.entries]
        return Request(self.conversation.system, self._tools, messages, cache_key=self._ledger.agent.id)

    def offers(self, role: AgentRole) -> bool:
        """Whether the conversation began with tools of the same names."""
        return {tool.name for tool in self._tools} == {tool.name for tool in role.tools}

    def key_of_next(self) -> str:
        """Names the next entry's place, which is the same on every attempt."""
        return f"{self.conversation.number}-{len(self.entries)}"

    async def append(self, entry: Entry, along_with: Callable[[Transaction], None] = lambda _: None) -> None:
        def store(tx: Transaction) -> None:
            _store(tx, self.conversation, len(self.entries), entry)
            along_with(tx)

        await self._ledger.write(store)
        self.entries.append(entry)
        self.tokens += entry.tokens


def begin(
    tx: Transaction, role: AgentRole, opening: Prompt, summary: str = "", earlier: Sequence[Footprint] = ()
) -> None:
    """Start the agent's next conversation. This is the only moment at which its prompt and tools can change."""
    last = latest_conversation(tx.session, tx.agent.id)
    conversation = tables.Conversation(
        agent_id=tx.agent.id,
        number=last.number + 1 if last else 1,
        system=role.system,
        tools=_TOOLS.dump_json([tool.spec() for tool in role.tools]).decode(),
        summary=summary,
        parts=[part.model_dump() for part in opening.parts],
        budget=opening.budget,
        footprints=[list(astuple(footprint)) for footprint in earlier],
    )
    tx.session.add(conversation)
    _store(tx, conversation, 0, Entry(UserMessage(opening.text, pictures=opening.pictures)))


def require_room(tx: Transaction) -> None:
    """Fail now if a reply could not be stored. A database on a full disk still takes small changes."""
    # Conversations are numbered from 1. The body is random, or PostgreSQL would compress it to nothing.
    place = {"agent_id": tx.agent.id, "conversation": 0, "position": 0}
    database.append(tx.session, tables.Message, **place, body=secrets.token_hex(_LONG_REPLY_BYTES // 2))
    tx.session.exec(delete(tables.Message).filter_by(**place))


def latest_conversation(session: Session, agent_id: str) -> tables.Conversation | None:
    query = select(tables.Conversation).where(tables.Conversation.agent_id == agent_id)
    return session.exec(query.order_by(col(tables.Conversation.number).desc()).limit(1)).first()


def encode(entry: Entry) -> str:
    return _ENTRY.dump_json(entry).decode()


def decode(body: str) -> Entry:
    return _ENTRY.validate_json(body)


def _store(tx: Transaction, conversation: tables.Conversation, position: int, entry: Entry) -> None:
    place = {"agent_id": conversation.agent_id, "conversation": conversation.number, "position": position}
    database.append(tx.session, tables.Message, **place, body=encode(entry))
