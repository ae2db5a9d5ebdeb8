"""`recall`: search everything that the agent ever saw or did."""

import re
from functools import partial

from pydantic import BaseModel, Field

from overnight.agent import history
from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.text import clip

MAX_QUERY_CHARACTERS = 2000
_MOST_CHARACTERS = 6000


class RecallArguments(BaseModel):
    query: str = Field(pattern=r"\S", max_length=MAX_QUERY_CHARACTERS)


async def _recall(context: ToolContext, arguments: RecallArguments) -> ToolOutput:
    database, agent_id = context.ledger.database, context.ledger.agent.id
    if place := re.fullmatch(r"\s*#([0-9]{1,9})\.([0-9]{1,9})\s*", arguments.query):
        whole = await database.read(lambda session: history.entry(session, agent_id, int(place[1]), int(place[2])))
        if whole is None:
            return ToolOutput(f"There is no entry {place[0].strip()}. Search by words to find one.", is_error=True)
        return ToolOutput(clip(whole, context.output_limit - 100))
    hits = await database.read(partial(history.search, agent_id=agent_id, query=arguments.query))
    if not hits:
        return ToolOutput("Nothing matches. Use words that were in the text itself: a name, a path, an error.")
    room = min(context.output_limit, _MOST_CHARACTERS) - 200
    shown = []
    for hit in hits:
        if (room := room - len(hit) - 2) >= 0:
            shown.append(hit)
    return ToolOutput("\n\n".join([*shown, "[Best first. To read an entry in full, send its #number as the query.]"]))


RECALL = Tool(
    "recall",
    "Search by words through all that you saw or did earlier, including what was cleared from your context.",
    RecallArguments,
    _recall,
)
