"""Training a speaking policy by natural policy gradient, on what earlier policies showed to people.

The policy speaks with probability sigmoid((chance - break-even) / temperature). It climbs its expected reward plus
an entropy bonus, less its distance from the prior. With that bonus, `chance` settles on the true chance of acceptance.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from overnight.learning.policy import Example, Terms, Weights

MAX_EXAMPLES = 700
"""Older ones would weigh under a hundredth."""
MAX_FEATURES = 300
_STEPS = 30
_SETTLED = 1e-3


@dataclass(frozen=True)
class Recipe:
    temperature: float = 0.25
    prior: float = 20
    """How many answers the prior is worth, for each feature."""
    leeway: float = 0.07
    """The prior's hold on a weight halves once it has moved this far, so few features move, and those move freely."""
    half_life: float = 100
    """In answers, not days, so that a quiet month forgets nothing."""
    most_weight: float = 3
    """An answer that exploring brought stands for those held back, but one lucky answer must not stand for fifty."""


def train(prior: Weights, examples: Sequence[Example], terms: Terms, recipe: Recipe | None = None) -> dict[str, float]:
    """`examples`: oldest first."""
    recipe, examples = recipe or Recipe(), examples[-MAX_EXAMPLES:]
    seen = Counter(name for each in examples for name in each.features)
    names = list(dict.fromkeys([*prior, *(name for name, _ in seen.most_common(MAX_FEATURES))]))
    column, x = {name: index for index, name in enumerate(names)}, np.zeros((len(examples), len(names)))
    for row, each in enumerate(examples):
        for name in each.features.keys() & column.keys():
            x[row, column[name]] = each.features[name]
    # Speaking's advantage over silence, in units of the gap between an acceptance and a rejection.
    advantage = np.array([each.accepted for each in examples]) - terms.break_even
    importance = np.minimum([1 / each.exposure for each in examples], recipe.most_weight)
    importance *= 0.5 ** (np.arange(len(examples))[::-1] / recipe.half_life)

    start = np.array([prior.get(name, 0.0) for name in names])
    weights = start.copy()
    for _ in range(_STEPS):
        margin = x @ weights - terms.break_even
        # The slope of the probability of speaking, scaled to be 1 where the policy is undecided.
        slope = importance * (1 - np.tanh(margin / recipe.temperature / 2) ** 2)
        hold = recipe.prior / (1 + ((weights - start) / recipe.leeway) ** 2)
        gradient = x.T @ (slope * (advantage - margin)) - hold * (weights - start)
        fisher = (x.T * slope) @ x + np.diag(hold)
        weights += (step := 0.5 * np.linalg.solve(fisher, gradient))
        if np.abs(step).max() < _SETTLED:
            break
    return {name: round(float(weight), 4) for name, weight in zip(names, weights, strict=True)}
