"""Commands that score a model before a team relies on it."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overnight.errors import InputError
from overnight_cli.commands import review as reviewing
from overnight_cli.commands.options import AsJson
from overnight_cli.commands.review import CostOption, ModelOption, Strategy, StrategyOption

if TYPE_CHECKING:
    from overnight.review.cases import Case
    from overnight_cli.client import Client, Json

evaluate = typer.Typer(help="Score a model on work whose answers are known.", no_args_is_help=True)


@evaluate.command()
def review(
    file: Annotated[Path | None, typer.Argument(metavar="[CASES]", help="JSON Lines: repo, base, head, bugs.")] = None,
    history: Annotated[
        int | None, typer.Option(min=1, max=500, metavar="N", help="Take up to N commits from --repo's history.")
    ] = None,
    repo: Annotated[Path, typer.Option(metavar="PATH")] = Path(),
    strategy: StrategyOption = None,
    model: ModelOption = None,
    max_cost: CostOption = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Reviews at once.")] = 4,
    as_json: AsJson = False,
) -> None:
    """Precision, recall and cost of a reviewer. Nothing is posted."""
    import asyncio

    from overnight.review import cases
    from overnight.review.history import mine
    from overnight_cli.client import connected

    if (file is None) == (history is None):
        raise InputError("usage_error", "Give a file of cases, or --history N. See `overnight eval review --help`.")
    wanted = cases.load(file) if file else asyncio.run(mine(repo.expanduser().absolute(), history or 0))
    with connected(for_work=True) as client:
        reviews = _review_all(client, wanted, jobs, strategy, model, max_cost)
    _show(list(zip(wanted, reviews, strict=False)), len(wanted), as_json=as_json)
    raise SystemExit(0 if len(reviews) == len(wanted) and not any("problem" in each for each in reviews) else 3)


def _review_all(
    client: "Client", wanted: list["Case"], jobs: int, strategy: Strategy | None, model: str | None, cost: float | None
) -> list["Json"]:
    """After Ctrl-C, those that had ended."""
    from overnight_cli import findings_report, following
    from overnight_cli.terminal import note

    waiting, running, ended = deque(wanted), deque["Json"](), list["Json"]()
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                running.append(_start(client, waiting.popleft(), strategy, model, cost))
            review = running[0]
            if "id" in review:
                run = following.until_it_rests(client, reviewing.run_of(review), None, lambda _: None)
                review = client.json("GET", f"/reviews/{review['id']}")
                if run["phase"] != "done":
                    following.stop(client, run, "cancel")
            running.popleft()
            ended.append(review)
            said = f"{findings_report.conclusion(review)}. {review.get('problem', '')}"
            note(f"[{len(ended)}/{len(wanted)}] {wanted[len(ended) - 1].id}: {said}".strip())
    except KeyboardInterrupt:
        note("\nCancelling the reviews that are under way…")
        for review in running:
            if "id" in review:
                client.json("POST", f"/agents/{review['id']}/archive")
    return ended


def _start(client: "Client", case: "Case", strategy: Strategy | None, model: str | None, cost: float | None) -> "Json":
    try:
        return reviewing.start(client, case.model_dump(include={"repo", "base", "head"}), strategy, model, cost)
    except InputError as error:
        # One wrong case must not throw away what the others have cost.
        if not error.code.startswith(("repository_", "invalid_branch", "invalid_repository")):
            raise
        return {"conclusion": "could_not_review", "problem": error.message, "findings": [], "usage": {"steps": 0}}


def _show(results: list[tuple["Case", "Json"]], total: int, *, as_json: bool) -> None:
    from overnight.review.cases import Seen, score
    from overnight_cli.terminal import note, say, say_json, say_table

    seen = [
        (case, [Seen(each["path"], each["line"], each["endLine"], each["reproduced"]) for each in review["findings"]])
        for case, review in results
    ]
    scores = {
        "all": score(seen),
        "reproduced": score([(case, [each for each in own if each.reproduced]) for case, own in seen]),
    }
    usages = [review["usage"] for _, review in results if review["usage"]["steps"]]
    cost = sum(each["costUsd"] for each in usages) if all("costUsd" in each for each in usages) else None
    tokens, failed = sum(each["totalTokens"] for each in usages), sum("problem" in review for _, review in results)
    if as_json:
        listed = [case.model_dump(exclude_none=True) | {"review": review} for case, review in results]
        figures = {name: each.model_dump() for name, each in scores.items()}
        facts = {"changes": len(results), "couldNotReview": failed, "costUsd": cost, "totalTokens": tokens}
        return say_json(figures | facts | {"cases": listed})
    rows = [
        (name, _share(each.found, each.findings), _share(each.found, each.bugs), str(each.on_clean_changes))
        for name, each in scores.items()
    ]
    say_table(("FINDINGS", "PRECISION", "RECALL", "ON CLEAN CHANGES"), rows)
    say(
        f"\n{len(results)} of {total} changes, {tokens:,} tokens, cost {'unknown' if cost is None else f'${cost:.2f}'}."
    )
    if failed:
        note(f"{failed} could not be reviewed in full. Their bugs count as missed.", "yellow")
    return note("A finding of a bug that is not listed counts as wrong. `overnight findings` shows them all.", "dim")


def _share(part: int, whole: int) -> str:
    return f"{part}/{whole} ({part / whole:.0%})" if whole else "-"
