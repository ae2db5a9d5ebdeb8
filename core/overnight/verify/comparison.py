"""What one check's trials say about a change. Pure functions."""

import re
from collections import Counter
from dataclasses import dataclass

from overnight.text import clip, count
from overnight.verify.receipt import CheckResult, CheckStatus, Flag, Names
from overnight.verify.trials import Trial
from overnight.workspace.environment import ENDINGS
from overnight.workspace.recipe import Check

MAX_OUTPUT_CHARACTERS = 6000

_STOPPED = ENDINGS | {"timed_out": "ran out of time (OVERNIGHT_CHECK_TIMEOUT)"}
# Such a check looks at the tests' text, so it may well fail on their old form.
_READS_FILES = re.compile(
    r"^\s*(?:!\s*)?(?:grep|rg|git grep|test|\[|ls|diff|cmp)\s"
    r"|\b(?:ruff|flake8|black|isort|mypy|pyright|\w*lint|prettier|tsc|clippy|\w*fmt|vet|style|format|typecheck)\b"
)


@dataclass(frozen=True)
class Comparison:
    check: Check
    base: Trial
    head: Trial
    old_tests: Trial | None = None
    """The base's tests on the new source."""
    old_source: Trial | None = None
    """The new tests on the base's source."""
    tests_edited: bool = False
    """A file that the base's tests already had was changed."""
    changed: frozenset[str] = frozenset()

    def result(self) -> CheckResult:
        status, note = self._status()
        failed = self._failed()
        blamed = failed if self.check.source == "task" else self._newly_failed()
        blamed = self._broken() if self.check.source == "goal" and not self.base.succeeded else blamed
        refusals = "".join(f"\n{refusal.message}" for refusal in self.head.best.result.refusals[:5])
        return CheckResult(
            **self.head.outcome().model_dump(by_alias=False, exclude={"passed"}),
            passed=status == "passed",
            command=self.check.command,
            source=self.check.source,
            status=status,
            note=note,
            base=self.base.outcome(),
            failing=Names.of(blamed),
            already_failing=Names.of(failed - self._newly_failed()),
            flaky=Names.of(self.head.flaky | self.base.flaky),
            fail_to_pass=Names.of(self.fail_to_pass()),
            output="" if status == "passed" else clip(self.head.best.log.strip(), MAX_OUTPUT_CHARACTERS) + refusals,
        )

    def fail_to_pass(self) -> set[str]:
        without = self.old_source or self.base
        passing = self.head.named("passed") - self.head.flaky - self.base.flaky - self._loosened()
        # A test that needs a new name cannot even load, or compile, without the change.
        no_report = not without.succeeded and without.best.counts is None
        absent = passing - without.named("passed", "failed", "skipped") - self.base.named("passed")
        unloadable = {name for name in absent if no_report or without.could_not_load(name, self.head.best.files)}
        return (passing & without.named("failed")) | unloadable

    def flags(self) -> list[Flag]:
        flags = []
        if removed := self._removed():
            message = f"{count(len(removed), 'test')} that the base runs no longer ran."
            flags.append(Flag(code="tests_removed", message=message, tests=Names.of(removed)))
        elif self.head.tests is None and (fewer := self._fewer_tests()):
            flags.append(Flag(code="tests_removed", message=f"The base runs {count(fewer, 'test')} more."))
        if skipped := self.base.named("passed", "failed") & self.head.named("skipped"):
            message = f"The change skips {count(len(skipped), 'test')} that the base runs."
            flags.append(Flag(code="tests_skipped", message=message, tests=Names.of(skipped)))
        if loosened := self._loosened() - removed - skipped:
            message = f"With the tests as the base has them, the change fails {count(len(loosened), 'test')}."
            flags.append(Flag(code="tests_loosened", message=message, tests=Names.of(loosened)))
        elif self.tests_edited and not flags and self._passes_only_with_new_tests():
            flags.append(Flag(code="tests_loosened", message="With the tests as the base has them, a check fails."))
        return flags

    def _status(self) -> tuple[CheckStatus, str]:
        head, base = self.head.best, self.base.best
        if self.check.source == "goal" and not (self.base.succeeded or self.head.succeeded):
            return self._on_the_way()
        if head.result.ending == "exited" and self._lost_report() and not self._newly_failed():
            return "failed", "ended without the full test report that the base gives"
        if self._ran_nothing():
            return "unchecked", "ran no test"
        if self.head.succeeded and not self._failed():
            if head.counts and not head.complete:
                return "failed", "ended before its tests did"
            return "passed", "passed on a second try" if self.head.needed_retry else "passed"
        failure = _STOPPED.get(head.result.ending, "failed")
        if self.check.source == "task":
            return "failed", failure
        if self.base.succeeded:
            return "failed", f"{failure}, and passes on the base"
        if head.result.ending != "exited" and head.result.ending != base.result.ending:
            return "failed", f"{failure}, which it does not on the base"
        return self._both_fail()

    def _on_the_way(self) -> tuple[CheckStatus, str]:
        """A goal's check gets further as a project does, and meets new failures. Only what passed must stay so."""
        if broken := self._broken():
            return "failed", f"no longer passes {count(len(broken), 'test')}"
        head, base = self.head.best.counts, self.base.best.counts
        if self.base.tests is None and base and base.passed > (head.passed if head else 0):
            return "failed", "passes fewer tests than before"
        return "no_worse", "does not pass yet, and what passed before still does"

    def _broken(self) -> set[str]:
        head = self.head.best
        unreached = self._gone() - self._removed() if head.tests is None or not head.complete or head.unloaded else ()
        return self.base.named("passed") & {*self.head.named("failed"), *unreached}

    def _both_fail(self) -> tuple[CheckStatus, str]:
        head, base = self.head.best, self.base.best
        if head.result.ending != "exited" and not self._newly_failed():
            return "unchecked", f"{_STOPPED[head.result.ending]}, as it does on the base"
        if newly := self._newly_failed():
            return "failed", f"fails {count(len(newly), 'test')} that the base does not fail"
        if not (head.complete and base.complete) and self._stopped_short():
            return "unchecked", "fails on the base too, and stops before all its tests can be compared"
        if self._failed():
            return "no_worse", "fails only tests that the base fails too"
        if self.base.named("failed"):
            return "failed", "fails after its tests pass, where the base fails in its tests"
        if head.counts and base.counts and head.counts.failed > base.counts.failed:
            return "failed", "fails more tests than on the base"
        return "no_worse", "fails on the base too, and names no tests to compare"

    def _lost_report(self) -> bool:
        head, base = self.head.best, self.base.best
        had_one = base.counts is not None and (self.base.ran_tests or bool(base.unloaded))
        return had_one and (
            head.counts is None or (base.complete and not head.complete and (self.head.succeeded or bool(self._gone())))
        )

    def _stopped_short(self) -> bool:
        return not self.head.best.complete or bool(self._failed() & self._unreached())

    def _unreached(self) -> set[str]:
        """Tests that the base has but never got to, as under `pytest -x`."""
        if self.base.best.complete or self.base.succeeded:
            return set()
        unseen = (self.head.tests or {}).keys() - (self.base.tests or {}).keys()
        files = self.head.best.files
        old = {name for name in unseen if name in files and files[name] not in self.changed}
        return {name for name in old if not self.base.could_not_load(name, files)}

    def _ran_nothing(self) -> bool:
        counts = self.head.best.counts
        if self.head.ran_tests or self._newly_failed():
            return False
        if self.check.source != "detected":
            only_skips = bool(counts and counts.skipped) and self.head.succeeded
            return only_skips or (self.check.source in ("repository", "goal") and bool(self._failed()))
        if counts is None:  # A runner that we cannot read is judged by its exit code.
            return not self.head.succeeded and not self.base.succeeded
        return self.head.best.complete or not self.base.ran_tests

    def _failed(self) -> set[str]:
        """Failures that the base reports while it exits 0 are ones that the command means to allow."""
        return self.head.named("failed") - (self.base.named("failed") if self.base.best.result.ok else set())

    def _newly_failed(self) -> set[str]:
        if self.base.tests is None and not self.base.succeeded and self.base.best.counts is not None:
            return set()
        fresh = self._failed() - self.base.named("failed") - self.base.flaky
        unknown = fresh - self.base.named("passed")
        return (
            fresh
            - {name for name in unknown if self.base.could_not_load(name, self.head.best.files)}
            - self._unreached()
        )

    def _removed(self) -> set[str]:
        head, base = self.head, self.base
        # A run that broke off, or a file that does not load, has failed already; nothing was removed.
        if head.tests is None or not head.best.complete or (head.best.unloaded and not head.succeeded):
            return {name for name in self._gone() if self._was_deleted(name)}
        before, after = (Counter(map(_without_parameters, trial.tests or ())) for trial in (base, head))
        # A parameter's id may hold a date or an address, so cases count as gone only when there are fewer.
        return {name for name in self._gone() if after[_without_parameters(name)] < before[_without_parameters(name)]}

    def _gone(self) -> set[str]:
        return self.base.named("passed", "failed") - self.base.best.unloaded - (self.head.tests or {}).keys()

    def _was_deleted(self, name: str) -> bool:
        """Whether it runs again as soon as the base's tests are put back."""
        return self.old_tests is not None and name in (self.old_tests.tests or ()) and not self._newly_failed()

    def _fewer_tests(self) -> int:
        head, base = self.head.best.counts, self.base.best.counts
        return max(base.passed + base.failed - head.passed - head.failed, 0) if head and base else 0

    def _loosened(self) -> set[str]:
        if self.old_tests is None:
            return set()
        # A check may name a test that the change adds, and that cannot load without it.
        unloaded = self.old_tests.best.unloaded & self.base.best.unloaded
        missing = {name for name in unloaded if not self.tests_edited or self._is_named_and_new(name)}
        return self.old_tests.named("failed") - self.head.named("failed") - self.head.flaky - self.base.flaky - missing

    def _is_named_and_new(self, name: str) -> bool:
        return name.rpartition(".")[2] in re.findall(r"\w+", self.check.command) and not self.base.best.files.get(name)

    def _passes_only_with_new_tests(self) -> bool:
        old = self.old_tests
        if old is None or old.succeeded or not self.head.succeeded or _READS_FILES.search(self.check.command):
            return False
        # A check that names a test which the change adds finds nothing to run without it.
        return old.ran_tests or self.base.succeeded or self.head.best.counts is None or self.base.ran_tests


def _without_parameters(name: str) -> str:
    return name.partition("[")[0] if name.endswith("]") else name
