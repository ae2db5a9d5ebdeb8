"""What the readers of one check have found so far."""

import posixpath
from collections import Counter
from dataclasses import dataclass, field

from overnight.sandbox.types import WORKSPACE
from overnight.text import storable
from overnight.verify.receipt import Counts
from overnight.verify.runners.types import Outcome

MAX_TESTS = 200_000
MAX_ID_LENGTH = 1000

_WEIGHT: dict[Outcome, int] = {"skipped": 0, "passed": 1, "failed": 2}


@dataclass
class Findings:
    tests: dict[str, Outcome] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    unloaded: set[str] = field(default_factory=set)
    named: bool = False
    """A runner that names its tests ran, even if it had none."""
    totals: list[Counts] = field(default_factory=list)
    """Of runners that name no test."""
    complete: bool = True

    def add(self, id: str, outcome: Outcome, path: str = "", *, unloaded: bool = False) -> None:
        """A test that is reported twice has failed if it ever failed, and is skipped only if it never ran."""
        self.named = True
        id = storable(id[:MAX_ID_LENGTH])
        if id not in self.tests and len(self.tests) >= MAX_TESTS:
            self.complete = False
            return
        self.tests[id] = max(outcome, self.tests.get(id, outcome), key=_WEIGHT.__getitem__)
        if relative := in_repository(path):
            self.files[id] = storable(relative)
        if unloaded:
            self.unloaded.add(id)

    def counts(self) -> Counts | None:
        if not self.named and not self.totals:
            return None
        outcomes = list(self.tests.values())
        return Counts(**{name: outcomes.count(name) + sum(getattr(t, name) for t in self.totals) for name in _WEIGHT})


class Namesakes:
    """Tells apart tests that share a name, by their order."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def id(self, name: str) -> str:
        # Room for the number, which would otherwise be cut off with the rest.
        name = name[: MAX_ID_LENGTH - 10]
        if name not in self._seen and len(self._seen) > MAX_TESTS:
            return name
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name} ({self._seen[name]})"


def in_repository(path: str) -> str | None:
    whole = posixpath.normpath(posixpath.join(WORKSPACE, path))
    return whole.removeprefix(f"{WORKSPACE}/") if whole.startswith(f"{WORKSPACE}/") else None
