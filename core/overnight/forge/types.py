"""What the product needs to know of a forge, in words that are the same for all of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

CHECK_NAME = "Overnight"
REVIEW_CHECK_NAME = "Overnight Bugbot"
OWN_CHECKS = (CHECK_NAME, REVIEW_CHECK_NAME)

State = Literal["open", "closed", "merged"]
Conclusion = Literal["success", "failure", "neutral", "pending", "action_required", "cancelled"]


@dataclass(frozen=True)
class Proposal:
    head: str
    base: str
    title: str
    body: str
    draft: bool
    was_draft: bool | None = None
    """As it was last proposed, if it has been. Its title then stays, and so does its state unless this differs."""
    is_guest: bool = False
    """The branch is someone else's, so a pull request that lacks our marker is theirs too, and is left as it is."""
    owner: Literal["agent", "project"] = "agent"
    """As the marker at the end of `body` says."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: State = "open"
    draft: bool = False
    """As it is on the forge, which may not offer drafts."""


@dataclass(frozen=True)
class PullState:
    number: int
    url: str
    state: State
    head: str
    branch: str | None
    """None if it comes from a fork, whose branch names mean nothing here."""
    base_branch: str
    mergeable: bool | None
    """Only True can be trusted: a forge says False or nothing while it works this out."""
    merge_commit: str | None
    title: str = ""
    body: str = ""
    is_draft: bool = False


@dataclass(frozen=True)
class Person:
    login: str
    name: str
    email: str
    is_bot: bool = False
    id: int = 0


@dataclass(frozen=True)
class Place:
    """Where a review comment is."""

    thread: int
    """The id of the first comment there."""
    path: str
    line: int | None
    hunk: str
    old_side: bool = False


@dataclass(frozen=True)
class Remark:
    kind: Literal["opening", "comment", "review", "approval", "inline", "label", "assignment"]
    id: int
    author: Person
    text: str
    """For a label, its name; for an assignment, the login."""
    at: datetime
    """When it was made or last edited."""
    place: Place | None = None

    @property
    def key(self) -> str:
        return f"{'review' if self.kind == 'approval' else self.kind}/{self.id}"


@dataclass(frozen=True)
class Topic:
    """An issue or a pull request."""

    number: int
    title: str
    is_open: bool
    is_pull: bool
    opening: Remark
    labels: frozenset[str]
    assignees: frozenset[str]
    """Both in lower case."""
    closed_at: datetime | None = None
    updated_at: datetime | None = None
    """Of any change, a new comment included."""


@dataclass(frozen=True)
class Update:
    number: int
    at: datetime
    appearance: str
    """Times have whole seconds, so this tells apart two changes in one."""


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["passed", "failed", "pending"]
    summary: str = ""
    at: datetime | None = None
    run: int | None = None
    """Its id, if it is a check run and no mere status."""
    has_log: bool = False


@dataclass(frozen=True)
class Report:
    """Our own check on a commit."""

    conclusion: Conclusion
    title: str
    details: str
    url: str | None
    name: str = CHECK_NAME


@dataclass(frozen=True)
class Commit:
    id: str
    is_merge: bool


@dataclass(frozen=True)
class Inline:
    """A comment of ours on some lines of a diff."""

    path: str
    first: int
    last: int
    old_side: bool
    text: str


@dataclass(frozen=True)
class Reception:
    """What people did with a comment, by login."""

    resolved_by: str | None
    liked_by: tuple[str, ...]
    disliked_by: tuple[str, ...]
