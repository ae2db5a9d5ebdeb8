"""What belongs to the installation as a whole."""

from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, SQLModel

from overnight.store.tables.base import now


class Wakeup(SQLModel, table=True):
    """The outbox: a workflow that must be started, or told to read its record again."""

    id: int | None = Field(default=None, primary_key=True)
    workflow: str
    """A run's id, or an errand's name."""


class Errand(SQLModel, table=True):
    """A small job that is still to be done. Asking for it again while it waits adds nothing."""

    name: str = Field(primary_key=True)
    asked: int = 1
    """So that one who asks while it is being done is not forgotten."""
    failures: int = 0
    waiting: bool = False
    """It has been tried, and will be again later."""


class Mark(SQLModel, table=True):
    """A moment that all processes must agree on."""

    name: str = Field(primary_key=True)
    at: datetime


class Hook(SQLModel, table=True):
    """An address that is told of runs."""

    id: str = Field(primary_key=True)
    agent_id: str | None = Field(default=None, foreign_key="agent.id", index=True)
    """None: it hears of every agent."""
    host: str
    sealed: bytes
    """Its secret and its URL, which for Slack is a secret too."""
    format: str
    created_by: str
    created_at: datetime = Field(default_factory=now)


class Notice(SQLModel, table=True):
    __table_args__ = (Index(None, "hook_id", "created_at"),)

    id: str = Field(primary_key=True)
    hook_id: str = Field(foreign_key="hook.id")
    agent_id: str | None = Field(default=None, index=True)
    event: str
    body: str
    state: str = "pending"
    tries: int = 0
    problem: str | None = None
    created_at: datetime = Field(default_factory=now, index=True)


class Secret(SQLModel, table=True):
    repository: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    sealed: bytes
    setup_only: bool
    updated_by: str
    updated_at: datetime = Field(default_factory=now)


class DataKey(SQLModel, table=True):
    __tablename__ = "data_key"

    id: str = Field(primary_key=True)
    wrapped: bytes
    created_at: datetime = Field(default_factory=now)


class AllowedHost(SQLModel, table=True):
    __tablename__ = "allowed_host"

    host: str = Field(primary_key=True)
    created_by: str
    created_at: datetime = Field(default_factory=now)
