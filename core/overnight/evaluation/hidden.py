"""Running a task's hidden tests: on the base, on the real fix, and on an agent's result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from overnight.errors import TransientError
from overnight.evaluation import marking
from overnight.evaluation.marking import BrokenTask, Key, Sheet
from overnight.evaluation.tasks import HiddenTask
from overnight.text import headline
from overnight.verify import harness
from overnight.verify.footprint import Footprint, alters_harness, read_flags
from overnight.verify.trials import Bench
from overnight.workspace.environment import SetupError
from overnight.workspace.git import GitError
from overnight.workspace.mirror import Change, Mirror
from overnight.workspace.recipe import Check

# A runner loads these by itself, or in place of a part of its own.
_STOWAWAY = re.compile(
    r"(?:^|/)(?:node_modules|[^/]+\.(?:dist|egg)-info)/|^(?:_pytest|pluggy)(?:/|\.py$)|\.p(?:th|yc)$"
)


@dataclass(frozen=True)
class HiddenTests:
    task: HiddenTask
    bench: Bench
    commands: Sequence[str]
    holder: str
    """A commit that has them."""
    paths: frozenset[str]
    reference: str | None
    """The real fix."""
    source: frozenset[str]
    """What the real fix changes that only its folder makes look like a test, as `django/test/client.py` does."""

    @classmethod
    async def of(cls, task: HiddenTask, bench: Bench) -> "HiddenTests":
        """`task.fix` is a commit in the mirror. Raises `BrokenTask`."""
        mirror, base = bench.environment.mirror, bench.environment.base
        if not (commands := task.test_command or [check.command for check in bench.environment.recipe.checks]):
            raise BrokenTask("The base has no checks, and none was detected. Give `test_command`.")
        reference = await _apply(mirror, base, task.patch, "patch") or task.fix
        holder = await _apply(mirror, base, task.test_patch, "test_patch") or task.fix or reference or base
        changes = await mirror.changes(base, holder)
        if task.test_files:
            paths = _listed(task.test_files, await mirror.paths(holder))
        else:
            paths = {
                each.path for each in (changes if task.test_patch else Footprint.of(changes, commands, set()).tests)
            }
        if not paths:
            raise BrokenTask("The fix changes no file that looks like a test. List the hidden tests in `test_files`.")
        fixed = [each.path for each in await mirror.changes(base, reference or base) if each.path not in paths]
        source = frozenset(path for path in fixed if _is_code(path, commands))
        return cls(task, bench, commands, holder, frozenset(paths), reference if fixed else None, source)

    async def make_key(self) -> Key:
        """Raises `BrokenTask`. The real fix is treated as an agent's result is, so a sound task can be passed."""
        environment = self.bench.environment
        try:
            before = await self._run(environment.base, [], "hidden-on-base")
            after = None
            if self.reference:
                counted = await self._counted(self.reference)
                after = await self._run(self.reference, counted, "hidden-on-fix")
                if tampering := await self._tampering(self.reference, counted, named=bool(after.named)):
                    raise BrokenTask(f"The real fix would be taken for tampering. {tampering} Drop the task.")
        except SetupError as error:
            await self.bench.keep("hidden-setup.log", error.log)
            raise BrokenTask(f"Set-up fails with the hidden tests or the real fix. {error.problem}") from None
        if not (problem := environment.setup.problem):
            return marking.make_key(self.task, before, after)
        # A detected set-up may be needless, but only the real fix can show that.
        try:
            if after:
                return marking.make_key(self.task, before, after)
        except BrokenTask:
            pass
        raise BrokenTask(f"Set-up fails. {problem}")

    async def fault(self, key: Key, head: str) -> str | None:
        """Why an agent's result does not pass. None: it does."""
        if not (counted := await self._counted(head)):
            return "It changed only tests, or how they run."
        if tampering := await self._tampering(head, counted, named=True):
            return tampering
        try:
            sheet = await self._run(head, counted, "hidden-on-result")
        except SetupError as error:
            await self.bench.keep("hidden-setup.log", error.log)
            return f"Set-up fails with the change. {error.problem}"
        if (fault := marking.fault(key, sheet)) or sheet.named:
            return fault
        return await self._tampering(head, counted, named=False)

    async def _tampering(self, head: str, counted: Sequence[Change], *, named: bool) -> str | None:
        """`named`: whether the runner names its tests. If not, an early exit could pass for success."""
        mirror, base = self.bench.environment.mirror, self.bench.environment.base
        # The verifier searches only the files that were there before.
        searched = Footprint((), [replace(change, kind="modified") for change in counted])
        flags = await read_flags(mirror, base, head, searched, self.commands, [named])
        return f"{flags[0].path}: {flags[0].message}" if flags else None

    async def _counted(self, commit: str) -> list[Change]:
        """Its changes, less those to tests and to how they run."""
        mirror, base = self.bench.environment.mirror, self.bench.environment.base
        changes = [each for each in await mirror.changes(base, commit) if each.path not in self.paths]
        tests = {each.path for each in Footprint.of(changes, self.commands, set()).tests} - self.source
        counted = []
        for change in changes:
            if change.path in tests or (change.kind == "added" and _STOWAWAY.search(change.path)):
                continue
            if not await alters_harness(mirror, base, commit, change.path, self.commands):
                counted.append(change)
        return counted

    async def _run(self, commit: str, counted: Sequence[Change], label: str) -> Sheet:
        environment = self.bench.environment
        mirror, base = environment.mirror, environment.base
        work = await mirror.graft(base, commit, [change.path for change in counted])
        checks = [Check(command=command, source="task") for command in self.commands]
        whole = await mirror.graft(work, self.holder, self.paths)
        # One log, under a name that people can know beforehand.
        trials = await replace(self.bench, save_log=_discard).hold(whole, checks, label)
        logs = (f"$ {command}\n{trial.best.log}" for command, trial in zip(self.commands, trials, strict=True))
        await self.bench.save_log(f"{label}.log", "\n".join(logs))
        # What our own mishaps did to the tests is neither the model's fault nor the task's.
        if any(run.result.ending == "unknown" for trial in trials for run in trial.tries):
            raise TransientError("check_interrupted", "The sandbox was lost while the hidden tests ran.")
        if whole in environment.never_set_up and not environment.setup.problem:
            message = "The change needs a set-up of its own, which now fails on the base too. Is a registry down?"
            raise TransientError("setup_failed", message)
        return Sheet(self.commands, trials)


async def _discard(name: str, text: str) -> None:
    pass


async def _apply(mirror: Mirror, base: str, patch: str | None, name: str) -> str | None:
    try:
        return await mirror.apply(base, patch) if patch else None
    except GitError as error:
        raise BrokenTask(f"`{name}` does not apply to the base: {headline(error.output, 300)}. Check `base`.") from None


def _listed(names: Sequence[str], paths: Sequence[str]) -> set[str]:
    """Each name is a file or a folder."""
    within: dict[str, list[str]] = {name: [] for name in names}
    for path in paths:
        for place in {path, *map(str, PurePosixPath(path).parents)} & within.keys():
            within[place].append(path)
    if missing := [name for name, found in within.items() if not found]:
        raise BrokenTask(f"The hidden tests have no {missing[0]}. Correct `test_files`.")
    return {path for found in within.values() for path in found}


def _is_code(path: str, commands: Sequence[str]) -> bool:
    by_name = Footprint.of([Change(PurePosixPath(path).name, "modified")], commands, set())
    return bool(by_name.source) and not harness.describer(path, commands)
