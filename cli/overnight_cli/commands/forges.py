"""Commands that connect the installation to forges and to other systems."""

from typing import Annotated
from urllib.parse import quote

import typer

from overnight.documents import read_file
from overnight.errors import InputError
from overnight.text import from_document, headline
from overnight_cli.commands.options import AsJson, Limit
from overnight_cli.terminal import note, say, say_items, say_json

HookId = Annotated[str, typer.Argument(metavar="ID")]

notify = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Tell Slack, or any webhook, about runs.")


def github_app(
    org: Annotated[str | None, typer.Option(help="The organization that will own it. Default: your account.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Make one in place of the present one.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the link that creates this installation's GitHub App."""
    from overnight_cli.client import connected

    with connected() as client:
        client.require_lasting("GitHub sends you back to the server")
        made = client.json("POST", "/github/app", {"organization": org, "replace": replace})
    if as_json:
        return say_json(made)
    note("Open this within an hour, create the App, and choose its repositories:")
    say(made["url"])
    polls = "The server has no OVERNIGHT_PUBLIC_URL that GitHub could reach, so it will poll instead."
    return note(f"GitHub will deliver to {made['webhookUrl']}." if "webhookUrl" in made else polls)


def repos(
    watch: Annotated[str | None, typer.Option(metavar="URL", help="Poll this one for requests.")] = None,
    unwatch: Annotated[str | None, typer.Option(metavar="URL", help="Stop polling this one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the repositories, and how requests in each are heard."""
    from overnight_cli.client import connected

    with connected() as client:
        if watch:
            items = [client.json("POST", "/repositories", {"url": watch})]
        elif unwatch:
            items = [client.json("DELETE", "/repositories", params={"url": unwatch})]
        else:
            items = client.json("GET", "/repositories")["items"]
    if watch and "polling" not in items[0]["listening"]:
        note("The server does not poll. Start it with OVERNIGHT_POLL_SECONDS=60.", "yellow")
    rows = [(each["url"], ", ".join(each["listening"]) or "-", each.get("problem", "")) for each in items]
    empty = (
        "No repository is known yet. `overnight github-app` connects GitHub; a new App's repositories take a moment."
    )
    say_items(items, ("REPOSITORY", "HEARD BY", "PROBLEM"), rows, empty, as_json=as_json)


def deliveries(
    delivery: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one, with its payload.")] = None,
    replay: Annotated[bool, typer.Option("--replay", help="Handle that delivery again.")] = False,
    state: Annotated[str | None, typer.Option(help="handled, ignored, failed, queued or new.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List forges' webhook deliveries, each with what it caused or why it was ignored."""
    from overnight_cli.client import connected

    if replay and not delivery:
        raise InputError("usage_error", "Name the delivery: overnight deliveries ID --replay")
    with connected() as client:
        path = f"/deliveries/{quote(delivery or '', safe='')}"
        if replay:
            client.require_lasting("Only a server that stays up handles deliveries")
            again = client.json("POST", f"{path}/replay")
            return say_json(again) if as_json else say("It will be handled again. `overnight deliveries` shows how.")
        if delivery:
            return say_json(client.json("GET", path))
        items = list(client.pages("/deliveries", limit, **({"state": state} if state else {})))
    rows = [
        (
            each["id"],
            each["receivedAt"][5:19].replace("T", " "),
            ".".join(filter(None, (each["event"], each.get("action")))),
            each.get("repository", "") + (f"#{each['number']}" if "number" in each else ""),
            each["state"],
            headline(each.get("outcome", ""), 300),
        )
        for each in items
    ]
    heading = ("ID", "UTC", "EVENT", "WHERE", "STATE", "OUTCOME")
    return say_items(items, heading, rows, "Nothing has been delivered.", as_json=as_json)


@notify.command("add")
def add_hook(
    url: Annotated[str, typer.Argument(help="`-` reads it from standard input.")],
    slack: Annotated[bool, typer.Option("--slack", help="Send Slack's format, which Mattermost takes too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a webhook. The secret that signs what it is sent is printed once."""
    import secrets

    from overnight_cli.client import connected

    url = from_document(read_file("-", 64 * 1024, "Give only the address.")).strip() if url == "-" else url
    signing = {} if slack or url.startswith("https://hooks.slack.com/") else {"secret": secrets.token_hex(32)}
    with connected() as client:
        hook = client.json("POST", "/webhooks", {"url": url, "format": "json" if signing else "slack"} | signing)
    if as_json:
        return say_json(hook | signing)
    return say(f"Added {hook['id']}." + (f" Its secret is {signing['secret']}" if signing else ""))


@notify.command("ls")
def list_hooks(as_json: AsJson = False) -> None:
    """List the webhooks, each with how its latest notice fared."""
    from overnight_cli.client import connected

    with connected() as client:
        items = [
            hook | {"notices": client.json("GET", f"/webhooks/{hook['id']}/notices", params={"limit": 1})["items"]}
            for hook in client.json("GET", "/webhooks")["items"]
        ]
    rows = [
        (
            each["id"],
            each["host"],
            each["format"],
            "".join(f"{n['state']} {n.get('problem', '')}" for n in each["notices"]),
        )
        for each in items
    ]
    say_items(items, ("ID", "HOST", "FORMAT", "LATEST"), rows, "There are no webhooks.", as_json=as_json)


@notify.command("rm")
def remove_hook(hook: HookId, as_json: AsJson = False) -> None:
    """Remove a webhook."""
    from overnight_cli.client import connected

    with connected() as client:
        removed = client.json("DELETE", f"/webhooks/{quote(hook, safe='')}")
    return say_json(removed) if as_json else say(f"Removed {hook}.")
