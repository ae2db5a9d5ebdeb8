"""Archiving and deleting agents."""

from sqlmodel import Session

from overnight.errors import ConflictError
from overnight.runs import control
from overnight.store import projects, queries
from overnight.store.ledger import Transaction
from overnight.store.tables import now


def archive(session: Session, agent_id: str, *, archived: bool) -> Transaction:
    """An archived agent can be read, and takes no more work. What it is doing is cancelled."""
    tx = Transaction.on_latest_run(session, queries.agent(session, agent_id).id)
    if tx.agent.project_id and not projects.get(session, tx.agent.project_id).finished_at:
        raise ConflictError("agent_in_project", "Its project still needs the agent. Cancel the project first.")
    tx.agent.archived = archived
    if archived:
        control.halt(tx)
    tx.report()
    return tx


def delete(session: Session, agent_id: str) -> None:
    """It vanishes at once. The reaper removes what it stored, once its run has ended. The forge is left alone."""
    agent = archive(session, agent_id, archived=True).agent
    agent.deleted, agent.idempotency_key, agent.expired_at = True, None, agent.expired_at or now()
