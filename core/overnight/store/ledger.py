"""Changes to a run. Each is one transaction with the events that tell of it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from sqlalchemy import bindparam
from sqlmodel import Session, select
from sqlmodel.sql.expression import SelectOfScalar

from overnight.contracts import Intent, Stage
from overnight.errors import FencedError
from overnight.redaction import Redactor
from overnight.states import RESTING, Group, Phase, Status
from overnight.store import errands, followers, outbox
from overnight.store.database import Database, append, notify
from overnight.store.tables import Agent, Event, Run, now

T = TypeVar("T")

EventType = Literal[
    "phase",
    "progress",
    "notice",
    "assistant",
    "thinking",
    "tool_call",
    "plan",
    "message",
    "checkpoint",
    "result",
    "error",
]


_NO_SECRETS = Redactor()
# Built once, because every step runs them.
_LOCKED = select(Agent).with_for_update(key_share=True).execution_options(populate_existing=True)
_AGENT = _LOCKED.where(Agent.id == bindparam("id"))
_OWNER_OF_RUN = _LOCKED.where(Agent.id == select(Run.agent_id).where(Run.id == bindparam("id")).scalar_subquery())
_RUN = select(Run).where(Run.id == bindparam("id")).execution_options(populate_existing=True)
_ORDERS = select(Run.intent, Run.epoch).where(Run.id == bindparam("id"))


def stop_topic(run_id: str) -> str:
    """Notified when a run's attempt should stop."""
    return f"{run_id}/stop"


@dataclass(frozen=True)
class Transaction:
    session: Session
    agent: Agent
    run: Run
    redactor: Redactor = _NO_SECRETS

    @classmethod
    def on(cls, session: Session, run_id: str) -> "Transaction":
        """The agent's row is the lock for all that belongs to it, so the run is read only once that is held."""
        return cls._of(session, _locked_agent(session, _OWNER_OF_RUN, run_id), run_id)

    @classmethod
    def on_latest_run(cls, session: Session, agent_id: str) -> "Transaction":
        agent = _locked_agent(session, _AGENT, agent_id)
        return cls._of(session, agent, agent.latest_run_id)

    @classmethod
    def _of(cls, session: Session, agent: Agent, run_id: str) -> "Transaction":
        run = session.exec(_RUN, params={"id": run_id}).one()
        run.updated_at = now()
        return cls(session, agent, run)

    def emit(self, type: EventType, **data: Any) -> None:
        self.agent.last_event += 1
        number, data = self.agent.last_event, self.redactor.within(data)
        append(self.session, Event, agent_id=self.agent.id, number=number, run_id=self.run.id, type=type, data=data)
        notify(self.session, self.run.id)

    def enter(self, phase: Phase) -> None:
        if self.run.phase != phase:
            self.run.phase = phase
            self.emit("phase", runId=self.run.id, phase=phase)
            self.report()

    def report(self) -> None:
        """Bring the agent's group up to date, and ask for the errands that follow its runs."""
        if self.run.id == self.agent.latest_run_id:
            self.agent.group = _group(self.agent, self.run)
        for kind, key in followers.of(self.session, self.agent, self.run.phase):
            errands.add(self.session, kind, key)

    def advance(self, stage: Stage) -> None:
        self.run.stage = stage
        self.run.failures = 0

    def settle(self) -> None:
        """The run's result is final, and only closing it is left."""
        self.run.settled = True
        self.advance(Stage.CLOSE)

    def tell_model(self, notice: str) -> None:
        """Before its next step."""
        self.agent.notices = list(dict.fromkeys([*self.agent.notices, notice]))

    def wake(self) -> None:
        outbox.add(self.session, self.run.id)


def _group(agent: Agent, run: Run) -> Group:
    if run.phase != Phase.DONE:
        return Group.NEEDS_YOU if run.phase in RESTING else Group.WORKING
    if agent.archived or agent.outcome or agent.expired_at or (run.status == Status.CANCELLED and not agent.pr_url):
        return Group.DONE
    is_stuck = run.error_code or run.stopped_early or run.verdict in ("failed", "flagged")
    return Group.NEEDS_YOU if is_stuck else Group.READY


def _locked_agent(session: Session, query: SelectOfScalar[Agent], id: str) -> Agent:
    return session.exec(query, params={"id": id}).one()


class Ledger:
    """One attempt's right to change a run, which ends when a later attempt claims it."""

    def __init__(self, database: Database, agent: Agent, run: Run) -> None:
        self.database = database
        self.agent = agent
        self.run = run
        """As this attempt last wrote them."""
        self.epoch = run.epoch
        self.redactor = _NO_SECRETS
        """For the secrets that this attempt knows."""
        self._clock = time.monotonic()

    @classmethod
    async def claim(cls, database: Database, run_id: str) -> "Ledger":
        def take(session: Session) -> "Ledger":
            tx = Transaction.on(session, run_id)
            tx.run.epoch += 1
            notify(session, stop_topic(run_id))
            return cls(database, tx.agent, tx.run)

        return await database.write(take)

    async def write(self, change: Callable[[Transaction], T]) -> T:
        def fenced(session: Session) -> tuple[Transaction, T]:
            tx = replace(Transaction.on(session, self.run.id), redactor=self.redactor)
            if tx.run.epoch != self.epoch:
                raise FencedError("fenced", "A later attempt has taken this run over.")
            earlier, self._clock = self._clock, time.monotonic()
            tx.run.seconds += self._clock - earlier
            return tx, change(tx)

        tx, result = await self.database.write(fenced)
        self.agent, self.run = tx.agent, tx.run
        return result

    async def may_go_on(self) -> bool:
        """Nobody has asked the run to stop, and no later attempt has claimed it."""
        intent, epoch = await self.database.read(lambda s: s.exec(_ORDERS, params={"id": self.run.id}).one())
        return intent == Intent.GO and epoch == self.epoch

    async def emit(self, type: EventType, **data: Any) -> None:
        await self.write(lambda tx: tx.emit(type, **data))

    async def progress(self, text: str) -> None:
        await self.emit("progress", text=text)
