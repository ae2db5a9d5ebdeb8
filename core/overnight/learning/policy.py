"""When to speak. A policy is a weight for each feature, and their sum estimates the chance of being accepted."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

Features = Mapping[str, float]
Weights = Mapping[str, float]

_DOUBT = 0.01
"""Each step of this size below break-even makes exploring e times rarer."""


@dataclass(frozen=True)
class Terms:
    accepted: float = 0.75
    rejected: float = -0.25
    silent: float = 0
    exploration: float = 0.02
    prior: Weights = field(default_factory=dict)
    """Exploring is doing as this would."""

    @property
    def break_even(self) -> float:
        """The chance of acceptance at which speaking earns as much as silence."""
        return (self.silent - self.rejected) / (self.accepted - self.rejected)

    def reward(self, accepted: bool) -> float:
        return self.accepted if accepted else self.rejected


@dataclass(frozen=True)
class Example:
    """Something that people saw, and answered."""

    key: str
    features: Features
    accepted: bool
    exposure: float = 1
    """The probability with which they were to see it."""


def chance(weights: Weights, features: Features) -> float:
    return sum(weights.get(name, 0) * value for name, value in features.items())


def probability(weights: Weights, features: Features, terms: Terms) -> float:
    """Of speaking. Silence teaches nothing, since its reward is known, so it explores only by speaking.

    It does so near break-even, and where it has learned to be silent. What even the prior finds hopeless is no
    matter of taste, and exploring that would only annoy.
    """
    own = _inclination(weights, features, terms)
    return own + (1 - own) * terms.exploration * _inclination(terms.prior, features, terms)


def _inclination(weights: Weights, features: Features, terms: Terms) -> float:
    return math.exp(min(chance(weights, features) - terms.break_even, 0) / _DOUBT)


def draw(*key: object) -> float:
    """Uniform in [0, 1), and the same in every process, so that a repeated activity decides as it did before."""
    digest = hashlib.blake2b(repr(tuple(map(str, key))).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48


@dataclass(frozen=True)
class Choice:
    by_trial: bool
    speaks: bool
    probability: float
    """Of speaking, under the version that decided."""
    exposure: float
    """The same before the version was drawn. Either version's worth can be estimated from it."""


def choose(key: str, features: Features, live: Weights, trial: Weights | None, share: float, terms: Terms) -> Choice:
    usual = probability(live, features, terms)
    other = usual if trial is None else probability(trial, features, terms)
    by_trial = trial is not None and draw("version", key) < share
    own = other if by_trial else usual
    return Choice(by_trial, draw("speak", key) < own, own, usual + share * (other - usual))
