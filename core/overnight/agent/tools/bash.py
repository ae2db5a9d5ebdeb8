"""The `bash` tool."""

import signal

from pydantic import BaseModel, Field, field_validator

from overnight.agent.tools.base import Tool, ToolContext, ToolOutput
from overnight.agent.tools.files import Text
from overnight.agent.tools.output import render, within
from overnight.sandbox.types import WORKSPACE, CommandResult
from overnight.store.ledger import Transaction
from overnight.text import count

DEFAULT_TIMEOUT = 120
LONGEST_TIMEOUT = 6 * 3600

_MOST_REFUSALS = 5
_SIGNALS = {128 + number: number.name for number in signal.Signals}
_STOPPED = {
    "out_of_memory": "Stopped: out of memory. Run less at once, such as fewer parallel jobs.",
    "too_many_processes": "Stopped: too many processes. Use fewer parallel jobs, and end idle background ones.",
    "too_much_output": "Stopped: too much output. Make the command quieter, or filter it with grep or tail.",
    "unknown": (
        "Interrupted, outcome unknown: the sandbox restarted while this command ran, and it was not run "
        "again. Files are kept; background processes are gone. Check what it did before you repeat it."
    ),
}


class BashArguments(BaseModel):
    command: Text
    timeout: float | None = Field(None, gt=0, le=LONGEST_TIMEOUT, description=f"Seconds; default {DEFAULT_TIMEOUT}")

    @field_validator("command")
    @classmethod
    def _runnable(cls, command: str) -> str:
        if not command.strip():
            raise ValueError("it is empty; give a shell command")
        if "\0" in command:
            raise ValueError(r"a command cannot hold a NUL character; produce one with printf '\0'")
        return command


async def _bash(context: ToolContext, arguments: BashArguments) -> ToolOutput:
    timeout = arguments.timeout or DEFAULT_TIMEOUT
    result = await context.sandbox.run(arguments.command, timeout=timeout, id=context.key)
    notes = "".join(f"\n[{note}]" for note in _notes(result, timeout))
    output = render(result, context.output_limit - len(notes))

    def record(tx: Transaction) -> None:
        tx.run.has_background = result.background > 0

    return ToolOutput(
        within((output if output.strip() else "[No output.]") + notes, context.output_limit),
        is_error=not result.ok,
        waiting=result.background > 0,
        incidental=result.log_path,
        refusals=result.refusals,
        record=record,
    )


def _notes(result: CommandResult, timeout: float) -> list[str]:
    notes = [f"Network: {each.message}" for each in result.refusals[:_MOST_REFUSALS]]
    if len(result.refusals) > _MOST_REFUSALS:
        notes.append(f"Also refused: {count(len(result.refusals) - _MOST_REFUSALS, 'other host')}.")
    if result.background:
        notes.append(f"Background processes still running: {result.background}.")
    if result.ending == "timed_out":
        notes.append(
            f"Stopped: timed out after {timeout:g} s. If it needs longer, raise `timeout` (at most {LONGEST_TIMEOUT}). "
            "Start a server in the background: `command > /tmp/log 2>&1 &`."
        )
    elif result.ending != "exited":
        notes.append(_STOPPED[result.ending])
    elif result.exit_code:
        name = _SIGNALS.get(result.exit_code)
        notes.append(f"Exit code {result.exit_code}{f' ({name})' if name else ''}.")
    return notes


BASH = Tool(
    "bash",
    f"Run a command in a fresh bash shell in {WORKSPACE}, the repository's root. Files persist between calls; cd and "
    "variables do not. There is no stdin or terminal. Start servers in the background with &. Long output is clipped.",
    BashArguments,
    _bash,
    effect="may_write",
)
