"""Commands that put agents away."""

from typing import Annotated

import typer

from overnight_cli.commands.options import AsJson, RunId
from overnight_cli.terminal import say, say_json


def archive(
    run_id: RunId,
    undo: Annotated[bool, typer.Option("--undo", help="Let it take work again.")] = False,
    as_json: AsJson = False,
) -> None:
    """Cancel what an agent is doing, and give it no more work. It can still be read."""
    _act(run_id, "POST", "/unarchive" if undo else "/archive", "Unarchived" if undo else "Archived", as_json=as_json)


def delete(run_id: RunId, as_json: AsJson = False) -> None:
    """Delete an agent and all its runs, for good. Its branch and pull request stay."""
    _act(run_id, "DELETE", "", "Deleted", as_json=as_json)


def _act(run_id: str, method: str, action: str, done: str, *, as_json: bool) -> None:
    from overnight_cli.client import connected

    with connected(for_work=True) as client:
        answer = client.json(method, f"/agents/{client.find_run(run_id)['agentId']}{action}")
    return say_json(answer) if as_json else say(f"{done} {answer['id']}.")
