"""The newest runs, as a stack left them when it stopped, so that `overnight ls` need not start one."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from overnight import __version__
from overnight_cli.stack.home import Home

RUNS = 100


def leave(home: Home, runs: list[dict[str, Any]]) -> None:
    """Once the database is closed."""
    with suppress(OSError):  # The next `ls` starts the stack.
        home.write(home.listing, json.dumps({"of": _state_of_records(home.folder), "runs": runs}))


def read(home: Home, limit: int) -> list[dict[str, Any]] | None:
    """None if only a stack can tell."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if not (state := _state_of_records(home.folder))["files"]:
            return []
        left = json.loads(home.listing.read_text())
        if left["of"] == state and (limit <= RUNS or len(left["runs"]) < RUNS):
            return list(left["runs"][:limit])
    return None


def _state_of_records(folder: Path) -> dict[str, Any]:
    found = {path.name: path.stat() for path in folder.glob("overnight.db*")}
    return {"version": __version__, "files": {name: [of.st_size, of.st_ctime_ns] for name, of in found.items()}}
