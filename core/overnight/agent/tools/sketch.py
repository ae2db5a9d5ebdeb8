"""The `sketch` tool."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import Field

from overnight.agent import applying
from overnight.agent.editing.decoding import Document
from overnight.agent.editing.merging import UnclearError, merge
from overnight.agent.editing.replacing import EditError
from overnight.agent.editing.rewriting import LONGEST_REWRITTEN, file_in, request_for
from overnight.agent.editing.sketches import Code, SketchPart, parse
from overnight.agent.editing.splicing import Splice, describe, narrowed, splice
from overnight.agent.editing.syntax import introduced_error
from overnight.agent.editing.vetting import RewriteError, vet
from overnight.agent.tools.base import Tool, ToolContext
from overnight.agent.tools.files import FileArguments, Text, already_written, file_tool, load
from overnight.models.jobs import Purpose, model_for
from overnight.models.types import Reply
from overnight.text import headline

LARGEST_SKETCHED = 1_000_000
_LONGEST_INTENT = 500
_ADVICE = "Put three unchanged, non-blank lines at both ends of each part, and markers for the rest; or use edit."


class SketchArguments(FileArguments):
    sketch: Text
    intent: Text | None = Field(None, description="The change, in one sentence")


@dataclass(frozen=True)
class Merged:
    document: Document
    changes: str


@file_tool
async def _sketch(context: ToolContext, arguments: SketchArguments) -> str:
    path = arguments.path
    if await already_written(context):
        return f"Edited {path}."
    before = await load(context.sandbox, path)
    if len(before.text) > LARGEST_SKETCHED:
        raise EditError("too_large", f"It has over {LARGEST_SKETCHED:,} characters, too many for a sketch. Use edit.")
    # The agent saw a stand-in for it, which a part could write back, and the apply model must not see it either.
    if context.redactor.text(before.text) != before.text:
        raise EditError("has_secret", "It holds a secret. Use edit.")
    file = await asyncio.to_thread(Code.of, before.text)
    try:
        merged, how = await asyncio.to_thread(_merge, before, file, arguments), ""
    except UnclearError as unclear:
        merged, how = await _rewrite(context, before, file, arguments, unclear), " The apply model placed the sketch."
    if how and await load(context.sandbox, path) != before:
        raise EditError("changed", "Something else wrote to it meanwhile. Read it, and send the sketch again.")
    await context.sandbox.write_file(path, await asyncio.to_thread(merged.document.encode), id=context.key)
    return f"Edited {path}.{how}\n{merged.changes}"


def _merge(before: Document, file: Code, arguments: SketchArguments) -> Merged:
    try:
        return _checked(arguments.path, before, file, merge(file, parse(arguments.sketch, file)))
    except RewriteError as error:
        raise EditError(error.code, f"The merged file {error.message}. Correct the sketch, or use edit.") from None


async def _rewrite(
    context: ToolContext, before: Document, file: Code, arguments: SketchArguments, unclear: UnclearError
) -> Merged:
    settings = context.settings
    if not settings or not model_for(settings, Purpose.APPLY) or not file.keys or len(before.text) > LONGEST_REWRITTEN:
        raise EditError(unclear.code, f"{unclear.message} {_ADVICE}")
    parts = parse(arguments.sketch, file, lenient=True)
    intent = headline(arguments.intent or "", _LONGEST_INTENT)
    request = request_for(file, arguments.sketch, intent, context.ledger.agent.id)
    accept = partial(accept_rewrite, arguments.path, before, file, parts)
    try:
        return await applying.rewrite(context.ledger, settings, request, accept)
    except EditError as error:
        raise EditError(error.code, f"{unclear.message} {error.message} {_ADVICE}") from None


def accept_rewrite(path: str, before: Document, file: Code, parts: Sequence[SketchPart], reply: Reply) -> Merged:
    return _checked(path, before, file, vet(file, parts, file_in(reply, file)))


def _checked(path: str, before: Document, file: Code, splices: Sequence[Splice]) -> Merged:
    """Unlike an edit, a merge was placed by someone else, so broken syntax is a reason to doubt it."""
    changes = list(narrowed(file.lines, splices))
    after = splice(before, changes)
    if problem := introduced_error(path, before.text, after.text):
        line = "".join(Code.of(after.text).lines[problem.line - 1 : problem.line])
        raise RewriteError(f"does not parse at `{headline(line, 80)}`: {problem.message.rstrip('.')}")
    return Merged(after, describe(file.lines, changes))


SKETCH = Tool(
    "sketch",
    "Make several changes to a file at once, or a long one. Write the new text of each changed part, in order, with "
    "three unchanged, non-blank lines at both of its ends. For all that you leave out, write the comment "
    "`... existing code ...` on a line of its own. Lines missing within a part are removed.",
    SketchArguments,
    _sketch,
    effect="writes",
)
