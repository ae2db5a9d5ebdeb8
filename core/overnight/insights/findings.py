"""Bugbot's findings across pull requests, and how many of them people fix."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from overnight.runs.reviewing import views
from overnight.schema import Schema
from overnight.states import FindingOutcome, FindingState, Trade
from overnight.store import paging
from overnight.store.paging import Page
from overnight.store.queries import visible
from overnight.store.tables import Agent, Finding, Review, now


class Fate(Schema):
    """Of the findings that were posted on pull requests which have been merged."""

    fixed: int
    dismissed: int
    reacted: int
    ignored: int
    resolution_rate: float | None = Field(description="The share that was fixed before the merge.")

    @classmethod
    def of(cls, outcomes: Counter[str | None]) -> "Fate":
        counts = {name: outcomes[name] for name in FindingOutcome if name != FindingOutcome.ABANDONED}
        total = sum(counts.values())
        return cls(**counts, resolution_rate=counts[FindingOutcome.FIXED] / total if total else None)


class ReviewInsights(Schema):
    reviews: int
    cost_usd: float | None = Field(description="Absent when a review's price is unknown.")
    findings: int
    reproduced: int
    all: Fate
    of_reproduced: Fate
    of_reasoned: Fate


def of_period(session: Session, days: int, repositories: Collection[str] | None) -> ReviewInsights:
    since, seen = now() - timedelta(days=days), _reviewers(repositories)
    own = select(func.count(), func.sum(Agent.cost_usd), func.count().filter(col(Agent.unpriced))).where(seen)
    reviews, cost, unpriced = session.exec(own.where(Agent.created_at >= since)).one()
    query = select(Finding.reproduced, Finding.posted, Finding.outcome, func.count())
    query = query.where(Finding.review_id == Agent.id, seen, Finding.created_at >= since)
    rows = session.exec(query.group_by(col(Finding.reproduced), col(Finding.posted), col(Finding.outcome))).all()
    shown = [
        Counter({outcome: count for proven, posted, outcome, count in rows if posted and proven == kind})
        for kind in (True, False)
    ]
    return ReviewInsights(
        reviews=reviews,
        cost_usd=None if unpriced else round(cost or 0, 6),
        findings=sum(count for *_, count in rows),
        reproduced=sum(count for proven, *_, count in rows if proven),
        all=Fate.of(shown[0] + shown[1]),
        of_reproduced=Fate.of(shown[0]),
        of_reasoned=Fate.of(shown[1]),
    )


def page(
    session: Session, repositories: Collection[str] | None, state: FindingState | None, limit: int, cursor: str | None
) -> Page[views.Finding]:
    """Newest first."""
    query = select(Finding, Review, Agent).where(Finding.review_id == Review.id, Review.id == Agent.id)
    query = query.where(_reviewers(repositories), *([Finding.state == state] if state else []))
    found: Page[tuple[Finding, Review, Agent]] = paging.newest(session, query, Finding.created_at, limit, cursor)
    return Page([views.Finding.of(*row) for row in found.items], found.next_cursor)


def _reviewers(repositories: Collection[str] | None) -> ColumnElement[bool]:
    return visible(repositories) & (col(Agent.trade) == Trade.REVIEWER)
