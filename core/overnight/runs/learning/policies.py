"""Learning when to speak of one kind of thing."""

import asyncio
import importlib
from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import Session, col

from overnight.learning import gates, rewards
from overnight.learning.gates import Gate
from overnight.learning.policy import Example, Terms, Weights
from overnight.runs.learning import speaking
from overnight.runs.learning.course import Trained
from overnight.runs.platform import Platform
from overnight.states import Skill, VersionState
from overnight.store import learning
from overnight.store.tables import Decision, Version
from overnight.text import count


@dataclass(frozen=True)
class Policies:
    platform: Platform
    repository: str
    skill: Skill

    async def train(self) -> Trained | str:
        answered, earlier = await self.platform.database.read(
            lambda session: (self._answered(session), learning.versions(session, self.repository, self.skill))
        )
        minimum = self.platform.settings.learn_minimum
        if len(answered) < minimum:
            return f"Too little data: {len(answered)} of the {minimum} answers that training needs."
        # Trying again and again on the same answers would get a bad version past the gate in the end.
        fresh = sum(not earlier or (each.answered_at or each.created_at) > earlier[-1].created_at for each in answered)
        if fresh < minimum // 4:
            return f"Too little data: {count(fresh, 'new answer')} since the last version, of {minimum // 4}."
        examples = [_example(each) for each in answered if not gates.is_held_out(each.id)]
        if len(examples) in (0, len(answered)):
            return "Too little data: the answers do not yet divide into some to train on and some to hold out."
        # NumPy takes a while to load, and most workers never train.
        await asyncio.to_thread(importlib.import_module, "overnight.learning.training")
        from overnight.learning.training import train

        return Trained(await asyncio.to_thread(train, examples, self._terms), len(examples))

    async def evaluate(self, candidate: Version) -> list[Gate]:
        answered, live = await self.platform.database.read(lambda s: (self._answered(s), self._live(s)))
        held = [each for each in answered if gates.is_held_out(each.id)][-gates.LATEST :]
        examples, slack = list(map(_example, held)), gates.HELD_OUT_SLACK
        return [gates.earns_as_much("held_out_reward", candidate.content, live, examples, self._terms, slack)]

    def judge(self, session: Session, trial: Version) -> list[Gate] | str:
        since = col(Decision.created_at) >= trial.released_at
        made = learning.rows(session, Decision, self.repository, Decision.skill == self.skill, since)
        answered, minimum = [each for each in made if each.signal], self.platform.settings.learn_minimum
        if len(made) < minimum or len(answered) < minimum // 4:
            return f"It has {len(made)} of {minimum} decisions, and {len(answered)} of {minimum // 4} answers."
        examples = list(map(_example, answered))
        return [gates.earns_as_much("trial_reward", trial.content, self._live(session), examples, self._terms)]

    @property
    def _terms(self) -> Terms:
        return speaking.terms_of(self.platform.settings, self.skill)

    def _answered(self, session: Session) -> Sequence[Decision]:
        return speaking.answered(session, self.repository, self.skill)

    def _live(self, session: Session) -> Weights:
        live = learning.version_in(session, self.repository, self.skill, VersionState.LIVE)
        return speaking.weights_of(live, self.skill)


def _example(decision: Decision) -> Example:
    """One that a person went looking for stands only for itself."""
    exposure = decision.exposure if decision.spoke else 1
    return Example(decision.id, decision.features, decision.signal in rewards.ACCEPTED, exposure)
