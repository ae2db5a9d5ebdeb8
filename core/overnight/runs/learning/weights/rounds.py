"""A cycle's rounds of training. Each goes from rollouts to the trainer, and every move is one transaction."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from sqlmodel import Session, col, select

from overnight.learning import advantages
from overnight.runs.learning.course import Failed, Trained, Unfinished
from overnight.runs.learning.weights import rollouts, serving, tasks, terms, training, usage
from overnight.runs.platform import Platform
from overnight.states import AdapterState, Skill, VersionState
from overnight.store import errands, learning
from overnight.store.errands import Kind
from overnight.store.tables import Adapter, Cycle, Rollout, Version, now
from overnight.text import count

NO_TRAINER = "Start one with `overnight worker --trainer`."
_ABSENCE = timedelta(minutes=10)
"""A cycle that waits looks every minute, so after this long the platform must have been down."""


@dataclass(frozen=True)
class Rounds:
    platform: Platform
    cycle: Cycle

    async def run(self) -> Trained | str:
        """Raises `Unfinished` while it waits."""
        database, settings = self.platform.database, self.platform.settings
        if not await database.read(self._rounds):
            if lack := await database.read(self._lack) or await database.read(
                partial(rollouts.respite, cycle=self.cycle)
            ):
                return lack
            await self._check()
            await database.write(partial(self._begin, number=1))
        while done := await database.read(self._rounds):
            last = done[-1]
            if last.state == AdapterState.PRACTISING:
                (tried,) = await rollouts.results(self.platform, self.cycle, last.batch)
                await database.write(partial(self._queue, id=last.id, tried=tried))
            elif last.state == AdapterState.TRAINING:
                if await database.write(partial(self._waits, id=last.id)):
                    raise Unfinished(f"Training round {last.round}." if last.taken_at else "Waiting for a trainer.")
            elif last.state == AdapterState.FAILED:
                return Failed(last.problem)
            elif last.round >= settings.weights_rounds:
                return _outcome(done)
            elif not await database.write(partial(self._begin, number=last.round + 1)):
                break
        return "Learning was turned off."

    async def _check(self) -> None:
        """Before any rollout is paid for."""
        settings = self.platform.settings
        await terms.server(settings).check()
        if self.platform.embedded and not settings.temporal_address:
            terms.template(settings)
            await training.require_libraries(settings)

    def _lack(self, session: Session) -> str:
        minimum, known = self.platform.settings.learn_minimum, tasks.repeatable(session, self.cycle.repository)
        if len(known) < minimum:
            return f"Too little data: {len(known)} of the {minimum} tasks with a check that training needs."
        held, floor = sum(each.is_held_out for each in known), self.platform.settings.weights_held_out
        if held < floor:
            return f"Too little data: {held} of the {floor} held-out tasks that evaluation needs. One in five is."
        if held == len(known):
            return "Too little data: every task is held out, so none is left to train on."
        # Trying again and again on the same tasks would get a bad version past the gate in the end.
        earlier = [each for each in self._versions(session) if terms.fitting(each, self.platform.settings)]
        fresh = sum(not earlier or each.agent.created_at > earlier[-1].created_at for each in known)
        if fresh < minimum // 4:
            return f"Too little data: {count(fresh, 'new task')} since the last version, of {minimum // 4}."
        return ""

    def _begin(self, session: Session, number: int) -> bool:
        settings, repository = self.platform.settings, self.cycle.repository
        if not (learning.locked_learner(session, repository) and session.get(Cycle, self.cycle.id)):
            return False
        if len(done := self._rounds(session)) >= number:
            return True
        live = terms.fitting(learning.version_in(session, repository, Skill.WEIGHTS, VersionState.LIVE), settings)
        parent = terms.adapter_of(live) if not done else _result(done[-1])
        occasion = f"practice {len(self._versions(session)) + 1}.{number}"
        batch, base = f"{occasion} by {parent or settings.weights_base}", settings.weights_base or ""
        adapter = Adapter(
            id=f"{terms.ADAPTER_PREFIX}{uuid.uuid4().hex[:12]}",
            repository=repository,
            cycle_id=self.cycle.id,
            round=number,
            parent=parent,
            base=base,
            batch=batch,
        )
        version = (live.number if live else 0) if parent == terms.adapter_of(live) else None
        if number == 1 and version is not None:
            adapter.advantages = usage.singles(session, repository, version)
        session.add(adapter)
        practice = [each for each in tasks.repeatable(session, repository) if not each.is_held_out]
        chosen, weights = tasks.drawn(practice, settings.weights_tasks, occasion), serving.described(parent, version, 1)
        rollouts.begin(self.platform, session, self.cycle, {batch: weights}, chosen, settings.weights_group)
        return True

    def _queue(self, session: Session, id: str, tried: Sequence[Rollout]) -> None:
        if not (adapter := self._in_state(session, id, AdapterState.PRACTISING)):
            return
        groups = rollouts.by_task(tried)
        for group in groups.values():
            adapter.advantages = adapter.advantages | advantages.over_the_rest({e.id: e.reward or 0 for e in group})
        if not groups:
            adapter.state = AdapterState.FAILED
            adapter.problem = f"No rollout could be judged. {rollouts.commonest_problem(tried)}".strip()
        elif adapter.advantages:
            adapter.state, adapter.queued_at = AdapterState.TRAINING, now()
            errands.add(session, Kind.TRAIN, id)
        else:
            adapter.state = AdapterState.NEEDLESS

    def _waits(self, session: Session, id: str) -> bool:
        """Only time in which the platform is up and no trainer works counts. A trainer times its own work."""
        if not (adapter := self._in_state(session, id, AdapterState.TRAINING)):
            return False
        limit = timedelta(hours=self.platform.settings.weights_hours)
        taken = select(Adapter.id).filter_by(state=AdapterState.TRAINING).where(col(Adapter.taken_at) > now() - limit)
        was_down, adapter.watched_at = now() - (adapter.watched_at or now()) > _ABSENCE, now()
        if was_down or not adapter.queued_at or session.exec(taken).first():
            adapter.queued_at = now()
        elif now() - adapter.queued_at > limit:
            adapter.state, adapter.problem = AdapterState.FAILED, f"No trainer took it up in time. {NO_TRAINER}"
            errands.drop(session, Kind.TRAIN, id)
        return adapter.state == AdapterState.TRAINING

    def _in_state(self, session: Session, id: str, state: AdapterState) -> Adapter | None:
        learning.lock(session, self.cycle.repository)
        return adapter if (adapter := session.get(Adapter, id)) and adapter.state == state else None

    def _rounds(self, session: Session) -> Sequence[Adapter]:
        query = select(Adapter).filter_by(repository=self.cycle.repository, cycle_id=self.cycle.id)
        return session.exec(query.order_by(col(Adapter.round))).all()

    def _versions(self, session: Session) -> Sequence[Version]:
        return learning.versions(session, self.cycle.repository, Skill.WEIGHTS)


def _result(adapter: Adapter) -> str | None:
    return adapter.id if adapter.state == AdapterState.READY else adapter.parent


def _outcome(rounds: Sequence[Adapter]) -> Trained | str:
    if not (trained := [each for each in rounds if each.state == AdapterState.READY]):
        return "Too little data: all tries at each task earned the same, so none was better."
    sums = {name: sum(each.report[name] for each in trained) for name in ("tokens", "left_out", "masked")}
    content = {"adapter": trained[-1].id, "base": trained[-1].base, "rounds": len(trained), **sums}
    content["parent"] = rounds[0].parent
    return Trained(content, sum(len(each.advantages) for each in trained))
