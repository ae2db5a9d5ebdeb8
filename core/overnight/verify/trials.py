"""Running the checks on one commit, with a second try that tells a flaky test from a failing one."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from overnight.sandbox.types import Progress, Sandbox
from overnight.text import headline
from overnight.verify import receipt
from overnight.verify.runners import CheckRun, Outcome, run_check
from overnight.workspace.environment import Environment
from overnight.workspace.recipe import Check

SaveLog = Callable[[str, str], Awaitable[None]]


@dataclass(frozen=True)
class Trial:
    """One check on one commit. A test fails only if it passed in none of the tries."""

    tries: tuple[CheckRun, ...]
    logs: tuple[str, ...] = ()

    @cached_property
    def best(self) -> CheckRun:
        return max(self.tries, key=lambda run: (_is_clean(run), run.result.ok, run.complete))

    @cached_property
    def tests(self) -> Mapping[str, Outcome] | None:
        if self.best.tests is None:
            return None
        return {
            name: "passed" if any((run.tests or {}).get(name) == "passed" for run in self.tries) else outcome
            for name, outcome in self.best.tests.items()
        }

    def named(self, *outcomes: Outcome) -> set[str]:
        return {name for name, outcome in (self.tests or {}).items() if outcome in outcomes}

    @cached_property
    def flaky(self) -> set[str]:
        failed = {name for run in self.tries for name, outcome in (run.tests or {}).items() if outcome == "failed"}
        return failed & self.named("passed")

    @property
    def succeeded(self) -> bool:
        """By exit code, or because each try failed on other tests, none of them twice."""
        only_flaky = bool(self.flaky) and self.best.complete and not self.named("failed")
        return self.best.result.ok or only_flaky

    @property
    def needed_retry(self) -> bool:
        return self.succeeded and not self.tries[0].result.ok

    @property
    def ran_tests(self) -> bool:
        counts = self.best.counts
        return counts is not None and counts.passed + counts.failed > len(self.best.unloaded)

    def could_not_load(self, name: str, files: Mapping[str, str]) -> bool:
        """Whether a test, known from another trial, is in a file or package that did not load in this one."""
        return any(
            re.match(rf"{re.escape(part)}(?!\w)", name) or (name in files and files[name] == self.best.files.get(part))
            for part in self.best.unloaded
        )

    def outcome(self) -> receipt.Outcome:
        result = self.best.result
        return receipt.Outcome(
            passed=self.succeeded,
            exit_code=result.exit_code if result.ending == "exited" else None,
            ending=result.ending,
            seconds=round(result.seconds, 2),
            tests=self.best.counts,
            logs=self.logs,
        )


@dataclass
class Bench:
    """Where trials are held, and their logs kept."""

    environment: Environment
    timeout: float
    save_log: SaveLog
    on_progress: Progress
    logs: list[str] = field(default_factory=list)

    async def hold(self, commit: str, checks: Sequence[Check], label: str, *, retry: bool = True) -> list[Trial]:
        """All checks share one fresh sandbox, in order, as the steps of a CI job do. Raises `SetupError`."""
        async with self.environment.fresh(commit) as sandbox:
            return [
                await self._try(sandbox, check.command, f"{label}-{commit[:8]}-{number}", label, retry)
                for number, check in enumerate(checks, 1)
            ]

    async def keep(self, name: str, text: str) -> str:
        await self.save_log(name, text)
        self.logs.append(name)
        return name

    async def _try(self, sandbox: Sandbox, command: str, name: str, label: str, retry: bool) -> Trial:
        await self.on_progress(f"Checking ({label.replace('-', ' ')}): {headline(command, 100)}")
        tries = [await run_check(sandbox, command, timeout=self.timeout)]
        # A command that hit a limit would most likely take as long again to say the same.
        if retry and tries[0].result.ending == "exited" and not tries[0].result.ok:
            tries.append(await run_check(sandbox, command, timeout=self.timeout))
        logs = [
            await self.keep(f"{name}{suffix}.log", f"$ {command}\n{run.log}")
            for suffix, run in zip(("", "-retry"), tries, strict=False)
        ]
        return Trial(tuple(tries), tuple(logs))


def _is_clean(run: CheckRun) -> bool:
    return run.result.ok and "failed" not in (run.tests or {}).values()
