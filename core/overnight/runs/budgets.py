"""Setting budgets, pausing everything, and letting the runs that either has stopped go on."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import partial

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, delete, select

from overnight.contracts import Intent
from overnight.errors import ConflictError
from overnight.runs import control
from overnight.runs.caps import Caps
from overnight.store import marks, queries, spending
from overnight.store.database import Database
from overnight.store.ledger import Transaction
from overnight.store.tables import Budget, Mark, Run, now

_CHANGED = "budgets changed"
_SETTLING = timedelta(seconds=30)
"""A run that pauses this soon after a change may have been refused just before it."""


async def put(database: Database, scope: spending.Scope, key: str, monthly_usd: float | None) -> None:
    """None removes it."""

    def change(session: Session) -> None:
        session.exec(delete(Budget).filter_by(scope=scope, key=key))
        session.add_all([] if monthly_usd is None else [Budget(scope=scope, key=key, monthly_usd=monthly_usd)])

    await database.write(change)
    await retry_over_budget(database)


async def retry_over_budget(database: Database) -> None:
    """One that is still over a budget pauses again before it asks the model."""
    await database.write(lambda session: marks.put(session, _CHANGED, now()))
    await tend(database)


async def set_paused(database: Database, paused: bool) -> None:
    if not paused:
        await database.write(lambda session: session.exec(delete(Mark).filter_by(name=spending.PAUSE_MARK)))
        return await tend(database)
    await database.write(lambda session: marks.put(session, spending.PAUSE_MARK, now()))
    for run_id in await database.read(queries.active_run_ids):
        with suppress(ConflictError):  # It has just ended.
            await database.write(partial(_pause, run_id=run_id))
    return None


async def tend(database: Database) -> None:
    """Resume the runs whose reason for pausing may be gone."""
    is_paused, changed = await database.read(
        lambda session: (spending.is_paused(session), marks.get(session, _CHANGED))
    )
    if not is_paused:
        month = datetime.combine(spending.month(), time(), UTC)
        outdated = col(Run.updated_at) < max(month, changed + _SETTLING if changed else month)
        reason = col(Run.pause_code)
        await _resume(database, (reason == spending.ALL_PAUSED) | ((reason == spending.OVER_BUDGET) & outdated))


def _pause(session: Session, run_id: str) -> None:
    control.pause(Transaction.on(session, run_id), spending.ALL_PAUSED, spending.PAUSED_MESSAGE)


async def _resume(database: Database, wanted: ColumnElement[bool]) -> None:
    def stopped(session: Session) -> Sequence[str]:
        paused = (col(Run.intent) == Intent.PAUSE) & col(Run.phase).in_(queries.UNENDED)
        return session.exec(select(Run.id).where(paused, wanted)).all()

    def go(session: Session, run_id: str) -> None:
        tx = Transaction.on(session, run_id)
        # Taking the run has changed its time, so only the reason can be checked again.
        if tx.run.intent == Intent.PAUSE and tx.run.pause_code in (spending.ALL_PAUSED, spending.OVER_BUDGET):
            control.resume(tx, Caps())

    for run_id in await database.read(stopped):
        with suppress(ConflictError):
            await database.write(partial(go, run_id=run_id))
