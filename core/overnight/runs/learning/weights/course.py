"""Weights as a skill of the cycle. A version is an adapter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from sqlmodel import Session, col

from overnight.errors import OvernightError, UnavailableError
from overnight.learning import advantages, conduct, gates
from overnight.learning.gates import Gate
from overnight.runs.learning.course import Failed, Trained
from overnight.runs.learning.weights import rollouts, serving, tasks, terms
from overnight.runs.learning.weights.rounds import Rounds
from overnight.runs.platform import Platform
from overnight.states import Skill, VersionState
from overnight.store import learning
from overnight.store.tables import Cycle, Episode, Rollout, Version

_OTHER_BASE = Gate(name="same_base_model", passed=False, candidate=0, incumbent=1, error=0, examples=0)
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
        try:
            await self.platform.refresh()
            batches = await self.platform.database.write(lambda session: self._examine(session, candidate))
            new, old = await rollouts.results(self.platform, self.cycle, *batches)
        except UnavailableError:
            raise
        except OvernightError as error:
            return Failed(error.message)
        return _compare(new, old)

    def judge(self, session: Session, trial: Version) -> list[Gate] | str:
        settings = self.platform.settings
        if not terms.fitting(trial, settings):
            return [_OTHER_BASE] if settings.weights_base else _OFF
        since, live = col(Episode.created_at) >= trial.released_at, self._live(session)
        ended = [each for each in learning.rows(session, Episode, self.cycle.repository, since) if each.conduct]
        new, old = ([each for each in ended if each.adapter == n] for n in (trial.number, live.number if live else 0))
        if min(len(new), len(old)) < (wanted := settings.learn_minimum // 2):
            return f"It has {len(new)} of {wanted} agents with it, and {len(old)} of {wanted} without."
        # An agent that never got to a verdict has no reward, and must not come out ahead of one that failed.
        nothing = advantages.reward_of("unfinished")
        earned = ([nothing if each.reward is None else each.reward for each in arm] for arm in (new, old))
        habits = conduct.judge("trial", [each.conduct for each in new], [each.conduct for each in old])
        return [gates.does_not_fall("trial_reward", *earned), *habits]

    async def _is_on(self) -> bool:
        read = partial(learning.learner, repository=self.cycle.repository)
        return bool(self.platform.settings.weights_base and await self.platform.database.read(read))

    def _examine(self, session: Session, candidate: Version) -> list[str]:
        """Has the candidate and the live weights try the same held-out tasks. Returns the two batches."""
        settings, cycle, occasion = self.platform.settings, self.cycle, f"evaluation {candidate.number}"
        is_wanted = learning.locked_learner(session, cycle.repository) and session.get(Cycle, cycle.id)
        sides = {
            f"{occasion} by {terms.adapter_of(each) or settings.weights_base}": each
            for each in (candidate, self._live(session))
        }
        if is_wanted and (new := [batch for batch in sides if not rollouts.of_batch(session, cycle, batch)]):
            held = [each for each in tasks.repeatable(session, cycle.repository) if each.is_held_out]
            chosen, tries = tasks.drawn(held, settings.weights_tasks, occasion), settings.weights_group // 2
            for batch in new:
                weights = serving.described(terms.adapter_of(side := sides[batch]), side.number if side else 0, 1)
                rollouts.begin(self.platform, session, cycle, batch, chosen, tries, weights)
        return list(sides)

    def _live(self, session: Session) -> Version | None:
        live = learning.version_in(session, self.cycle.repository, Skill.WEIGHTS, VersionState.LIVE)
        return terms.fitting(live, self.platform.settings)


def _compare(new: Sequence[Rollout], old: Sequence[Rollout]) -> list[Gate] | str:
    ours, theirs = rollouts.by_task(new), rollouts.by_task(old)
    # Weights that break the server on the hard tasks must not be judged by the easy ones.
    if theirs and new:
        ended = gates.does_not_fall("held_out_judged", *([e.reward is not None for e in arm] for arm in (new, old)))
        if not ended.passed:
            return [ended]
    shared = sorted(ours.keys() & theirs.keys())
    if not shared or 2 * len(shared) < len({each.source for each in new}):
        cause = rollouts.commonest_problem([*new, *old]) or "No held-out task is left."
        return Failed(f"Too few held-out tasks could be judged. {cause}")
    rewards = ([fmean(each.reward or 0 for each in side[task]) for task in shared] for side in (ours, theirs))
    habits = ([each.conduct for task in shared for each in side[task]] for side in (ours, theirs))
    return [gates.does_as_well("held_out_reward", *rewards), *conduct.judge("held_out", *habits)]
