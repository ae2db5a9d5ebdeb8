"""How often the gates on reward let an adapter go live, by its true rate of success. Runs are independent coin flips.

.venv/bin/python -m benchmarks.adapter_gates
"""

import random

from overnight.learning import advantages, conduct, gates
from overnight.runs.learning.weights.course import verdict
from overnight.runs.learning.weights.usage import Result

DRAWS = 1000
TRIES = 2
LOOKS = range(10, 101, 10)
"""The agents on each side, at each cycle of a trial. After the last it is rolled back."""
CHANGES = ((0.5, 0.25), (0.5, 0.35), (0.2, 0.05), (0.5, 0.45), (0.5, 0.5), (0.5, 0.65))


def goes_live(chance: random.Random, tasks: int, live: float, candidate: float) -> bool:
    def earn(rate: float) -> float:
        return advantages.reward_of("verified" if chance.random() < rate else "failed")

    held = ([sum(earn(rate) for _ in range(TRIES)) / TRIES for _ in range(tasks)] for rate in (candidate, live))
    if not gates.does_as_well("", *held).passed:
        return False
    plain = conduct.measure([], [])
    new, old = ([Result(earn(rate), plain) for _ in range(LOOKS[-1])] for rate in (candidate, live))
    for size in LOOKS:
        if not isinstance(found := verdict(new[:size], old[:size], LOOKS[0]), str):
            return all(each.passed for each in found)
    return False


def main() -> None:
    chance = random.Random(0)
    for tasks in (8, 16):
        for live, candidate in CHANGES:
            share = sum(goes_live(chance, tasks, live, candidate) for _ in range(DRAWS)) / DRAWS
            print(f"{tasks} held-out tasks, from {live:.0%} to {candidate:.0%}: live in {share:.0%}")


if __name__ == "__main__":
    main()
