"""Schedules, their sweeps, and the ledger of proposals. They name agents without a key, since they outlast them."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

from overnight.states import ProposalState, Share, SweepState
from overnight.store.tables.base import choice, now


class SweepTerms(SQLModel, table=True):
    """What an admin has set for one repository. Without a row, the defaults hold."""

    __tablename__ = "sweep_terms"

    repository: str = Field(primary_key=True)
    monthly_usd: float = 100
    split: dict[str, int] = Field(
        default_factory=lambda: {"security": 7, "tech_debt": 12, "bugs": 25, "backlog": 50, "reserve": 6}, sa_type=JSON
    )
    max_cost_usd: float = 5
    max_open: int = 5
    max_per_day: int = 3
    approval: bool = False


class Schedule(SQLModel, table=True):
    __table_args__ = (Index(None, "repository", "name", unique=True),)

    id: str = Field(primary_key=True)
    repository: str
    repo_url: str
    name: str
    cron: str
    timezone: str
    scouts: list[str] = Field(sa_type=JSON)
    prompt: str
    share: Share = choice(Share.TECH_DEBT)
    in_file: bool = False

    created_by: str
    by_operator: bool = False
    borrowed: list[str] = Field(default_factory=list, sa_type=JSON)
    """The private submodules that its maker could use. Its agents get no others."""
    paused: bool = False
    failures: int = 0
    """Sweeps in a row."""
    problem: str | None = None
    created_at: datetime = Field(default_factory=now)


class Sweep(SQLModel, table=True):
    __table_args__ = (
        Index(None, "repository", "state"),
        Index(None, "schedule_id", "created_at"),
        Index(None, "created_at", "id"),
    )

    id: str = Field(primary_key=True)
    schedule_id: str
    repository: str
    cause: str
    """`schedule`, `request` or `approval`."""
    scouts: list[str] = Field(sa_type=JSON)
    prompt: str
    share: Share = choice(Share.TECH_DEBT)
    """These three are its schedule's, when it began."""
    state: SweepState = choice(SweepState.SCOUTING)
    agent_id: str | None = Field(default=None, index=True)
    """Its scout."""
    commit: str | None = None
    secrets: list[list[Any]] = Field(default_factory=list, sa_type=JSON)
    """Where the commit holds one: a path, and two offsets in its text."""
    found: int = 0
    started: int = 0
    published: int = 0
    notes: list[str] = Field(default_factory=list, sa_type=JSON)
    ending: str | None = None
    """Why it started no more, or failed."""
    created_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None

    @property
    def secret_files(self) -> set[str]:
        """No sweep changes them, since a diff shows the lines around a change."""
        return {place[0] for place in self.secrets}


class Proposal(SQLModel, table=True):
    __table_args__ = (Index(None, "repository", "state"), Index(None, "created_at", "id"))

    id: str = Field(primary_key=True)
    repository: str
    share: Share = choice(Share.TECH_DEBT)
    source: str
    """The analyser, or whatever else found it."""
    title: str
    detail: str
    spots: list[dict[str, Any]] = Field(sa_type=JSON)
    """Its findings, where they were last seen. They are its identity."""
    paths: list[str] = Field(sa_type=JSON)
    value: float
    risk: float
    check: str | None = None
    """A script that fails until it is done."""
    issue: int | None = Field(default=None, sa_type=BigInteger)

    state: ProposalState = choice(ProposalState.PROPOSED)
    reason: str | None = None
    decided_by: str | None = None
    sweep_id: str
    """The one that last saw it waiting, or that started it."""
    agent_id: str | None = Field(default=None, index=True)
    avoid: list[str] = Field(default_factory=list, sa_type=JSON)
    """Files that open pull requests were changing when it was started."""
    branch: str | None = None
    head: str | None = None
    pr_url: str | None = None
    created_at: datetime = Field(default_factory=now)
    opened_at: datetime | None = None
    ended_at: datetime | None = None
