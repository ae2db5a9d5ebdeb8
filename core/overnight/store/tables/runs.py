"""Agents, their runs, and what they leave behind."""

import uuid
from datetime import datetime
from typing import Any

from sqlalchemy import JSON, BigInteger, Connection, Index, column, event, text, true
from sqlmodel import Field, SQLModel, select

from overnight.contracts import Intent, Stage
from overnight.states import SWEEPERS, Group, InputState, Phase, Status, Trade
from overnight.store.tables.base import choice, now

_DELETED = column("deleted") == true()
# By its text, because PostgreSQL's JSON operators fail on a document that has an escaped NUL anywhere.
WAS_BUILT = text(
    "(error_code = 'setup_failed' OR CAST(setup AS TEXT) LIKE '%\"reused\": false%' "
    'OR CAST(setup AS TEXT) LIKE \'%"problem": "%\')'
)
"""Of a run: set-up's commands really ran for it."""


def _run_id() -> str:
    return f"run-{uuid.uuid4()}"


class Agent(SQLModel, table=True):
    __table_args__ = (
        Index(None, "created_at", "id"),
        Index(None, "trade", "group", "deleted", "created_at", "id"),
        Index(None, "repository", "created_at"),
        Index(None, "repository", "trade", "group", "deleted"),
        Index(None, "created_by", "created_at"),
        Index(None, "repo_url", "expired_at"),
        Index(None, "project_id", "group"),
        Index(None, "emptied", "created_at"),
        Index("ix_agent_deleted", "created_at", postgresql_where=_DELETED, sqlite_where=_DELETED),
    )

    id: str = Field(default_factory=lambda: f"bc-{uuid.uuid4()}", primary_key=True)
    name: str
    trade: Trade = choice(Trade.CODER)
    created_by: str
    idempotency_key: str | None = Field(default=None, unique=True)
    request_hash: str | None = None
    model: str
    project_id: str | None = None
    task: str | None = None
    """The key of its project's task or area."""

    group: Group = choice(Group.WORKING)
    cost_usd: float = 0
    unpriced: bool = False
    """These three follow from its runs. They are kept here so that a list needs only this table's indexes."""

    repo_url: str
    repository: str = ""
    """Its identity, by which people are granted it."""
    borrowed: list[str] = Field(default_factory=list, sa_type=JSON)
    """Its private submodules. Whoever steers it must be able to use them."""
    may_borrow_more: bool = True
    starting_ref: str | None = None
    base_commit: str
    base_branch: str | None = None
    recipe: dict[str, Any] = Field(sa_type=JSON)

    branch: str = ""
    """Empty for a trade that pushes nothing of its own."""
    auto_create_pr: bool = False
    pushed_commit: str | None = None
    pr_url: str | None = Field(default=None, index=True)
    unpublished_commit: str | None = None
    """Saved work that the branch lacks. The next run starts with it."""
    adopted: bool = False
    """Its branch, and any pull request that it had, are someone else's."""
    untrusted: bool = False
    """It started from a fork's code, so it gets no secrets."""
    vouched_for: bool = False
    """A person has said that the fork's code may be pushed."""
    conflicts: list[str] = Field(default_factory=list, sa_type=JSON)
    """Paths in which the platform has left markers since the last push."""

    requester: dict[str, str] | None = Field(default=None, sa_type=JSON)
    """The login, name and address of whoever asked for it on a forge."""
    issue: int | None = Field(default=None, sa_type=BigInteger)
    pull: str | None = None
    """The thread of its pull request."""
    review_asked: bool = False
    draft: bool | None = None
    """As we last proposed it."""
    outcome: str | None = None
    rounds: int = 0
    """Runs that its pull request has caused since a person last called on it by name."""
    stopped: bool = False
    """Until a person calls on it again, nothing on its pull request starts a run."""

    unread: int = 0
    """How many of its inputs the model has yet to get. Kept here so that a step needs no query to know."""
    notices: list[str] = Field(default_factory=list, sa_type=JSON)
    """What the platform has yet to tell the model."""
    notes: list[str] = Field(default_factory=list, sa_type=JSON)
    summaries: int = 0
    forked_from: str | None = None

    latest_run_id: str = Field(default_factory=_run_id)
    last_event: int = 0
    created_at: datetime = Field(default_factory=now)
    archived: bool = False
    deleted: bool = False
    """It is hidden, and its records go once its files have."""
    expired_at: datetime | None = None
    """When retention began to remove all but its runs' results."""
    emptied: bool = False

    @property
    def is_swept(self) -> bool:
        """A sweep started it, so no person asked for its work."""
        return self.created_by in SWEEPERS


class Run(SQLModel, table=True):
    __table_args__ = (
        Index(None, "created_at", "id"),
        Index(None, "agent_id", "created_at", "id"),
        Index(None, "phase"),
        Index(None, "repository", "created_at", "id"),
        Index("ix_run_built", "repository", "created_at", postgresql_where=WAS_BUILT, sqlite_where=WAS_BUILT),
    )

    id: str = Field(default_factory=_run_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    repository: str = Field(default="", sa_column_kwargs={"server_default": ""})
    """Its agent's, copied when it is stored, so that one index finds a repository's latest runs."""
    prompt: str
    started_by: str = ""
    """Whose budget it counts towards."""
    checks: list[str] = Field(sa_type=JSON)
    start_commit: str
    """The parent of its commit: the base, or where the agent's branch stood."""
    merging: bool = False
    """It begins by merging the pull request's target in."""
    parents: list[str] = Field(default_factory=list, sa_type=JSON)
    """Of its commit, if that is a merge. `start_commit` then holds the conflicts, and is never pushed."""
    verify_only: bool = False
    """It judges the branch as people left it, and calls no model."""

    status: Status = choice(Status.CREATING)
    phase: Phase = choice(Phase.QUEUED)
    stage: Stage = choice(Stage.PREPARE)
    intent: Intent = choice(Intent.GO)
    epoch: int = 0
    """Raised by every attempt, so that an earlier one that is still running can write nothing."""
    failures: int = 0
    """Attempts that failed since the run last made progress."""
    pause_code: str | None = None
    pause_message: str | None = None
    error_code: str | None = None
    error_message: str | None = None
    background: bool = False
    """Nobody is waiting for it, so other runs go first."""
    planning: bool = False
    """No change counts until a person approves the plan."""
    waiting_for: str | None = None
    """`answer` or `approval`. The loop stops for it at the end of the step."""
    question: str | None = None
    fallback: int = 0
    """Which of its job's fallbacks it uses, counting from 1, until the time below."""
    fallback_until: datetime | None = None
    overflows: int = 0
    """Requests in a row that the model refused as too long."""
    overflowed_at: int | None = None
    """The smallest size, by our estimate, at which it did."""

    max_steps: int
    max_cost_usd: float
    max_tokens: int = Field(sa_type=BigInteger)
    max_hours: float
    steps: int = 0
    progress_step: int = 0
    """The last step that reached new files, finished a step of the plan, or heard from a person."""
    seconds: float = 0
    """Spent in attempts, so not paused, waiting or backing off."""
    input_tokens: int = Field(default=0, sa_type=BigInteger)
    output_tokens: int = Field(default=0, sa_type=BigInteger)
    cache_write_tokens: int = Field(default=0, sa_type=BigInteger)
    cache_read_tokens: int = Field(default=0, sa_type=BigInteger)
    held_usd: float = 0
    """Set aside from budgets for the request that is on its way."""
    cost_usd: float = 0
    unpriced: bool = False
    """Some reply's price is unknown, so the true cost is higher."""
    cost_lines: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """Its requests, tokens and cost, for each job and model."""
    weights: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """The `adapter` and `version` that serve it, and the `probability` with which they were drawn."""

    setup: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    has_sandbox: bool = False
    """Set last when one is built, so that a half-restored one is never used."""
    sandbox_place: str | None = None
    """Whose sandbox is the current one. Another worker's of that name holds older files."""
    has_background: bool = False
    snapshot: int | None = None
    saved_snapshot: int | None = None
    """The one that `head_commit` was made from."""
    unsaved: bool = False
    """The sandbox holds changes that no snapshot does."""
    seed: str | None = None
    """The summary that a fork starts from, until it has opened its conversation."""
    plan: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    title: str | None = None
    result: str | None = None
    conclusion: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """What a judge or a referee decided."""
    friction: str | None = None
    replies: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """To review comments, by their numbers."""
    stopped_early: str | None = None
    """Why the platform ended the work, when the agent did not finish it."""
    repair_rounds: int = 0
    head_commit: str | None = None
    verification: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    verdict: str | None = None
    settled: bool = False
    """The verdict is final: no repair round follows."""

    created_at: datetime = Field(default_factory=now)
    updated_at: datetime = Field(default_factory=now)
    finished_at: datetime | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_write_tokens + self.cache_read_tokens


@event.listens_for(Run, "before_insert")
def _place(_: object, connection: Connection, run: Run) -> None:
    run.repository = connection.scalar(select(Agent.repository).where(Agent.id == run.agent_id)) or ""


class Conversation(SQLModel, table=True):
    """The prompt and tools are stored because signed reasoning is void once they change, as in an upgrade."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    system: str
    tools: str
    summary: str = ""
    """Of all the conversations before it."""
    parts: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    budget: int = 0
    footprints: list[list[Any]] = Field(default_factory=list, sa_type=JSON)
    """Of the last steps before it, so that a summary hides no loop."""
    summarizing: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """Each `request` for its own summary, after `seen` messages, and the `reply`. Weights are trained on them."""
    created_at: datetime = Field(default_factory=now)


class Message(SQLModel, table=True):
    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    conversation: int = Field(primary_key=True)
    position: int = Field(primary_key=True)
    body: str
    """JSON kept as text: a JSON column may reorder keys, and providers' caches match bytes."""


class Input(SQLModel, table=True):
    """A person's words to an agent: a task, a message or an answer."""

    __table_args__ = (Index(None, "agent_id", "key", unique=True),)

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id")
    text: str
    question: str | None = None
    """What it answers."""
    context: str = ""
    """Other people's words that came with it."""
    pictures: list[list[str]] = Field(default_factory=list, sa_type=JSON)
    author: str
    key: str | None = None
    state: InputState = choice(InputState.UNREAD)
    step: int | None = None
    """How many steps its run had made when the model got it."""
    created_at: datetime = Field(default_factory=now)


class Snapshot(SQLModel, table=True):
    """A workspace after a tool call. Its pack holds the git objects that its ancestors' packs lack."""

    run_id: str = Field(foreign_key="run.id", primary_key=True)
    number: int = Field(primary_key=True)
    parent: int | None
    depth: int
    tree: str
    refs: str
    changes: str
    sha256: str
    size: int
    created_at: datetime = Field(default_factory=now)


class Setup(SQLModel, table=True):
    """A result of set-up that runs share."""

    image: str = Field(primary_key=True)
    repo_url: str = Field(index=True)
    inputs: str
    setting: str
    """A digest of its container image and secrets. A result from others cannot even stand in."""
    commit: str
    hosts: list[str] = Field(sa_type=JSON)
    ran_at: datetime
    """When the commands ran. A result that is only moved to a later commit keeps it."""
    created_at: datetime = Field(default_factory=now)
    used_at: datetime = Field(default_factory=now)


class Checkpoint(SQLModel, table=True):
    """A summary, a place in the log and a snapshot: all that a fork needs."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id")
    summary: str
    source: str
    """`model`, `log` when the model wrote none that could be used, or `end` of a run."""
    original: str | None = None
    corrected_by: str | None = None

    step: int
    event: int
    conversation: int
    position: int
    inputs: int
    summaries: int
    planning: bool
    base_commit: str
    snapshot: int | None
    notes: list[str] = Field(sa_type=JSON)
    plan: list[dict[str, Any]] = Field(sa_type=JSON)
    created_at: datetime = Field(default_factory=now)


class Event(SQLModel, table=True):
    __table_args__ = (Index(None, "run_id", "number"),)

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id")
    type: str
    data: dict[str, Any] = Field(sa_type=JSON)
    created_at: datetime = Field(default_factory=now)


class Slot(SQLModel, table=True):
    """A run's place among those that work at once, or in the queue for one."""

    run_id: str = Field(foreign_key="run.id", primary_key=True)
    repository: str
    background: bool
    rollout: bool = False
    project: str | None = None
    since: datetime
    granted: bool = False
    granted_at: datetime | None = None


class Artifact(SQLModel, table=True):
    """A file that an agent left for people to look at."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    path: str = Field(primary_key=True)
    run_id: str = Field(foreign_key="run.id")
    sha256: str
    size: int
    updated_at: datetime = Field(default_factory=now)


class Toolset(SQLModel, table=True):
    """An agent's MCP servers, and the tools that they offered when its latest run began."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    sealed: bytes
    offered: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)


class Step(SQLModel, table=True):
    """One of the model's replies, in figures. A summary's cost goes with the step before it."""

    run_id: str = Field(foreign_key="run.id", primary_key=True)
    number: int = Field(primary_key=True)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    context_tokens: int
    cost_usd: float | None
    at: datetime = Field(default_factory=now)


class Friction(SQLModel, table=True):
    run_id: str = Field(foreign_key="run.id", primary_key=True)
    number: int = Field(primary_key=True)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    kind: str
    text: str
    created_at: datetime = Field(default_factory=now, index=True)
