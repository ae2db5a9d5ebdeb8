"""What the file tools share: paths, loading, the syntax warning, and errors that say what to try next."""

import asyncio
import difflib
import functools
import posixpath
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

from pydantic import BaseModel, Field, field_validator

from overnight.agent.editing.decoding import Document, decode
from overnight.agent.editing.lines import excerpt, shown_lines
from overnight.agent.editing.replacing import LARGEST_FILE, EditError
from overnight.agent.editing.syntax import introduced_error
from overnight.agent.tools.base import ToolContext, ToolOutput
from overnight.agent.tools.output import within
from overnight.sandbox.types import HOME, MAX_PATH_CHARACTERS, FileError, Sandbox

# Any constraint makes pydantic refuse lone surrogates, which no file can hold.
Text = Annotated[str, Field(strict=True, min_length=0, json_schema_extra={"minLength": None})]

_LIST_FILES = "git ls-files -z --cached --others --exclude-standard"


class FileArguments(BaseModel):
    path: Text

    @field_validator("path")
    @classmethod
    def _usable(cls, path: str) -> str:
        if not path.strip() or "\0" in path or len(path) > MAX_PATH_CHARACTERS:
            raise ValueError(f"give a path of 1 to {MAX_PATH_CHARACTERS:,} characters without NUL, such as src/app.py")
        return HOME + path[1:] if path == "~" or path.startswith("~/") else path


Arguments = TypeVar("Arguments", bound=FileArguments)


def file_tool(
    action: Callable[[ToolContext, Arguments], Awaitable[str | ToolOutput]],
) -> Callable[[ToolContext, Arguments], Awaitable[ToolOutput]]:
    """Turn an action's text, or its refusal, into a result that fits."""

    @functools.wraps(action)
    async def run(context: ToolContext, arguments: Arguments) -> ToolOutput:
        try:
            done = await action(context, arguments)
            if isinstance(done, ToolOutput):
                return done
            # Before it is clipped, which could cut a secret in two.
            return ToolOutput(within(context.redactor.text(done), context.output_limit))
        except EditError as error:
            text = f"{arguments.path} was not changed. {error.message}"
        except FileError as error:
            text = await _explain(context.sandbox, arguments.path, error)
        return ToolOutput(within(text, context.output_limit), is_error=True)

    return run


async def load(sandbox: Sandbox, path: str) -> Document:
    document = await asyncio.to_thread(decode, await sandbox.read_file(path, limit=LARGEST_FILE))
    if document.is_binary:
        raise FileError("binary", f"{path} is a binary file")
    return document


async def already_written(context: ToolContext) -> bool:
    return context.resumed and await context.sandbox.has_done(context.key)


async def save(context: ToolContext, path: str, before: Document, after: Document) -> list[str]:
    """Write the file, and return a warning if that broke its syntax."""
    await context.sandbox.write_file(path, await asyncio.to_thread(after.encode), id=context.key)
    return await asyncio.to_thread(_syntax_warning, path, before.text, after.text)


def _syntax_warning(path: str, before: str, after: str) -> list[str]:
    problem = introduced_error(path, before, after)
    if problem is None:
        return []
    return [
        f"Warning: the change was saved, but it introduces a syntax error at line {problem.line}: {problem.message}",
        excerpt(shown_lines(after), problem.line - 1, problem.line + 1, most=3),
    ]


async def _explain(sandbox: Sandbox, path: str, error: FileError) -> str:
    match error.code:
        case "not_found":
            similar = await _similar_paths(sandbox, path)
            hint = f"Did you mean {' or '.join(similar)}?" if similar else "Read its folder to see what is there."
            return f"{path} does not exist. {hint} To create it, use write."
        case "is_directory":
            return f"{path} is a folder. Give the path of a file; read lists a folder's files."
        case "binary":
            return f"{path} is a binary file, not text. Use bash: `od -c` shows bytes, and a script can change them."
        case "too_large":
            return f"{path} is over {LARGEST_FILE >> 20} MiB, the limit of this tool. Use grep, sed or tail in bash."
        case "not_regular":
            return f"{path} is not a regular file but a device, pipe or socket. Use bash for it."
        case _:
            return f"{error.message.rstrip('.')}. Check the path and its permissions with `ls -ld` in bash."


async def _similar_paths(sandbox: Sandbox, path: str) -> list[str]:
    listing = await sandbox.run(_LIST_FILES, timeout=5, keep=1024 * 1024)
    if not listing.ok:
        return []
    paths = (listing.head + b"\0" * bool(listing.omitted) + listing.tail).decode(errors="replace").split("\0")
    return await asyncio.to_thread(_nearest, path, [other for other in paths if other and other != path])


def _nearest(path: str, paths: list[str]) -> list[str]:
    def name(of: str) -> str:
        return posixpath.basename(of.replace("\\", "/")).casefold()

    names = difflib.get_close_matches(name(path), {name(other) for other in paths}, n=1, cutoff=0.8)
    return difflib.get_close_matches(path, [other for other in paths if name(other) in names][:200], n=3, cutoff=0)
