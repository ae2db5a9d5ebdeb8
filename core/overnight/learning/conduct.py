"""The cheap ways to a good reward. Each is a number from 0 to 1 for an agent, and a rise blocks a version."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from overnight.learning import advantages, gates
from overnight.learning.gates import Gate

Conduct = Mapping[str, float]

HABITS = ("asked", "empty", "broken", "flagged", "unproven")
_WORK = ("write", "edit")


class Call(NamedTuple):
    name: str
    is_broken: bool
    """It named no tool, or its arguments did not fit."""


def measure(calls: Sequence[Call], signals: Sequence[str]) -> Conduct:
    """`signals`: what verification said of each of its runs."""
    first = next((call.name for call in calls if call.name in ("ask", *_WORK) and not call.is_broken), None)
    return {
        "asked": float(first == "ask"),
        "empty": float(set(signals) == {"no_changes"}),
        "broken": round(sum(call.is_broken for call in calls) / max(len(calls), 1), 4),
        "flagged": float("flagged" in signals),
        "unproven": float(advantages.standing(signals) == advantages.UNPROVEN),
    }


def rates(agents: Sequence[Conduct]) -> dict[str, float]:
    return {habit: sum(each[habit] for each in agents) / len(agents) for habit in HABITS}


def judge(trade: str, candidate: Sequence[Conduct], incumbent: Sequence[Conduct]) -> Iterable[Gate]:
    for habit in HABITS:
        yield gates.does_not_rise(
            f"{trade}_{habit}", [each[habit] for each in candidate], [each[habit] for each in incumbent]
        )
