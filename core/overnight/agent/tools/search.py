"""`search`: find code by words and by meaning, the agent's own edits included."""

from pydantic import BaseModel, Field

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.errors import FencedError, OvernightError
from overnight.index.hits import listing
from overnight.sandbox.types import MAX_PATH_CHARACTERS, WORKSPACE, SandboxGoneError

MAX_QUERY_CHARACTERS = 10_000
_MOST_CHARACTERS = 8000
_LINES = 8
_INSTEAD = "Use `grep -rn` through bash instead."


class SearchArguments(BaseModel):
    query: str = Field(pattern=r"\S", max_length=MAX_QUERY_CHARACTERS)
    path: str = Field(default="", max_length=MAX_PATH_CHARACTERS, description="Only in this folder or file.")
    limit: int = Field(default=8, ge=1, le=30)


async def _search(context: ToolContext, arguments: SearchArguments) -> ToolOutput:
    if not context.search:
        return ToolOutput(f"There is no index here. {_INSTEAD}", is_error=True)
    under = f"{arguments.path}/".removeprefix(f"{WORKSPACE}/")
    try:
        found = await context.search(arguments.query, under, arguments.limit)
    except (FencedError, SandboxGoneError):
        raise
    except OvernightError as error:
        return ToolOutput(
            f"The search failed: {error.message[:500]} {_INSTEAD if context.place else ''}", is_error=True
        )
    if not found.hits:
        where = " in that path, if it exists" if arguments.path else ""
        return ToolOutput(f"Nothing matches{where}. Try other words. Ignored, binary and huge files are not searched.")
    room = min(context.output_limit, _MOST_CHARACTERS) - 200
    shown = listing(found.hits, arguments.query, _LINES, room, context.redactor.text)
    order = "Best first" if found.has_words else "No file has any of these words; these are the nearest in meaning"
    return ToolOutput(f"{shown}\n\n[{order}. Some lines of each are shown; `read` has the rest.]")


SEARCH = Tool(
    "search",
    "Find the code that matters most for a question, a name or an error, with your edits included. Start here when "
    "you do not know the file. For every use of an exact text, use grep.",
    SearchArguments,
    _search,
)
