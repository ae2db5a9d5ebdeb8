"""`note`: words for the agent's later self, which every summary leaves as they are."""

from pydantic import BaseModel, Field

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.store.ledger import Transaction
from overnight.text import storable

MAX_CHARACTERS = 8000


class NoteArguments(BaseModel):
    text: str
    replace: bool | None = Field(None, description="Drop all earlier notes")


async def _note(context: ToolContext, arguments: NoteArguments) -> ToolOutput:
    earlier = [] if arguments.replace else context.ledger.agent.notes
    notes = list(filter(None, dict.fromkeys([*earlier, storable(arguments.text.strip())])))
    if (size := sum(map(len, notes))) > MAX_CHARACTERS:
        return ToolOutput(
            f"Not saved: your notes would have {size:,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "Send a shorter version of all of them, with `replace`.",
            is_error=True,
        )

    def record(tx: Transaction) -> None:
        tx.agent.notes = notes

    return ToolOutput("Noted.", record=record)


NOTE = Tool("note", "Keep a fact word for word for when your context fills up and is cleared.", NoteArguments, _note)
