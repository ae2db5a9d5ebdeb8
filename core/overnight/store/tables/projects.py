"""Projects, their tasks, and the batches of their merge queues."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Index
from sqlmodel import Field, SQLModel

from overnight.states import BatchKind, ProjectState, TaskState
from overnight.store.tables.base import choice, now


class Project(SQLModel, table=True):
    """Its row is the lock for its tasks, and is taken before any agent's."""

    __table_args__ = (Index(None, "created_at", "id"),)

    id: str = Field(primary_key=True)
    name: str
    goal: str
    checks: list[str] = Field(sa_type=JSON)
    planned: bool
    """False: the goal is its one task."""
    width: int
    attempts: int
    models: list[str] = Field(sa_type=JSON)
    """A task's attempts take them in turn. The first also plans and judges."""
    max_cost_usd: float
    max_tokens: int = Field(sa_type=BigInteger)
    needs_price: bool = False
    """Its one budget that a person chose is in dollars."""
    messages: list[str] = Field(default_factory=list, sa_type=JSON)
    """What people have told it since it began."""
    questions: list[str] = Field(default_factory=list, sa_type=JSON)
    """That messages answer. They are a model's words, so they are kept apart."""
    message_keys: list[str] = Field(default_factory=list, sa_type=JSON)
    notices: list[str] = Field(default_factory=list, sa_type=JSON)
    created_by: str
    payer: str
    """Whoever last set its budget."""
    idempotency_key: str | None = Field(default=None, unique=True)
    request_hash: str | None = None

    repo_url: str
    repository: str = Field(index=True)
    borrowed: list[str] = Field(default_factory=list, sa_type=JSON)
    recipe: dict[str, Any] = Field(sa_type=JSON)
    base_commit: str
    base_branch: str | None
    branch: str
    auto_create_pr: bool
    accepted: str
    """The base, or a later commit that a person has vouched for. Set-up, checks and rules are its."""
    must_accept: bool = False
    head: str
    footing: str
    """The commit whose set-up its agents start from. It follows the head, in strides."""
    landed: int = 0
    landed_at_footing: int = 0
    landed_at_round: int = 0
    pr_url: str | None = None
    draft: bool | None = None
    reported_head: str | None = None
    reported_at: datetime | None = None
    receipt: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """Of the whole branch against its base, as of the latest round."""

    planner_id: str | None = None
    judge_id: str | None = None
    """While one is at work."""
    queue_id: str | None = None
    batch_id: str | None = None
    """While one is under way."""
    rounds: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """Each judge's `agent_id`, `decision` and `summary`."""
    fruitless: int = 0
    """Plans and judgements since a task last landed or a person spoke."""
    refused_pushes: int = 0
    held_up: bool = False
    """People have been told that a monthly budget stops its agents."""

    question: str | None = None
    pause_code: str | None = None
    pause_message: str | None = None
    outcome: str | None = None
    """The state in which it will end, once that is decided."""
    result: str | None = None
    created_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None

    @property
    def state(self) -> ProjectState:
        if self.finished_at and self.outcome:
            return ProjectState(self.outcome)
        if self.pause_code:
            return ProjectState.PAUSED
        return ProjectState.WAITING if self.question else ProjectState.WORKING


class ProjectTask(SQLModel, table=True):
    __table_args__ = (Index(None, "project_id", "state", "number"), Index(None, "project_id", "number"))

    project_id: str = Field(foreign_key="project.id", primary_key=True)
    key: str = Field(primary_key=True)
    number: int
    parent: str = ""
    """The area that it is part of."""
    title: str
    body: str
    check: str | None = None
    area: bool = False
    changes_tests: bool = False
    attempts: int | None = None
    """None: as many as the project gives each."""
    author: str | None = None
    """The planner that last wrote it."""

    state: TaskState = choice(TaskState.DRAFT)
    agents: list[str] = Field(default_factory=list, sa_type=JSON)
    """Those whose runs it waits for, or whose work it is."""
    ranking: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """Of several attempts, best first: each one's `agent_id`, `model` and `verdict`, and whether it is a `finalist`."""
    review: str | None = None
    conflicts: int = 0
    failures: int = 0
    problem: str | None = None
    """Why it last came back."""
    note: str | None = None
    work: str | None = None
    """Its worker's commit."""
    commit: str | None = None
    """The same change, on the project's branch."""
    queued_at: datetime | None = None
    landed_at: datetime | None = None


class Dependency(SQLModel, table=True):
    project_id: str = Field(foreign_key="project.id", primary_key=True)
    key: str = Field(primary_key=True)
    after: str = Field(primary_key=True)


class Batch(SQLModel, table=True):
    """One run of a project's merge queue. Only that run writes it."""

    __table_args__ = (Index(None, "project_id", "created_at", "id"),)

    id: str = Field(primary_key=True)
    """Also its run's."""
    project_id: str = Field(foreign_key="project.id")
    kind: BatchKind = choice(BatchKind.MERGE)
    tasks: list[str] = Field(default_factory=list, sa_type=JSON)
    onto: str | None = None
    """Where the branch stood."""
    head: str | None = None
    """Where the batch takes it."""
    landed: dict[str, str | None] = Field(default_factory=dict, sa_type=JSON)
    """Each task's commit, or None if the branch had its change already."""
    conflicts: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    failures: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    verifications: int = 0
    new_footing: bool = False
    recipe: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    pr_url: str | None = None
    pr_state: str | None = None
    draft: bool | None = None
    created_at: datetime = Field(default_factory=now)


class ProjectSpend(SQLModel, table=True):
    """Apart from the project's row, whose lock a step must never wait for."""

    project_id: str = Field(foreign_key="project.id", primary_key=True)
    at: datetime = Field(primary_key=True)
    usd: float = 0
    tokens: int = Field(default=0, sa_type=BigInteger)
    unpriced: int = 0
