"""Reading reviews and findings."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlmodel import Session, col, delete, select, update

from overnight.errors import NotFoundError
from overnight.states import Severity
from overnight.store.tables import Agent, Finding, Review, Run


class Record(NamedTuple):
    review: Review
    agent: Agent
    run: Run

    @property
    def head(self) -> str:
        return self.run.start_commit


def get(session: Session, review_id: str) -> Record:
    review, agent = session.get(Review, review_id), session.get(Agent, review_id)
    if not (review and agent) or agent.deleted:
        raise NotFoundError("review_not_found", f"There is no review {review_id!r}. `overnight reviews` lists them.")
    return Record(review, agent, session.get_one(Run, agent.latest_run_id))


def of_series(session: Session, series: str) -> list[Record]:
    """Oldest first."""
    query = select(Review, Agent, Run).where(Review.id == Agent.id, Agent.latest_run_id == Run.id)
    rows = session.exec(query.where(Review.series == series).order_by(col(Review.created_at), col(Review.id)))
    return [Record(*row) for row in rows]


def findings(session: Session, series: str) -> Sequence[Finding]:
    """The gravest first."""
    rows = session.exec(select(Finding).filter_by(series=series).order_by(col(Finding.created_at), col(Finding.id)))
    return sorted(rows, key=lambda row: (-list(Severity).index(row.severity), not row.reproduced, row.path, row.line))


def forget(session: Session, review_id: str) -> None:
    """Its findings are still on the pull request, so any other review of that takes them over."""
    if review := session.get(Review, review_id):
        others = [each for each in of_series(session, review.series) if not each.agent.deleted]
        if others:
            session.exec(update(Finding).filter_by(review_id=review_id).values(review_id=others[-1].review.id))
        session.exec(delete(Finding).filter_by(review_id=review_id))
        session.exec(delete(Review).filter_by(id=review_id))
