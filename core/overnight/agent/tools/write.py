"""The `write` tool."""

import asyncio

from overnight.agent.editing.decoding import Document
from overnight.agent.editing.replacing import LARGEST_FILE, EditError, overwrite
from overnight.agent.tools.base import Tool, ToolContext
from overnight.agent.tools.files import FileArguments, Text, already_written, file_tool, load, save
from overnight.sandbox.types import FileError
from overnight.text import count


class WriteArguments(FileArguments):
    content: Text


@file_tool
async def _write(context: ToolContext, arguments: WriteArguments) -> str:
    path, content = arguments.path, arguments.content
    if await already_written(context):
        return f"Wrote {path}."
    if path.endswith("/"):
        raise EditError("is_directory", "The path names a folder. Add a file's name, or use mkdir in bash.")
    if len(content) > LARGEST_FILE:
        raise EditError("too_large", f"`content` is over {LARGEST_FILE >> 20} MiB. Generate it with a script in bash.")
    try:
        before, verb = await load(context.sandbox, path), "Overwrote"
    except FileError as error:
        if error.code not in ("not_found", "binary", "too_large"):
            raise
        before, verb = Document(""), "Created" if error.code == "not_found" else "Overwrote"

    after = await asyncio.to_thread(overwrite, before, content)
    lines = content.removesuffix("\n").count("\n") + bool(content)
    report = f"{verb} {path} ({count(lines, 'line')})."
    if after.encoding != before.encoding:
        report += f" It was {before.encoding_name} and is now UTF-8, which the content needs."
    return "\n".join([report, *await save(context, path, before, after)])


WRITE = Tool(
    "write",
    "Create a file, with its folders, or replace all of it. To change part of a file, use edit.",
    WriteArguments,
    _write,
    effect="writes",
)
