"""Commands that look at runs, or stop them."""

from datetime import datetime
from typing import Annotated
from urllib.parse import quote

import typer

from overnight.text import headline
from overnight_cli.commands.options import AsJson, RunId, RunOrLatest
from overnight_cli.terminal import note, say, say_bytes, say_json, say_table


def ls(limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 20, as_json: AsJson = False) -> None:
    """List runs, newest first."""
    from overnight_cli import report
    from overnight_cli.client import connected

    with connected() as client:
        runs = list(client.pages("/runs", limit))
    if as_json:
        return say_json({"items": runs})
    if not runs:
        return note("There are no runs yet. Start with `overnight demo`.")
    rows = []
    for run in runs:
        started = f"{datetime.fromisoformat(run['createdAt']).astimezone():%b %d %H:%M}"
        rows.append((report.short_id(run), report.state(run), started, report.cost(run), headline(run["name"], 60)))
    return say_table(("ID", "STATE", "STARTED", "COST", "TASK"), rows)


def show(run_id: RunOrLatest = None, as_json: AsJson = False) -> None:
    """Show a run: its result, receipt, branch and cost."""
    from overnight_cli import report
    from overnight_cli.client import connected

    with connected() as client:
        report.show(client.find_run(run_id), as_json=as_json)


def logs(
    run_id: RunOrLatest = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the run ends or pauses.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Add thinking, and every tool's output.")] = False,
    check: Annotated[str | None, typer.Option(metavar="NAME", help="Print a check's log, or setup.log.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print what a run did."""
    from overnight_cli.client import Event, connected, path_of
    from overnight_cli.following import until_it_rests
    from overnight_cli.timeline import Timeline

    timeline = Timeline(say, full=full)
    events: list[Event] = []
    on_event = events.append if as_json else timeline.show
    with connected() as client:
        run = client.find_run(run_id)
        if check:
            text = client.request("GET", f"{path_of(run)}/logs/{quote(check, safe='')}").text
            return say_json({"name": check, "text": text}) if as_json else say(text)
        if follow:
            until_it_rests(client, run, None, on_event)
        else:
            for event in client.events(run, follow=False):
                on_event(event)
    timeline.end()
    return say_json({"events": [vars(event) for event in events if event.id]}) if as_json else None


def patch(run_id: RunOrLatest = None, as_json: AsJson = False) -> None:
    """Print a run's work as a patch for `git am --keep-cr`."""
    import base64

    from overnight_cli.client import connected, path_of

    with connected() as client:
        data = client.request("GET", f"{path_of(client.find_run(run_id))}/patch").content
    # A patch holds files' bytes, which need not be text.
    return say_json({"base64": base64.b64encode(data).decode()}) if as_json else say_bytes(data)


def pause(run_id: RunId, as_json: AsJson = False) -> None:
    """Stop a run's processes and keep its files, until `overnight resume`."""
    _stop(run_id, "pause", as_json)


def cancel(run_id: RunId, as_json: AsJson = False) -> None:
    """End a run. What it changed so far is kept as a patch."""
    _stop(run_id, "cancel", as_json)


def _stop(run_id: str, how: str, as_json: bool) -> None:
    from overnight_cli import following, report
    from overnight_cli.client import connected

    with connected() as client:
        report.show(following.stop(client, client.find_run(run_id), how), as_json=as_json)
