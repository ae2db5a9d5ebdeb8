"""Runs that are scored on hidden tests."""

from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, SQLModel


class Exam(SQLModel, table=True):
    """Nothing in it reaches the model or its sandbox."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    task: dict[str, Any] = Field(sa_type=JSON)
    check_only: bool
    """The task is tried, and no model is called."""
    online: bool
    key: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """Which tests must pass, once the task has been found sound."""
    outcome: str | None = None
    reason: str = ""
