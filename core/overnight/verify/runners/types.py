"""What a check's command said about each test."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from overnight.sandbox.types import CommandResult
from overnight.verify.receipt import Counts

Outcome = Literal["passed", "failed", "skipped"]
"""Errors count as failed, and expected failures as skipped."""


@dataclass(frozen=True)
class CheckRun:
    result: CommandResult
    log: str
    """The output, or both ends of it."""
    tests: Mapping[str, Outcome] | None
    """None when no runner named its tests; empty when one ran and found none. Ids are the same from run to run."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Each test's path in the repository, where its runner tells."""
    complete: bool = True
    """False when the command was stopped, or a runner began and did not get through its tests."""
    counts: Counts | None = None
    """Of `tests`, plus the totals of runners that gave nothing else. None when no runner reported at all."""
    unloaded: frozenset[str] = frozenset()
    """Ids in `tests` that stand for a file or package that did not load. Once it loads, its tests take their place."""
