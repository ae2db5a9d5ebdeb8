"""What scouts find."""

from dataclasses import dataclass, field

from overnight.schema import Schema
from overnight.states import Share

SECRET = "secret"
"""The rule of a committed secret."""


class Spot(Schema):
    """One finding. It holds no code, since a line may hold a secret."""

    rule: str
    message: str
    path: str = ""
    line: int = 0
    others: list[str] = []
    """More paths that it is about."""
    weight: float = 1
    key: str = ""
    """For a finding with a name of its own, such as an issue, which is then its whole identity."""
    name: str = ""
    """Of the function that it is about as a whole. Others may have the same."""
    surroundings: list[str] = []
    """Digests of its line and that line's neighbours."""

    @property
    def paths(self) -> list[str]:
        return list(filter(None, (self.path, *self.others)))

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.message}" if place else self.message


@dataclass(frozen=True)
class Lead:
    """What one pull request could mend."""

    source: str
    share: Share
    title: str
    spots: list[Spot]
    value: float
    risk: float
    detail: str = ""
    check: str | None = None
    issue: int | None = None
    needs_person: bool = False
    paths: list[str] = field(default_factory=list)


class UnreadableError(Exception):
    """An analyser's report. The message never quotes it."""
