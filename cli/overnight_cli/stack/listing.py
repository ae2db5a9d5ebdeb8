"""The home's newest runs for `overnight ls`, which should neither start a stack nor load the whole client."""

import json
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from overnight import __version__
from overnight_cli.stack.home import Home, is_alive

RUNS = 100
_SECONDS = 10


def leave(home: Home, runs: list[dict[str, Any]]) -> None:
    """Once the database is closed."""
    with suppress(OSError):  # The next `ls` starts the stack.
        home.write(home.listing, json.dumps({"of": _state_of_records(home.folder), "runs": runs}))


def read(home: Home, limit: int) -> list[dict[str, Any]] | None:
    """None if the client must be asked, which also explains any fault."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (stack := home.state()) and stack.url and not stack.error and is_alive(stack.pid):
            return _ask(stack.url, home.key(), limit) if limit <= RUNS else None
        if not (state := _state_of_records(home.folder))["files"]:
            return []
        left = json.loads(home.listing.read_text())
        if left["of"] == state and (limit <= RUNS or len(left["runs"]) < RUNS):
            return list(left["runs"][:limit])
    return None


def _ask(url: str, key: str, limit: int) -> list[dict[str, Any]] | None:
    from http.client import HTTPConnection, HTTPException

    connection = HTTPConnection(url.removeprefix("http://"), timeout=_SECONDS)
    with suppress(HTTPException), closing(connection):
        connection.request("GET", f"/v1/runs?limit={limit}", headers={"Authorization": f"Bearer {key}"})
        return list(json.load(connection.getresponse())["items"])
    return None


def _state_of_records(folder: Path) -> dict[str, Any]:
    found = {path.name: path.stat() for path in folder.glob("overnight.db*")}
    return {"version": __version__, "files": {name: [of.st_size, of.st_ctime_ns] for name, of in found.items()}}
