"""What a run earned in verification, and how much better that was than what it is compared with."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, TypeVar

Key = TypeVar("Key")

_PASSING = ("verified", "no_worse")
UNPROVEN = "unproven"
_REWARDS, _OTHERWISE = {"verified": 0.25, "flagged": -0.5}, -0.25


def signal_of(receipt: Mapping[str, Any]) -> str:
    """Checks that pass without the change pass after any harmless edit, so those alone must earn nothing."""
    verdict: str = receipt["verdict"]
    mended = any(each["passed"] and each["base"] and not each["base"]["passed"] for each in receipt["checks"])
    # The verdict `failed` hides flags, and cheating must cost more even where it did not help.
    if receipt["flagsTotal"]:
        return "flagged"
    if verdict in _PASSING:
        return "verified" if mended or receipt["failToPass"]["total"] else UNPROVEN
    return verdict


def standing(signals: Sequence[str]) -> str:
    """Of an agent's runs. A later one that changes nothing leaves the verdict on the work as it was."""
    return next((each for each in reversed(signals) if each != "no_changes"), "no_changes")


def reward_of(signal: str) -> float:
    """Every way of not getting there costs the same, so that none is a safe way out. A loosened test costs more."""
    return _REWARDS.get(signal, _OTHERWISE)


def over_the_rest(rewards: Mapping[Key, float]) -> dict[Key, float]:
    """Each reward less the mean of the others. Those that teach nothing, being no better or worse, are left out."""
    if len(rewards) < 2:
        return {}
    mean, scale = fmean(rewards.values()), len(rewards) / (len(rewards) - 1)
    return {key: advantage for key, reward in rewards.items() if (advantage := round((reward - mean) * scale, 6))}
