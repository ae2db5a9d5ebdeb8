"""Schedules, sweeps, proposals and spending, as the API shows them."""

from datetime import datetime
from itertools import islice
from typing import Self

from pydantic import Field
from sqlmodel import Session

from overnight import cron
from overnight.runs.sweeping import proposals
from overnight.runs.sweeping.choosing import Books
from overnight.schema import Schema
from overnight.states import ProposalState, Share, SweepState
from overnight.store import sweeps, tables
from overnight.store.tables import now

PREVIEWED = 5


def next_times(line: str, timezone: str) -> list[datetime]:
    return list(islice(cron.times(line, timezone, now()), PREVIEWED))


class Sweep(Schema):
    id: str
    schedule_id: str
    repository: str
    cause: str = Field(description="`schedule`, `request` or `approval`.")
    state: SweepState
    agent_id: str | None = Field(description="Its scout.")
    commit: str | None
    found: int = Field(description="New proposals.")
    started: int
    published: int
    notes: list[str] = Field(description="Such as an analyser that could not run.")
    ending: str | None = Field(description="Why it started no more, or failed.")
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, row: tables.Sweep) -> Self:
        return cls(**row.model_dump())


class Schedule(Schema):
    id: str
    repository: str
    repo_url: str
    name: str
    cron: str
    timezone: str
    scouts: list[str]
    prompt: str
    share: Share
    in_file: bool = Field(description="It comes from `.overnight.toml`.")
    paused: bool
    problem: str | None
    created_by: str
    next_times: list[datetime]
    latest_sweep: Sweep | None

    @classmethod
    def of(cls, session: Session, row: tables.Schedule) -> Self:
        times, latest = [] if row.paused else next_times(row.cron, row.timezone), sweeps.latest(session, row.id)
        return cls(**row.model_dump(), next_times=times, latest_sweep=Sweep.of(latest) if latest else None)


class Proposal(Schema):
    id: str
    repository: str
    share: Share
    source: str
    title: str
    detail: str
    findings: list[str]
    paths: list[str]
    value: float
    risk: float
    state: ProposalState
    reason: str | None
    decided_by: str | None
    sweep_id: str
    agent_id: str | None
    branch: str | None
    pr_url: str | None
    created_at: datetime
    opened_at: datetime | None

    @classmethod
    def of(cls, row: tables.Proposal) -> Self:
        return cls(**row.model_dump(), findings=list(map(str, proposals.spots_of(row))))


class ShareSpend(Schema):
    share: Share
    percent: int
    allotted_usd: float
    spent_usd: float
    borrowed_usd: float
    waiting: int = Field(description="Proposals that could be started.")


class SweepBudget(Schema):
    """For this calendar month, by UTC."""

    repository: str
    monthly_usd: float
    spent_usd: float
    shares: list[ShareSpend]
    max_cost_usd: float
    max_open: int
    max_per_day: int
    approval: bool
    open: int
    pace: str = Field(description="`maxPerDay`, or less while few are merged.")

    @classmethod
    def of(cls, session: Session, repository: str) -> Self:
        books = Books.read(session, repository)
        purse = books.purse
        shares = [
            ShareSpend(
                share=share,
                percent=purse.percents[share],
                allotted_usd=purse.allotted(share),
                spent_usd=purse.spent[share],
                borrowed_usd=purse.borrowed(share),
                waiting=sum(each.share == share for each in books.startable),
            )
            for share in Share
        ]
        spent = sum(purse.spent.values())
        return cls(**books.terms.model_dump(), spent_usd=spent, shares=shares, open=books.open, pace=str(books.pace))
