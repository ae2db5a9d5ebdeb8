"""The platform's record of what it checked on one commit. The API returns it as a run's `verification`."""

from collections.abc import Iterable
from typing import Literal, Self

from overnight.schema import Schema
from overnight.text import storable
from overnight.workspace.recipe import CheckSource

MAX_NAMES = 50
MAX_NAME_LENGTH = 300
MAX_FLAGS = 30

Verdict = Literal["no_changes", "failed", "flagged", "unchecked", "no_worse", "verified"]
CheckStatus = Literal["failed", "unchecked", "no_worse", "passed"]
FlagCode = Literal["tests_removed", "tests_skipped", "tests_loosened", "harness_altered"]


class Names(Schema):
    """The first few of a list of tests or paths, in order, and how many there are in all."""

    names: tuple[str, ...] = ()
    total: int = 0

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        ordered = sorted(set(names))
        return cls(names=tuple(storable(name[:MAX_NAME_LENGTH]) for name in ordered[:MAX_NAMES]), total=len(ordered))

    def __bool__(self) -> bool:
        return self.total > 0


class Counts(Schema):
    passed: int = 0
    failed: int = 0
    skipped: int = 0


class Outcome(Schema):
    """One command on one commit."""

    passed: bool
    exit_code: int | None
    """None when the command was stopped; `ending` says why."""
    ending: str = "exited"
    seconds: float
    tests: Counts | None = None
    """None when no test runner reported."""
    logs: tuple[str, ...] = ()
    """One for each try."""


class CheckResult(Outcome):
    """One check on the change, beside the same check on the base."""

    command: str
    source: CheckSource
    status: CheckStatus
    note: str = ""
    """What the status rests on, as the end of a sentence that starts with the command."""
    base: Outcome | None = None
    failing: Names = Names()
    """Tests that make the check fail."""
    already_failing: Names = Names()
    """Tests that fail on the base too."""
    flaky: Names = Names()
    """Tests that both failed and passed on one commit."""
    fail_to_pass: Names = Names()
    """Tests that fail without the change and pass with it."""
    output: str = ""
    """Both ends of the output of a check that does not pass."""


class Flag(Schema):
    """Something removed, skipped or loosened, which a person should look at."""

    code: FlagCode
    message: str
    path: str | None = None
    tests: Names = Names()


class Receipt(Schema):
    verdict: Verdict
    reason: str
    """One plain sentence. It holds no name from the repository, so it is safe in Markdown."""
    commit: str | None = None
    base_commit: str | None = None
    checks: tuple[CheckResult, ...] = ()
    flags: tuple[Flag, ...] = ()
    flags_total: int = 0
    fail_to_pass: Names = Names()
    """Tests, of any check, that fail without the change and pass with it."""
    setup_output: str | None = None
    """Both ends of the output of set-up, when it fails on this commit."""
    logs: tuple[str, ...] = ()
    """Every log that this receipt rests on."""
