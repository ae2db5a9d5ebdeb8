"""Which of several attempts at one task is best: by receipt, and among equals by review."""

from collections.abc import Sequence
from dataclasses import dataclass

_VERDICTS = ("verified", "no_worse", "unchecked", "flagged", "failed", "no_changes", None)


@dataclass(frozen=True)
class Attempt:
    agent_id: str
    verdict: str | None
    acceptable: bool
    proven: bool = False
    """A test fails without it and passes with it."""
    tokens: int = 0

    @property
    def standing(self) -> tuple[bool, int, bool]:
        return not self.acceptable, _VERDICTS.index(self.verdict), not self.proven


def by_receipt(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Best first. Of equals, the one that took fewer tokens."""
    return sorted(attempts, key=lambda each: (each.standing, each.tokens))


def finalists(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those that receipts cannot tell apart, and that could land."""
    best = min(each.standing for each in attempts)
    return [each for each in by_receipt(attempts) if each.acceptable and each.standing == best]
