"""Telling an agent that goes round in circles from one that works, or waits."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

MEMORY = 300
"""How many steps are remembered."""
WARN_AT_ROUNDS, WARN_AT_STEPS = 5, 40
STOP_AT_ROUNDS, STOP_AT_STEPS = 12, 80
STOP_AT_STEPS_WHILE_WAITING = 200


@dataclass(frozen=True)
class Footprint:
    """Equal digests mean the same calls with the same results."""

    digest: str
    waiting: bool = False
    """Something was still running."""


def digest(*facts: object) -> str:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=8).hexdigest()


def judge(steps: Sequence[Footprint]) -> Literal["fine", "warn", "stop"]:
    """Looks at the latest steps that each repeated an earlier one, and so taught the agent nothing."""
    steps = steps[-MEMORY:]
    first_seen = {step.digest: index for index, step in reversed(list(enumerate(steps)))}
    stale = steps[max(first_seen.values(), default=0) + 1 :]
    if len(stale) >= STOP_AT_STEPS_WHILE_WAITING:
        return "stop"
    # Polling a build that is still running is patience. Only the polls after it ended count.
    idle = [step.digest for step in stale if not step.waiting]
    if _reaches(idle, STOP_AT_ROUNDS, STOP_AT_STEPS):
        return "stop"
    newly = _reaches(idle, WARN_AT_ROUNDS, WARN_AT_STEPS) and not _reaches(idle[:-1], WARN_AT_ROUNDS, WARN_AT_STEPS)
    return "warn" if newly and not stale[-1].waiting else "fine"


def _reaches(repeats: Sequence[str], rounds: int, steps: int) -> bool:
    """The first round was news, so it is not among the repeats."""
    return bool(repeats) and len(repeats) >= min((rounds - 1) * len(set(repeats)), steps)
