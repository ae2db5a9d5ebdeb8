"""People, what they may do and spend, and what they did."""

from datetime import date, datetime
from typing import Any

from sqlalchemy import JSON, Index
from sqlmodel import Field, SQLModel

from overnight.states import Role
from overnight.store.tables.base import choice, now


class Member(SQLModel, table=True):
    id: str = Field(primary_key=True)
    name: str = Field(unique=True)
    """An address, or `github:LOGIN`. Agents, spending and the audit log know a person by it, so it never changes."""
    display_name: str
    role: Role = choice(Role.VIEWER)
    admitted_by: str
    """`admin`, `groups` or `list`. For the last two, each sign-in decides again."""
    disabled: bool = False
    repositories: list[str] = Field(default_factory=list, sa_type=JSON)
    gitea_login: str | None = None
    created_at: datetime = Field(default_factory=now)
    signed_in_at: datetime | None = None


class Identity(SQLModel, table=True):
    provider: str = Field(primary_key=True)
    """Its address."""
    subject: str = Field(primary_key=True)
    member_id: str = Field(foreign_key="member.id", index=True)
    login: str | None = None
    """On GitHub."""


class SignIn(SQLModel, table=True):
    """A browser's session, or a link that is good for one."""

    __tablename__ = "sign_in"

    id: str = Field(primary_key=True)
    digest: str = Field(unique=True)
    member_id: str = Field(foreign_key="member.id", index=True)
    is_link: bool = False
    browser: str = ""
    created_at: datetime = Field(default_factory=now)
    expires_at: datetime


class ApiKey(SQLModel, table=True):
    __tablename__ = "api_key"

    id: str = Field(primary_key=True)
    name: str
    digest: str = Field(index=True)
    member_id: str | None = Field(default=None, foreign_key="member.id", index=True)
    """None for the keys that a server is started with."""
    role: Role = choice(Role.ADMIN)
    repositories: list[str] | None = Field(default=None, sa_type=JSON)
    created_at: datetime = Field(default_factory=now)
    expires_at: datetime | None = None
    used_at: datetime | None = None


class ForgeAccess(SQLModel, table=True):
    """What a forge last said of a member's account."""

    __tablename__ = "forge_access"

    member_id: str = Field(foreign_key="member.id", primary_key=True)
    repository: str = Field(primary_key=True)
    may_write: bool
    checked_at: datetime = Field(default_factory=now)


class Audit(SQLModel, table=True):
    """Triggers refuse every change to a row."""

    __table_args__ = (Index(None, "at", "id"), Index(None, "actor", "at"))

    id: str = Field(primary_key=True)
    at: datetime = Field(default_factory=now)
    actor: str
    via: str
    action: str
    target: str = ""
    allowed: bool = True
    details: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    address: str | None = None


class Budget(SQLModel, table=True):
    scope: str = Field(primary_key=True)
    key: str = Field(primary_key=True)
    monthly_usd: float


class Spend(SQLModel, table=True):
    """Apart from runs, so that deleting an agent gives no money back."""

    __table_args__ = (Index(None, "repository", "day"), Index(None, "person", "day"))

    day: date = Field(primary_key=True)
    repository: str = Field(primary_key=True)
    person: str = Field(primary_key=True)
    purpose: str = Field(primary_key=True)
    usd: float


class Outlay(SQLModel, table=True):
    """A repository's running total, so that a sum over a large team reads few rows."""

    period: str = Field(primary_key=True)
    """A month or an hour, by UTC: `2026-03` or `2026-03-31 23`."""
    repository: str = Field(primary_key=True)
    usd: float


class Stored(SQLModel, table=True):
    """Settings that were given through the API."""

    name: str = Field(primary_key=True)
    sealed: bytes
