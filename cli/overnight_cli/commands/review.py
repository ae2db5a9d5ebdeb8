"""Commands for reviews and their findings."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from overnight.states import FindingState, Severity
from overnight_cli.commands.options import PULL, AsJson, Detach, Limit, RepoOrPull, address_of
from overnight_cli.ids import MOST_SEARCHED, pick

if TYPE_CHECKING:
    from overnight_cli.client import Client, Json


class Strategy(StrEnum):
    AGENT = "agent"
    PIPELINE = "pipeline"


StrategyOption = Annotated[Strategy | None, typer.Option(case_sensitive=False, help="Default: the repository's.")]
ModelOption = Annotated[str | None, typer.Option(help="In place of OVERNIGHT_REVIEW_MODEL or OVERNIGHT_MODEL.")]
CostOption = Annotated[float | None, typer.Option(metavar="USD", help="End a review before it spends more than this.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="The start of a finding's id.")]


def review(
    repo: RepoOrPull = ".",
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="What it would be merged into. Default: main.")
    ] = None,
    head: Annotated[str | None, typer.Option(metavar="REF", help="Default: HEAD.")] = None,
    focus: Annotated[str, typer.Option(metavar="TEXT", help="What to attend to.")] = "",
    strategy: StrategyOption = None,
    model: ModelOption = None,
    max_cost: CostOption = None,
    post: Annotated[bool, typer.Option("--post", help="Comment on the pull request.")] = False,
    fail_on: Annotated[
        Severity | None, typer.Option(case_sensitive=False, help="Exit with 1 on a finding of this severity or above.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Find the bugs in a change, and reproduce them."""
    from overnight_cli import findings_report, following
    from overnight_cli.client import connected
    from overnight_cli.terminal import note, waiting
    from overnight_cli.timeline import Timeline

    body = {"prUrl": repo} if PULL.match(repo) else {"repo": address_of(repo)}
    with connected(for_work=True) as client:
        with waiting() as show:
            show("Reading the repository")
            started = start(
                client, body | {"base": base, "head": head}, strategy, model, max_cost, post=post, focus=focus
            )
        run, timeline = run_of(started), Timeline(note)
        try:
            if not detach:
                note(f"{started['name']}, on {started['model']['id']}. Ctrl-C cancels it.", "dim")
                following.until_it_rests(client, run, None, timeline.show)
        except KeyboardInterrupt:
            following.stop(client, run, "cancel")
        timeline.end()
        ended = client.json("GET", f"/reviews/{started['id']}")
    findings_report.show(ended, as_json=as_json)
    raise SystemExit(0 if detach else findings_report.exit_status(ended, fail_on))


def reviews(
    review_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this one: its id or its run's.")] = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List reviews, or show one."""
    from overnight_cli import findings_report, report
    from overnight_cli.client import connected
    from overnight_cli.terminal import say_items

    with connected() as client:
        if review_id:
            shown = client.json("GET", f"/reviews/{client.find_run(review_id)['agentId']}")
            return findings_report.show(shown, as_json=as_json)
        items = list(client.pages("/reviews", limit))
    rows = [
        (report.short_id(run_of(each)), findings_report.conclusion(each), report.cost(each), each["name"])
        for each in items
    ]
    heading, empty = ("RUN", "CONCLUSION", "COST", "NAME"), "There are no reviews yet. Try `overnight review`."
    return say_items(items, heading, rows, empty, as_json=as_json)


def findings(
    state: Annotated[FindingState | None, typer.Option(case_sensitive=False)] = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """List what reviews have found, and the share that people fix."""
    from overnight_cli import findings_report
    from overnight_cli.client import connected
    from overnight_cli.terminal import note, say_items

    with connected() as client:
        items = list(client.pages("/findings", limit, **{"state": state.value} if state else {}))
        rate = client.json("GET", "/insights/reviews")["all"].get("resolutionRate")
    rows = [
        (
            each["id"],
            each.get("outcome") or each["state"],
            findings_report.label(each),
            f"{each['path']}:{each['line']}",
            each["title"],
        )
        for each in items
    ]
    say_items(items, ("ID", "STATE", "KIND", "WHERE", "TITLE"), rows, "There are no findings.", as_json=as_json)
    if rate is not None:
        note(f"\nFixed before the merge, in the last 30 days: {rate:.0%}.")


def fix(ids: Ids, detach: Detach = False, as_json: AsJson = False) -> None:
    """Have findings of one review fixed. Their reproductions must then pass."""
    from overnight_cli.client import connected
    from overnight_cli.following import start_and_follow

    with connected(for_work=True) as client:
        chosen = _find(client, ids)
        path, body = f"/reviews/{chosen[0]['reviewId']}/fix", {"findingIds": [each["id"] for each in chosen]}
        start_and_follow(client, lambda: (client.json("POST", path, body)["run"], None), detach=detach, as_json=as_json)


def dismiss(ids: Ids, as_json: AsJson = False) -> None:
    """Say that findings are wrong, or not worth a fix."""
    from overnight_cli.client import connected
    from overnight_cli.terminal import say_items

    with connected() as client:
        paths = [f"/reviews/{each['reviewId']}/findings/{each['id']}/dismiss" for each in _find(client, ids)]
        items = [client.json("POST", path) for path in paths]
    rows = [(each["id"], each["state"], each["title"]) for each in items]
    say_items(items, ("ID", "STATE", "TITLE"), rows, "", as_json=as_json)


def start(
    client: "Client", what: "Json", strategy: Strategy | None, model: str | None, max_cost: float | None, **more: object
) -> "Json":
    body = what | more | {"strategy": strategy, "model": {"id": model} if model else None, "maxCostUsd": max_cost}
    return client.once("/reviews", body)


def run_of(review: "Json") -> "Json":
    return {"id": review["runId"], "agentId": review["id"]}


def _find(client: "Client", ids: list[str]) -> list["Json"]:
    known = list(client.pages("/findings", MOST_SEARCHED))
    return [pick(known, given, "finding", "findings") for given in ids]
