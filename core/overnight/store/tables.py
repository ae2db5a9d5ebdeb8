"""The records. SQL is the truth: a run that Temporal has lost can be started again from these."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, BigInteger, Enum, Index, MetaData
from sqlmodel import Field, SQLModel

from overnight.contracts import Intent, Stage
from overnight.states import Phase, Status

# SQLite can alter only constraints that have names.
SQLModel.metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def now() -> datetime:
    return datetime.now(UTC)


def _choice(default: StrEnum) -> Any:
    """Stored as plain text, so that a new member needs no migration."""
    kind = Enum(type(default), native_enum=False, length=32, values_callable=lambda kind: list(map(str, kind)))
    return Field(default=default, sa_type=kind)


class Agent(SQLModel, table=True):
    __table_args__ = (Index(None, "created_at", "id"),)

    id: str = Field(primary_key=True)
    name: str
    created_by: str
    idempotency_key: str | None = Field(default=None, unique=True)
    request_hash: str | None = None
    model: str

    repo_url: str
    starting_ref: str | None = None
    base_commit: str
    base_branch: str | None = None
    recipe: dict[str, Any] = Field(sa_type=JSON)

    branch: str
    auto_create_pr: bool
    pushed_commit: str | None = None
    pr_url: str | None = Field(default=None, index=True)

    latest_run_id: str
    last_event: int = 0
    created_at: datetime = Field(default_factory=now)


class Run(SQLModel, table=True):
    __table_args__ = (
        Index(None, "created_at", "id"),
        Index(None, "agent_id", "created_at", "id"),
        Index(None, "phase"),
    )

    id: str = Field(primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    prompt: str
    checks: list[str] = Field(sa_type=JSON)

    status: Status = _choice(Status.CREATING)
    phase: Phase = _choice(Phase.QUEUED)
    stage: Stage = _choice(Stage.PREPARE)
    intent: Intent = _choice(Intent.GO)
    epoch: int = 0
    """Raised by every attempt, so that an earlier one that is still running can write nothing."""
    failures: int = 0
    """Attempts that failed since the run last made progress."""
    pause_code: str | None = None
    pause_message: str | None = None
    error_code: str | None = None
    error_message: str | None = None

    max_steps: int
    max_cost_usd: float
    max_tokens: int = Field(sa_type=BigInteger)
    steps: int = 0
    input_tokens: int = Field(default=0, sa_type=BigInteger)
    output_tokens: int = Field(default=0, sa_type=BigInteger)
    cache_write_tokens: int = Field(default=0, sa_type=BigInteger)
    cache_read_tokens: int = Field(default=0, sa_type=BigInteger)
    cost_usd: float | None = None
    """None before the first reply, and when the model's price is unknown."""

    setup: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    plan: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    title: str | None = None
    result: str | None = None
    friction: str | None = None
    stopped_early: str | None = None
    """Why the platform ended the work, when the agent did not finish it."""
    repair_rounds: int = 0
    head_commit: str | None = None
    verification: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    settled: bool = False
    """The verdict is final: no repair round follows."""

    created_at: datetime = Field(default_factory=now)
    updated_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_write_tokens + self.cache_read_tokens


class Conversation(SQLModel, table=True):
    """The prompt and tools are stored because signed reasoning is void once they change, as in an upgrade."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    system: str
    tools: str


class Message(SQLModel, table=True):
    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    conversation: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    body: str
    """JSON kept as text: a JSON column may reorder keys, and providers' caches match bytes."""


class Event(SQLModel, table=True):
    __table_args__ = (Index(None, "run_id", "number"),)

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id")
    type: str
    data: dict[str, Any] = Field(sa_type=JSON)
    created_at: datetime = Field(default_factory=now)


class Wakeup(SQLModel, table=True):
    """The outbox: a run whose workflow must be started, or told to read its record again."""

    id: int | None = Field(default=None, primary_key=True)
    run_id: str = Field(foreign_key="run.id")


class ApiKey(SQLModel, table=True):
    __tablename__ = "api_key"

    name: str = Field(primary_key=True)
    digest: str = Field(index=True)
    created_at: datetime = Field(default_factory=now)


class AllowedHost(SQLModel, table=True):
    __tablename__ = "allowed_host"

    host: str = Field(primary_key=True)
    created_by: str
    created_at: datetime = Field(default_factory=now)
