"""Scoring a reviewer: having cases reviewed, a few at once, and saying how it did."""

from collections import deque

from overnight.errors import REPOSITORY_FAULTS, InputError
from overnight.review.cases import Case, Seen, score
from overnight_cli import findings_report, following
from overnight_cli.client import Client, Json
from overnight_cli.commands import review as reviewing
from overnight_cli.commands.review import Strategy
from overnight_cli.terminal import note, say, say_json, say_table


def review_all(
    client: Client, wanted: list[Case], jobs: int, strategy: Strategy | None, model: str | None, cost: float | None
) -> list[Json]:
    """After Ctrl-C, those that had ended."""
    waiting, running, ended = deque(wanted), deque[Json](), list[Json]()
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


def _start(client: Client, case: Case, strategy: Strategy | None, model: str | None, cost: float | None) -> Json:
    try:
        return reviewing.start(client, case.model_dump(include={"repo", "base", "head"}), strategy, model, cost)
    except InputError as error:
        # One wrong case must not throw away what the others have cost.
        if not error.code.startswith(REPOSITORY_FAULTS):
            raise
        return {"conclusion": "could_not_review", "problem": error.message, "findings": [], "usage": {"steps": 0}}


def show(results: list[tuple[Case, Json]], total: int, *, as_json: bool) -> None:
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
