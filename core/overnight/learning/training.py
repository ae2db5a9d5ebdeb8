"""Training a speaking policy by natural policy gradient, on what earlier policies showed to people.

The policy speaks with probability sigmoid((chance - break-even) / temperature). It climbs its expected reward plus
an entropy bonus, less its distance from the prior. With that bonus, `chance` settles on the true chance of acceptance.
It remembers long, so that it is steady, and forgets at once where the answers show that taste has shifted.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from overnight.learning.policy import Example, Terms

MAX_EXAMPLES = 1000
MAX_FEATURES = 300
_STEPS = 5
_MOST_SHIFTS = 2
_COMMON = 25
"""A shift is looked for only in a feature that has so many answers."""

_Array = NDArray[np.float64]


@dataclass(frozen=True)
class Recipe:
    temperature: float = 0.25
    prior: float = 30
    """How many answers the prior is worth, for each feature."""
    leeway: float = 0.05
    """The prior's hold on a weight halves once it has moved this far, so few features move, and those move freely."""
    evidence: float = 0.5
    """A feature that the prior lacks stays at 0 until its gradient is this large: about one standard error."""
    half_life: float = 600
    """In answers, not days, so that a quiet month forgets nothing."""
    most_weight: float = 2
    """An answer that exploring brought stands for those held back, but one lucky answer must not stand for fifty."""
    surprise: float = 3.3
    """Standard errors between a feature's earlier and later answers, beyond which taste has shifted."""
    fade: float = 0.3
    """What is left of the other answers from before a shift. One change of taste makes others likelier."""


def train(examples: Sequence[Example], terms: Terms, recipe: Recipe | None = None) -> dict[str, float]:
    """`examples`: oldest first."""
    prior, recipe, examples = terms.prior, recipe or Recipe(), examples[-MAX_EXAMPLES:]
    seen = Counter(name for each in examples for name in each.features)
    names = list(dict.fromkeys([*prior, *(name for name, _ in seen.most_common(MAX_FEATURES))]))
    column, x = {name: index for index, name in enumerate(names)}, np.zeros((len(examples), len(names)))
    for row, each in enumerate(examples):
        for name, value in each.features.items():
            if name in column:
                x[row, column[name]] = value
    accepted, order = np.array([each.accepted for each in examples], float), np.arange(len(examples))
    importance = np.minimum([1 / each.exposure for each in examples], recipe.most_weight)
    importance *= 0.5 ** (order[::-1] / recipe.half_life)

    start = np.array([prior.get(name, 0.0) for name in names])
    weights = _climb(start, x, accepted, importance, terms, recipe)
    common = x[:, np.count_nonzero(x, axis=0) >= _COMMON]
    for _ in range(_MOST_SHIFTS if common.size else 0):
        surprise, row, feature = _likeliest_shift(common * (importance > 0)[:, None], accepted, x @ weights)
        if surprise < recipe.surprise:
            break
        importance[:row] *= np.where(common[:row, feature], 0, recipe.fade)
        weights = _climb(start, x, accepted, importance, terms, recipe)
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True) if weight}


def _climb(start: _Array, x: _Array, accepted: _Array, importance: _Array, terms: Terms, recipe: Recipe) -> _Array:
    # Speaking's advantage over silence, in units of the gap between an acceptance and a rejection.
    advantage = accepted - terms.break_even
    # As if each had three more answers, so that a rare word's first one is no evidence.
    noise = np.sqrt(importance @ x**2 + 3)
    weights, free = start.copy(), start != 0
    for step in range(_STEPS):
        margin = x @ weights - terms.break_even
        # The slope of the probability of speaking, scaled to be 1 where the policy is undecided.
        slope = importance * (1 - np.tanh(margin / recipe.temperature / 2) ** 2)
        gradient = (slope * (advantage - margin)) @ x
        # The prior's own features move first, or every word would take the blame for a general dislike.
        if step:
            free |= np.abs(gradient) > recipe.evidence * noise
        moved, own = (weights - start)[free], x[:, free]
        # At the prior its hold is at its firmest, and a weight that began under that would never leave.
        hold = recipe.prior * np.where(moved, 1 / (1 + (moved / recipe.leeway) ** 2), 0.25)
        fisher = (own.T * slope) @ own + np.diag(hold)
        weights[free] += np.linalg.solve(fisher, gradient[free] - hold * moved)
    return weights


def _likeliest_shift(x: _Array, accepted: _Array, chances: _Array) -> tuple[float, int, int]:
    """A score test of each feature at each answer. Returns the standard errors, the first new answer, the feature."""
    expected = chances.clip(0.1, 0.9)
    misses, variance = (
        np.cumsum(each[::-1], axis=0)[::-1]
        for each in (x * (accepted - expected)[:, None], x**2 * (expected * (1 - expected))[:, None])
    )
    share = variance / (variance[0] + 1e-9)
    # The added variance keeps the last answer or two from looking like a shift.
    surprise = np.abs(misses - share * misses[0]) / np.sqrt(variance * (1 - share) + 0.3)
    row, feature = np.unravel_index(surprise.argmax(), surprise.shape)
    return float(surprise[row, feature]), int(row), int(feature)
