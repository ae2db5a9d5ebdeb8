"""Reviews and what they found. A review is an agent with one run, and has that agent's id."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

from overnight.states import FindingState, Severity
from overnight.store.tables.base import choice, now


class Review(SQLModel, table=True):
    id: str = Field(foreign_key="agent.id", primary_key=True)
    series: str = Field(index=True)
    """The reviews of one pull request share its thread's id, and their findings. Any other has its own id here."""
    thread_id: str | None = Field(default=None, foreign_key="thread.id")
    pr_url: str | None = None
    terms: dict[str, Any] = Field(sa_type=JSON)
    rules: dict[str, str] = Field(sa_type=JSON)
    attributes: str = ""
    """These three are the target branch's, when the review was asked for."""
    silent: bool = False
    incremental: bool = False

    parts: int = 0
    part: int = 0
    """How many have been read."""
    omissions: list[dict[str, str]] = Field(default_factory=list, sa_type=JSON)
    reports: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """They become findings only if it gets to its end."""
    earlier: dict[str, dict[str, Any]] = Field(default_factory=dict, sa_type=JSON)
    """Where each earlier finding is on this head, and what is known of it."""
    seen: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """The hunks that it or an earlier one has read."""
    check_digest: str = ""
    created_at: datetime = Field(default_factory=now)


class ReviewPiece(SQLModel, table=True):
    """A part of the diff, or a reply to one of the pipeline's requests."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    key: str = Field(primary_key=True)
    text: str


class Finding(SQLModel, table=True):
    __table_args__ = (Index(None, "created_at", "id"), Index(None, "state", "created_at"))

    id: str = Field(primary_key=True)
    series: str = Field(index=True)
    review_id: str = Field(foreign_key="review.id", index=True)
    """The one that found it."""
    title: str
    body: str
    severity: Severity = choice(Severity.MEDIUM)
    script: str | None = None
    proof: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    reproduced: bool = False

    path: str
    line: int
    end_line: int
    suggestion: str | None = None
    surroundings: list[str] = Field(sa_type=JSON)
    anchor: list[int] | None = Field(default=None, sa_type=JSON)
    """These six hold for the head that was last reviewed."""

    state: FindingState = choice(FindingState.OPEN)
    fixed_in: str | None = None
    dismissed_by: str | None = None
    fixer: str | None = None
    """The agent that was given it."""
    liked: int = 0
    disliked: int = 0
    answered: bool = False
    outcome: str | None = None

    posted: bool = False
    refused_on: str | None = None
    """The head on which the forge would not take its comment. It gets another try on the next."""
    comment_id: int | None = Field(default=None, sa_type=BigInteger)
    shown_as: str = ""
    thread_resolved: bool = False
    """As we last left it."""
    created_at: datetime = Field(default_factory=now)
