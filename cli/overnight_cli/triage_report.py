"""Showing triaged issues."""

import time
from collections.abc import Sequence

from overnight.errors import OvernightError
from overnight.text import count, headline
from overnight_cli.client import Client, Json
from overnight_cli.terminal import note, say, say_items, say_json, say_table, waiting

_POLL_SECONDS = 0.5
_JUDGEMENTS = {
    "kind": "Kind",
    "priority": "Priority",
    "size": "Size",
    "labels": "Labels",
    "duplicateOf": "Duplicate of",
    "missing": "Missing",
    "files": "Likely files",
    "owner": "Owner",
    "ready": "Ready for an agent",
}


def wait(client: Client, triage: Json) -> Json:
    with waiting() as tell:
        while triage["state"] in ("queued", "running") and not triage.get("problem"):
            tell(f"Triage of #{triage['number']} is {triage['state']}")
            time.sleep(_POLL_SECONDS)
            triage = client.json("GET", f"/triage/{triage['id']}")
    if problem := triage.get("problem"):
        raise OvernightError("triage_failed", problem)
    return triage


def show(triage: Json, *, as_json: bool, in_full: bool = False) -> None:
    if as_json:
        return say_json(triage)
    say(f"#{triage['number']} {headline(triage['title'], 1000)}", "bold")
    say(f"{triage['url']}  {triage['id']}  {triage['state']}")
    if triage["author"] and triage["trusted"]:
        say(f"By {triage['author']}")
    elif triage["author"]:
        say(f"By {triage['author']}, an outsider. Read the text before you give it to an agent.", "yellow")
    if in_full:
        _quote(triage["body"])
    say()
    rows = [
        (title, _value(each), f"by {each['by']}" if "by" in each else f"{each['confidence']:.0%}", each["reason"])
        for name, title in _JUDGEMENTS.items()
        if (each := triage["judgements"].get(name))
    ]
    if rows:
        say_table(("", "VALUE", "SURE", "REASON"), rows)
    if withheld := [f"#{each['number']}" for each in triage["similar"] if each["withheld"]]:
        say(f"Similar, but by outsiders, and so not shown to the triager: {', '.join(withheld)}")
    for each in triage["actions"]:
        say(" ".join(filter(None, (each["deed"], each["value"], f"({each['state']})", each.get("problem")))))
    if tried := triage.get("reproduction"):
        say(f"Reproduction: {tried['state'].replace('_', ' ')}. {tried['remark']} `overnight logs {tried['agentId']}`")
        if in_full and tried.get("script"):
            _quote(tried["script"])
            say("It printed:")
            _quote(tried.get("output", ""))
        if tried["state"] == "reproduced" and not triage.get("fixerId"):
            say(f"`overnight inbox fix {triage['id'][:12]}` gives it to a coding agent.")
    if fixer := triage.get("fixerId"):
        say(f"It is being fixed: `overnight show {fixer}`")
    return note(triage["problem"], "yellow") if "problem" in triage else None


def show_all(items: Sequence[Json], *, as_json: bool) -> None:
    names = ("kind", "priority", "size", "duplicateOf", "ready")
    rows = [
        (
            *(each["id"][:12], f"#{each['number']}", each["state"]),
            *(_value(each["judgements"].get(name, {})) for name in names),
            headline(each["title"], 70),
        )
        for each in items
    ]
    heading = ("ID", "ISSUE", "STATE", "KIND", "PRIORITY", "SIZE", "DUPLICATE OF", "READY", "TITLE")
    say_items(items, heading, rows, "The inbox is empty. Try `overnight triage URL`.", as_json=as_json)


def show_backlog(client: Client, backlog: Json, *, follow: bool, as_json: bool) -> None:
    with waiting() as tell:
        while follow and (backlog["listing"] or backlog["waiting"]) and not backlog.get("problem"):
            tell("Listing the issues" if backlog["listing"] else f"{count(backlog['waiting'], 'issue')} to go")
            time.sleep(_POLL_SECONDS)
            (backlog,) = client.pages("/triage/backlogs", 1, repository=backlog["repository"])
    if follow and (problem := backlog.get("problem")):
        raise OvernightError("triage_failed", problem)
    if as_json:
        return say_json(backlog)
    done = f"{count(backlog['triaged'], 'open issue')} triaged, {backlog['failed']:,} failed." if follow else "Begun."
    return say(f"{done} `overnight inbox` lists them.")


def _quote(text: str) -> None:
    """So that other people's lines cannot pass for ours."""
    for line in text.splitlines():
        say(f"> {line}")


def _value(judgement: Json) -> str:
    value = judgement.get("value")
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (", ".join(value) if isinstance(value, list) else str(value or "")) or "-"
