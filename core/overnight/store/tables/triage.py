"""Issues, what triage made of them, and what it did about them."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

from overnight.states import Deed, DeedState, TriageState
from overnight.store.tables.base import choice, now


class Backlog(SQLModel, table=True):
    """How far a repository's issues have been copied, and who wants all of them triaged."""

    repository_key: str = Field(foreign_key="repository.key", primary_key=True)
    copied_until: datetime | None = None
    asked_by: str | None = None
    """Until its open issues have been put in the queue."""
    limit: int = 0
    problem: str | None = None


class Issue(SQLModel, table=True):
    """A copy, among which duplicates are looked for."""

    repository_key: str = Field(foreign_key="repository.key", primary_key=True)
    number: int = Field(sa_type=BigInteger, primary_key=True)
    title: str
    body: str
    author: str
    is_open: bool
    opened_at: datetime
    vector: bytes | None = None
    embedder: str | None = None


class Triage(SQLModel, table=True):
    __table_args__ = (Index(None, "created_at", "id"), Index(None, "repository_key", "state"))

    id: str = Field(primary_key=True)
    thread_id: str = Field(foreign_key="thread.id", unique=True)
    repository_key: str = Field(foreign_key="repository.key")
    repository: str = Field(index=True)
    """Its identity, by which people are granted it."""
    number: int = Field(sa_type=BigInteger)
    is_open: bool = True
    title: str
    body: str = ""
    """As it was triaged. Its author can rewrite the issue after a person has agreed to it, but not this."""
    author: str = ""
    trusted: bool = False
    """Its author may start work in the repository."""

    state: TriageState = choice(TriageState.QUEUED)
    problem: str | None = None
    asked_by: str
    agent_id: str | None = Field(default=None, index=True)
    """The latest triager. No foreign key, since the result outlives it."""
    terms: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    labels: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """Those that it may choose from, with their descriptions."""
    similar: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    assessment: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    corrections: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    """In the same shape. No later triage touches them."""
    accepted_by: str | None = None
    comment_id: int | None = Field(default=None, sa_type=BigInteger)
    owes_answer: bool = False
    """Someone has asked for it on the issue, and has not been told how it went."""

    reproducer_id: str | None = Field(default=None, index=True)
    reproduction: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    wants_fix: bool = False
    fixer_id: str | None = None
    created_at: datetime = Field(default_factory=now)

    @property
    def judgements(self) -> dict[str, Any]:
        return (self.assessment or {}) | self.corrections

    @property
    def is_pending(self) -> bool:
        return self.state in (TriageState.QUEUED, TriageState.RUNNING)

    @property
    def is_reproducing(self) -> bool:
        return (self.reproduction or {}).get("state") == "running"

    def value(self, name: str) -> Any:
        return self.judgements.get(name, {}).get("value")


class TriageAction(SQLModel, table=True):
    """One change to an issue. The row outlasts an undo, so that triage never makes the change again by itself."""

    triage_id: str = Field(foreign_key="triage.id", primary_key=True)
    deed: Deed = choice(Deed.LABEL, primary_key=True)
    value: str = Field(primary_key=True)
    """The label or the login."""
    state: DeedState = choice(DeedState.WANTED)
    by: str | None = None
    """None: triage itself."""
    problem: str | None = None
    digest: str = ""
    """Of the comment, as it was last written."""
