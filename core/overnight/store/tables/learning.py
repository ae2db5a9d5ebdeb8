"""What is learned from use. Rows name agents and findings without a key, so that either can be deleted alone."""

from datetime import datetime
from typing import Any

from pydantic import computed_field
from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from overnight.states import CycleStage, RuleKind, Skill, Trade, VersionState
from overnight.store.tables.base import choice, now

HABITS = ("asked", "empty", "broken", "flagged", "unproven")
"""The columns of an episode's conduct."""


class Learner(SQLModel, table=True):
    """A repository that has opted in, or once had."""

    repository: str = Field(primary_key=True)
    enabled: bool = False
    since: datetime
    """Nothing older is collected, so what was deleted does not come back from the other records."""


class Decision(SQLModel, table=True):
    """Whether to speak of one thing, and what came of it."""

    __table_args__ = (Index(None, "repository", "skill", "created_at"), Index(None, "created_at", "id"))

    id: str = Field(primary_key=True)
    """The finding's, the proposal's, or the triager's."""
    repository: str
    skill: Skill = choice(Skill.FINDINGS)
    title: str
    features: dict[str, float] = Field(sa_type=JSON)
    version: int | None = None
    """0 is the prior. None: it was shown without a policy's say."""
    probability: float = 1
    exposure: float = 1
    spoke: bool = True
    held: bool = False
    """It did not speak, and nobody has asked for it since."""
    signal: str | None = None
    reward: float | None = None
    revisions: int = 0
    created_at: datetime = Field(default_factory=now)
    answered_at: datetime | None = None


class Episode(SQLModel, table=True):
    """An agent's whole work: what it was given, what that earned, and how it behaved."""

    __table_args__ = (Index(None, "repository", "created_at"), Index(None, "created_at", "id"))

    id: str = Field(primary_key=True)
    """The agent's."""
    repository: str
    trade: Trade = choice(Trade.CODER)
    model: str
    version: int = 0
    """Of the rules. 0 has none."""
    probability: float = 1
    rules: list[str] = Field(default_factory=list, sa_type=JSON)
    adapter: int | None = None
    """The version of the weights that wrote all of it. 0 is the base model."""
    signals: dict[str, float] = Field(default_factory=dict, sa_type=JSON)
    reward: float | None = None
    revisions: int = 0
    asked: float | None = None
    empty: float | None = None
    broken: float | None = None
    flagged: float | None = None
    unproven: float | None = None
    last_event: int = 0
    """Up to which its log has been read."""
    created_at: datetime = Field(default_factory=now)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def conduct(self) -> dict[str, float]:
        """Empty until its log has been read. The habits are columns, since SQL is slow to add up JSON."""
        return {} if self.asked is None else {name: getattr(self, name) for name in HABITS}


class Lesson(SQLModel, table=True):
    """A maintainer's review comment or dismissal. It does not say whose."""

    id: str = Field(primary_key=True)
    repository: str = Field(index=True)
    kind: RuleKind = choice(RuleKind.ASK)
    pull: str = Field(index=True)
    """Its thread, or the review of a local branch."""
    url: str | None = None
    path: str = ""
    text: str
    answers: str | None = None
    """The finding in whose thread it was said."""
    created_at: datetime = Field(default_factory=now)


class Rule(SQLModel, table=True):
    __table_args__ = (Index(None, "created_at", "id"),)

    id: str = Field(primary_key=True)
    repository: str = Field(index=True)
    kind: RuleKind = choice(RuleKind.ASK)
    text: str
    folder: str = ""
    stems: list[str] = Field(sa_type=JSON)
    sources: list[str] = Field(sa_type=JSON)
    edited: bool = False
    uses: int = 0
    accepted: int = 0
    retired: str | None = None
    """Why."""
    counted_from: datetime = Field(default_factory=now)
    """A person who rewrites or restores it gives it a fresh start."""
    created_at: datetime = Field(default_factory=now)


class Version(SQLModel, table=True):
    __table_args__ = (Index(None, "repository", "skill", "number", unique=True), Index(None, "created_at", "id"))

    id: str = Field(primary_key=True)
    repository: str
    skill: Skill = choice(Skill.FINDINGS)
    number: int
    state: VersionState = choice(VersionState.CANDIDATE)
    content: dict[str, Any] = Field(sa_type=JSON)
    """Only its skill reads it."""
    examples: int
    gates: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    reason: str | None = None
    created_at: datetime = Field(default_factory=now)
    released_at: datetime | None = None
    promoted_at: datetime | None = None


class Cycle(SQLModel, table=True):
    __table_args__ = (Index(None, "repository", "created_at"), Index(None, "created_at", "id"))

    id: str = Field(primary_key=True)
    repository: str
    cause: str
    """`schedule` or `request`."""
    stage: CycleStage = choice(CycleStage.COLLECT)
    notes: list[str] = Field(default_factory=list, sa_type=JSON)
    skipped: bool = True
    """It has made and judged no version."""
    problem: str | None = None
    waiting_for: str | None = None
    created_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None
