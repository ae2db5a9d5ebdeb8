"""Commands for what an agent remembers: its checkpoints and its prompt."""

from typing import Annotated

import typer

from overnight.errors import InputError
from overnight.text import count, headline
from overnight_cli.commands.options import (
    AsJson,
    Detach,
    MaxCost,
    MaxHours,
    MaxSteps,
    MaxTokens,
    RunId,
    RunOrLatest,
    limits,
    text_of,
)
from overnight_cli.terminal import say, say_items, say_json, say_table

Number = Annotated[int, typer.Argument(metavar="N", min=1, help="A checkpoint's number.")]


def checkpoints(
    run_id: RunOrLatest = None,
    number: Annotated[int | None, typer.Argument(metavar="[N]", min=1, help="Print this one's summary.")] = None,
    as_json: AsJson = False,
) -> None:
    """List an agent's checkpoints, or print one."""
    from overnight_cli.client import connected

    with connected() as client:
        path = f"/agents/{client.find_run(run_id)['agentId']}/checkpoints"
        if number:
            found = client.json("GET", f"{path}/{number}")
            return say_json(found) if as_json else say(found["summary"])
        items = list(client.pages(path))
    rows = [
        (
            str(each["number"]),
            str(each["step"]),
            "person" if "correctedBy" in each else each["source"],
            headline(" ".join(each["summary"].split()), 90),
        )
        for each in reversed(items)
    ]
    empty = "There is no checkpoint yet. One is made at each summary, and at the end of each run."
    return say_items(items, ("N", "STEP", "FROM", "SUMMARY"), rows, empty, as_json=as_json)


def correct(
    run_id: RunId,
    number: Number,
    summary: Annotated[str, typer.Argument(help="The whole new summary. `-` reads it from standard input.")],
    as_json: AsJson = False,
) -> None:
    """Replace a checkpoint's summary, for the agent and for forks."""
    from overnight_cli.client import connected

    body = {"summary": text_of(summary, "summary", "overnight correct ID N - < summary.md")}
    with connected() as client:
        corrected = client.json("PATCH", f"/agents/{client.find_run(run_id)['agentId']}/checkpoints/{number}", body)
    return say_json(corrected) if as_json else say(f"Checkpoint {number} is corrected.")


def fork(
    run_id: RunId,
    task: Annotated[str | None, typer.Argument(help="What to do from there. Default: go on.")] = None,
    at: Annotated[int | None, typer.Option(metavar="N", min=1, help="The checkpoint. Default: the latest.")] = None,
    model: Annotated[str | None, typer.Option(help="Default: the same.")] = None,
    max_steps: MaxSteps = None,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    max_hours: MaxHours = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Start a new agent from a checkpoint."""
    from overnight_cli.client import Json, connected
    from overnight_cli.following import start_and_follow

    body = {
        "prompt": None if task is None else {"text": text_of(task, "task", 'overnight fork ID "Try a cache"')},
        "model": {"id": model} if model else None,
        "limits": limits(max_steps, max_cost, max_tokens, max_hours),
    }
    with connected(for_work=True) as client:
        path = f"/agents/{client.find_run(run_id)['agentId']}/checkpoints"
        number = at or next((each["number"] for each in client.pages(path, 1)), None)
        if number is None:
            raise InputError("checkpoint_not_found", "The agent has no checkpoint yet. One is made when its run ends.")

        def start() -> tuple[Json, None]:
            return client.once(f"{path}/{number}/fork", body)["run"], None

        start_and_follow(client, start, detach=detach, as_json=as_json)


def context(
    run_id: RunOrLatest = None,
    conversation: Annotated[int | None, typer.Option(metavar="N", min=1, help="Default: the latest.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Add the prompt itself.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show which parts of an agent's prompt were kept or dropped."""
    from overnight_cli.client import connected

    with connected() as client:
        params = {"conversation": conversation} if conversation else {}
        found = client.json("GET", f"/agents/{client.find_run(run_id)['agentId']}/context", params=params)
    if as_json:
        return say_json(found)
    say(f"Conversation {found['number']}, with a budget of {count(found['budget'], 'token')}")
    rows = [
        (part["name"], str(part["priority"]), f"{part['tokens']:,}", "kept" if part["kept"] else "dropped")
        for part in found["parts"]
    ]
    say_table(("PART", "PRIORITY", "TOKENS", ""), rows)
    return say(f"\n{found['system']}\n\n{found['text']}") if full else None
