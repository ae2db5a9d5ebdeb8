"""What an evaluation's results add up to, and how two compare. A task counts once, however often it was run."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Any

from overnight.errors import InputError
from overnight.evaluation.results import SCORED, Entry, Results
from overnight.schema import Schema

_Z = NormalDist().inv_cdf(0.975)
_READY = ("verified", "no_worse")


class Estimate(Schema):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Agreement(Schema):
    """Between the platform's verdict and the hidden tests. An `unchecked` verdict claims nothing."""

    rate: float | None
    ready_and_passed: int
    ready_but_failed: int
    held_but_passed: int
    held_and_failed: int


class Means(Schema):
    """Of a scored run."""

    cost_usd: float | None
    total_tokens: float
    steps: float


class Score(Schema):
    file: str
    settings: dict[str, Any]
    models: list[str]
    pass_rate: Estimate | None
    tasks_scored: int
    outcomes: dict[str, int]
    """Of runs, but `broken` counts tasks."""
    cut_short: int
    """Runs in which the model worked and that are `unfinished`, even if they were run again."""
    lowest_rate: float | None
    """The pass rate, had all of those failed."""
    agreement: Agreement
    cost_usd: float | None
    """With the runs that did not finish, as are the next two."""
    total_tokens: int
    steps: int
    per_run: Means | None
    results: list[Entry]


class Pair(Schema):
    task: str
    first: float
    second: float


class Side(Schema):
    file: str
    settings: dict[str, Any]
    models: list[str]
    pass_rate: Estimate
    per_run: Means
    cut_short: int


class Comparison(Schema):
    """Over the tasks that both scored."""

    first: Side
    second: Side
    difference: Estimate
    """The second's pass rate less the first's."""
    first_better: int
    second_better: int
    p_value: float
    left_out: list[str]
    tasks: list[Pair]


def score(results: Results, *, checks: bool = False) -> Score:
    """`checks`: of the trials of tasks, and not of the model's runs."""
    latest = results.latest(checks=checks)
    scored = [each for each in latest if each.outcome in SCORED]
    shares = [_share(runs) for runs in _by_task(scored).values()]
    outcomes = Counter[str](each.outcome for each in latest if each.outcome != "broken")
    outcomes.update("broken" for _ in {each.task for each in latest if each.outcome == "broken"})
    cut_short = [] if checks else _cut_short(results)
    return Score(
        file=str(results.path),
        settings=results.heading.settings,
        models=_models(scored),
        pass_rate=pass_rate(shares) if shares else None,
        tasks_scored=len(shares),
        outcomes=outcomes,
        cut_short=len(cut_short),
        lowest_rate=fmean(map(_share, _by_task(scored + cut_short).values())) if scored else None,
        agreement=_agreement(scored),
        cost_usd=_cost(results.entries),
        total_tokens=sum(each.total_tokens for each in results.entries),
        steps=sum(each.steps for each in results.entries),
        per_run=_means(scored) if scored else None,
        results=latest,
    )


def compare(first: Results, second: Results) -> Comparison:
    ones, others = (_by_task([each for each in side.latest() if each.outcome in SCORED]) for side in (first, second))
    # As many runs on each side: a mean of five is seldom 100%, so it would lose most easy tasks to a single run.
    shared = [list(zip(runs, others[key], strict=False)) for key, runs in ones.items() if key in others]
    # A branch that a task starts from may have moved in between.
    if not (shared := [runs for runs in shared if len({each.base_commit for pair in runs for each in pair}) == 1]):
        cause = f"{first.path} and {second.path} score no task in common"
        raise InputError("usage_error", f"{cause}. Run both on the same tasks and commits, with no edit in between.")
    firsts, seconds = ([[pair[index] for pair in runs] for runs in shared] for index in (0, 1))

    def side(results: Results, tasks: list[list[Entry]]) -> Side:
        runs = [each for task in tasks for each in task]
        return Side(
            file=str(results.path),
            settings=results.heading.settings,
            models=_models(runs),
            pass_rate=pass_rate(list(map(_share, tasks))),
            per_run=_means(runs),
            cut_short=len(_cut_short(results)),
        )

    pairs = [Pair(task=a[0].task, first=_share(a), second=_share(b)) for a, b in zip(firsts, seconds, strict=True)]
    gains = [pair.second - pair.first for pair in pairs]
    wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    return Comparison(
        first=side(first, firsts),
        second=side(second, seconds),
        difference=mean_gain(gains),
        first_better=losses,
        second_better=wins,
        p_value=sign_test(wins, losses),
        left_out=sorted({each.task for each in first.latest() + second.latest()} - {pair.task for pair in pairs}),
        tasks=pairs,
    )


def pass_rate(shares: Sequence[float]) -> Estimate:
    """Wilson's interval. Shares between 0 and 1 vary less than passes and failures, so with repeats it errs wide."""
    rate, pull = fmean(shares), _Z**2 / len(shares)
    centre = (rate + pull / 2) / (1 + pull)
    half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
    return Estimate(value=rate, low=max(0, min(rate, centre - half)), high=min(1, max(rate, centre + half)))


def mean_gain(gains: Sequence[float]) -> Estimate:
    """Agresti and Min's interval, which adds half a pair of each kind, so that a few ties do not look certain."""
    size = len(gains) + 2
    centre = sum(gains) / size
    half = _Z * math.sqrt(((sum(gain**2 for gain in gains) + 1) / size - centre**2) / size)
    return Estimate(value=fmean(gains), low=max(-1, centre - half), high=min(1, centre + half))


def sign_test(wins: int, losses: int) -> float:
    """Exact, on both sides. With one run a task, it is McNemar's test."""
    return min(
        1, 2 * sum(math.comb(wins + losses, each) for each in range(min(wins, losses) + 1)) / (1 << wins + losses)
    )


def _cut_short(results: Results) -> list[Entry]:
    """A model can bring that about, as by overflowing its window, and then gets another try that no failure gets."""
    digests = {each.digest for each in results.latest()}
    return [each for each in results.entries if each.outcome == "unfinished" and each.steps and each.digest in digests]


def _models(runs: Sequence[Entry]) -> list[str]:
    return sorted({each.model for each in runs if each.model})


def _by_task(entries: Sequence[Entry]) -> dict[tuple[str, str], list[Entry]]:
    groups = defaultdict(list)
    for each in entries:
        groups[each.task, each.digest].append(each)
    return dict(groups)


def _share(runs: Sequence[Entry]) -> float:
    return fmean(each.outcome == "passed" for each in runs)


def _cost(entries: Sequence[Entry]) -> float | None:
    return None if any(each.unpriced for each in entries) else round(sum(each.cost_usd for each in entries), 6)


def _means(runs: Sequence[Entry]) -> Means:
    cost = _cost(runs)
    return Means(
        cost_usd=cost and round(cost / len(runs), 6),
        total_tokens=fmean(each.total_tokens for each in runs),
        steps=fmean(each.steps for each in runs),
    )


def _agreement(runs: Sequence[Entry]) -> Agreement:
    cells = Counter((each.verdict in _READY, each.outcome == "passed") for each in runs if each.verdict != "unchecked")
    return Agreement(
        rate=(cells[True, True] + cells[False, False]) / cells.total() if cells else None,
        ready_and_passed=cells[True, True],
        ready_but_failed=cells[True, False],
        held_but_passed=cells[False, True],
        held_and_failed=cells[False, False],
    )
