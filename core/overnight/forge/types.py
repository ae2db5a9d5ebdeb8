"""What publishing needs from a place where repositories live."""

from dataclasses import dataclass
from typing import Literal, Protocol


@dataclass(frozen=True)
class Proposal:
    head: str
    base: str
    title: str
    body: str
    draft: bool


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "closed", "merged"] = "open"
    draft: bool = False
    """As it is on the forge, which may not offer drafts."""


class Forge(Protocol):
    """One repository on a forge."""

    async def git_authorization(self) -> str | None:
        """The `Authorization` header for one fetch or push. Ask each time: tokens expire."""

    async def check_access(self) -> None:
        """Raise `InputError` unless pull requests can be opened, so that a run fails before it costs anything."""

    async def propose(self, proposal: Proposal) -> PullRequest:
        """Open the branch's one pull request, or bring it up to date. One that a person closed stays closed."""

    async def close(self) -> None: ...
