"""How a triager's or a reproducer's run ends, and what that means for its issue."""

from sqlmodel import Session, select

from overnight.agent.allowance import OverBudget
from overnight.agent.moves import GiveUp
from overnight.contracts import Stage
from overnight.runs import control
from overnight.runs.job import Job
from overnight.runs.stages.work import why_stopped
from overnight.states import Trade, TriageState
from overnight.store import errands, spending, triage
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Thread, Triage
from overnight.triage.types import Reproduction

_CANCELLED = "It was cancelled."


async def cut_short(job: Job, cause: OverBudget | GiveUp) -> None:
    """A team's budget pauses it. Its own caps end it, since nobody is watching, and nobody waits for an outsider's."""

    def record(tx: Transaction) -> None:
        pauses = (spending.ALL_PAUSED, *(() if tx.run.started_by == triage.OUTSIDERS else (spending.OVER_BUDGET,)))
        if isinstance(cause, OverBudget) and cause.code in pauses:
            if row := tx.session.exec(select(Triage).filter_by(agent_id=tx.agent.id)).first():
                _make_way(tx.session, row)
            return control.pause(tx, cause.code, cause.message)
        tx.run.error_code, tx.run.error_message = cause.code, why_stopped("agent", cause)
        return tx.advance(Stage.CLOSE)

    await job.ledger.write(record)


def ended(tx: Transaction) -> None:
    """However the run ended, its issue must not be left waiting for it."""
    is_triager, why = tx.agent.trade == Trade.TRIAGER, tx.run.error_message or _CANCELLED
    own = select(Triage).filter_by(**{"agent_id" if is_triager else "reproducer_id": tx.agent.id})
    if not (row := tx.session.exec(own.with_for_update()).first()):
        return
    if is_triager:
        if row.state == TriageState.RUNNING and tx.run.error_code == spending.OVER_BUDGET:
            row.state, row.problem = TriageState.HELD, f"{why} Ask for this one."
        elif row.state == TriageState.RUNNING:
            row.state, row.problem = TriageState.FAILED, why
        _make_way(tx.session, row)
        return
    tried = Reproduction.model_validate(row.reproduction)
    if tried.state == "running":
        tried.state, tried.remark = "not_reproduced", why
        row.reproduction = tried.model_dump()
    errands.add(tx.session, Kind.TRIAGE, row.thread_id)


def halt(session: Session, triage_id: str) -> list[str]:
    """Ends an issue's triage and its reproduction, with all that was to follow. Returns the agents that it stopped.

    Call it before locking the triage, since a run locks its agent first.
    """
    row = triage.get(session, triage_id)
    stopped = _halt_agents(session, row)
    session.refresh(row, with_for_update=True)
    # One may have been started in between.
    stopped |= _halt_agents(session, row)
    if (row.is_reproducing or row.wants_fix) and (thread := session.get_one(Thread, row.thread_id)).has_status:
        thread.note = "The reproduction was stopped."
        errands.add(session, Kind.REPORT, thread.id)
    row.wants_fix = False
    if row.is_pending:
        row.state, row.problem = TriageState.FAILED, _CANCELLED
        _make_way(session, row)
    return sorted(stopped)


def _halt_agents(session: Session, row: Triage) -> set[str]:
    busy = (row.state == TriageState.RUNNING and row.agent_id, row.is_reproducing and row.reproducer_id)
    return {id for id in busy if id and control.halt(Transaction.on_latest_run(session, id))}


def _make_way(session: Session, row: Triage) -> None:
    errands.add(session, Kind.BACKLOG, row.repository_key)
    if row.owes_answer:
        errands.add(session, Kind.TRIAGE, row.thread_id)
