"""The `read` tool."""

import asyncio
import shlex

from pydantic import Field

from overnight.agent.editing.decoding import Document
from overnight.agent.editing.lines import LONGEST_SHOWN, numbered, shown_lines, usual_ending
from overnight.agent.editing.replacing import LARGEST_FILE
from overnight.agent.tools import pictures
from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.agent.tools.files import FileArguments, file_tool, load
from overnight.agent.tools.output import render
from overnight.redaction import Redactor
from overnight.sandbox.types import FileError
from overnight.text import count, storable

# For the notes on where to go on and how to see a long line, besides the path.
_NOTES_ROOM = 200


class ReadArguments(FileArguments):
    offset: int | None = Field(None, ge=0, description="First line, from 1")
    limit: int | None = Field(None, ge=1, description="Number of lines")


@file_tool
async def _read(context: ToolContext, arguments: ReadArguments) -> str | ToolOutput:
    try:
        if arguments.path.lower().endswith(pictures.SUFFIXES):
            return await _look(context, arguments.path)
        document = await load(context.sandbox, arguments.path)
    except FileError as error:
        if error.code != "is_directory":
            raise
        return await _list_folder(context, arguments.path)
    return await asyncio.to_thread(_page, document, arguments, context.output_limit, context.redactor)


async def _look(context: ToolContext, path: str) -> ToolOutput:
    data = await context.sandbox.read_file(path, limit=LARGEST_FILE)
    try:
        picture, size = await asyncio.to_thread(pictures.prepare, data)
    except ValueError as error:
        return ToolOutput(f"{path} cannot be shown: {error}.", is_error=True)
    if not context.sees_images:
        return ToolOutput(f"[An image of {size.partition(',')[0]}. This model is not set up to see images.]")
    return ToolOutput(f"[An image of {size}.]", picture=picture)


async def _list_folder(context: ToolContext, path: str) -> str:
    listing = await context.sandbox.run(f"ls -Ap -- {shlex.quote(path + '/')}", timeout=30)
    heading = f"[{path} is a folder.]\n"
    return heading + (render(listing, context.output_limit - len(heading)) or "[It is empty.]")


def _page(document: Document, arguments: ReadArguments, size: int, redactor: Redactor) -> str:
    # Before long lines are clipped, and line by line, which keeps their numbers.
    lines = list(map(redactor.text, shown_lines(document.text)))
    first, path = arguments.offset or 1, shlex.quote(arguments.path)
    if not lines:
        return "[The file is empty.]"
    if first > len(lines):
        return f"[The file has only {count(len(lines), 'line')}. Use an offset from 1 to {len(lines)}.]"

    notes = _format_notes(document, path)
    room = size - _NOTES_ROOM - len(path) - sum(len(note) + 3 for note in notes)
    width = max(min(LONGEST_SHOWN, room - 50), 1)
    page: list[str] = []
    for number, line in enumerate(lines[first - 1 :][: arguments.limit], first):
        text = numbered(number, line, width)
        room -= len(text) + 1
        if page and room < 0:
            break
        page.append(text)

    last = first + len(page) - 1
    if long := next((number for number in range(first, last + 1) if len(lines[number - 1]) > width), None):
        command = f"sed -n {long}p < {path} | cut -c {width + 1}-{width + size // 2}"
        notes.append(f"Long lines are clipped. See more with bash: {command}")
    if last < len(lines):
        notes.append(f"Lines {first}-{last} of {len(lines)}. Continue with offset {last + 1}.")
    return "\n".join(page + [f"[{note}]" for note in notes])


def _format_notes(document: Document, path: str) -> list[str]:
    notes = []
    if document.encoding_name != "UTF-8":
        notes.append(f"Encoding: {document.encoding_name}; edit and write keep it.")
    if storable(document.text) != document.text:
        notes.append("\ufffd stands for an undecodable byte and \u2400 for NUL; edit keeps them.")
    ending = usual_ending(document.text)
    if ending == "\r\n":
        notes.append("Lines end in CRLF; edit and write keep that.")
    elif ending == "\r":
        notes.append(f"Lines end in CR alone, which is not counted. To see them apart: tr '\\r' '\\n' < {path}")
    return notes


READ = Tool(
    "read",
    "Show a text file, each line after its number and a tab, show an image, or list a folder. "
    "Long files come in pages. Paths are absolute or relative to the repository's root.",
    ReadArguments,
    _read,
)
