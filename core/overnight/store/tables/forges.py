"""What is known of forges: repositories, their threads, and what they have told us."""

from datetime import datetime

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel

from overnight.states import DeliveryState
from overnight.store.tables.base import choice, now


class GithubApp(SQLModel, table=True):
    __tablename__ = "github_app"

    site: str = Field(primary_key=True)
    app_id: str
    slug: str
    sealed: bytes
    has_hook: bool
    created_by: str
    created_at: datetime = Field(default_factory=now)


class Repository(SQLModel, table=True):
    key: str = Field(primary_key=True)
    """Its forge's address and its number there, which a rename leaves alone."""
    site: str
    name: str
    rumoured_name: str | None = None
    """From a delivery, which may be older than `name`."""
    installed: bool = False
    """The App has been given it."""
    watched: bool = False
    """A person asked for it to be polled."""
    hooked: bool = False
    """A delivery has come from it."""
    poll_at: datetime = Field(default_factory=now)
    tend_at: datetime = Field(default_factory=now)
    updates_since: datetime = Field(default_factory=now)
    problem: str | None = None

    @property
    def url(self) -> str:
        return f"{self.site}/{self.name}.git"


class Thread(SQLModel, table=True):
    """An issue or a pull request."""

    __table_args__ = (Index(None, "repository_key", "task_at"),)

    id: str = Field(primary_key=True)
    repository_key: str = Field(foreign_key="repository.key")
    number: int = Field(sa_type=BigInteger)
    agent_id: str | None = Field(default=None, foreign_key="agent.id", index=True)
    is_open: bool = True
    polled: str = ""
    """How it looked in the latest list of updates."""
    heard_until: datetime | None = None
    """Its agent has been given what was said before."""

    head: str | None = Field(default=None, index=True)
    base_branch: str | None = None
    task_at: datetime | None = None
    """When the work was asked for, if the pull request is ours. It outlasts the agent, for the figures."""
    outcome: str | None = None
    outcome_at: datetime | None = None
    merge_commit: str | None = None

    has_status: bool = False
    """We have acted here, so it gets a status comment."""
    status_id: int | None = Field(default=None, sa_type=BigInteger)
    status_digest: str = ""
    note: str | None = None
    """Why the latest request or round was not taken up."""

    reviewed: bool = False
    summary_id: int | None = Field(default=None, sa_type=BigInteger)
    summary_digest: str = ""
    """Of the comment that sums its reviews up."""


class Heard(SQLModel, table=True):
    """A remark, failure or commit that has been dealt with. It commits with what it caused, so that happens once."""

    thread_id: str = Field(foreign_key="thread.id", primary_key=True)
    key: str = Field(primary_key=True)
    effect: str
    refused: bool = False
    input_key: str | None = None
    reply_to: int | None = Field(default=None, sa_type=BigInteger)
    """The review thread in which an answer is still owed."""
    created_at: datetime = Field(default_factory=now)


class Delivery(SQLModel, table=True):
    __table_args__ = (Index(None, "received_at", "id"), Index(None, "state", "errand"))

    id: str = Field(primary_key=True)
    forge: str
    event: str
    payload: bytes
    """JSON, as it came."""
    state: DeliveryState = choice(DeliveryState.NEW)
    action: str | None = None
    repository: str | None = None
    number: int | None = Field(default=None, sa_type=BigInteger)
    sender: str | None = None
    errand: str | None = None
    remark: str | None = None
    outcome: str | None = None
    received_at: datetime = Field(default_factory=now)
    queued_at: datetime = Field(default_factory=now)
