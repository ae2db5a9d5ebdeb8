"""Training a model's weights."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from overnight.states import AdapterState
from overnight.store.tables.base import choice, now


class Adapter(SQLModel, table=True):
    """One round of training. A cycle's last one becomes a version."""

    id: str = Field(primary_key=True)
    """Also its name on the model server."""
    repository: str = Field(index=True)
    """Empty once it is to be deleted. The row goes after its files."""
    cycle_id: str
    round: int
    parent: str | None
    """That it starts from, and that made its runs. None: the base model."""
    base: str
    batch: str
    """Of its rollouts."""
    state: AdapterState = choice(AdapterState.PRACTISING)
    advantages: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    """By agent."""
    report: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    problem: str | None = None
    placed: bool = False
    """The model server's folder may have its files."""
    created_at: datetime = Field(default_factory=now)
    queued_at: datetime | None = None
    """Since when it has waited although no trainer is at work."""
    watched_at: datetime | None = None
    """When its cycle last looked."""
    taken_at: datetime | None = None
    takes: int = 0


class Rollout(SQLModel, table=True):
    """One try at an earlier task, for training or for evaluation."""

    __table_args__ = (
        Index(None, "repository", "created_at"),
        Index(None, "repository", "batch"),
        Index(None, "created_at", "id"),
    )

    id: str = Field(primary_key=True)
    """The agent's."""
    repository: str
    batch: str
    """Names the weights and the occasion, so that a cycle that does the same again pays for nothing twice."""
    cycle_id: str
    """The latest that used it."""
    source: str = Field(index=True)
    """The agent that first had the task."""
    held_out: bool
    adapter: str | None
    signal: str | None = None
    """None until it has been judged."""
    reward: float | None = None
    """None if how it ended was not the model's doing."""
    problem: str | None = None
    conduct: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    created_at: datetime = Field(default_factory=now)
