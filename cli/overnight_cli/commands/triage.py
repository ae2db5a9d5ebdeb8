"""Commands for triage and its inbox."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from overnight.errors import InputError
from overnight.states import Deed, IssueKind, Priority, Size, TriageState
from overnight_cli import ids
from overnight_cli.commands.options import AsJson, Detach, Limit

if TYPE_CHECKING:
    from overnight_cli.client import Client, Json

inbox = typer.Typer(help="List what triage suggests, and act on it.", invoke_without_command=True)

Which = Annotated[str, typer.Argument(metavar="ISSUE", help="Its URL, its number, or the start of its triage's id.")]
_ISSUE = re.compile(r"(https?://[^/]+/.+/.+?)/issues/(\d{1,15})(?:[/?#].*)?")
_NONE = "none"


def triage(
    target: Annotated[
        str | None, typer.Argument(metavar="[URL]", help="An issue's URL, or a repository's for its backlog.")
    ] = None,
    issues: Annotated[
        str | None, typer.Option(metavar="FILE", help="A dry run on exported issues: JSON Lines, JSON or CSV.")
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="Similar issues for each of a file's (10, up to 100), or issues of a backlog (100)."),
    ] = None,
    day_first: Annotated[
        bool | None, typer.Option("--day-first/--month-first", help="How the file means 01/02/2024.")
    ] = None,
    judge: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Have the model judge a file's N latest issues.")
    ] = 0,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Triage an issue or a backlog, or find the duplicates in an export."""
    if (target is None) == (issues is None):
        raise InputError("usage_error", "Give either an issue's or a repository's URL, or --issues FILE.")
    if issues is not None:
        from overnight_cli import triage_dry_run

        if limit and limit > 100:
            raise InputError("usage_error", "With --issues, --limit is at most 100.")
        return triage_dry_run.perform(issues, limit or 10, day_first, judge, as_json=as_json)
    if judge or day_first is not None:
        raise InputError("usage_error", "--judge, --day-first and --month-first go with --issues FILE.")
    from overnight_cli import triage_report
    from overnight_cli.client import connected

    with connected(for_work=True) as client:
        if named := _ISSUE.fullmatch(target or ""):
            one = client.json("POST", "/triage", {"repo": named[1], "number": int(named[2])})
            return triage_report.show(one if detach else triage_report.wait(client, one), as_json=as_json)
        backlog = client.json("POST", "/triage/backlogs", {"repo": target, "limit": limit or 100})
        return triage_report.show_backlog(client, backlog, follow=not detach, as_json=as_json)


@inbox.callback()
def listing(
    context: typer.Context,
    repo: Annotated[str | None, typer.Option(metavar="URL")] = None,
    state: Annotated[TriageState | None, typer.Option(case_sensitive=False)] = None,
    closed: Annotated[bool, typer.Option("--closed", help="Closed issues too.")] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand:
        return
    from overnight_cli import triage_report
    from overnight_cli.client import connected

    query = {"repository": repo, "state": state and state.value, "closed": "true" * closed}
    with connected() as client:
        items = list(client.pages("/triage", limit, **{name: value for name, value in query.items() if value}))
    triage_report.show_all(items, as_json=as_json)


@inbox.command()
def show(issue: Which, as_json: AsJson = False) -> None:
    """The issue's text, every judgement with its reason, and the reproduction's script."""
    _send(issue, "GET", "", None, as_json)


@inbox.command()
def accept(
    issue: Which,
    apply: Annotated[
        list[Deed] | None, typer.Option(case_sensitive=False, help="What to do on the forge. Default: label.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Agree with it, and apply its labels."""
    _send(issue, "POST", "/accept", {"apply": apply} if apply else {}, as_json)


@inbox.command()
def correct(
    issue: Which,
    kind: Annotated[IssueKind | None, typer.Option(case_sensitive=False)] = None,
    priority: Annotated[Priority | None, typer.Option(case_sensitive=False)] = None,
    size: Annotated[Size | None, typer.Option(case_sensitive=False)] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help="All that it should have, or `none`.")] = None,
    duplicate_of: Annotated[str | None, typer.Option(metavar="NUMBER", help="An earlier issue, or `none`.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="LOGIN", help="Or `none`.")] = None,
    ready: Annotated[bool | None, typer.Option("--ready/--not-ready", help="For an agent.")] = None,
    as_json: AsJson = False,
) -> None:
    """Overrule it. No later triage changes what you set."""
    given = {"kind": kind, "priority": priority, "size": size, "ready": ready}
    body: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    if label:
        body["labels"] = [] if label == [_NONE] else label
    if owner:
        body["owner"] = None if owner == _NONE else owner.removeprefix("@")
    if duplicate_of:
        if not re.fullmatch(rf"#?\d{{1,15}}|{_NONE}", duplicate_of):
            raise InputError("usage_error", "--duplicate-of takes an issue's number, or `none`.")
        body["duplicateOf"] = None if duplicate_of == _NONE else int(duplicate_of.removeprefix("#"))
    _send(issue, "PATCH", "", body, as_json)


@inbox.command()
def undo(issue: Which, as_json: AsJson = False) -> None:
    """Stop its triage and reproduction, take back all that triage did, and dismiss it."""
    _send(issue, "POST", "/undo", None, as_json)


@inbox.command()
def reproduce(
    issue: Which,
    fix: Annotated[bool, typer.Option("--fix/--no-fix", help="Hand a failing test to a coding agent.")] = True,
    as_json: AsJson = False,
) -> None:
    """Let an agent with a shell try to reproduce the bug. Read the issue first, with `show`."""
    _send(issue, "POST", "/reproduce", {"fix": fix}, as_json)


@inbox.command()
def fix(issue: Which, as_json: AsJson = False) -> None:
    """Give a reproduced bug to a coding agent. Read the script first, with `show`."""
    _send(issue, "POST", "/fix", None, as_json)


def _send(issue: str, method: str, action: str, body: "Json | None", as_json: bool) -> None:
    from overnight_cli import triage_report
    from overnight_cli.client import connected

    with connected(for_work=action in ("/reproduce", "/fix")) as client:
        answer = client.json(method, f"/triage/{_find(client, issue)}{action}", body)
    triage_report.show(answer, as_json=as_json, in_full=method == "GET")


def _find(client: "Client", issue: str) -> str:
    ids.require(issue)
    if named := _ISSUE.fullmatch(issue):
        query = {"repository": named[1], "number": named[2]}
    else:
        query = {"number": issue.removeprefix("#")} if re.fullmatch(r"#?\d{1,15}", issue) else {"idPrefix": issue}
    matches = list(client.pages("/triage", 2, closed="true", **query))
    if len(matches) != 1:
        fix = "Give the issue's URL." if matches else "`overnight triage URL` triages it."
        raise InputError("triage_not_found", f"{'Several' if matches else 'No'} triaged issues match {issue!r}. {fix}")
    return str(matches[0]["id"])
