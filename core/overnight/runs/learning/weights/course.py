"""Weights as a skill of the cycle. A version is an adapter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from sqlmodel import Session

from overnight.errors import OvernightError, UnavailableError
from overnight.learning import conduct, gates
from overnight.learning.gates import Gate
from overnight.runs.learning.course import Failed, Trained
from overnight.runs.learning.weights import rollouts, serving, tasks, terms, usage
from overnight.runs.learning.weights.rounds import Rounds
from overnight.runs.platform import Platform
from overnight.states import Skill, VersionState
from overnight.store import learning
from overnight.store.tables import Cycle, Rollout, Version

_OTHER_BASE = Gate(name="same_base_model", passed=False, candidate=0, incumbent=1, error=0, examples=0)
_OTHER_PARENT = Gate(name="parent_is_live", passed=False, candidate=0, incumbent=1, error=0, examples=0)
_OFF = "OVERNIGHT_WEIGHTS_BASE is not set."


@dataclass(frozen=True)
class Adapters:
    platform: Platform
    cycle: Cycle

    async def train(self) -> Trained | str:
        if not await self._is_on():
            return ""
        try:
            await self.platform.refresh()
            return await Rounds(self.platform, self.cycle).run()
        except UnavailableError:
            raise
        except OvernightError as error:
            return Failed(error.message)

    async def evaluate(self, candidate: Version) -> list[Gate] | str:
        if not await self._is_on():
            return _OFF
        if not terms.fitting(candidate, self.platform.settings):
            return [_OTHER_BASE]
        database = self.platform.database
        live = await database.read(self._live)
        # It has all of its parent in it, with whatever that was rolled back for.
        if candidate.content["parent"] != terms.adapter_of(live):
            return [_OTHER_PARENT]
        sides = self._sides(candidate, live)
        try:
            await self.platform.refresh()
            if not await database.read(partial(self._has_begun, sides=sides)):
                if why := await database.read(partial(rollouts.respite, cycle=self.cycle)):
                    return why
                # A server that takes no adapter is no fault of this one.
                for adapter in filter(None, map(terms.adapter_of, (candidate, live))):
                    await serving.place(self.platform, adapter)
                await database.write(partial(self._examine, candidate=candidate, sides=sides))
            new, old = await rollouts.results(self.platform, self.cycle, *sides)
        except UnavailableError:
            raise
        except OvernightError as error:
            return Failed(error.message)
        return _compare(new, old, self.platform.settings.weights_held_out)

    def judge(self, session: Session, trial: Version) -> list[Gate] | str:
        settings = self.platform.settings
        if not terms.fitting(trial, settings):
            return [_OTHER_BASE] if settings.weights_base else _OFF
        live = self._live(session)
        if trial.content["parent"] != terms.adapter_of(live):
            return [_OTHER_PARENT]
        sides = usage.sides(session, self.cycle.repository, trial.released_at or trial.created_at)
        return verdict(sides[trial.number], sides[live.number if live else 0], settings.learn_minimum // 2)

    async def _is_on(self) -> bool:
        read = partial(learning.learner, repository=self.cycle.repository)
        return bool(self.platform.settings.weights_base and await self.platform.database.read(read))

    def _sides(self, candidate: Version, live: Version | None) -> dict[str, serving.Weights]:
        """By the names of their batches."""
        return {
            f"evaluation {candidate.number} by {terms.adapter_of(each) or self.platform.settings.weights_base}": (
                serving.described(terms.adapter_of(each), each.number if each else 0, 1)
            )
            for each in (candidate, live)
        }

    def _has_begun(self, session: Session, sides: Mapping[str, serving.Weights]) -> bool:
        return any(rollouts.of_batch(session, self.cycle, batch) for batch in sides)

    def _examine(self, session: Session, candidate: Version, sides: Mapping[str, serving.Weights]) -> None:
        """Has the candidate and the live weights try the same held-out tasks."""
        settings, cycle = self.platform.settings, self.cycle
        is_wanted = learning.locked_learner(session, cycle.repository) and session.get(Cycle, cycle.id)
        if is_wanted and not self._has_begun(session, sides):
            held = [each for each in tasks.repeatable(session, cycle.repository) if each.is_held_out]
            number = max(settings.weights_tasks, settings.weights_held_out)
            chosen = tasks.drawn(held, number, f"evaluation {candidate.number}")
            rollouts.begin(self.platform, session, cycle, sides, chosen, settings.weights_group // 2)

    def _live(self, session: Session) -> Version | None:
        live = learning.version_in(session, self.cycle.repository, Skill.WEIGHTS, VersionState.LIVE)
        return terms.fitting(live, self.platform.settings)


def verdict(new: Sequence[usage.Result], old: Sequence[usage.Result], wanted: int) -> list[Gate] | str:
    """Of a trial, which needs `wanted` agents on each side."""
    if min(len(new), len(old)) < wanted:
        return f"It has {len(new)} of {wanted} agents with it, and {len(old)} of {wanted} without."
    earned = gates.does_not_fall("trial_reward", *([each.reward for each in side] for side in (new, old)))
    found = [earned, *conduct.judge("trial", *([each.conduct for each in side] for side in (new, old)))]
    # So few agents seldom prove harm, and that is no reason to promote it.
    if all(each.passed for each in found) and round(earned.candidate - earned.incumbent, 9) < 0:
        return f"So far it earns less: {earned.candidate:.2f} against {earned.incumbent:.2f}."
    return found


def _compare(new: Sequence[Rollout], old: Sequence[Rollout], floor: int) -> list[Gate] | str:
    ours, theirs = rollouts.by_task(new), rollouts.by_task(old)
    # Weights that break the server on the hard tasks must not be judged by the easy ones.
    if theirs and new:
        ended = gates.does_not_fall("held_out_judged", *([e.reward is not None for e in arm] for arm in (new, old)))
        if not ended.passed:
            return [ended]
    shared = sorted(ours.keys() & theirs.keys())
    if len(shared) < floor or 2 * len(shared) < len({each.source for each in new}):
        cause = rollouts.commonest_problem([*new, *old]) or f"OVERNIGHT_WEIGHTS_HELD_OUT asks for {floor}."
        return Failed(f"Too few held-out tasks could be judged. {cause}")
    rewards = ([fmean(each.reward or 0 for each in side[task]) for task in shared] for side in (ours, theirs))
    habits = ([each.conduct for task in shared for each in side[task]] for side in (ours, theirs))
    return [gates.does_as_well("held_out_reward", *rewards), *conduct.judge("held_out", *habits)]
