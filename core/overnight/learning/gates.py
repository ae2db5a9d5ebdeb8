"""What a version must pass: before its release, on held-out answers, and after it, on what its trial brought."""

import math
from collections.abc import Sequence
from statistics import fmean, pvariance

from pydantic import Field

from overnight.learning import policy
from overnight.learning.policy import Example, Terms, Weights
from overnight.schema import Schema

HELD_OUT = 0.2
LATEST = 25
"""Of the held-out answers, so many judge. Older ones may be of a taste that has passed."""
_SURE = 1.645
"""Standard errors, for 95% on one side."""
_NEGLIGIBLE = 0.02
HELD_OUT_SLACK = 1.28
"""Standard errors. A lone answer is always one from 0, and must not veto what hundreds have taught."""


class Gate(Schema):
    name: str
    passed: bool
    candidate: float
    incumbent: float
    error: float = Field(description="The standard error of their difference.")
    examples: int


def is_held_out(key: str) -> bool:
    """For good, so that no version is ever judged on what it, or the one that it would replace, was trained on."""
    return policy.draw("held out", key) < HELD_OUT


def earns_as_much(
    name: str, candidate: Weights, incumbent: Weights, examples: Sequence[Example], terms: Terms, slack: float = 0.5
) -> Gate:
    """What each would have earned over silence on the same answers, weighted by how rarely such ones were shown.

    `slack`: the standard errors by which it may fall short.
    """
    if not examples:
        return Gate(name=name, passed=False, candidate=0, incumbent=0, error=0, examples=0)
    worths = [(each.features, (terms.reward(each.accepted) - terms.silent) / each.exposure) for each in examples]
    new, old = (
        [worth * policy.probability(weights, facts, terms) for facts, worth in worths]
        for weights in (candidate, incumbent)
    )
    gains = [one - other for one, other in zip(new, old, strict=True)]
    error = math.sqrt(pvariance(gains) / len(gains))
    # A tie passes: where the incumbent is silent, only a trial can bring the answers that tell them apart.
    passed = fmean(gains) >= -error * slack
    return Gate(name=name, passed=passed, candidate=fmean(new), incumbent=fmean(old), error=error, examples=len(gains))


def does_as_well(name: str, candidate: Sequence[float], incumbent: Sequence[float]) -> Gate:
    """Of their rewards on the same tasks. There is no slack, or version after version could lose a little."""
    gains = [one - other for one, other in zip(candidate, incumbent, strict=True)]
    new, old, error = fmean(candidate), fmean(incumbent), math.sqrt(pvariance(gains) / len(gains))
    passed = round(fmean(gains), 9) >= 0
    return Gate(name=name, passed=passed, candidate=new, incumbent=old, error=error, examples=len(gains))


def loses_nothing(name: str, forgone: Sequence[float]) -> Gate:
    """`forgone`: what the incumbent earned over silence with each thing that the candidate would not have said."""
    earned, error = (fmean(forgone), math.sqrt(pvariance(forgone) / len(forgone))) if forgone else (0, 0)
    return Gate(name=name, passed=earned <= 0, candidate=0, incumbent=earned, error=error, examples=len(forgone))


def does_not_rise(name: str, candidate: Sequence[float], incumbent: Sequence[float]) -> Gate:
    return _compare(name, candidate, incumbent, harm=1)


def does_not_fall(name: str, candidate: Sequence[float], incumbent: Sequence[float]) -> Gate:
    return _compare(name, candidate, incumbent, harm=-1)


def _compare(name: str, candidate: Sequence[float], incumbent: Sequence[float], harm: int) -> Gate:
    """Of two groups of agents. It fails on a change for the worse that chance does not explain."""
    new, old = fmean(candidate), fmean(incumbent)
    error = math.sqrt(pvariance(candidate) / len(candidate) + pvariance(incumbent) / len(incumbent))
    passed = harm * (new - old) <= max(_SURE * error, _NEGLIGIBLE)
    examples = len(candidate) + len(incumbent)
    return Gate(name=name, passed=passed, candidate=new, incumbent=old, error=error, examples=examples)
