"""Commands that look at runs, or stop them."""

from datetime import datetime
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from overnight.errors import InputError
from overnight.text import headline
from overnight_cli.commands.options import AsJson, RunId, RunOrLatest
from overnight_cli.terminal import note, say, say_bytes, say_items, say_json, say_table


def ls(limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 20, as_json: AsJson = False) -> None:
    """List runs, newest first."""
    from overnight.settings import load
    from overnight_cli import report
    from overnight_cli.stack import listing
    from overnight_cli.stack.home import Home

    settings = load()
    runs = None if settings.url or settings.database_url else listing.read(Home(settings.home), limit)
    if runs is None:
        from overnight_cli.client import connected

        with connected(settings=settings) as client:
            runs = list(client.pages("/runs", limit))
    rows = []
    for run in runs:
        started = f"{datetime.fromisoformat(run['createdAt']).astimezone():%b %d %H:%M}"
        rows.append((report.short_id(run), report.state(run), started, report.cost(run), headline(run["name"], 60)))
    empty = "There are no runs yet. Start with `overnight demo`."
    say_items(runs, ("ID", "STATE", "STARTED", "COST", "TASK"), rows, empty, as_json=as_json)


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
        if follow:
            client.be_patient()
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


def artifacts(
    run_id: RunOrLatest = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Download them into its `artifacts`.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the files that an agent left for you, such as screenshots."""
    from overnight_cli.client import connected

    with connected() as client:
        path = f"/agents/{client.find_run(run_id)['agentId']}/artifacts"
        listed = client.json("GET", path)
        for item in listed["items"] if save else ():
            link = client.json("GET", f"{path}/download", params={"path": item["path"]})["url"]
            _save(save or Path(), item["path"], client.download(link))
    if as_json:
        return say_json(listed)
    rows = [(item["path"], f"{item['sizeBytes']:,}") for item in listed["items"]]
    return say_table(("PATH", "BYTES"), rows) if rows else note("The agent left no artifacts.")


def _save(folder: Path, name: str, data: bytes) -> None:
    """An agent chose the name."""
    target = (folder / name).resolve()
    if not target.is_relative_to((folder / "artifacts").resolve()):
        return note(f"{name} is not saved, since it would be outside the folder.", "red")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    except OSError as error:
        raise InputError("usage_error", f"Cannot write {target}: {error.strerror}. Choose another --save.") from None
    return None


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
