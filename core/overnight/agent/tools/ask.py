"""`ask`: stop until a person answers."""

from pydantic import BaseModel, Field

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.store import inbox
from overnight.text import storable

MAX_QUESTION_CHARACTERS = 10_000


class AskArguments(BaseModel):
    question: str = Field(pattern=r"\S", max_length=MAX_QUESTION_CHARACTERS)


async def _ask(_: ToolContext, arguments: AskArguments) -> ToolOutput:
    question = storable(arguments.question.strip())
    return ToolOutput("Asked. The person's next message follows.", record=lambda tx: inbox.await_answer(tx, question))


ASK = Tool(
    "ask",
    "Ask the person and wait, perhaps for days. Only for what you cannot find out or reasonably decide.",
    AskArguments,
    _ask,
)
