"""Commands for schedules, proposals and their budget."""

import re
import sys
import time
from datetime import datetime
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from overnight.errors import InputError
from overnight.states import ProposalState
from overnight.text import headline
from overnight_cli.commands.options import AnyRepo, AsJson, Detach, Limit, Repo, address_of, only_in, text_of
from overnight_cli.ids import MOST_SEARCHED, pick
from overnight_cli.terminal import note, say, say_items, say_json, say_table, waiting

if TYPE_CHECKING:
    from overnight_cli.client import Client, Json

sweep = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Improve a repository on a schedule and a budget."
)

Which = Annotated[str, typer.Argument(metavar="NAME|ID", help="A schedule's name, or the start of its id.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="The start of a proposal's id.")]
Timezone = Annotated[str, typer.Option(help="Such as Europe/Berlin.")]
_STAYS_UP = "Only a server that stays up runs sweeps"


@sweep.command()
def add(
    name: str,
    cron: Annotated[str, typer.Option(help='Such as "0 3 * * mon-fri".')] = "0 3 * * *",
    timezone: Timezone = "UTC",
    repo: Repo = ".",
    scouts: Annotated[str | None, typer.Option(help="Some of security,tech_debt,bugs,backlog.")] = None,
    prompt: Annotated[str | None, typer.Option(help="What else to look for. `-` reads standard input.")] = None,
    share: Annotated[str, typer.Option(help="The share that pays for the prompt.")] = "tech_debt",
    as_json: AsJson = False,
) -> None:
    """Make a schedule, or replace the one of that name."""
    from overnight_cli.client import connected

    wanted = "" if prompt is None else text_of(prompt, "prompt", '--prompt "Find slow tests"')
    body = {"name": name, "cron": cron, "timezone": timezone, "scouts": scouts, "prompt": wanted, "share": share}
    with connected() as client:
        client.require_lasting(_STAYS_UP)
        _show([client.json("PUT", "/schedules", body | {"repo": address_of(repo)})], as_json)


@sweep.command()
def read(repo: Repo = ".", as_json: AsJson = False) -> None:
    """Take the schedules from a repository's committed .overnight.toml now."""
    from overnight_cli.client import connected

    with connected() as client:
        client.require_lasting(_STAYS_UP)
        _show(client.json("POST", "/schedules/read", {"repo": address_of(repo)})["items"], as_json)


@sweep.command()
def ls(repo: AnyRepo = None, as_json: AsJson = False) -> None:
    """List the schedules."""
    from overnight_cli.client import connected

    with connected() as client:
        _show(list(client.pages("/schedules", sys.maxsize, **only_in(repo))), as_json)


@sweep.command()
def preview(cron: str, timezone: Timezone = "UTC", as_json: AsJson = False) -> None:
    """Print the next five times of a cron line."""
    from itertools import islice

    from overnight import cron as crons

    try:
        line, zone = crons.expression(cron), crons.zone(timezone)
    except ValueError as error:
        raise InputError("validation_error", f"{error}.") from None
    times = [each.isoformat() for each in islice(crons.times(line, zone, datetime.now(ZoneInfo(zone))), 5)]
    return say_json({"nextTimes": times}) if as_json else say("\n".join(_local(each, zone) for each in times))


@sweep.command()
def now(which: Which, detach: Detach = False, as_json: AsJson = False) -> None:
    """Begin a sweep now, and wait for its end. Exits with 1 if it fails."""
    from overnight_cli.client import connected

    with connected() as client, waiting() as show:
        client.require_lasting(_STAYS_UP)
        client.be_patient()
        begun = client.json("POST", f"{_path(client, which)}/run")
        while not (detach or "finishedAt" in begun):
            show(f"{begun['state'].capitalize()}: {_tally(begun)}")
            time.sleep(0.5)
            begun = next(each for each in client.pages("/sweeps") if each["id"] == begun["id"])
    lines = [f"{begun['state']}: {_tally(begun)}. {begun.get('ending', '')}", *begun["notes"]]
    say_json(begun) if as_json else say("\n".join(lines))
    raise SystemExit(begun["state"] == "failed")


@sweep.command()
def pause(which: Which, as_json: AsJson = False) -> None:
    """Stop a schedule from firing."""
    _change(which, "PATCH", {"paused": True}, as_json)


@sweep.command()
def resume(which: Which, as_json: AsJson = False) -> None:
    """Let a schedule fire again."""
    _change(which, "PATCH", {"paused": False}, as_json)


@sweep.command()
def rm(which: Which, as_json: AsJson = False) -> None:
    """Remove a schedule. Its proposals stay."""
    _change(which, "DELETE", None, as_json)


@sweep.command()
def history(repo: AnyRepo = None, limit: Limit = 20, as_json: AsJson = False) -> None:
    """List the latest sweeps."""
    from overnight_cli.client import connected

    with connected() as client:
        items = list(client.pages("/sweeps", limit, **only_in(repo)))
    rows = [
        (_local(each["createdAt"], "UTC"), each["repository"], each["state"], _tally(each), _remarks(each))
        for each in items
    ]
    say_items(items, ("BEGAN", "REPOSITORY", "STATE", "RESULT", "REMARKS"), rows, "No sweep has run.", as_json=as_json)


@sweep.command()
def proposals(
    repo: AnyRepo = None,
    state: Annotated[ProposalState | None, typer.Option(case_sensitive=False)] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List the ledger of proposals."""
    from overnight_cli.client import connected

    with connected() as client:
        wanted = only_in(repo) | ({"state": state.value} if state else {})
        _show_proposals(list(client.pages("/proposals", limit, **wanted)), as_json)


@sweep.command()
def approve(ids: Ids, as_json: AsJson = False) -> None:
    """Let proposals be worked on, or give failed ones another try."""
    _decide(ids, "approve", as_json)


@sweep.command()
def dismiss(ids: Ids, as_json: AsJson = False) -> None:
    """Never propose these again."""
    _decide(ids, "dismiss", as_json)


@sweep.command()
def budget(
    repo: AnyRepo = None,
    monthly: Annotated[float | None, typer.Option(metavar="USD")] = None,
    split: Annotated[str | None, typer.Option(help="Such as security=10,bugs=40,backlog=45,reserve=5.")] = None,
    max_cost: Annotated[float | None, typer.Option(metavar="USD", help="For one proposal.")] = None,
    max_open: Annotated[int | None, typer.Option(help="Open pull requests.")] = None,
    max_per_day: Annotated[int | None, typer.Option(help="New pull requests in 24 hours.")] = None,
    approval: Annotated[bool | None, typer.Option(help="Whether each proposal waits for a person.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show this month's spending against the split, or change a repository's budget and caps."""
    from overnight_cli.client import connected

    body: Json = {"monthlyUsd": monthly, "split": None if split is None else _split(split), "maxCostUsd": max_cost}
    body |= {"maxOpen": max_open, "maxPerDay": max_per_day, "approval": approval}
    with connected() as client:
        if any(value is not None for value in body.values()):
            items = [client.json("PUT", "/sweep-budgets", body | {"repository": address_of(repo or ".")})]
        else:
            items = list(client.pages("/sweep-budgets", sys.maxsize, **only_in(repo)))
    if as_json or not items:
        return say_items(items, (), (), "No repository has sweeps. Try `overnight sweep add`.", as_json=as_json)
    for each in items:
        caps = f"{each['open']} of {each['maxOpen']} open, {each['pace']}" + ", after approval" * each["approval"]
        say(f"{each['repository']}: ${each['spentUsd']:.2f} of ${each['monthlyUsd']:.2f}; {caps}", "bold")
        rows = [
            (s["share"], f"{s['percent']}%", f"${s['allottedUsd']:.2f}", f"${s['spentUsd']:.2f}", str(s["waiting"]))
            for s in each["shares"]
        ]
        say_table(("SHARE", "SPLIT", "ALLOTTED", "SPENT", "WAITING"), rows)
    return None


def _split(text: str) -> dict[str, int]:
    parts = [re.fullmatch(r"\s*([a-z _-]+?)\s*[=:]\s*([0-9]{1,3})\s*%?\s*", p) for p in re.split("[,;]", text.lower())]
    split = {re.sub("[ -]", "_", part[1]): int(part[2]) for part in parts if part}
    if len(split) != len(parts):
        raise InputError("usage_error", "--split names each share once, with a whole percentage: bugs=60,backlog=40.")
    return split


def _local(at: str, zone: str) -> str:
    return f"{datetime.fromisoformat(at).astimezone(ZoneInfo(zone)):%a %Y-%m-%d %H:%M %Z}"


def _tally(sweep: "Json") -> str:
    return f"{sweep['found']} found, {sweep['started']} started, {sweep['published']} published"


def _remarks(sweep: "Json") -> str:
    return headline(" ".join([sweep.get("ending", ""), *sweep["notes"]]), 300)


def _path(client: "Client", which: str) -> str:
    known = list(client.pages("/schedules"))
    # Several repositories may have a schedule of that name.
    if len(named := [each for each in known if each["name"] == which]) > 1:
        raise InputError(
            "schedule_not_found", f"Several schedules match {which!r}. `overnight sweep ls` lists their ids."
        )
    return f"/schedules/{(named[0] if named else pick(known, which, 'schedule', 'sweep ls'))['id']}"


def _change(which: str, method: str, body: "Json | None", as_json: bool) -> None:
    from overnight_cli.client import connected

    with connected() as client:
        changed = client.json(method, _path(client, which), body)
    return _show([changed], as_json) if body or as_json else say(f"Removed {changed['name']}.")


def _decide(ids: list[str], verb: str, as_json: bool) -> None:
    from overnight_cli.client import connected

    with connected() as client:
        known = list(client.pages("/proposals", MOST_SEARCHED))
        chosen = [pick(known, given, "proposal", "sweep proposals") for given in ids]
        _show_proposals([client.json("POST", f"/proposals/{each['id']}/{verb}") for each in chosen], as_json)


def _show(items: list["Json"], as_json: bool) -> None:
    rows = [
        (
            each["id"].removeprefix("schedule-")[:8],
            each["name"],
            each["repository"],
            each["cron"],
            ",".join([*each["scouts"], *["prompt"] * bool(each["prompt"])]),
            _local(each["nextTimes"][0], each["timezone"]) if each["nextTimes"] else "paused",
        )
        for each in items
    ]
    say_items(items, ("ID", "NAME", "REPOSITORY", "CRON", "SCOUTS", "NEXT"), rows, "No schedules.", as_json=as_json)
    for each in filter(lambda each: "problem" in each, items):
        note(f"{each['name']}: {each['problem']}", "yellow")


def _show_proposals(items: list["Json"], as_json: bool) -> None:
    rows = [
        (
            *(each["id"], each["state"], each["share"], f"{each['value'] / each['risk']:.1f}", each["title"]),
            each.get("prUrl") or each.get("branch") or headline(each.get("reason", ""), 100),
        )
        for each in items
    ]
    say_items(items, ("ID", "STATE", "SHARE", "WORTH", "TITLE", ""), rows, "Nothing is proposed.", as_json=as_json)
