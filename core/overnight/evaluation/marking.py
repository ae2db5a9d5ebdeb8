"""Which tests decide a task, and whether a result passes them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from overnight.errors import InputError
from overnight.evaluation.tasks import HiddenTask
from overnight.schema import Schema
from overnight.text import count, headline, storable
from overnight.verify.trials import Trial

_NO_RUNNER = re.compile(r"(?m)^\S+: No module named |Missing script")
_CANNOT_RUN = (126, 127)
_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")


class BrokenTask(InputError):
    """No model could be scored on it."""

    def __init__(self, message: str) -> None:
        super().__init__("broken_task", message)


class Key(Schema):
    fail_to_pass: list[str]
    pass_to_pass: list[str]


@dataclass(frozen=True)
class Sheet:
    """What the test commands said of one commit. A command that names no test counts as one, called `$ COMMAND`."""

    commands: Sequence[str]
    trials: Sequence[Trial]

    @cached_property
    def named(self) -> set[str]:
        return {storable(name) for trial in self.trials for name in trial.tests or ()}

    @cached_property
    def failed(self) -> set[str]:
        return {storable(name) for trial in self.trials for name in trial.named("failed")}

    @cached_property
    def unloaded(self) -> set[str]:
        return {storable(name) for trial in self.trials for name in trial.best.unloaded}

    @cached_property
    def flaky(self) -> set[str]:
        return {storable(name) for trial in self.trials for name in trial.flaky}

    @cached_property
    def passed(self) -> set[str]:
        tests = {storable(name) for trial in self.trials for name in trial.named("passed")} - self.failed
        return tests | {name for name, trial in self._wholes.items() if _succeeded(trial)}

    @property
    def unitemised(self) -> set[str]:
        """The commands whose tests cannot be told apart."""
        return {name for name, trial in self._wholes.items() if trial.tests is None or trial.best.unloaded}

    def find(self, name: str) -> list[str]:
        """The tests that a person's name stands for: with all parameters, and whether or not the runner names files."""
        dotted = f"{found[2]}.{found[1]}" if (found := _UNITTEST_NAME.fullmatch(name)) else name
        forms = (name, dotted, name.partition("::")[2], name.replace(".py::", ".").replace("::", ".").replace("/", "."))
        return next((self._index[form] for form in forms if form and form in self._index), [])

    def find_all(self, names: Iterable[str]) -> set[str]:
        return {each for name in names for each in self.find(name)}

    def passes(self, name: str) -> bool:
        return name in self.passed or self.passed.issuperset(self.find(name) or [name])

    def mishap(self) -> str | None:
        """Why a command never got to its tests."""
        for command, trial in zip(self.commands, self.trials, strict=True):
            result, shown = trial.best.result, headline(command, 100)
            if result.ending != "exited":
                return f"`{shown}` was stopped: {result.ending.replace('_', ' ')}."
            if (
                not result.ok
                and not trial.tests
                and (result.exit_code in _CANNOT_RUN or _NO_RUNNER.search(trial.best.log))
            ):
                return f"`{shown}` cannot run: {headline(trial.best.log, 200)}"
        return None

    @cached_property
    def _wholes(self) -> dict[str, Trial]:
        return {f"$ {command}": trial for command, trial in zip(self.commands, self.trials, strict=True)}

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in sorted(self.named | self._wholes.keys()):
            for form in {name, name.partition("[")[0]} if name in self.named else {name}:
                index[form].append(name)
        return dict(index)


def make_key(task: HiddenTask, before: Sheet, after: Sheet | None) -> Key:
    """From the hidden tests on the base, and on the real fix if there is one. Raises `BrokenTask`."""
    best = after or before
    if mishap := best.mishap():
        raise BrokenTask(f"{mishap} Mend `test_command` or `setup`.")
    left_out = best.find_all(task.ignore_tests) | before.flaky | best.flaky
    if task.fail_to_pass and best.named:
        turning = _stated(task.fail_to_pass, before, after)
    elif after:
        turning = (after.passed & (after.named | after.unitemised)) - before.passed - left_out
    else:
        unitemised = before.unitemised - before.passed
        turning = (before.failed - before.unloaded - left_out) | (unitemised if before.unloaded else set())
        turning = turning if before.named else unitemised
    if all(map(before.passes, turning)):
        raise BrokenTask(_why_nothing_turns(before, after, turning))
    kept = before.passed & best.passed & (best.named or best.unitemised)
    if task.pass_to_pass and best.named:
        kept &= best.find_all(task.pass_to_pass)
    return Key(fail_to_pass=sorted(turning), pass_to_pass=sorted(kept - left_out - turning))


def fault(key: Key, sheet: Sheet) -> str | None:
    """None: it passes."""
    unfixed, spoiled = (
        [name for name in names if not sheet.passes(name)] for names in (key.fail_to_pass, key.pass_to_pass)
    )
    if not unfixed and not spoiled:
        return None
    said = [
        sheet.mishap(),
        unfixed and f"Not fixed ({len(unfixed):,} of {len(key.fail_to_pass):,}): {_some(unfixed)}.",
        spoiled and f"Breaks {count(len(spoiled), 'test')}: {_some(spoiled)}.",
    ]
    return " ".join(each for each in said if each)


def _stated(names: Sequence[str], before: Sheet, after: Sheet | None) -> set[str]:
    best = after or before
    # A test in a file that does not load yet has no name yet.
    if (unknown := [name for name in names if not best.find(name)]) and (after or not before.unloaded):
        known = _some(sorted(best.failed) + sorted(best.named - best.failed))
        raise BrokenTask(f"No test is called {_some(unknown)}. Correct `fail_to_pass`. The runner names: {known}.")
    if after and (failing := [name for name in names if not after.passes(name)]):
        raise BrokenTask(f"The real fix does not pass {_some(failing)}. Mend `setup`, or drop the task.")
    return best.find_all(names) | set(unknown)


def _why_nothing_turns(before: Sheet, after: Sheet | None, turning: set[str]) -> str:
    if turning or all(map(_succeeded, before.trials)):
        return "The hidden tests pass already on the base. Check `base` and `test_command`."
    if after and (failing := sorted(after.failed or after.unitemised - after.passed)):
        return f"The real fix makes no test pass. With it, these fail: {_some(failing)}. Check `fix` and `setup`."
    return "No hidden test both runs and fails on the base. Check `test_command` and `ignore_tests`."


def _succeeded(trial: Trial) -> bool:
    """Leaving early with status 0, or skipping everything, is no success."""
    return trial.succeeded and trial.best.complete and (trial.tests is None or bool(trial.named("passed")))


def _some(names: Sequence[str]) -> str:
    return ", ".join(headline(name, 200) for name in names[:3]) + (", …" if len(names) > 3 else "")
