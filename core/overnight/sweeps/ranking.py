"""From an analyser's findings to leads, each with a value and a risk."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from overnight.sweeps.analysers import SECRETS, Analyser
from overnight.sweeps.reports import TESTS
from overnight.sweeps.types import Lead, Spot

_IN_TESTS = 0.4


def leads(analyser: Analyser, spots: Sequence[Spot], churn: Mapping[str, int]) -> list[Lead]:
    groups: dict[tuple[str, str], list[Spot]] = defaultdict(list)
    for spot in spots:
        groups[spot.rule, spot.path].append(spot)
    size = analyser.together
    parts = [group[start : start + size] for group in groups.values() for start in range(0, len(group), size)]
    return [lead(analyser, part, churn) for part in parts]


def lead(analyser: Analyser, spots: list[Spot], churn: Mapping[str, int]) -> Lead:
    """`churn`: how many commits have lately changed each file. Code that nobody touches costs nobody time."""
    first, paths = spots[0], sorted({path for spot in spots for path in spot.paths})
    heat = math.log2(1 + max((churn.get(path, 0) for path in paths), default=0))
    value = analyser.value * math.sqrt(len(spots)) * max(spot.weight for spot in spots)
    value *= (1 + heat / (1 if analyser.by_churn else 10)) * (_IN_TESTS if TESTS.search(first.path) else 1)
    return Lead(
        source=analyser.name,
        share=analyser.scout,
        title=analyser.title.format(path=first.path or "the tests", rule=first.rule, message=first.message),
        spots=spots,
        value=value,
        risk=analyser.risk * (1 + (len(spots) - 1) / 10) * (1 + max(len(paths) - 1, 0) / 4),
        detail=analyser.advice,
        needs_person=analyser is SECRETS,
        paths=paths,
    )
