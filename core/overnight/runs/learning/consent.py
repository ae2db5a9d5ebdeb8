"""Opting in and out, and deleting what was learned."""

from datetime import timedelta

from sqlmodel import Session, col, delete

from overnight.errors import NotFoundError
from overnight.runs.learning import showing
from overnight.store import learning, sweeps
from overnight.store.database import notify
from overnight.store.tables import Decision, Learner, now

HISTORY = timedelta(days=90)
"""Of the records from before a repository first opts in, so much is learned from."""


def set_enabled(session: Session, repository: str, enabled: bool) -> Learner:
    sweeps.lock(session, repository)
    learning.lock(session, repository)
    # Or a mistyped address would be reported as turned off, or as deleted, while the real one goes on.
    if not (row := session.get(Learner, repository)) and not enabled:
        message = f"{repository} has never opted in. `overnight learn status` lists those that have."
        raise NotFoundError("not_learning", message)
    row = row or Learner(repository=repository, since=now() - HISTORY)
    row.enabled = enabled
    session.add(row)
    for decision in () if enabled else learning.rows(session, Decision, repository, col(Decision.held).is_(True)):
        showing.let_out(session, decision)
    notify(session, sweeps.TOPIC)
    return row


def forget(session: Session, repository: str) -> Learner:
    row = set_enabled(session, repository, False)
    row.since = now()
    for table in learning.LEARNED:
        session.exec(delete(table).filter_by(repository=repository))
    learning.disown_adapters(session, repository)
    return row
