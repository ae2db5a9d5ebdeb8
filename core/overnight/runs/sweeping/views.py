"""Schedules, sweeps, proposals and spending, as the API shows them."""

from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from typing import Self

from pydantic import Field
from sqlmodel import Session

from overnight import cron
from overnight.runs.sweeping import proposals
from overnight.schema import Schema
from overnight.states import ProposalState, Share, SweepState
from overnight.store import sweeps, tables
from overnight.store.tables import now
from overnight.sweeps import caps
from overnight.sweeps.split import Purse

PREVIEWED = 5


def next_times(line: str, timezone: str) -> list[datetime]:
    return list(islice(cron.times(line, timezone, now()), PREVIEWED))


class Sweep(Schema):
    id: str
    schedule_id: str
    schedule_name: str | None = Field(description="Absent if the schedule has been removed.")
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
    def of(cls, row: tables.Sweep, schedule_name: str | None) -> Self:
        return cls(**row.model_dump(), schedule_name=schedule_name)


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
        return cls.each(session, [row])[0]

    @classmethod
    def each(cls, session: Session, rows: Sequence[tables.Schedule]) -> list[Self]:
        latest = sweeps.latest_of_each(session, [row.id for row in rows])
        return [
            cls(
                **row.model_dump(),
                next_times=[] if row.paused else next_times(row.cron, row.timezone),
                latest_sweep=Sweep.of(latest[row.id], row.name) if row.id in latest else None,
            )
            for row in rows
        ]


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
    def each(cls, session: Session, repositories: Sequence[str]) -> list["SweepBudget"]:
        spent, tallies = sweeps.spent(session, repositories), sweeps.tallies(session, repositories)
        merges = sweeps.latest_merges(session, repositories, caps.RECENT)

        def budget(terms: tables.SweepTerms) -> SweepBudget:
            name, percents = terms.repository, {Share(share): percent for share, percent in terms.split.items()}
            # Who is busy, and how late it is, matter only to what could still be lent.
            purse = Purse(terms.monthly_usd, percents, spent[name], busy=(), elapsed=0)
            shares = [
                ShareSpend(
                    share=share,
                    percent=percents[share],
                    allotted_usd=purse.allotted(share),
                    spent_usd=purse.spent[share],
                    borrowed_usd=purse.borrowed(share),
                    waiting=sum(tallies[name, state, share] for state in sweeps.startable(terms)),
                )
                for share in Share
            ]
            return cls(
                **terms.model_dump(),
                spent_usd=sum(purse.spent.values()),
                shares=shares,
                open=sum(tallies[name, state, share] for state in sweeps.OPEN for share in Share),
                pace=str(caps.pace(terms.max_per_day, merges[name])),
            )

        return list(map(budget, sweeps.terms_of_each(session, repositories)))
