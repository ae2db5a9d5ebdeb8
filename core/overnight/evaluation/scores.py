"""What an evaluation's results add up to, and how two compare. A task counts once, however often it was run."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Any

from overnight.errors import InputError
from overnight.evaluation.results import CHECK, SCORED, Entry, Results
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
    pass_rate: Estimate
    per_run: Means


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
    latest = _latest(results, checks=checks)
    scored = [each for each in latest if each.outcome in SCORED]
    shares = [_share(runs) for runs in _by_task(scored).values()]
    outcomes = Counter[str](each.outcome for each in latest if each.outcome != "broken")
    outcomes.update("broken" for _ in {each.task for each in latest if each.outcome == "broken"})
    return Score(
        file=str(results.path),
        settings=results.heading.settings,
        models=sorted({each.model for each in scored if each.model}),
        pass_rate=pass_rate(shares) if shares else None,
        tasks_scored=len(shares),
        outcomes=outcomes,
        agreement=_agreement(scored),
        cost_usd=_cost(results.entries),
        total_tokens=sum(each.total_tokens for each in results.entries),
        steps=sum(each.steps for each in results.entries),
        per_run=_means(scored) if scored else None,
        results=latest,
    )


def compare(first: Results, second: Results) -> Comparison:
    ones, others = (_by_task([each for each in _latest(side) if each.outcome in SCORED]) for side in (first, second))
    if not (shared := [key for key in ones if key in others]):
        cause = f"{first.path} and {second.path} score no task in common"
        raise InputError("usage_error", f"{cause}. Run both on the same file of tasks, with no edit in between.")

    def side(results: Results, runs: dict[tuple[str, str], list[Entry]]) -> Side:
        return Side(
            file=str(results.path),
            settings=results.heading.settings,
            pass_rate=pass_rate([_share(runs[key]) for key in shared]),
            per_run=_means([each for key in shared for each in runs[key]]),
        )

    pairs = [Pair(task=key[0], first=_share(ones[key]), second=_share(others[key])) for key in shared]
    gains = [pair.second - pair.first for pair in pairs]
    wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    return Comparison(
        first=side(first, ones),
        second=side(second, others),
        difference=mean_gain(gains),
        first_better=losses,
        second_better=wins,
        p_value=sign_test(wins, losses),
        left_out=sorted({each.task for each in _latest(first) + _latest(second)} - {pair.task for pair in pairs}),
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


def _latest(results: Results, *, checks: bool = False) -> list[Entry]:
    """The last try of each repeat, of the last form of each task."""
    entries = [each for each in results.entries if (each.repeat == CHECK) == checks]
    digests = {each.task: each.digest for each in entries}
    latest = {(each.task, each.repeat): each for each in entries if each.digest == digests[each.task]}
    return [latest[key] for key in sorted(latest)]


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
