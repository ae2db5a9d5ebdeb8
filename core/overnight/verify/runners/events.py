"""Reads what the hooks wrote: one JSON object a line, `begin` and `end` around each run's `test` events."""

import io
from typing import Literal

from pydantic import BaseModel, ValidationError

from overnight.verify.runners.findings import Findings
from overnight.verify.runners.types import Outcome


class _Event(BaseModel):
    event: Literal["begin", "test", "end"]
    runner: str = ""
    id: str = ""
    outcome: Outcome = "failed"
    path: str = ""
    unloaded: bool = False
    complete: bool = False
    ran: bool = True
    """False after `--help` and the like."""


def read(data: bytes, found: Findings) -> set[str]:
    """Returns the runners that began."""
    runners = set()
    running = 0
    for line in io.BytesIO(data):
        try:
            event = _Event.model_validate_json(line)
        except ValidationError:
            found.complete = False
            continue
        if event.event == "begin":
            running += 1
            runners.add(event.runner)
        elif event.event == "test":
            found.add(event.id, event.outcome, event.path, unloaded=event.unloaded)
        else:
            running -= 1
            found.named |= event.ran
            found.complete &= event.complete
    if running:
        found.complete = False
    return runners
