"""What the triager's and the reproducer's runs share: their assignment, and how they end."""

from sqlmodel import select

from overnight.agent.budget import OverBudget
from overnight.agent.moves import GiveUp
from overnight.agent.window import Window
from overnight.closing import closing
from overnight.context.briefing import context_part
from overnight.context.parts import Part
from overnight.contracts import Stage
from overnight.runs import control
from overnight.runs.job import Job
from overnight.states import Trade, TriageState
from overnight.store import errands, inbox, spending
from overnight.store.errands import Kind
from overnight.store.ledger import Transaction
from overnight.store.tables import Triage
from overnight.triage.types import Reproduction


async def window_of(job: Job) -> Window:
    async with closing(await job.open_model()) as model:
        return Window.of(model, job.settings, job.run)


async def assignment(job: Job, window: Window, summary: str) -> list[Part]:
    inputs = await job.platform.database.read(lambda session: inbox.read(session, job.agent.id))
    return [
        *(context_part(given, window.context_characters) for given in inputs),
        *(Part("task", given.text) for given in inputs),
        Part("your_progress", summary, note="Your context was cleared. Go on from here."),
    ]


async def cut_short(job: Job, cause: OverBudget | GiveUp) -> None:
    """A team's budget pauses it, and so the queue behind it. Its own caps end it, since nobody is watching."""

    def record(tx: Transaction) -> None:
        if isinstance(cause, OverBudget) and cause.code in (spending.ALL_PAUSED, spending.OVER_BUDGET):
            return control.pause(tx, cause.code, cause.message)
        reason = f"The agent was stopped: {cause.reason}." if isinstance(cause, GiveUp) else cause.message
        tx.run.error_code, tx.run.error_message = cause.code, reason.partition(" Send it")[0]
        return tx.advance(Stage.CLOSE)

    await job.ledger.write(record)


def ended(tx: Transaction) -> None:
    """However the run ended, its issue must not be left waiting for it."""
    is_triager, why = tx.agent.trade == Trade.TRIAGER, tx.run.error_message or "It was cancelled."
    own = select(Triage).filter_by(**{"agent_id" if is_triager else "reproducer_id": tx.agent.id})
    if not (row := tx.session.exec(own.with_for_update()).first()):
        return
    if is_triager:
        if row.state == TriageState.RUNNING:
            row.state, row.problem = TriageState.FAILED, why
        errands.add(tx.session, Kind.BACKLOG, row.repository_key)
        return
    tried = Reproduction.model_validate(row.reproduction)
    if tried.state == "running":
        tried.state, tried.remark = "not_reproduced", why
        row.reproduction = tried.model_dump()
    errands.add(tx.session, Kind.TRIAGE, row.thread_id)
