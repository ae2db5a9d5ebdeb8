"""Judging a commit: the checks on it and on its base, the tests and the source crossed, and the verdict."""

from collections.abc import Sequence
from dataclasses import replace

from overnight.sandbox.types import Progress
from overnight.text import clip, count, storable
from overnight.verify.comparison import MAX_OUTPUT_CHARACTERS, Comparison
from overnight.verify.footprint import Footprint, read_flags
from overnight.verify.receipt import MAX_FLAGS, CheckResult, Flag, Names, Receipt, Verdict
from overnight.verify.trials import Bench, SaveLog, Trial
from overnight.workspace.environment import Environment, SetupError
from overnight.workspace.recipe import Check, Recipe

Known = dict[str, dict[str, Trial]]
"""By commit, and then by command."""

REPRODUCTION = "# Reproduction of "
"""Begins a task's check that tests one bug, and so cannot stand in for a repository's tests."""
_NEEDS_SECRETS = (
    "The change touches set-up's inputs, and set-up fails without its secrets, which a change never gets. "
    "If set-up depends on fewer files, list them as `setup_inputs` in .overnight.toml."
)


def checks_for(recipe: Recipe, task_checks: Sequence[str]) -> list[Check]:
    """A task's checks join those that the repository states, and replace those that we only guessed."""
    given = [Check(command=command, source="task") for command in task_checks]
    replaces = any(not command.startswith(REPRODUCTION) for command in task_checks)
    kept = [check for check in recipe.checks if not (replaces and check.source == "detected")]
    return [check for check in kept if check.command not in task_checks] + given


async def verify(
    environment: Environment,
    head: str,
    task_checks: Sequence[str],
    *,
    timeout: float,
    save_log: SaveLog,
    on_progress: Progress,
    against: str | None = None,
    known: Known | None = None,
) -> Receipt:
    """`against`: a descendant of the environment's base, to compare with in its place.

    `known`: trials that stand in for running the checks on that commit. It gets those of this call.
    """
    bench = Bench(environment, timeout, save_log, on_progress)
    mirror, base = environment.mirror, against or environment.base
    checks = checks_for(environment.recipe, task_checks)
    try:
        comparisons = await _compare(bench, base, head, checks, {} if known is None else known) if checks else []
    except SetupError as error:
        return Receipt(
            verdict="failed",
            reason="Set-up fails with the change, and works on the base.",
            commit=head,
            base_commit=base,
            setup_output=clip(error.problem, MAX_OUTPUT_CHARACTERS),
            logs=(await bench.keep(f"change-{head[:8]}-setup.log", error.log),),
        )
    commands = [check.command for check in checks]
    known_tests = {
        path for each in comparisons for trial in (each.base, each.head) for path in trial.best.files.values()
    }
    changes = await mirror.changes(base, head)
    footprint = Footprint.of(changes, commands, known_tests)
    changed = frozenset(change.path for change in changes)
    comparisons = [replace(each, tests_edited=footprint.tests_edited, changed=changed) for each in comparisons]
    if comparisons and footprint.tests:
        comparisons = await _cross(bench, base, head, comparisons, footprint)

    flags = [flag for each in comparisons for flag in each.flags()]
    named = [bool(each.base.tests) and each.head.tests is not None for each in comparisons]
    flags += await read_flags(mirror, base, head, footprint, commands, named)
    flags = list({flag.model_dump_json(): flag for flag in map(_storable, flags)}.values())
    results = [each.result() for each in comparisons]
    verdict, reason = decide(results, flags)
    if head in environment.never_set_up and verdict in ("verified", "no_worse"):
        # Whatever set-up builds, the checks saw an older build.
        verdict, reason = "unchecked", "Set-up fails with the change and on the base, so the change was never set up."
        if environment.secrets.setup_only and not environment.setup.problem:
            reason = _NEEDS_SECRETS
    elif stale := environment.setup.stale_since:
        reason += f" Set-up fails on the base, so its result of {stale} stood in."
    return Receipt(
        verdict=verdict,
        reason=reason,
        commit=head,
        base_commit=base,
        checks=tuple(results),
        flags=tuple(flags[:MAX_FLAGS]),
        flags_total=len(flags),
        fail_to_pass=Names.of(name for each in comparisons for name in each.fail_to_pass()),
        logs=tuple(bench.logs),
    )


def decide(results: Sequence[CheckResult], flags: Sequence[Flag]) -> tuple[Verdict, str]:
    statuses = [result.status for result in results]
    if failed := statuses.count("failed"):
        return "failed", f"{failed} of {count(len(statuses), 'check')} failed."
    if flags:
        return "flagged", "The change removes, skips or loosens tests, or alters how they run."
    if not statuses:
        return "unchecked", "There is no check to run."
    if "unchecked" in statuses:
        return "unchecked", "A check ran no test, or did not get to its end."
    if "no_worse" in statuses:
        return "no_worse", "The checks fail only where the base fails too."
    return "verified", "Every check passes."


async def _compare(bench: Bench, base: str, head: str, checks: Sequence[Check], known: Known) -> list[Comparison]:
    on_head = await bench.hold(head, checks, "change")
    commands = [check.command for check in checks]
    if not known.get(base, {}).keys() >= set(commands):
        known[base] = dict(zip(commands, await bench.hold(base, checks, "base"), strict=True)) | known.get(base, {})
    on_base = [known[base][command] for command in commands]
    comparisons = [Comparison(*each) for each in zip(checks, on_base, on_head, strict=True)]
    # What passes only once its first try has left something behind would fail in anyone's CI.
    if any(map(_newly_unsteady, comparisons)):
        again = await bench.hold(head, checks, "change-again", retry=False)
        comparisons = [_with_fresh_try(each, trial) for each, trial in zip(comparisons, again, strict=True)]
    known[head] = {each.check.command: each.head for each in comparisons}
    return comparisons


def _newly_unsteady(each: Comparison) -> bool:
    known = each.base.needed_retry or (bool(each.head.flaky) and each.head.flaky <= each.base.flaky)
    return each.head.needed_retry and not known


def _with_fresh_try(each: Comparison, fresh: Trial) -> Comparison:
    if not _newly_unsteady(each):
        return each
    return replace(each, head=Trial((each.head.tries[0], *fresh.tries), each.head.logs + fresh.logs))


async def _cross(
    bench: Bench, base: str, head: str, comparisons: list[Comparison], footprint: Footprint
) -> list[Comparison]:
    if not footprint.source:
        return [replace(each, old_tests=each.base, old_source=each.head) for each in comparisons]
    mirror = bench.environment.mirror
    checks = [each.check for each in comparisons]
    source, tests = ([change.path for change in changes] for changes in (footprint.source, footprint.tests))
    old_tests = await _hold_if_possible(bench, await mirror.graft(base, head, source), checks, "old-tests")
    old_source = await _hold_if_possible(bench, await mirror.graft(base, head, tests), checks, "old-source")
    return [
        replace(each, old_tests=tests, old_source=source)
        for each, tests, source in zip(comparisons, old_tests, old_source, strict=True)
    ]


async def _hold_if_possible(bench: Bench, commit: str, checks: Sequence[Check], label: str) -> Sequence[Trial | None]:
    """Half of a change may not even install, which is no fault of the whole."""
    try:
        return await bench.hold(commit, checks, label)
    except SetupError as error:
        await bench.keep(f"{label}-{commit[:8]}-setup.log", error.log)
        return [None] * len(checks)


def _storable(flag: Flag) -> Flag:
    return flag.model_copy(update={"path": flag.path and storable(flag.path)})
