"""Weights in the real cycle, on records that the test writes in place of runs."""

from itertools import count

from sqlmodel import col, select

from overnight.runs.learning import cycle
from overnight.runs.learning.weights import archives, serving, tasks
from overnight.states import AdapterState, Phase, Skill, Trade
from overnight.store import inbox
from overnight.store.ledger import Transaction
from overnight.store.tables import Adapter, Agent, Cycle, Event, Rollout, Run, Version, now
from overnight.tuning.orders import PEFT_FILES
from overnight.verify.receipt import Receipt
from tests.learning.school import REPOSITORY, School, add_agent

BASE, MODEL = "acme/coder", "openai-compatible:base"
HELD_OUT = {"bc-1", "bc-2", "bc-3"}
NOT_A_TRAINER = '#!/bin/sh\n[ "$1" = -c ] || { %s; }\n'


def prompts(held_out, words):
    return (prompt for number in count() if tasks.is_held_out(prompt := f"{words}, {number}") == held_out)


def receipt(verdict, base_passes=False, **more):
    ran, passed = {"exit_code": 0, "seconds": 1}, verdict != "failed"
    check = ran | {"command": "make", "source": "task", "status": "passed" if passed else "failed", "passed": passed}
    checks = [check | {"base": ran | {"passed": base_passes}}]
    return Receipt(verdict=verdict, reason="", checks=checks, **more).model_dump(mode="json")


def judged(verdict, **more):
    return {"settled": True, "verdict": verdict, "verification": receipt(verdict, **more), "calls": ["edit"]}


SOLVES, FAILS = judged("verified"), judged("failed")
IDLES = judged("verified", base_passes=True)
ASKS = {"phase": Phase.WAITING, "pause_code": inbox.ANSWER, "calls": ["ask"]}
IS_CUT_OFF = {"error_code": "model_unreachable", "error_message": "Nothing answers."}


def end(session, run, ending):
    adapter, facts = (run.weights or {}).get("adapter"), {"phase": Phase.DONE, "steps": 1} | ending
    run.cost_lines = [{"purpose": "code", "model": f"openai-compatible:{adapter or 'base'}"}]
    session.get(Agent, run.agent_id).sqlmodel_update(facts.pop("agent", {}))
    for number, name in enumerate(facts.pop("calls", ()), 100):
        data = {"name": name, "status": "completed"}
        session.add(Event(agent_id=run.agent_id, number=number, run_id=run.id, type="tool_call", data=data))
    run.sqlmodel_update(facts)


class Gym(School):
    def set(self, **settings):
        self.platform.settings = self.platform.settings.model_copy(update=settings)

    async def work(self, times, behave=lambda _: SOLVES):
        """Real use. `behave` is given the version that serves a run."""

        def record(session):
            for id in [f"bc-{next(self._numbers)}" for _ in range(times)]:
                agent, run = add_agent(session, id), session.get(Run, f"run-{id}")
                agent.model, run.checks = MODEL, [f"make {id}"]
                inbox.add(Transaction(session, agent, run), next(prompts(id in HELD_OUT, f"Task {id}")), "ann")
                run.weights = serving.choose(session, agent, run, self.platform.settings)
                end(session, run, behave(run.weights["version"]))

        await self.write(record)

    async def version(self, state, number=1, parent=None):
        id, folder = f"overnight-{number}", self.platform.settings.home / "trained"
        content = {"adapter": id, "base": BASE, "rounds": 1, "tokens": 1, "left_out": 0, "masked": 0, "parent": parent}
        version = Version(
            id=f"ver-{number}", repository=REPOSITORY, skill=Skill.WEIGHTS, number=number, content=content
        )
        version.state, version.examples, version.released_at = state, 1, now()
        adapter = Adapter(id=id, repository=REPOSITORY, cycle_id="", round=1, parent=None, base=BASE, batch="")
        adapter.state = AdapterState.READY
        folder.mkdir(exist_ok=True)
        for name in PEFT_FILES:
            (folder / name).write_text(id)
        await archives.store(self.platform.blobs, id, folder)
        await self.write(lambda session: session.add_all([version, adapter]))
        return id

    async def go(self, behave, cause="request"):
        """Takes a cycle as far as it goes without a trainer. `behave` is given a rollout's adapter and its number."""

        def play(session):
            going = select(Run).where(Run.agent_id == Agent.id, Agent.trade == Trade.APPRENTICE, Run.phase == "queued")
            runs = session.exec(going.where(~col(Agent.stopped)).order_by(col(Run.created_at))).all()
            for number, run in enumerate(runs):
                end(session, run, behave(run.weights["adapter"], number))
            return runs

        begun = await self.write(lambda session: cycle.begin(session, REPOSITORY, cause))
        while await cycle.run(self.platform, REPOSITORY) and await self.write(play):
            pass
        found = await self.get(Cycle, begun.id)
        # Whatever becomes of the weights, the other skills have their turn.
        assert found.waiting_for or any(each.startswith("Rules") for each in found.notes)
        return (
            found.waiting_for or found.problem or " ".join(each for each in found.notes if each.startswith("Weights"))
        )

    async def begin(self):
        """Starts a cycle, and leaves its rollouts waiting."""
        await self.write(lambda session: cycle.begin(session, REPOSITORY, "request"))
        await cycle.run(self.platform, REPOSITORY)
        return await self.rows(Rollout)

    async def adapters(self):
        return await self.read(lambda session: session.exec(select(Adapter).order_by(col(Adapter.created_at))).all())
