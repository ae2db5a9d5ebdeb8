"""Runs a check with the hooks in place, and gathers what its runners reported."""

import asyncio
import uuid
from dataclasses import replace
from functools import cache
from importlib.resources import files

from overnight.sandbox.types import STATE, CommandResult, FileError, Sandbox
from overnight.verify.runners import cargo, events, go, junit, node, output, python, tap
from overnight.verify.runners.findings import Findings
from overnight.verify.runners.types import CheckRun

MAX_BYTES = 64 * 1024 * 1024
"""Of the output, and of the hooks' events. Past it, a run is incomplete."""

_CHORE_SECONDS = 120


async def run_check(sandbox: Sandbox, command: str, *, timeout: float) -> CheckRun:
    folder = f"{STATE}/checks/{uuid.uuid4().hex}"
    prelude = [
        "exec 199>&1",
        f"ln -s /proc/$$/fd/199 {folder}/output",
        *python.prelude(folder, command),
        *node.prelude(folder),
        *go.prelude(),
    ]
    contents = _hooks() | {"events": b"", "prelude.sh": "\n".join(prelude).encode()}
    await asyncio.gather(*(sandbox.write_file(f"{folder}/{name}", data) for name, data in contents.items()))
    before = await junit.survey(sandbox)
    # On the command's first line, so that the line numbers in bash's messages are right.
    result = await sandbox.run(f". {folder}/prelude.sh; {command}", timeout=timeout)
    reported = await _read(sandbox, f"{folder}/events")
    printed = await _read(sandbox, result.log_path) if result.omitted else result.head + result.tail
    reports = await junit.fetch(sandbox, before)
    # The hooks stay: Node would not start without its own, and a server left running may yet start it.
    await sandbox.run(f"rm -f {folder}/events {folder}/output", timeout=_CHORE_SECONDS)
    return await asyncio.to_thread(_interpret, result, reported, printed, reports)


@cache
def _hooks() -> dict[str, bytes]:
    found = files("overnight.verify.runners.hooks").iterdir()
    return {hook.name: hook.read_bytes() for hook in found if hook.is_file() and hook.name != "__init__.py"}


async def _read(sandbox: Sandbox, path: str) -> bytes | None:
    try:
        return await sandbox.read_file(path, limit=MAX_BYTES)
    except FileError:
        return None


def _interpret(
    result: CommandResult, reported: bytes | None, printed: bytes | None, reports: dict[str, bytes | None]
) -> CheckRun:
    found = Findings(complete=result.ending == "exited" and reported is not None)
    hooked = events.read(reported or b"", found)
    if printed is None:
        found.complete = False
    text = output.outside_hooks(printed or b"")
    if "python" in hooked:
        text = python.after_last_summary(text)
    python.read(text, found)
    if "node" not in hooked:  # Its parent process prints the same tests as TAP.
        tap.read(text, found)
    go.read(text, found)
    cargo.read(text, found)
    junit.read(reports, found)
    return CheckRun(
        result=replace(result, head=output.unmarked(result.head), tail=output.unmarked(result.tail)),
        log=output.both_ends(result),
        tests=found.tests if found.named else None,
        files=found.files,
        complete=found.complete,
        counts=found.counts(),
        unloaded=frozenset(found.unloaded),
    )
