"""Bugbot's findings across pull requests, and how many of them people fix."""

from collections import Counter
from collections.abc import Collection

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlmodel import Session, col, select

from overnight.runs.reviewing import views
from overnight.schema import Schema
from overnight.states import FindingOutcome, FindingState, Trade
from overnight.store import paging
from overnight.store.paging import Page
from overnight.store.queries import visible
from overnight.store.rollups import reading
from overnight.store.rollups.sources import Source
from overnight.store.tables import Agent, Finding, Review


class Fate(Schema):
    """Of the findings that were posted on pull requests which have been merged."""

    fixed: int
    dismissed: int
    reacted: int
    ignored: int
    resolution_rate: float | None = Field(description="The share that was fixed before the merge.")

    @classmethod
    def of(cls, outcomes: Counter[str]) -> "Fate":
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
    first = reading.first_day(days)
    reviews, found = (reading.sums(session, each, first, repositories) for each in (Source.REVIEWS, Source.FINDINGS))
    priced, unpriced = reviews["priced"], reviews["unpriced"]
    fates: dict[str, Counter[str]] = {"reproduced": Counter(), "reasoned": Counter()}
    for name, total in found.items():
        kind, outcome = name.split("\n")
        fates[kind][outcome] = total.number
    both = fates["reproduced"] + fates["reasoned"]
    return ReviewInsights(
        reviews=priced.number + unpriced.number,
        cost_usd=None if unpriced.number else round(priced.usd, 6),
        findings=both.total(),
        reproduced=fates["reproduced"].total(),
        all=Fate.of(both),
        of_reproduced=Fate.of(fates["reproduced"]),
        of_reasoned=Fate.of(fates["reasoned"]),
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
