"""Commands about people, what they spend, and what came of it."""

from typing import Annotated
from urllib.parse import quote

import typer

from overnight.errors import InputError
from overnight_cli.commands.options import AnyRepo, AsJson, Limit, address_of, only_in
from overnight_cli.terminal import note, say, say_bytes, say_items, say_json, say_table

Repos = Annotated[list[str] | None, typer.Option("--repo", metavar="URL", help="Or HOST/OWNER/*, or *. Repeatable.")]
RoleName = Annotated[str | None, typer.Option(help="viewer, member or admin.")]


def login(as_json: AsJson = False) -> None:
    """Print a link that signs a browser in to the dashboard, once."""
    from overnight_cli.client import connected

    with connected() as client:
        client.require_lasting("The dashboard needs a server that stays up")
        link = client.json("POST", "/login-link")
    return say_json(link) if as_json else say(link["url"])


def members(
    name: Annotated[str | None, typer.Argument(help="An address or github:LOGIN, to invite or change.")] = None,
    role: RoleName = None,
    repo: Repos = None,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable", help="Shut them out, or let them in.")] = None,
    unlink: Annotated[bool, typer.Option("--unlink", help="Forget their accounts at providers.")] = False,
    gitea: Annotated[str | None, typer.Option(metavar="LOGIN", help="Their account on Gitea.")] = None,
    link: Annotated[bool, typer.Option("--link", help="Print a link that signs them in.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the members, or invite or change one. `--repo` replaces their grants."""
    from overnight_cli.client import connected

    with connected() as client:
        items = list(client.pages("/members"))
        if name:
            change = {"role": role, "repositories": _grants(repo), "disabled": disabled, "unlink": unlink}
            change["giteaLogin"] = gitea
            known = next((each for each in items if each["name"] in (name, name.strip().lower())), None)
            member = known or client.json("POST", "/members", {"name": name, "role": role or "member"})
            path = f"/members/{member['id']}"
            items = [client.json("PATCH", path, change)]
            if not known and items[0]["role"] != "admin" and not repo:
                note("They reach no repository until they link their GitHub account, or you grant some with --repo.")
            if link:
                made = client.json("POST", f"{path}/login-link")
                return say_json(made) if as_json else say(made["url"])
    rows = [
        (each["name"], "disabled" if each["disabled"] else each["role"], ", ".join(each["repositories"]))
        for each in items
    ]
    return say_items(items, ("NAME", "ROLE", "GRANTED"), rows, "There are no members.", as_json=as_json)


def keys(
    name: Annotated[str | None, typer.Argument(help="Make a key of this name, and print it once.")] = None,
    role: RoleName = None,
    repo: Repos = None,
    days: Annotated[int, typer.Option(help="Until it expires.")] = 90,
    revoke: Annotated[str | None, typer.Option(metavar="ID")] = None,
    as_json: AsJson = False,
) -> None:
    """List API keys, make one, or revoke one."""
    from overnight_cli.client import connected

    with connected() as client:
        if name:
            body = {"name": name, "role": role or "member", "repositories": _grants(repo), "expiresInDays": days}
            made = client.json("POST", "/keys", body)
            return say_json(made) if as_json else say(made["key"])
        if revoke:
            client.json("DELETE", f"/keys/{quote(revoke, safe='')}")
        items = list(client.pages("/keys"))
    rows = [(each["id"], each["name"], each["owner"], each["role"], each["expiresAt"][:10]) for each in items]
    return say_items(items, ("ID", "NAME", "OWNER", "ROLE", "EXPIRES"), rows, "There are no keys.", as_json=as_json)


def budget(
    usd: Annotated[str | None, typer.Argument(help="Dollars a month, or `none`.")] = None,
    repo: Annotated[str | None, typer.Option(metavar="PATH|URL", help="For this repository.")] = None,
    person: Annotated[str | None, typer.Option(metavar="NAME", help="For this person.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the monthly budgets, or set one: by default the installation's."""
    from overnight_cli.client import connected

    if repo and person:
        raise InputError("usage_error", "A budget is for a repository or for a person. Give one of them.")
    with connected(for_work=usd is not None) as client:
        if usd is not None:
            scope = "repository" if repo else "person" if person else "installation"
            amount = None if usd.lower() == "none" else usd.removeprefix("$")
            client.json(
                "PUT", "/budgets", {"scope": scope, "key": address_of(repo or "") or person or "", "monthlyUsd": amount}
            )
        items = client.json("GET", "/budgets")["items"]
    rows = [
        (each["key"] or "the installation", f"${each['spentUsd']:.2f}", f"${each['monthlyUsd']:.2f}") for each in items
    ]
    say_items(items, ("FOR", "SPENT", "A MONTH"), rows, "There are no budgets.", as_json=as_json)


def pause_all(
    undo: Annotated[bool, typer.Option("--undo", help="Let them go on.")] = False, as_json: AsJson = False
) -> None:
    """Pause every run, and each new one."""
    from overnight_cli.client import connected

    with connected(for_work=True) as client:
        state = client.json("PUT", "/pause", {"paused": not undo})
    return say_json(state) if as_json else say("Runs go on." if undo else "All work is paused. --undo lifts that.")


def audit(
    export: Annotated[str | None, typer.Option(metavar="csv|jsonl", help="Print all of it in this format.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the latest entries of the audit log."""
    from overnight_cli.client import connected

    with connected() as client:
        if export:
            return say_bytes(client.request("GET", "/audit/export", params={"format": export}).content)
        items = list(client.pages("/audit", 50))
    rows = [
        (each["at"][:19], each["actor"], each["action"] + " (refused)" * (not each["allowed"]), each["target"])
        for each in items
    ]
    return say_items(items, ("UTC", "WHO", "DID", "TO"), rows, "Nothing has been done yet.", as_json=as_json)


def insights(
    days: Limit = 30,
    repo: AnyRepo = None,
    as_json: AsJson = False,
) -> None:
    """Print the merge rate, the cost, the causes of failures, and what slows agents down."""
    from overnight_cli.client import connected
    from overnight_cli.report import money

    with connected() as client:
        found = client.json("GET", "/insights", params={"days": days} | only_in(repo))
    if as_json:
        return say_json(found)
    for label, name, form in _FIGURES:
        say(f"{label + ':':<22}{form.format(found[name]) if name in found else '-'}")
    for job in found["jobs"]:
        say(f"{'  of which ' + job['purpose'] + ':':<22}{money(job['costUsd'])}")
    if found["unpricedRuns"]:
        note(f"The cost leaves out {found['unpricedRuns']} runs whose model has no known price.", "yellow")
    rows = [(str(each["count"]), each["code"], each["message"]) for each in found["failures"]]
    rows += [(str(each["count"]), each["kind"], f"{each['repository']}: {each['text']}") for each in found["friction"]]
    return say_table(("TIMES", "TROUBLE", "EXAMPLE"), rows) if rows else None


_FIGURES = (
    ("Pull requests", "opened", "{}"),
    ("Merged", "merged", "{}"),
    ("Merge rate", "mergeRate", "{:.0%}"),
    ("Median time to merge", "medianHoursToMerge", "{:.1f} h"),
    ("Cost for each merge", "costPerMergeUsd", "${:.2f}"),
    ("Cost", "costUsd", "${:.2f}"),
)


def _grants(given: list[str] | None) -> list[str] | None:
    return given and [each if "*" in each else address_of(each) for each in given]
