"""The few fields of forges' replies that we read. GitHub and Gitea name them alike."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel

from overnight.forge.types import State


class User(BaseModel):
    id: int = 0
    login: str = "ghost"
    type: str = "User"
    name: str | None = None
    full_name: str | None = None
    email: str | None = None

    @property
    def is_bot(self) -> bool:
        """Gitea's own accounts have negative ids."""
        return self.type == "Bot" or self.id < 0 or self.login.endswith("[bot]")


class Permissions(BaseModel):
    pull: bool = False
    push: bool = False


class Repository(BaseModel):
    id: int = 0
    full_name: str
    private: bool = True
    archived: bool = False
    has_pull_requests: bool = True
    permissions: Permissions | None = None

    @property
    def path(self) -> str:
        return f"/repos/{self.full_name}"


class Side(BaseModel):
    ref: str
    sha: str | None = None
    label: str = ""
    repo: Repository | None = None


class Pull(BaseModel):
    number: int
    node_id: str = ""
    html_url: str
    state: str
    merged_at: str | None = None
    merge_commit_sha: str | None = None
    mergeable: bool | None = None
    draft: bool = False
    title: str
    body: str | None = None
    head: Side
    base: Side

    @property
    def standing(self) -> State:
        return "open" if self.state == "open" else "merged" if self.merged_at else "closed"


class Label(BaseModel):
    id: int | None = None
    name: str = ""
    description: str | None = None
    exclusive: bool = False
    """On Gitea: it replaces any other that has the same words before its last slash."""


class Issue(BaseModel):
    number: int
    title: str
    body: str | None = None
    state: str
    user: User | None = None
    labels: list[Label] | None = None
    assignees: list[User] | None = None
    comments: int = 0
    pull_request: dict[str, Any] | None = None
    closed_at: datetime | None = None
    created_at: datetime
    updated_at: datetime


class Comment(BaseModel):
    id: int
    user: User | None = None
    body: str | None = None
    updated_at: datetime


class Review(BaseModel):
    id: int
    user: User | None = None
    body: str | None = None
    state: str
    submitted_at: datetime | None = None
    comments_count: int = 0


class Status(BaseModel):
    context: str
    state: str = ""
    status: str = ""
    description: str | None = None
    updated_at: datetime | None = None


class Commit(BaseModel):
    sha: str
    parents: list[object] | None = None


class Identified(BaseModel):
    id: int


class Nothing(BaseModel):
    pass
