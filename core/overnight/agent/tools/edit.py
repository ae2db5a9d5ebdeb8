"""The `edit` tool."""

import asyncio

from pydantic import Field

from overnight.agent.editing.lines import excerpt, shown_lines
from overnight.agent.editing.replacing import Edited, edit
from overnight.agent.tools.base import Tool, ToolContext
from overnight.agent.tools.files import FileArguments, Text, already_written, file_tool, load, save

_LINES_AROUND = 3


class EditArguments(FileArguments):
    old: Text
    new: Text
    all: bool | None = Field(None, description="Replace every match")


@file_tool
async def _edit(context: ToolContext, arguments: EditArguments) -> str:
    path = arguments.path
    if await already_written(context):
        return f"Edited {path}."
    before = await load(context.sandbox, path)
    edited = await asyncio.to_thread(edit, before, arguments.old, arguments.new, every=bool(arguments.all))
    warning = await save(context, path, before, edited.document)
    return "\n".join([await asyncio.to_thread(_report, path, edited), *warning])


def _report(path: str, edited: Edited) -> str:
    report = f"Edited {path}." if edited.places == 1 else f"Edited {path} in {edited.places} places; this is the first."
    if edited.ignored:
        report += f" `old` matched when ignoring {edited.ignored}; `new` was fitted to the file."
    first, last = edited.lines[0] - _LINES_AROUND, edited.lines[-1] + _LINES_AROUND
    return f"{report}\n{excerpt(shown_lines(edited.document.text), first, last, most=20) or '[The file is empty.]'}"


EDIT = Tool(
    "edit",
    "Replace `old` with `new` in a file. Copy `old` from the file, without line numbers, and include enough "
    "around it to match only once. The file's encoding and line ends are kept.",
    EditArguments,
    _edit,
    effect="writes",
)
